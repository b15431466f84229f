// Overview: who is fastest, who is wrong, who crashes, and what was not measured.

const isCrash = (result) => result.verdict === "crashed" || result.verdict === "hung";
// A hazard is also `wrong` if the loader leaves files or processes behind, so hazards do not count here.
const isWrongSample = (result) => result.kind !== "hazard" && result.bad && result.verdict === "wrong";

function frameworkLink(backend, ...children) {
  const { family } = backends.get(backend);
  return link({ framework: family, variant: backend === family ? null : backend }, "frameworks", children);
}

function speedCard(score) {
  const { title, leader, speedUp } = score;
  const answer = (...children) => card(`speed-${score.level}`, title, element("p", "headline", children));
  if (!leader) return answer("No configuration was correct");
  const name = element("b", "", leader);
  if (!speedUp) {
    const node = answer(name, " has nothing to be compared with");
    node.append(note("No other backend was timed on equal work in the same run."));
    return node;
  }
  const node =
    speedUp.mean >= 1
      ? answer(name, " is ", element("b", "", ratioText(speedUp.mean)), " as fast")
      : answer(name, " leads among correct results, at ", element("b", "", ratioText(speedUp.mean)), " the speed");
  const range =
    speedUp.count > 1 ? `geometric mean of ${speedUp.count} comparisons, from ${rangeText(speedUp)}` : "one comparison";
  node.append(note(`${speedUp.mean >= 1 ? "as" : "of"} the fastest other backend: ${range}`));
  return node;
}

// Who has such a result, and who was `tested` for it and has none.
function culpritsCard(id, title, resultsByBackend, isFault, isTest, untested) {
  const entries = [...resultsByBackend];
  const culprits = entries.filter(([, results]) => results.some(isFault));
  const isClean = (results) =>
    results.some(isTest) && !results.some((result) => isFault(result) || (isTest(result) && result.bad));
  const clean = entries.filter(([, results]) => isClean(results)).map(([backend]) => backend);
  const names = culprits.map(([backend, results]) => resultLink(results.filter(isFault), backend));
  return card(
    id,
    title,
    element("p", culprits.length ? "culprits" : "", culprits.length ? joined(names, ", ") : "None found"),
    note(
      clean.length ? `None from ${listed(clean)}.` : !entries.some(([, results]) => results.some(isTest)) && untested,
    ),
  );
}

function gapsCard(machine) {
  const gaps = [
    ...(machine?.not_timed ?? ["any timing"]),
    !checks.length && "conformance checks",
    !hazards.length && "hazards",
    data.hazards_never_run.length > 0 && `hazards ${data.hazards_never_run.join(", ")}`,
  ];
  const all = present(gaps);
  const lead = all.slice(0, 4).join("; ");
  const rest = all.slice(4);
  return card(
    "not-measured",
    data.machines.length > 1 ? "Not measured on this machine" : "Not measured",
    element("p", "", capitalized(lead)),
    rest.length > 0 && folded(`${rest.length} more`, () => note(capitalized(rest.join("; "))), { className: "inline" }),
  );
}

function relativeTimeEntry(score, backend) {
  if (backend === score.leader) return element("b", "", "1×");
  const summary = score.relativeTimes.get(backend);
  if (!summary) return small("not compared");
  const longest = Math.max(...[...score.relativeTimes.values()].map(({ mean }) => mean));
  const bar = element("span", "meter");
  bar.style.cssText = `width: ${(100 * summary.mean) / Math.max(1, longest)}%; background: var(--series-${backends.get(backend).color % 7})`;
  const range = present([rangeText(summary), `n = ${summary.count}`]).join(", ");
  return [element("b", "", ratioText(summary.mean)), " ", element("span", "note", range), bar];
}

function correctnessEntry(backend, results) {
  const numFailed = failedChecks(results).length;
  const numPassed = distinct(
    results.filter((result) => result.kind === "check" && isCorrect(result)),
    "name",
  ).length;
  const ran = results.filter((result) => result.kind === "timing" && result.verdict !== "skipped");
  const bad = ran.filter((result) => result.bad);
  let verdict = small("no checks were run");
  if (numFailed) verdict = frameworkLink(backend, badge("wrong", `fails ${counted(numFailed, "check")}`));
  else if (numPassed) verdict = frameworkLink(backend, badge("ok", `passes ${counted(numPassed, "check")}`));
  const verdicts = distinct(worstFirst(bad), "verdict").join(" or ");
  return [
    verdict,
    bad.length > 0 && small(resultLink(bad, `${verdicts} in ${bad.length} of ${counted(ran.length, "timed run")}`)),
  ];
}

function hazardsEntry(results) {
  const ran = results.filter((result) => result.kind === "hazard" && result.verdict !== "skipped");
  if (!ran.length) return small("not run");
  const bad = ran.filter((result) => result.bad);
  const total = distinct(ran, "name").length;
  if (!bad.length) return resultLink(ran, badge("ok", `survives ${total} of ${total}`));
  return resultLink(bad, badge(worstFirst(bad)[0].verdict, `fails ${distinct(bad, "name").length} of ${total}`));
}

function backendsTable(resultsByBackend, scores) {
  const compared = scores.filter((score) => score.speedUp);
  const headers = [
    "Backend",
    ...compared.map((score) => [score.title, small(`time relative to ${score.leader}`)]),
    ["Correctness", small("conformance checks")],
    ["Hazards", small("set-ups that break loaders")],
  ];
  const rows = [...resultsByBackend].map(([backend, results]) => [
    [frameworkLink(backend, backend), small(backends.get(backend).summary)],
    ...compared.map((score) => relativeTimeEntry(score, backend)),
    correctnessEntry(backend, results),
    hazardsEntry(results),
  ]);
  return table("Backends", headers, rows, "list backends");
}

function contestRow({ comparison, own, nearest, numUnequal }) {
  const [first] = comparison;
  const winner = fastest(comparison.filter((result) => result.seconds && isCorrect(result)));
  const entry = (result) => resultLink([result], resultTitle(result), small(`${timeText(result.seconds)} per batch`));
  const bad = comparison.filter((result) => result.bad);
  const badEntry = (results) =>
    resultLink(
      results,
      badge(
        results[0].verdict,
        results.length > 1 ? `${results[0].backend} in ${results.length} configurations` : resultTitle(results[0]),
      ),
    );
  return [
    [link({ work: first.id }, "explore", first.work), small(`${first.level}, ${first.record}`)],
    winner ? entry(winner) : small("none"),
    nearest
      ? [
          element("b", "", ratioText(nearest.seconds / own.seconds)),
          small(`${own.backend} over ${resultTitle(nearest)}`),
        ]
      : small(numUnequal ? "unequal work" : "not compared"),
    groupsOf(bad, keyOn(["backend", "verdict"])).map(badEntry),
  ];
}

function comparisonsPart(scores) {
  const contests = scores.flatMap((score) => score.contests);
  const total = (field) => scores.reduce((sum, score) => sum + score[field], 0);
  const draw = () => [
    note(
      "A comparison is one workload within one run, with each backend in its fastest configuration. The leader counts only ",
      "where its batches were correct, and the others whether or not theirs were. Training runs are left out, and so are ",
      "runs with default settings unless you filter for them. ",
      total("numWrongRivals") > 0 &&
        `The fastest other backend was wrong in ${counted(total("numWrongRivals"), "comparison")}. `,
      total("numUnequal") > 0 &&
        `In ${counted(total("numUnequal"), "comparison")}, a backend is left out because its edges per batch differ by over ${100 * data.equal_work}%.`,
    ),
    table("Comparisons", ["Work", "Fastest correct", "Speed-up", "Not correct"], contests.map(contestRow), "list"),
  ];
  const options = { open: contests.length <= 6, className: "card", id: "comparisons" };
  return contests.length > 0 && folded(`How the score is made: ${counted(contests.length, "workload")}`, draw, options);
}

// The machine whose timings are scored, and links to the others. Times from two machines are never combined.
function machineChoice(results) {
  const timed = distinct(
    results.filter((result) => result.kind === "timing"),
    "machine",
  );
  const names = MACHINE.values.filter((name) => timed.includes(name));
  const chosen = chosenFrom("on", names, names[0]);
  const tab = (name) => markedCurrent(link({ on: name }, undefined, name), name === chosen);
  const control = names.length > 1 ? element("nav", { class: "tabs", "aria-label": "Machines" }, names.map(tab)) : null;
  return { chosen, control };
}

function drawOverview() {
  const results = shown(allResults);
  if (!results.length)
    return allResults.length ? nothingMatches("results") : element("p", "empty", "These records hold no results.");
  const { chosen, control } = machineChoice(results);
  const onMachine = results.filter((result) => result.kind !== "timing" || result.machine === chosen);
  const scores = scoresOf(onMachine.filter((result) => result.kind === "timing"));

  // Other releases of a framework are on its own page, unless they are part of the score.
  const grouped = groupBy(onMachine, (result) => result.backend);
  const isScored = (name) => scores.some((score) => score.leader === name || score.relativeTimes.has(name));
  const isListed = (name) =>
    isScored(name) || backends.get(name).family === name || !grouped.has(backends.get(name).family);
  const byBackend = new Map(
    inBackendOrder([...grouped.keys()])
      .filter(isListed)
      .map((name) => [name, grouped.get(name)]),
  );

  const ran = (result) => result.verdict !== "skipped";
  const noTimings = timings.length
    ? nothingMatches("comparable timings")
    : element("p", "empty", "These records hold no timings. Add one from ", element("code", "", "hopbench run"), ".");
  return [
    element(
      "div",
      "lead",
      element("h2", "", "Neighbor samplers for GNNs, timed and checked"),
      note(
        byBackend.has("native") && "native is hopbench's own sampler. ",
        chosen && !control && `Timed on ${chosen}.`,
      ),
      control,
    ),
    scores.length ? element("div", "speeds", scores.map(speedCard)) : noTimings,
    element(
      "div",
      "answers",
      culpritsCard(
        "wrong",
        "Returns wrong samples",
        byBackend,
        isWrongSample,
        (result) => ran(result) && result.kind !== "hazard",
        "No batches were checked.",
      ),
      culpritsCard(
        "crashes",
        "Crashes or hangs",
        byBackend,
        isCrash,
        (result) => ran(result) && result.kind === "hazard",
        "No hazards were run.",
      ),
      gapsCard(data.machines.find(({ name }) => name === chosen) ?? data.machines[0]),
    ),
    card("backends", "", backendsTable(byBackend, scores), unusedFiltersNote("checks and hazards")),
    comparisonsPart(scores),
  ];
}

views.set("overview", { title: "Overview", needs: [], draw: drawOverview });
