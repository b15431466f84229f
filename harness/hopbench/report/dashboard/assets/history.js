// Speed and violations over commits.
"use strict";

function commitAxis(commits) {
  const every = Math.ceil(commits.length / 12);
  const tickvals = [...commits.keys()].filter((place) => (commits.length - 1 - place) % every === 0);
  return { tickvals, ticktext: tickvals.map((place) => plain(commits[place].hash)), range: [-0.4, commits.length - 0.6] };
}

function commitText(place) {
  const commit = data.history.commits[place];
  return plain(`${commit.hash}, ${commit.date}: ${commit.subject}`, 70);
}

function historyTrace(line, number, colour, y, texts) {
  return {
    name: plain(line.label, 40),
    x: line.x,
    y,
    hovertext: line.x.map((place, at) => `${commitText(place)}<br>${plain(line.label)}: ${texts[at]}`),
    hoverinfo: "text",
    mode: "lines+markers",
    line: { color: colour, width: 2, dash: DASHES[number % DASHES.length] },
    marker: { size: 8, symbol: SYMBOLS[number % SYMBOLS.length] },
  };
}

// Rings around the points that are regressions. One that gave no figure is ringed at the last that did.
function rings(lines, traces) {
  const points = lines.flatMap((line, number) =>
    line.regressions.map((place) => [place, traces[number].y.findLast((y, at) => y !== null && line.x[at] <= place)]),
  );
  const marker = { symbol: "circle-open", size: 22, color: themed("--bad"), line: { width: 2.5 } };
  const trace = { name: "regression", x: points.map(([x]) => x), y: points.map(([, y]) => y), mode: "markers", marker };
  return points.length ? [{ ...trace, hoverinfo: "skip", cliponaxis: false }] : [];
}

function drawSpeed(chart) {
  const lines = chart?.lines.filter((line) => state.shows({ backend: line.backend })) ?? [];
  const traces = lines.map((line, number) => {
    const colour = themed(`--series-${number % 7}`);
    const texts = line.y.map((y) => plain(`${Number(y?.toPrecision(3))} ${chart.axis}`));
    return { ...historyTrace(line, number, colour, line.y, texts), error_y: errorBars(line.y, line.ranges, colour) };
  });
  plot("speed", [...traces, ...rings(lines, traces)], {
    height: 340 + 14 * traces.length,
    xaxis: commitAxis(data.history.commits),
    yaxis: { title: { text: plain(chart?.axis ?? "") }, rangemode: "tozero" },
  });
}

function drawViolations() {
  const lines = data.history.violations.filter((line) => state.shows({ backend: line.backend }));
  const traces = lines.map((line, number) => {
    const texts = line.series.map((names) => [names.length, ...names.slice(0, 8).map((name) => plain(name))].join("<br>"));
    const colour = themed(data.backends.includes(line.backend) ? colourOf(line.backend) : `--series-${number % 7}`);
    return historyTrace(line, number, colour, line.series.map((names) => names.length), texts);
  });
  const most = Math.max(3, ...traces.flatMap((trace) => trace.y));
  plot("violations", [...traces, ...rings(lines, traces)], {
    height: 340 + 14 * traces.length,
    xaxis: commitAxis(data.history.commits),
    yaxis: { title: { text: "violations" }, range: [-0.06 * most, 1.1 * most], dtick: Math.ceil(most / 6) },
  });
}

if (data.history) {
  const select = document.getElementById("series");
  select.addEventListener("change", () => state.set({ series: [select.value] }));
  for (const button of document.querySelectorAll("[data-regression]")) {
    button.addEventListener("click", () => {
      state.set({ series: [data.history.regressions[button.dataset.regression].chart] });
      select.scrollIntoView();
    });
  }
  state.watch(() => {
    const charts = data.history.charts.filter((chart) => chart.lines.some((line) => state.shows({ backend: line.backend })));
    const named = (name) => charts.find((chart) => chart.name === name);
    const chosen = named(state.get("series")) ?? named("kernels.Uniform.track_relative") ?? charts[0];
    select.replaceChildren(...charts.map((chart) => new Option(chart.name, chart.name, false, chart === chosen)));
    drawSpeed(chosen);
    drawViolations();
  });
}
