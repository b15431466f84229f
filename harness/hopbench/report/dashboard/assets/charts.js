// The charts of the chosen workload.
"use strict";

const flagged = (cell, label) => (cell.verdict === "ok" ? label : `✗ ${label}`);

// One line for each backend and way to run workers. Each starts from the loader with no workers, if there is one.
function scalingLines(cells) {
  const lines = new Map();
  const several = (name) => new Set(cells.filter((cell) => cell.workers || name === "placement").map((cell) => cell[name])).size > 1;
  const add = (cell, ...words) => {
    const name = [cell.backend, ...words, several("placement") && cell.placement, !words[0]?.includes(cell.layout) && cell.layout].filter(Boolean).join(", ");
    lines.set(name, [...(lines.get(name) ?? []), cell]);
  };
  for (const cell of cells.filter((cell) => cell.workers)) {
    add(cell, cell.start_method, several("threads") && `threads ${cell.threads}`);
  }
  for (const cell of cells.filter((cell) => !cell.workers)) {
    const kin = (other) => other.backend === cell.backend && other.placement === cell.placement && other.layout === cell.layout;
    const own = [...lines.values()].filter((line) => kin(line[0]) && line[0].workers);
    if (own.length && cells.filter((other) => kin(other) && !other.workers).length === 1) {
      for (const line of own) line.unshift(cell);
    } else {
      add(cell, cell.setup.replace(/, on .*/, ""));
    }
  }
  return [...lines];
}

function drawScaling(cells, height) {
  const loaders = cells.filter((cell) => cell.level === "loader");
  const traces = scalingLines(loaders).map(([name, line]) => {
    const [last, colour] = [line.at(-1), themed(colourOf(line[0].backend))];
    const times = line.map((cell) => cell.ms);
    const shape = data.backends.indexOf(last.backend) + data.choices.placement.indexOf(last.placement);
    return {
      name: plain(line.every((cell) => cell.verdict === "ok") ? name : `✗ ${name}`, 36),
      x: line.map((cell) => cell.workers),
      y: times,
      error_y: errorBars(times, line.map((cell) => cell.range), colour),
      hovertext: line.map((cell) => plain(`${cell.backend}, ${cell.setup}: ${cell.time}, ${cell.verdict}`)),
      hoverinfo: "text",
      mode: "lines+markers",
      line: { color: colour, width: 2, dash: DASHES[Math.max(0, ["fork", "spawn", "forkserver", "thread"].indexOf(last.start_method))] },
      marker: { size: 9, symbol: SYMBOLS[shape % SYMBOLS.length] },
    };
  });
  const times = loaders.map((cell) => cell.ms);
  plot("scaling", traces, {
    height: Math.max(320 + 19 * traces.length, height),
    xaxis: { title: { text: "workers" }, tickvals: [...new Set(loaders.map((cell) => cell.workers))] },
    // The range follows the times, so that one wide interval cannot flatten the lines.
    yaxis: { ...logAxis(times, "ms a batch"), range: [Math.min(...times) / 1.5, Math.max(...times) * 1.5].map(Math.log10) },
  });
}

// Charts with a row for each cell, under a heading for its backend.
function drawRows(id, cells, height, xaxis, traceOf) {
  const [labels, traces] = [[], []];
  cells.forEach((cell, at) => {
    if (cell.backend !== cells[at - 1]?.backend) labels.push(`<b>${plain(cell.backend, 20)}</b>`);
    traces.push({ y: [labels.length], orientation: "h", ...traceOf(cell, themed(colourOf(cell.backend))) });
    labels.push(flagged(cell, plain(cell.setup.replace(/(\d \w+) workers?/, "$1"), 26)));
  });
  const yaxis = { tickvals: [...labels.keys()], ticktext: labels, range: [labels.length - 0.5, -0.5], showgrid: false };
  plot(id, traces, {
    height,
    showlegend: false,
    barmode: "overlay",
    xaxis: { ...xaxis, tickangle: 0 },
    yaxis: { ...yaxis, ticklabelstandoff: 6 },
  });
}

function drawBars(id, cells, height, title, valueOf, textOf) {
  const xaxis = { title: { text: title }, nticks: 4, range: [0, 1.5 * Math.max(...cells.map(valueOf))] };
  drawRows(id, cells, height, xaxis, (cell, colour) => ({
    type: "bar",
    x: [valueOf(cell)],
    width: 0.7,
    text: [textOf(cell)],
    textposition: "outside",
    constraintext: "none",
    cliponaxis: false,
    hoverinfo: "skip",
    marker: { color: colour, pattern: { shape: cell.verdict === "ok" ? "" : "/" } },
  }));
}

function drawSpread(cells, height) {
  drawRows("spread", cells, height, logAxis(cells.flatMap((cell) => cell.quantiles), "ms"), (cell, colour) => {
    const [lowerfence, q1, median, q3, upperfence] = cell.quantiles.map((value) => [value]);
    return { type: "box", name: "", lowerfence, q1, median, q3, upperfence, width: 0.6, line: { color: colour, width: 1.5 }, hoverinfo: "x" };
  });
}

if (data.workloads.length) {
  const select = document.getElementById("workload");
  select.addEventListener("change", () => state.set({ chart: [select.value] }));
  state.watch(() => {
    const timed = (workload) => shownCells(workload).filter((cell) => cell.ms);
    const numbers = [...data.workloads.keys()].filter((number) => timed(data.workloads[number]).length);
    const usual = numbers.find((number) => data.workloads[number].level === "loader") ?? numbers[0]; // it has every chart
    const chosen = numbers.find((number) => String(number) === state.get("chart")) ?? usual;
    select.replaceChildren(
      ...numbers.map((number) => {
        const workload = data.workloads[number];
        const text = `${workload.tags.graph}: ${workload.details.split("; ")[1]}${recordNote(workload)}`;
        return new Option(text, number, false, number === chosen);
      }),
    );
    const order = (cell) => data.backends.indexOf(cell.backend);
    const cells = numbers.length ? timed(data.workloads[chosen]).sort((a, b) => order(a) - order(b)) : [];
    const height = 60 + 20 * (cells.length + new Set(cells.map(order)).size);
    drawScaling(cells, height);
    drawSpread(cells, height);
    drawBars("first", cells, height, "seconds", (cell) => cell.first, (cell) => `${cell.first.toFixed(2)} s`);
    drawBars("memory", cells, height, "MB", (cell) => cell.memory, (cell) => cell.memory_text);
    const onGpu = cells.filter((cell) => cell.gpu_memory);
    document.getElementById("gpu-memory").closest(".card").hidden = !onGpu.length;
    if (onGpu.length) {
      drawBars("gpu-memory", onGpu, height, "MB", (cell) => cell.gpu_memory, (cell) => cell.gpu_memory_text);
    }
  });
}
