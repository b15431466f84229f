// What all charts share. Plotly is large, so it is loaded only when a chart is shown.

const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "star"];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash"];

function themeColor(variable) {
  return getComputedStyle(document.documentElement).getPropertyValue(variable).trim();
}

const seriesColor = (index) => themeColor(`--series-${index % 7}`);

// Plotly reads tags and %{fields} in every label, so every name is escaped with this. It also shortens long ones.
function safeLabel(text, maxLength = 80) {
  return shortened(text, maxLength).replace(/[&<>%]/g, (char) => `&#${char.charCodeAt(0)};`);
}

function errorBars(points, color) {
  const above = points.map((point) => (point?.interval ? point.interval[1] - point.y : 0));
  const below = points.map((point) => (point?.interval ? point.y - point.interval[0] : 0));
  return { array: above, arrayminus: below, color, thickness: 1, width: 2 };
}

// Ticks at 1, 2 and 5 of each power of ten, or only at the powers where those would crowd.
function logAxis(values, title) {
  const positive = values.filter((value) => value > 0);
  const span = Math.max(...positive) / Math.min(...positive);
  if (positive.length < values.length || span < 5) return { title: { text: title }, rangemode: "tozero" };
  const steps = span > 200 ? [1] : [1, 2, 5];
  const powers = Array.from({ length: 16 }, (_, index) => index - 5);
  const tickvals = powers.flatMap((power) => steps.map((step) => Number(`${step}e${power}`)));
  const ticktext = tickvals.map((value) => figure(value, 1));
  return { type: "log", title: { text: `${title} (log scale)` }, tickvals, ticktext };
}

// An element that draws itself once it is on the page and Plotly has loaded.
function chart(label, traces, { xaxis, yaxis, onClick }) {
  const node = element("div", { class: "chart", role: "img", "aria-label": label });
  const legendRows = Math.ceil(traces.filter((trace) => trace.showlegend !== false).length / (isNarrow() ? 1.5 : 2.5));
  const height = 270 + 19 * legendRows;
  node.style.height = `${height}px`;
  const axis = { gridcolor: themeColor("--line"), zeroline: false, automargin: true, fixedrange: true };
  const layout = {
    height,
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: themeColor("--text") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 8, r: 12, t: 12, b: 8 },
    showlegend: true,
    legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom", x: 0, xref: "container", itemwidth: 40 },
    hovermode: "closest",
    hoverlabel: { align: "left" },
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
  };
  const draw = async () => {
    if (!node.isConnected) return;
    await Plotly.newPlot(node, traces, layout, { displayModeBar: false, responsive: true });
    if (onClick) node.on?.("plotly_click", ({ points }) => onClick(points[0]));
  };
  load("plotly").then(draw, (error) => node.replaceChildren(note(error.message)));
  return node;
}

// Plotly listens to the window for each chart, until the chart is purged.
function discardCharts(container) {
  for (const node of container.querySelectorAll(".js-plotly-plot")) Plotly.purge(node);
}
