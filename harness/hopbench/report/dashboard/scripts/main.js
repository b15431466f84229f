// Drawing the page from its address.

const main = document.querySelector("main");
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
// What the view was last drawn from. Opening a result changes the address, and leaves the view as it is.
let drawnFrom = null;
// Resolves when the page shows the current address.
let rendered = Promise.resolve();

function theme() {
  const chosen = address.get("theme");
  return ["light", "dark"].includes(chosen) ? chosen : prefersDark.matches ? "dark" : "light";
}

const otherTheme = () => (theme() === "dark" ? "light" : "dark");
const viewState = () => `${theme()} ${address.with({ result: null })}`;

// For a view that has already shown the change itself.
function rememberInAddress(changes) {
  address.replace(changes);
  drawnFrom = viewState();
}

function markedCurrent(anchor, isCurrent) {
  if (isCurrent) anchor.setAttribute("aria-current", "page");
  return anchor;
}

function drawHeader() {
  document.documentElement.className = theme();
  document.title = `${views.get(address.view).title} · hopbench`;
  byId("theme").textContent = capitalized(otherTheme());
  const tabs = [...views].map(([name, view]) => {
    const tab = markedCurrent(link({ result: null }, name, view.title), name === address.view);
    tab.id = `to-${name}`;
    return tab;
  });
  byId("views").replaceChildren(...tabs);
  const current = byId(`to-${address.view}`);
  byId("views").scrollLeft = current.offsetLeft - (byId("views").clientWidth - current.clientWidth) / 2;
  drawFilters();
  drawExport();
}

function drawNotices() {
  byId("notices").replaceChildren();
  const synthetic = data.records.filter((record) => record.synthetic).map((record) => record.name);
  if (synthetic.length) notify(`Synthetic: the figures in ${listed(synthetic)} are made up, and were never measured.`);
  reportUnusableAddress();
  reportUnknownFilterValues();
}

async function drawView() {
  const state = viewState();
  if (state === drawnFrom) return;
  drawnFrom = state;
  const name = address.view;
  const view = views.get(name);
  const focused = document.activeElement.id;
  main.setAttribute("aria-busy", "true");
  drawHeader();
  const failure = await Promise.all(view.needs.map(load)).then(
    () => null,
    (error) => error,
  );
  if (state !== drawnFrom) return; // the address has changed again

  drawNotices();
  const contents = present([failure ? element("p", "empty", failure.message) : view.draw()]);
  discardCharts(main);
  main.replaceChildren(...contents);
  if (main.dataset.view !== name) scrollTo(0, 0);
  main.dataset.view = name;
  main.setAttribute("aria-busy", "false");
  if (focused && document.activeElement === document.body) byId(focused)?.focus({ preventScroll: true });
}

function render() {
  upgradeAddress();
  rendered = Promise.all([drawView(), drawDialog()]);
}

setUpFilters();
setUpDialog();
setUpExport();
byId("theme").addEventListener("click", () => address.go({ theme: otherTheme() }));
prefersDark.addEventListener("change", render);
addEventListener("popstate", render);
// A table must fit between the header and the footer, whose heights depend on the width and on the filters.
for (const part of ["header", "footer"]) {
  new ResizeObserver(([{ target }]) => {
    document.documentElement.style.setProperty(`--${part}`, `${target.offsetHeight}px`);
  }).observe(document.querySelector(part));
}
render();
