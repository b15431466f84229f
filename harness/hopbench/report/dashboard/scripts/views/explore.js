// Explore: any axis against any other, for one kind of work.

const VERDICT_ONLY = { name: "verdict", label: "verdict", help: "Whether its batches were correct." };

// What a cell's headings leave open about a result: `2 thread workers`, when they do not give the workers.
function openChoices(result, pivots, work) {
  const pivoted = pivots.flatMap(headingAxes);
  const isOpen = (axis) => !pivoted.includes(axis.name) && distinct(work.results, axis.name).length > 1;
  const isImplied = (axis) =>
    ["defaults", "level", SECTION_AXIS].includes(axis.name) || axis.incidental || !axis.offered;
  const open = data.axes.filter((axis) => isOpen(axis) && !isImplied(axis) && !axis.of_graph);
  const phrase = ({ name, label, role, numeric }) => {
    if (!numeric || role !== "setup") return result[name] === "no workers" ? "" : valuePhrase(name, result[name]);
    const isUsual = result[name] === "1" && name !== "workers";
    const isSaid = result[name] === "0" && pivoted.includes("start_method");
    return isUsual || isSaid ? "" : counted(Number(result[name]), label.replace(/s$/, ""));
  };
  return present(open.map(phrase)).join(", ");
}

// One line for the best result, and one for each bad verdict that it would otherwise hide.
function pivotEntry(results, metric, describe, settings) {
  const best = bestOf(results, metric);
  const figures = loaded.measurements.results[best.id];
  const value = figureOf(best, metric)?.text;
  const missing =
    metric !== VERDICT_ONLY && isCorrect(best) && (best.interpreted ? "interpreted, so not timed" : "not measured");
  const text = value
    ? `${isCorrect(best) ? "" : `${best.verdict} `}${value}${figures.oversubscribed ? "*" : ""}`
    : best.verdict;
  const relative = metric.name === "seconds_per_batch" && figures?.relative?.short;
  const hidden = groupsOf(worstFirst(results.filter((result) => result.bad && !best.bad)), (result) => result.verdict);
  return [
    settings && small(settings),
    badge(best.verdict, text),
    small(joined([relative && element("b", "", relative), describe(best), !value && missing], ", ")),
    hidden.map((bad) =>
      element(
        "small",
        "also",
        badge(bad[0].verdict),
        " ",
        bad.length > 1 ? `in ${bad.length} others` : describe(bad[0]) || "in another run",
      ),
    ),
  ];
}

function pivotCell(values, work, pivots, metric) {
  const results = having(work.results, values);
  const ran = results.filter((result) => result.verdict !== "skipped");
  if (!ran.length)
    return element("small", "why", results.length ? loaded.findings[results[0].id].reason : whyEmpty(values, work));
  const describe = (result) => openChoices(result, pivots, work);
  const saysSettings = !("defaults" in values) && ran.some((result) => !result.tuned);
  const bySettings = groupsOf(
    [...ran].sort((a, b) => b.tuned - a.tuned),
    (result) => result.tuned,
  );
  const entry = (alike) => resultLink(alike, pivotEntry(alike, metric, describe, saysSettings && alike[0].defaults));
  return element("div", "entries", bySettings.map(entry));
}

function sectionsOf(work, pivots) {
  if (pivots.some((axis) => axis.name === SECTION_AXIS)) return [{ title: "", values: {}, results: work.results }];
  return [...groupBy(work.results, (result) => result[SECTION_AXIS])].map(([value, results]) => {
    const phrases = distinct(results, "work");
    const title = phrases.length === 1 ? phrases[0] : valuePhrase(SECTION_AXIS, value);
    return { title, values: { [SECTION_AXIS]: value }, results };
  });
}

function pivotTable(work, sections, pivots, metric) {
  const [rowAxis, columnAxis] = pivots;
  const heading = ({ label, caption }) => [label, caption && small(caption)];
  const columns = headingsOf(columnAxis, work.results);
  const rows = sections.flatMap((section) => [
    ...(section.title ? [{ section: section.title }] : []),
    ...headingsOf(rowAxis, section.results).map((row) => [
      heading(row),
      ...columns.map((column) => {
        const values = { ...section.values, ...row.values, ...column.values };
        const isContradiction = Object.entries(row.values).some(([name, value]) => values[name] !== value);
        return isContradiction ? element("small", "why", "another graph") : pivotCell(values, work, pivots, metric);
      }),
    ]),
  ]);
  return table(
    "Results",
    [[small(`${columnAxis.label} →`), small(`${rowAxis.label} ↓`)], ...columns.map(heading)],
    rows,
    "grid pivot",
  );
}

function pivotNotes(work, metric) {
  const { results } = work;
  const names = distinct(results, "record");
  const hasBothSettings = distinct(results, "tuned").length > 1;
  const tuned = inBackendOrder(distinct(results, "backend"))
    .map((name) => backends.get(name))
    .filter((backend) => backend.tuning);
  const tunings = groupsOf(tuned, (backend) => backend.tuning).map((alike) => [
    distinct(alike, "name").join(", "),
    capitalized(alike[0].tuning),
  ]);
  return [
    note(
      `${capitalized(metric.label)}: ${metric.help} Each cell shows its best correct configuration, and any bad verdict. `,
      metric.name === "seconds_per_batch" &&
        "A ratio is the time over that of the fastest correct configuration in the same run, and ≈ means within the noise of it. ",
      results.some((result) => loaded.measurements.results[result.id]?.oversubscribed) &&
        "A * marks more busy processes or threads than cores. ",
      distinct(results, SECTION_AXIS).length > 1 &&
        "With frontier new, a hop expands only the nodes that the last hop added. With all, it expands every node so far, which is more work. ",
      names.length > 1
        ? `These come from ${names.length} runs (${shortened(names.join(", "), 200)}), and a machine's speed varies between runs.`
        : `From ${names[0]}.`,
    ),
    tunings.length > 0 &&
      folded("What tuning changes", () => definitions(tunings), {
        open: hasBothSettings,
        className: "inline",
        id: "tuning",
      }),
  ];
}

function chosenWork(works) {
  const id = address.get("work");
  if (id === null) return works[0];
  const anchor = findResult(id);
  if (!anchor) notify("The link names work that this dashboard does not have, so another is shown.");
  return (anchor && works.find((work) => work.includes(anchor))) ?? works[0];
}

function drawExplore() {
  if (!timings.length)
    return element(
      "p",
      "empty",
      "These records hold no timings. Add one from ",
      element("code", "", "hopbench run"),
      ".",
    );
  const names = [...pivotAxes.keys()];
  const rows = chosenFrom("rows", names, "backend");
  const columns = chosenFrom(
    "columns",
    names.filter((name) => name !== rows),
    rows === "start_method" ? "backend" : "start_method",
  );
  const pivots = [pivotAxes.get(rows), pivotAxes.get(columns)];
  const metrics = [...loaded.measurements.metrics, VERDICT_ONLY];
  const metricNames = metrics.map(({ name }) => name);
  const usualMetric = metricNames.includes("seconds_per_batch") ? "seconds_per_batch" : VERDICT_ONLY.name;
  const metric = metrics[metricNames.indexOf(chosenFrom("metric", metricNames, usualMetric))];
  const works = worksOf(shown(timings), pivots);
  if (!works.length) return [element("h2", "", "Explore"), nothingMatches("timings")];
  const work = chosenWork(works);
  const sections = sectionsOf(work, pivots);

  const choicesOf = (described) => described.map(({ name, label }) => ({ value: name, label }));
  const axisChoices = choicesOf([...pivotAxes.values()]);
  const workChoices = works.map(({ results, label }) => ({ value: results[0].id, label: label || "all" }));
  workChoices.sort((a, b) => a.label.localeCompare(b.label, "en", { numeric: true }));
  // Choosing the other side's axis swaps the two.
  const controls = element(
    "div",
    "controls",
    dropDown("rows", "Rows", axisChoices, rows, (name) =>
      address.go({ rows: name, columns: name === columns ? rows : columns }),
    ),
    dropDown("columns", "Columns", axisChoices, columns, (name) =>
      address.go({ columns: name, rows: name === rows ? columns : rows }),
    ),
    dropDown("metric", "Show", choicesOf(metrics), metric.name, (name) => address.go({ metric: name })),
    dropDown("work", `Work (${works.length})`, workChoices, work.results[0].id, (id) => address.go({ work: id })),
  );
  return [
    element("h2", "", "Explore"),
    controls,
    card("pivot", "", pivotTable(work, sections, pivots, metric), pivotNotes(work, metric)),
    metric !== VERDICT_ONLY && scalingCard(sections, pivots, metric),
  ];
}

views.set("explore", { title: "Explore", needs: ["measurements", "findings"], draw: drawExplore });
