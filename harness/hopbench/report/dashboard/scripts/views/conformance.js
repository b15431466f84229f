// Conformance: every check on every backend.

function drawConformance() {
  const title = element("h2", "", "Conformance");
  if (!checks.length)
    return [
      title,
      element("p", "empty", "These records hold no checks. Add one from ", element("code", "", "hopbench check"), "."),
    ];
  const results = shown(checks);
  if (!results.length) return [title, nothingMatches("checks")];

  const columnOf = (result) => (result.device ? `${result.backend} on ${result.device}` : result.backend);
  const byBackend = groupBy(results, (result) => result.backend);
  const byColumn = groupBy(
    inBackendOrder([...byBackend.keys()]).flatMap((name) => byBackend.get(name)),
    columnOf,
  );
  const columns = [...byColumn.keys()];
  const headers = [...byColumn].map(([column, own]) => [
    column,
    small(`${counted(failedChecks(own).length, "defect")}`),
  ]);

  const onlyFailed = address.get("failing") === "1";
  const failed = new Set(failedChecks(results));
  const listedResults = results.filter((result) => !onlyFailed || failed.has(result.name));
  const rows = [...groupBy(listedResults, (result) => result.group)].flatMap(([group, own]) => [
    { section: group },
    ...verdictRows(own, columns, columnOf),
  ]);
  const onchange = () => address.go({ failing: onlyFailed ? null : "1" });
  const toggle = element("input", { id: "failing", type: "checkbox", checked: onlyFailed, onchange });
  return [
    title,
    note(
      "Each check gives every backend the same small, difficult input, with its default settings. ",
      Object.entries(data.excuses).map(([word, meaning]) => [
        element("b", "", word),
        ` is not a defect, since ${meaning}. `,
      ]),
    ),
    unusedFiltersNote("checks"),
    element("p", "", element("label", "", toggle, " Only checks that a backend fails")),
    card(
      "checks",
      "",
      rows.length ? table("Checks", ["Check", ...headers], rows, "grid") : note("No backend here fails a check."),
    ),
  ];
}

views.set("conformance", { title: "Conformance", needs: [], draw: drawConformance });
