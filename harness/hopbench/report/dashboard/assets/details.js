// The dialog that shows one cell.
"use strict";

const dialog = document.getElementById("details");

function rerunBlock(command) {
  const [text, copy] = [element("pre", "", command), element("button", "", "Copy")];
  copy.addEventListener("click", async () => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(command);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected: copy it by hand";
    }
  });
  return [element("h4", "", "Rerun ", copy), text];
}

function showCell(number) {
  const cell = data.cells[number];
  const facts = cell.facts.map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value)));
  document.getElementById("details-title").textContent = cell.title;
  document.getElementById("details-body").replaceChildren(
    element("p", "", badge(cell.word), " ", cell.reason),
    element("dl", "", ...facts),
    ...(cell.rerun ? rerunBlock(cell.rerun) : []),
    ...cell.blocks.flatMap(([title, text]) => [element("h4", "", title), element("pre", "", text)]),
  );
  dialog.showModal();
  state.set({ cell: [number] }, true);
}

dialog.addEventListener("close", () => dialog.open || state.set({ cell: [] }, true));
document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-cell]");
  if (button) showCell(button.dataset.cell);
  else if (event.target === dialog) dialog.close(); // the backdrop
});
if (/^\d+$/.test(state.get("cell")) && data.cells[state.get("cell")]) showCell(state.get("cell"));
