// History: the steps that asv's series have taken, and the series themselves over commits.

const PANELS = [
  {
    id: "counts",
    title: "Instruction counts",
    help: "Counted under Valgrind, so they have almost no noise. Lower is better.",
    includes: (series) => series.unit === "instructions",
  },
  {
    id: "ratios",
    title: "Timed ratios",
    help: "A ratio is a time over that of a pinned commit, timed in the same rounds. Bars are 99% intervals. Lower is better.",
    includes: (series) => series.unit !== "instructions" && series.unit !== "violations",
  },
];

// The steps at one commit. It may not be the one to blame, if commits before it were not measured.
function commitSteps(steps) {
  const [{ commit }] = steps;
  const line = ({ series, previous, change, evidence, still_holds: stillHolds }) => {
    const numBetween = commit - previous - 1;
    const since = numBetween ? `since ${shortHash(previous)}, ${numBetween + 1} commits earlier` : "";
    const chartLink =
      series.unit === "violations" ? series.name : link({ series: series.chart }, undefined, series.name);
    const remarks = present([since, evidence, !stillHolds && "since undone", series.machine]).join("; ");
    return element("p", "", chartLink, `: ${change}`, small(remarks));
  };
  const compare = () => showComparison(Math.max(...steps.map((step) => step.previous)), commit);
  const draw = () => [
    firstFew(steps, 6, line),
    element("button", { onclick: compare }, "Compare with the commit before"),
  ];
  const [{ change, series }] = steps;
  const example = series.unit === "violations" ? change : `${series.unit} ${change}`;
  const gist = steps.length > 1 ? `${example}, and ${steps.length - 1} more series` : example;
  return folded([element("code", "", shortHash(commit)), ` ${commitAt(commit).subject}`, small(gist)], draw, {
    className: "finding",
  });
}

function stepsCard(kind, allSeries) {
  const steps = allSeries.flatMap((series) => series.steps.filter(kind.includes).map((step) => ({ ...step, series })));
  const commits = groupsOf(
    steps.sort((a, b) => b.commit - a.commit),
    (step) => step.commit,
  );
  const node = card(kind.id, kind.title, commits.length ? firstFew(commits, 3, commitSteps) : element("p", "", "None"));
  if (kind.id === "unconfirmed" && commits.length) {
    node.append(
      note(
        "These timed steps may be noise. ",
        element("code", "", "hopbench history --confirm"),
        " runs both commits again.",
      ),
    );
  }
  return node;
}

// The charts that a panel offers, the most telling first: today's benchmarks, ratios before times, and then by length.
function chartsOf(panel, allSeries) {
  const charts = [...groupBy(allSeries.filter(panel.includes), (series) => series.chart)].map(([name, lines]) => {
    const numCommits = new Set(lines.flatMap((line) => line.points.map((point) => point.x))).size;
    let group = lines[0].unit === "ratio" || lines[0].unit === "instructions" ? "Trends" : "Times and other figures";
    if (!lines[0].is_current) group = "Earlier versions of a benchmark";
    if (numCommits === 1) group = "Measured at one commit";
    return { name, lines, numCommits, group };
  });
  const order = ["Trends", "Times and other figures", "Earlier versions of a benchmark", "Measured at one commit"];
  const rank = (chart) => order.indexOf(chart.group);
  return charts.sort((a, b) => rank(a) - rank(b) || b.numCommits - a.numCommits || b.lines.length - a.lines.length);
}

// At least 10% each way, so that noise does not look like a cliff.
function levelAxis(lines) {
  const values = lines.flatMap((line) =>
    line.points.flatMap((point) => (point.y === null ? [] : [point.y, ...(point.interval ?? [])])),
  );
  const range = values.length ? [0.9 * Math.min(...values), 1.1 * Math.max(...values)] : undefined;
  return { title: { text: safeLabel(lines[0].axis_unit) }, range };
}

function panelCard(panel, allSeries) {
  const charts = chartsOf(panel, allSeries);
  if (!charts.length) return card(panel.id, panel.title, note("None were measured."));
  const wanted = address.all("series");
  const chosen = charts.find((chart) => wanted.includes(chart.name)) ?? charts[0];
  const choices = charts.map(({ name, numCommits, group }) => ({
    value: name,
    label: `${name} (${counted(numCommits, "commit")})`,
    group,
  }));
  const choose = (name) =>
    address.go({ series: [...wanted.filter((other) => !charts.some((chart) => chart.name === other)), name] });
  const { lines, numCommits } = chosen;
  const onePoint = () => [
    note(`There is no trend, since this was measured only at ${commitTitle(lines[0].points[0].x)}.`),
    table(
      "Values",
      ["Series", "Value"],
      lines.map((line) => [line.label, line.points[0].text]),
      "list",
    ),
  ];
  return card(
    panel.id,
    panel.title,
    note(panel.help),
    dropDown(`${panel.id}-series`, "Benchmark", choices, chosen.name, choose),
    numCommits > 1 ? commitChart(panel.title, lines, levelAxis(lines)) : onePoint(),
  );
}

// A line for each backend and machine: how many of the series that ran at a commit had a violation.
function violationsCard(allSeries) {
  const groups = groupsOf(
    allSeries.filter((series) => series.unit === "violations"),
    keyOn(["backend", "machine"]),
  );
  if (!groups.length) return card("violations", "Violations", note("None were measured."));
  const hasSeveralMachines = distinct(groups.flat(), "machine").length > 1;
  const lines = groups.map((group) => {
    const byCommit = groupBy(
      group.flatMap((series) => series.points.map((point) => ({ ...point, series }))),
      (point) => point.x,
    );
    const points = [...byCommit]
      .sort(([a], [b]) => a - b)
      .map(([x, ran]) => {
        const names = ran.filter((point) => point.y !== 0).map((point) => point.series.name);
        return { x, y: names.length, text: `${names.length} of ${ran.length} series`, more: names.slice(0, 6) };
      });
    const [{ backend, machine }] = group;
    return {
      label: hasSeveralMachines ? `${backend} on ${machine}` : backend,
      points,
      steps: group.flatMap((series) => series.steps),
    };
  });
  const highest = Math.max(3, ...lines.flatMap((line) => line.points.map((point) => point.y)));
  const yaxis = {
    title: { text: "violations" },
    range: [-0.08 * highest, 1.1 * highest],
    dtick: Math.ceil(highest / 6),
  };
  const help = "The checks, hazards and timed runs that were wrong, crashed or hung. Not every commit ran all of them.";
  return card("violations", "Violations", note(help), commitChart("Violations", lines, yaxis));
}

// asv's site fetches its data from a server and its scripts from the internet. Without those it is a blank page.
function asvSiteCard() {
  const notice = element("p", { class: "notice", role: "status", hidden: true });
  const onclick = (event) => {
    if (location.protocol !== "file:" && navigator.onLine) return;
    event.preventDefault();
    const serve = element("code", "", "python -m http.server --bind 127.0.0.1");
    notice.replaceChildren(
      "asv's site cannot open here. Go online, run ",
      serve,
      " in the dashboard's folder, and open the address that it prints.",
    );
    notice.hidden = false;
  };
  const line = note(
    element("a", { href: "asv/index.html", onclick }, "asv's own site"),
    " shows the same series. It needs a web server and the internet.",
  );
  return element("div", { id: "asv-site" }, line, notice);
}

function drawHistory() {
  const title = element("h2", "", "History");
  if (!loaded.history) {
    return [
      title,
      element(
        "p",
        "empty",
        "This dashboard has no history. Build it with ",
        element("code", "", "--history results/asv"),
        ".",
      ),
    ];
  }
  if (!loaded.history.series.length) return [title, element("p", "empty", "asv has not measured any commit yet.")];
  const allSeries = shownSeries();
  if (!allSeries.length) return [title, nothingMatches("series")];
  for (const name of address.all("series").filter((name) => !allSeries.some((series) => series.chart === name))) {
    notify(`The link asks for the series “${name}”, which is not among these results.`);
  }
  const { commits, knows_branch: knowsBranch } = loaded.history;
  const numMeasured = commits.filter((commit) => commit.date).length;
  const axis = knowsBranch
    ? `${numMeasured} of the last ${counted(commits.length, "commit")} were measured. The charts have a place for each, and leave a gap where one was not.`
    : `${counted(numMeasured, "commit")} were measured. The git history was not available, so the charts cannot show the commits between them.`;
  return [
    title,
    note(`${axis} Point at a commit for its subject, or click it to compare it with the one before.`),
    unusedFiltersNote("the history", (filter) => filter.name !== "backend"),
    element(
      "div",
      "answers steps",
      STEP_KINDS.map((kind) => stepsCard(kind, allSeries)),
    ),
    PANELS.map((panel) => panelCard(panel, allSeries)),
    violationsCard(allSeries),
    comparisonCard(allSeries),
    data.asv_site && asvSiteCard(),
  ];
}

views.set("history", { title: "History", needs: data.addresses["history.js"] ? ["history"] : [], draw: drawHistory });
