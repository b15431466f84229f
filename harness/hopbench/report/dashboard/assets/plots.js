// What all charts share: the theme, the shapes that stand in for colour, and Plotly's settings.
"use strict";

const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x"];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash"];

function themed(variable) {
  return getComputedStyle(document.documentElement).getPropertyValue(variable).trim();
}

// Plotly reads tags and %{fields} in every label, so a name goes through this first.
function plain(text, most = 80) {
  const short = text.length > most ? `${text.slice(0, most - 1)}…` : text;
  return short.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

function errorBars(values, ranges, colour) {
  const reach = (end, sign) => values.map((value, at) => (ranges[at] ? sign * (ranges[at][end] - value) : 0));
  return { array: reach(1, 1), arrayminus: reach(0, -1), color: colour, thickness: 1, width: 3 };
}

// Ticks at 1, 2 and 5 of each power of ten, or only at the powers where those would crowd.
function logAxis(values, title) {
  const positive = values.filter((value) => value > 0);
  const steps = Math.max(...positive) / Math.min(...positive) > 200 ? [1] : [1, 2, 5];
  const tickvals = [-4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6].flatMap((power) => steps.map((step) => Number(`${step}e${power}`)));
  const sparse = Math.max(...positive) / Math.min(...positive) < 5;
  const ticks = sparse ? {} : { tickvals, ticktext: tickvals.map((value) => value.toLocaleString("en")) };
  return { type: "log", title: { text: title }, ...ticks };
}

function plot(id, traces, { xaxis, yaxis, ...layout }) {
  const node = document.getElementById(id);
  if (!traces.length) {
    Plotly.purge(node);
    node.style.height = "";
    node.replaceChildren(element("p", "note", "Nothing to show here."));
    return;
  }
  node.querySelector("p")?.remove();
  node.style.height = `${layout.height}px`;
  const axis = { gridcolor: themed("--line"), zeroline: false, automargin: true, fixedrange: true };
  Plotly.react(
    node,
    traces,
    {
      font: { family: getComputedStyle(node).fontFamily, size: 12, color: themed("--text") },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      margin: { l: 8, r: 12, t: 8, b: 8 },
      showlegend: true,
      legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom", x: 0, xref: "container", itemwidth: 46 },
      hoverlabel: { namelength: -1, align: "left" },
      xaxis: { ...axis, ...xaxis },
      yaxis: { ...axis, ...yaxis },
      ...layout,
    },
    { displayModeBar: false, responsive: true },
  );
}
