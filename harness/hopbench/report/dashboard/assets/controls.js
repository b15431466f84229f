// The filters, the theme and the export.
"use strict";

const filterNames = Object.keys(data.choices);
const boxes = [...document.querySelectorAll("#filters input")];
const valueOf = (box) => data.choices[box.name][box.value];
const tagged = [...document.querySelectorAll(filterNames.map((name) => `[data-${name}]`).join())];

function tagsOf(node) {
  const own = filterNames.filter((name) => name in node.dataset);
  return Object.fromEntries(own.map((name) => [name, JSON.parse(node.dataset[name])]));
}

for (const box of boxes) {
  box.addEventListener("change", () => {
    state.set({ [box.name]: boxes.filter((other) => other.name === box.name && other.checked).map(valueOf) });
  });
}
document.getElementById("clear").addEventListener("click", () => {
  state.set(Object.fromEntries(filterNames.map((name) => [name, []])));
});
document.getElementById("filters").hidden = !boxes.length;

state.watch(() => {
  for (const box of boxes) box.checked = state.chosen(box.name).includes(valueOf(box));
  for (const node of tagged) node.hidden = !state.shows(tagsOf(node));
  const chosen = filterNames.flatMap((name) => state.chosen(name));
  document.getElementById("filtered").textContent = chosen.length ? `only ${chosen.join(", ")}` : "showing everything";
});

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const themeButton = document.getElementById("theme");

function otherTheme() {
  const dark = state.get("theme") ? state.get("theme") === "dark" : prefersDark.matches;
  return dark ? "light" : "dark";
}

state.watch(() => {
  document.documentElement.className = otherTheme() === "light" ? "dark" : "light";
  themeButton.textContent = otherTheme() === "light" ? "Light" : "Dark";
});
themeButton.addEventListener("click", () => state.set({ theme: [otherTheme()] }));
prefersDark.addEventListener("change", () => state.set({}));

document.getElementById("export").addEventListener("click", () => {
  const lines = data.cells.filter((cell) => state.shows(cell.tags)).map((cell) => cell.csv);
  const link = document.createElement("a");
  // Without the byte order mark, Excel misreads UTF-8.
  link.href = URL.createObjectURL(new Blob(["\ufeff", data.csv_header, ...lines], { type: "text/csv" }));
  link.download = "hopbench.csv";
  link.click();
});
