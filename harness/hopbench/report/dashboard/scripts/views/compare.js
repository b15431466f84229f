// The comparison of any two commits, at the end of the History view. Each series is from one machine.

async function showComparison(from, to) {
  address.go({ from: shortHash(from), to: shortHash(to) });
  await rendered;
  byId("compare").scrollIntoView();
}

function chosenCommit(name, measured, fallback) {
  const prefix = address.get(name);
  if (prefix === null) return fallback;
  const positions = measured.filter((position) => commitAt(position).hash.startsWith(prefix));
  if (positions.length === 1) return positions[0];
  notify(`“${prefix}” does not name one measured commit, so another is compared.`);
  return fallback;
}

// A difference counts only if the series took a step between the two commits. Otherwise it is noise.
function judgement(series, from, to, change) {
  const between = series.steps.filter(({ commit }) => Math.min(from, to) < commit && commit <= Math.max(from, to));
  const steps = between.filter((step) => step.status !== "refuted");
  if (!steps.length || !change)
    return { rank: 2, node: small(series.unit === "violations" ? "same" : "no significant change") };
  if (steps.some((step) => step.status === "unconfirmed")) return { rank: 1, node: badge("differs", "unconfirmed") };
  if (distinct(steps, "is_worse").length > 1 && Math.abs(change) < 0.01)
    return { rank: 2, node: small("changed, and changed back") };
  return { rank: 0, node: change > 0 ? badge("wrong", "worse") : badge("ok", "better") };
}

function changeBetween(before, after) {
  if (before.y === after.y) return 0;
  if (before.y === null || after.y === null) return after.y === null ? Infinity : -Infinity;
  return after.y / before.y - 1;
}

function comparedRows(allSeries, from, to) {
  const rows = [];
  for (const series of allSeries) {
    const [before, after] = [from, to].map((x) => series.points.find((point) => point.x === x));
    if (!before || !after) continue;
    const change = changeBetween(before, after);
    rows.push({ series, before, after, change, ...judgement(series, from, to, change) });
  }
  return rows.sort((a, b) => a.rank - b.rank || Math.abs(b.change) - Math.abs(a.change) || 0);
}

function comparisonTable(allSeries, from, to) {
  const rows = comparedRows(allSeries, from, to);
  const numAtEither = allSeries.filter((series) => series.points.some(({ x }) => x === from || x === to)).length;
  const isClean = ({ series, before, after }) => series.unit === "violations" && before.y === 0 && after.y === 0;
  const listedRows = rows.filter((row) => !isClean(row));
  const percent = (change) =>
    change.toLocaleString("en", { style: "percent", signDisplay: "exceptZero", minimumFractionDigits: 1 });
  const drawRow = ({ series, before, after, change, node }) => [
    [series.name, small(series.machine)],
    before.text,
    after.text,
    Number.isFinite(change) && series.unit !== "violations" ? percent(change) : "",
    node,
  ];
  return [
    note(
      rows.length
        ? `${rows.length} series were measured at both commits on one machine. `
        : "No series was measured at both commits on one machine. ",
      rows.length > listedRows.length &&
        `${rows.length - listedRows.length} of them count violations, and had none at either. `,
      numAtEither > rows.length && `Left out: ${numAtEither - rows.length} measured at only one of the two.`,
    ),
    listedRows.length > 0 &&
      table(
        "Comparison",
        ["Series", shortHash(from), shortHash(to), "Change", "Judgement"],
        listedRows.map(drawRow),
        "list",
      ),
  ];
}

function comparisonCard(allSeries) {
  const measured = [...new Set(allSeries.flatMap((series) => series.points.map((point) => point.x)))].sort(
    (a, b) => b - a,
  );
  if (measured.length < 2) return card("compare", "Compare two commits", note("Only one commit has been measured."));
  const { points } = lowest(allSeries, (series) => -series.points.length);
  const to = chosenCommit("to", measured, points.at(-1).x);
  const from = chosenCommit(
    "from",
    measured,
    points[0].x === to ? measured.find((position) => position !== to) : points[0].x,
  );
  const choices = measured.map((position) => ({
    value: shortHash(position),
    label: shortened(commitTitle(position), 90),
  }));
  const both = { from: shortHash(from), to: shortHash(to) };
  const picker = (name, label) =>
    dropDown(name, label, choices, both[name], (hash) => address.go({ ...both, [name]: hash }));
  return card(
    "compare",
    "Compare two commits",
    element("div", "controls", picker("from", "From"), picker("to", "To")),
    comparisonTable(allSeries, from, to),
  );
}
