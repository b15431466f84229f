// Tables that scroll under their own headers, and groups of controls that take one Tab stop and the arrow keys.

const CONTROLS = "a, button, input";

// `rows` holds lists of contents, the first being the row's header, or `{ section }` for a line across the table.
function table(label, headers, rows, className = "") {
  const head = element(
    "tr",
    "",
    headers.map((header) => element("th", { scope: "col" }, header)),
  );
  const drawRow = (row) => {
    if (row.section) {
      const heading = element("th", { scope: "colgroup", colspan: headers.length }, element("span", "", row.section));
      return element("tr", "section", heading);
    }
    const [header, ...cells] = row;
    return element(
      "tr",
      "",
      element("th", { scope: "row" }, header),
      cells.map((cell) => element("td", "", cell)),
    );
  };
  const body = element("tbody", "", rows.map(drawRow));
  const node = element("table", { class: className, "aria-label": label }, element("thead", "", head), body);
  const scroller = element("div", "scroll", node);
  if (node.querySelector(CONTROLS)) return withArrowKeys(scroller);
  scroller.tabIndex = 0;
  return scroller;
}

function withArrowKeys(container) {
  const controls = [...container.querySelectorAll(CONTROLS)];
  let current = controls[0];
  for (const control of controls) control.tabIndex = control === current ? 0 : -1;
  container.addEventListener("focusin", ({ target }) => {
    if (!controls.includes(target)) return;
    current.tabIndex = -1;
    current = target;
    current.tabIndex = 0;
  });
  container.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return; // Alt and Left is the browser's Back
    const next = neighbor(controls, current, event.key);
    if (next) {
      event.preventDefault();
      next.focus();
      next.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
  });
  return container;
}

function neighbor(controls, control, key) {
  const index = controls.indexOf(control);
  if (key === "Home") return controls[0];
  if (key === "End") return controls.at(-1);
  if (key === "ArrowLeft") return controls[index - 1];
  if (key === "ArrowRight") return controls[index + 1];
  if (key !== "ArrowUp" && key !== "ArrowDown") return null;
  const ahead = key === "ArrowDown" ? controls.slice(index + 1) : controls.slice(0, index).reverse();
  const column = (node) => node.closest("td, th")?.cellIndex;
  const inOtherRows = ahead.filter((other) => !other.closest("tr")?.contains(control));
  return inOtherRows.find((other) => column(other) === column(control)) ?? inOtherRows[0];
}

// A table cell for the results of one check or hazard on one backend. It shows the worst of them.
function verdictCell(results, caption) {
  if (!results.length) return small("not run");
  const [worst] = worstFirst(results);
  const numAlike = results.filter((result) => result.verdict === worst.verdict).length;
  const captions = [
    numAlike < results.length && `in ${numAlike} of ${results.length} records`,
    worst.interpreted && "interpreted",
    caption?.(worst),
  ];
  return resultLink(
    results,
    badge(worst.verdict),
    present(captions).map((text) => small(text)),
  );
}

// The rows of a table of checks or hazards, with a cell for each of `columns`.
function verdictRows(results, columns, columnOf, caption) {
  return [...groupBy(results, (result) => result.name)].map(([name, ofName]) => {
    const byColumn = groupBy(ofName, columnOf);
    return [name, ...columns.map((column) => verdictCell(byColumn.get(column) ?? [], caption))];
  });
}
