// The answer for each workload, among the cells that the filters leave.
"use strict";

// A backend's fastest correct cell; failing that, its fastest; failing that, one that says what went wrong.
function bestOfEachBackend(cells) {
  const byTime = (a, b) => (a.ms ?? Infinity) - (b.ms ?? Infinity) || 0;
  const best = new Map();
  for (const cell of [...cells].sort((a, b) => (b.verdict === "ok") - (a.verdict === "ok") || byTime(a, b))) {
    if (!best.has(cell.backend)) best.set(cell.backend, cell);
  }
  return [...best.values()].sort(byTime);
}

function answerBar(cell, ratio, winner, longest) {
  const share = (ms) => `${Math.min(100, (100 * ms) / longest)}%`;
  const bar = element("span", cell.verdict === "ok" ? "bar" : "bar hatched");
  bar.style.cssText = `width: ${share(cell.ms ?? 0)}; --colour: var(${colourOf(cell.backend)})`;
  const track = element("span", "track", cell.ms && bar);
  if (ratio?.range && cell !== winner) {
    const whisker = element("span", "whisker");
    const [low, high] = ratio.range.map((end) => share(end * winner.ms));
    whisker.style.cssText = `left: ${low}; right: calc(100% - ${high})`;
    track.append(whisker);
  }
  return track;
}

function answerRow(cell, winner, against, longest) {
  const ratio = against[cell.cell];
  const versus = cell === winner ? "fastest" : (ratio?.text ?? (winner && cell.ms ? "unequal work" : ""));
  const defects = data.defects[data.backends.indexOf(cell.backend)];
  const caveat = defects > 0 && element("small", "caveat", `fails ${defects} check${defects > 1 ? "s" : ""}`);
  const row = element(
    "button",
    "rival",
    element("span", "who", element("b", "", cell.backend), " ", element("small", "", cell.setup), " ",
      cell.verdict === "ok" ? caveat : badge(cell.verdict)),
    element("span", "figures", element("small", "", cell.time ?? ""), " ", element("b", "", versus)),
    answerBar(cell, ratio, winner, longest),
  );
  row.dataset.cell = cell.cell;
  return row;
}

function answerCard(workload) {
  const cells = shownCells(workload).filter(
    (cell) => cell.level === workload.level && cell.verdict !== "skipped" && !cell.interpreted,
  );
  if (!cells.length) return null;
  const correct = cells.filter((cell) => cell.cell in workload.against).sort((a, b) => a.ms - b.ms);
  const [winner] = correct;
  const against = winner ? workload.against[winner.cell] : {};
  // With one backend, its set-ups are the rivals.
  const rows = bestOfEachBackend(cells).length > 1 ? bestOfEachBackend(cells) : [...cells].sort((a, b) => a.ms - b.ms);
  const longest = 1.15 * Math.max(...rows.map((cell) => cell.ms ?? 0));
  const ties = correct.slice(1).filter((cell) => against[cell.cell]?.noise);
  const name = (cell) => (cell.backend === winner.backend ? cell.setup : `${cell.backend} with ${cell.setup}`);
  return element(
    "div",
    "card",
    element("h3", "", workload.tags.graph, " ", element("span", "tag", workload.label)),
    element("p", "note", workload.details + recordNote(workload)),
    winner
      ? element("p", "winner", element("b", "", winner.backend), `, ${winner.setup}: ${winner.time} a batch`)
      : element("p", "winner", "No set-up here is correct"),
    ...rows.map((cell) => answerRow(cell, winner, against, longest)),
    winner && rows.some((cell) => cell.ms && !against[cell.cell]) &&
      element("p", "note ties", `Edges a batch differ by over ${data.equal_work} here, so the order is in doubt. Raise --batches.`),
    ...workload.floors.map((sentence) => element("p", "note ties", sentence)),
    ties.length > 0 && element("p", "note ties", `Within the noise of the winner: ${ties.map(name).join("; ")}.`),
  );
}

if (data.workloads.length) {
  state.watch(() => {
    const cards = data.workloads.map(answerCard).filter(Boolean);
    const nothing = element("p", "note", "Nothing that was run matches the filters.");
    document.getElementById("answers").replaceChildren(...(cards.length ? cards : [nothing]));
  });
}
