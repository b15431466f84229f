// The CSV export of the results that match the filters.

async function exportCsv() {
  const results = matching(allResults);
  const { header, lines } = await load("csv");
  // Without the byte order mark, Excel misreads UTF-8.
  const file = new Blob(["\ufeff", header, ...results.map((result) => lines[result.id])], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "hopbench.csv" }).click();
}

function setUpExport() {
  byId("export").addEventListener("click", () => exportCsv().catch((error) => notify(error.message)));
}

function drawExport() {
  byId("export").replaceChildren("Export CSV", small(` ${counted(matching(allResults).length, "row")}`));
}
