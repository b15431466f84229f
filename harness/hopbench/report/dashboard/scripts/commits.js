// What the parts of the History view share. A commit is its position in `loaded.history.commits`, and that is its x.

const commitAt = (position) => loaded.history.commits[position];
const shortHash = (position) => commitAt(position).hash.slice(0, 7);
const commitTitle = (position) => `${shortHash(position)} ${commitAt(position).subject}`.trim();

// The kinds of step that are shown. One that a rerun refuted is none of them.
const STEP_KINDS = [
  {
    id: "regressions",
    title: "Confirmed regressions",
    word: "confirmed regression",
    includes: (step) => step.status === "confirmed" && step.is_worse,
    marker: { symbol: "circle-open", color: "--bad" },
  },
  {
    id: "improvements",
    title: "Confirmed improvements",
    word: "confirmed improvement",
    includes: (step) => step.status === "confirmed" && !step.is_worse,
    marker: { symbol: "diamond-open", color: "--good" },
  },
  {
    id: "unconfirmed",
    title: "Unconfirmed",
    word: "unconfirmed step",
    includes: (step) => step.status === "unconfirmed",
    marker: { symbol: "square-open", color: "--soft" },
  },
];

// The series that pass the backend filter, each with its `steps`.
function shownSeries() {
  const chosen = address.all("backend");
  const steps = groupBy(loaded.history.steps, (step) => step.series);
  const all = loaded.history.series.map((series, number) => ({ ...series, steps: steps.get(number) ?? [] }));
  return all.filter((series) => !chosen.length || chosen.includes(series.backend));
}

function commitAxis() {
  const count = loaded.history.commits.length;
  const spacing = Math.ceil(count / (isNarrow() ? 4 : 12));
  const tickvals = [...loaded.history.commits.keys()].filter((position) => (count - 1 - position) % spacing === 0);
  const margin = 0.4 + count / 80;
  return {
    tickvals,
    ticktext: tickvals.map((position) => safeLabel(shortHash(position))),
    range: [-margin, count - 1 + margin],
  };
}

// A line joins only commits that are next to each other, so a commit that was not measured leaves a gap.
function commitTrace({ label, points }, index) {
  const withGaps = points.flatMap((point, at) => (at && point.x > points[at - 1].x + 1 ? [null, point] : [point]));
  const hover = (point) => [commitTitle(point.x), `${label}: ${point.text}`, ...(point.more ?? [])];
  const color = seriesColor(index);
  return {
    name: safeLabel(label, 44),
    x: withGaps.map((point) => point?.x ?? null),
    y: withGaps.map((point) => point?.y ?? null),
    error_y: errorBars(withGaps, color),
    hovertext: withGaps.map(
      (point) =>
        point &&
        hover(point)
          .map((line) => safeLabel(line, isNarrow() ? 44 : 90))
          .join("<br>"),
    ),
    hoverinfo: "text",
    mode: "lines+markers",
    line: { color, width: 2, dash: DASHES[index % DASHES.length] },
    marker: { color, size: 6, symbol: SYMBOLS[index % SYMBOLS.length] },
  };
}

// A trace of marks for each kind of step. A benchmark that failed has no point, so its last one is marked.
function stepTraces(lines) {
  return STEP_KINDS.flatMap((kind) => {
    const marks = lines.flatMap((line) =>
      line.steps.filter(kind.includes).map((step) => {
        const point = line.points.findLast(({ x, y }) => y !== null && x <= step.commit);
        return { x: step.commit, y: point?.y };
      }),
    );
    const marker = { symbol: kind.marker.symbol, color: themeColor(kind.marker.color), size: 17, line: { width: 2 } };
    const trace = { name: kind.word, x: marks.map(({ x }) => x), y: marks.map(({ y }) => y), mode: "markers", marker };
    return marks.length ? [{ ...trace, hoverinfo: "skip", cliponaxis: false }] : [];
  });
}

// `lines` have a `label`, `points` and `steps`. A click on a point compares it with the point before.
function commitChart(label, lines, yaxis) {
  const compareWithPrevious = ({ curveNumber, x }) => {
    const previous = lines[curveNumber].points.findLast((point) => point.x < x);
    if (previous) showComparison(previous.x, x);
  };
  const traces = [...lines.map(commitTrace), ...stepTraces(lines)];
  return chart(label, traces, { xaxis: commitAxis(), yaxis, onClick: compareWithPrevious });
}
