// Failures: the hazards, and a search from the text of an error to its cause and its fix.

// A line shorter than this, such as a signal's name, says too little to be recognized inside a pasted traceback.
const SHORTEST_TELLING_LINE = 16;

// Lowercase words, with every number as 0, since process ids and sizes differ each time.
function normalized(text) {
  return text
    .toLowerCase()
    .replace(/0x[0-9a-f]+|\d+/g, "0")
    .replace(/[^\p{L}0]+/gu, " ")
    .trim();
}

// The known causes, each with the failures that pass the filters and all the lines that they printed.
function shownCauses() {
  const visible = new Set(shown(allResults).map((result) => result.id));
  return loaded.causes.map((cause) => {
    const seen = cause.seen.filter(({ id }) => visible.has(id));
    const results = distinct(seen, "id").map((id) => resultsById.get(id));
    const texts = [...new Set([...seen.map(({ message }) => message), ...seen.flatMap(({ lines }) => lines)])];
    const lines = new Map(texts.map((text) => [normalized(text), text]));
    return { ...cause, results, lines, messages: new Set(seen.map(({ message }) => normalized(message))) };
  });
}

// The causes that fit, the best first, each with the `hits` among its lines. A query is a few words, or a whole traceback.
function searchCauses(causes, query) {
  const whole = normalized(query);
  const words = whole.split(" ");
  const hasAllWords = (text) => whole !== "" && words.every((word) => text.includes(word));
  const isHit = (line) => hasAllWords(line) || (line.length >= SHORTEST_TELLING_LINE && whole.includes(line));
  const numCausesWith = (line) => causes.filter((cause) => cause.lines.has(line)).length;
  const scored = causes.map((cause) => {
    const hits = [...cause.lines.keys()].filter(isHit);
    const names = cause.results.map((result) => `${result.name ?? ""} ${result.backend} ${result.verdict}`);
    const description = normalized([cause.name, cause.explanation, cause.pattern, ...new Set(names)].join(" "));
    const isRecognized = cause.pattern && new RegExp(cause.pattern, "mi").test(query);
    const score =
      (isRecognized ? 4 : 0) +
      (hasAllWords(description) ? 1 : 0) +
      Math.max(0, ...hits.map((line) => 2 / numCausesWith(line)));
    return { ...cause, hits, score };
  });
  return scored.filter(({ score }) => score).sort((a, b) => b.score - a.score);
}

function causePart(cause, open) {
  const lines = (cause.hits?.length ? cause.hits : [...cause.messages]).slice(0, 3);
  const byBackend = groupBy(cause.results, (result) => result.backend);
  const sufferers = inBackendOrder([...byBackend.keys()]).map((backend) => resultLink(byBackend.get(backend), backend));
  const draw = () => [
    lines.length > 0 && element("pre", "", lines.map((line) => shortened(cause.lines.get(line), 300)).join("\n")),
    definitions([
      ["fix", `${cause.fix}.`],
      ["seen in", sufferers.length ? joined(sufferers, ", ") : "none of these results"],
    ]),
  ];
  return folded([element("b", "", cause.name), ` ${cause.explanation}.`], draw, { open, className: "finding cause" });
}

function hazardsTable(results) {
  const columns = inBackendOrder(distinct(results, "backend"));
  const expected = (name) => loaded.findings[results.find((result) => result.name === name).id].expected;
  const remarks = (result) => loaded.findings[result.id].remarks;
  const rows = verdictRows(results, columns, (result) => result.backend, remarks);
  const described = rows.map(([name, ...cells]) => [[name, small(expected(name))], ...cells]);
  return table("Hazards", [["Hazard", small("expected outcome")], ...columns], described, "grid hazards");
}

function failuresFor(allCauses, query) {
  const isSearch = query.trim() !== "";
  const causes = isSearch ? searchCauses(allCauses, query) : allCauses.filter((cause) => cause.results.length);
  const names = new Set(
    causes
      .flatMap((cause) => cause.results)
      .filter(({ kind }) => kind === "hazard")
      .map(({ name }) => name),
  );
  const isNamed = ({ name }) => normalized(name).includes(normalized(query) || " ");
  const results = shown(hazards).filter((result) => !isSearch || names.has(result.name) || isNamed(result));

  const numOpen = isSearch ? 2 : 0;
  const list = firstFew(causes, 8, (cause) => causePart(cause, causes.indexOf(cause) < numOpen));
  const noCause = isSearch
    ? [
        "No known cause matches. Try fewer words, or run your script under ",
        element("code", "", "hopbench doctor -- python train.py"),
        ".",
      ]
    : "Nothing here crashed, hung or raised an error.";
  const causesCard = card(
    "causes",
    isSearch ? counted(causes.length, "matching cause") : "Causes and fixes",
    causes.length ? list : note(noCause),
  );
  let grid = results.length > 0 && hazardsTable(results);
  if (!hazards.length)
    grid = note("These records hold no hazards. Add one from ", element("code", "", "hopbench hazards"), ".");
  const gridCard =
    grid &&
    card("hazard-table", results.length ? counted(distinct(results, "name").length, "hazard") : "Hazards", grid);
  return present(isSearch ? [causesCard, gridCard] : [gridCard, causesCard]);
}

function drawFailures() {
  const causes = shownCauses();
  const found = element("div", "stack", failuresFor(causes, address.get("search") ?? ""));
  const oninput = () => {
    rememberInAddress({ search: box.value || null });
    found.replaceChildren(...failuresFor(causes, box.value));
  };
  const placeholder = "Paste an error, such as: DataLoader worker exited unexpectedly";
  // A line of input would join the lines of a pasted traceback.
  const box = element("textarea", {
    id: "search",
    rows: 2,
    placeholder,
    "aria-label": "Search by error text",
    spellcheck: "false",
    oninput,
  });
  box.value = address.get("search") ?? "";
  return [
    element("h2", "", "Failures"),
    note("A hazard is a set-up that is known to crash or hang loaders. Each runs with the backend's default settings."),
    unusedFiltersNote("hazards"),
    box,
    found,
  ];
}

views.set("failures", { title: "Failures", needs: ["findings", "causes"], draw: drawFailures });
