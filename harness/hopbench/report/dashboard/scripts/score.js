// The overall score. docs/how-to/dashboard.md gives the method.

const fastest = (results) => lowest(results, (result) => result.seconds);
const isCorrect = (result) => result.verdict === "ok";

function didEqualWork(result, base) {
  const chance = data.chance_errors * Math.hypot(result.edges_error ?? 0, base.edges_error ?? 0);
  return Math.abs(result.edges - base.edges) <= Math.max(data.equal_work * base.edges, chance);
}

function summaryOf(ratios) {
  if (!ratios.length) return null;
  const mean = Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);
  return { mean, low: Math.min(...ratios), high: Math.max(...ratios), count: ratios.length };
}

function rangeText({ low, high, count }) {
  return count > 1 ? `${ratioText(low)} to ${ratioText(high)}` : "";
}

// The timings that count, grouped into comparisons. Untuned frameworks would flatter their rivals.
function comparisonsOf(results) {
  // A training step's time includes the model, which runs on each backend's own build of torch.
  const ran = results.filter((result) => result.verdict !== "skipped" && !result.interpreted && !result.trains);
  const tuned = ran.filter((result) => result.tuned);
  return groupsOf(tuned.length ? tuned : ran, (result) => result.comparison);
}

// hopbench's sampler and its drop-in loaders are one entry in the race, unless nothing else ran.
function rivalsOf(backend, timed) {
  const isOurs = (name) => data.backends.some((described) => described.name === name && described.ours);
  const others = timed.filter((result) => result.backend !== backend);
  const outsiders = others.filter((result) => !isOurs(result.backend));
  return isOurs(backend) && outsiders.length ? outsiders : others;
}

// In one comparison: a backend's fastest correct result, and each other backend's fastest on equal work, right or wrong.
function contestOf(comparison, backend) {
  const timed = comparison.filter((result) => result.seconds);
  const own = fastest(timed.filter((result) => result.backend === backend && isCorrect(result)));
  const others = own ? rivalsOf(backend, timed) : [];
  const equal = others.filter((result) => didEqualWork(result, own));
  const rivals = groupsOf(equal, (result) => result.backend).map(fastest);
  const numUnequal = distinct(others, "backend").length - rivals.length;
  return { comparison, own, rivals, nearest: fastest(rivals), numUnequal };
}

// The backend whose leads over its fastest correct rival add up to the most. Only a correct result can lead.
function leaderOf(comparisons) {
  const standings = new Map();
  for (const comparison of comparisons) {
    const correct = comparison.filter(isCorrect);
    for (const backend of distinct(correct, "backend")) {
      const { own, nearest } = contestOf(correct, backend);
      const standing = standings.get(backend) ?? { backend, lead: 0, count: 0 };
      standing.lead += nearest ? Math.log(nearest.seconds / own.seconds) : 0;
      standing.count += own ? 1 : 0;
      standings.set(backend, standing);
    }
  }
  return [...standings.values()].filter(({ count }) => count).sort((a, b) => b.lead - a.lead || b.count - a.count)[0]
    ?.backend;
}

// For the timings of one level on one machine. Every ratio is between two results of one record.
function scoreOf(results) {
  const comparisons = comparisonsOf(results);
  const leader = leaderOf(comparisons);
  const contests = comparisons.map((comparison) => contestOf(comparison, leader));
  const contested = contests.filter((contest) => contest.nearest);
  const pairs = contested.flatMap(({ own, rivals }) =>
    rivals.map((rival) => ({ rival, ratio: rival.seconds / own.seconds })),
  );
  const byRival = [...groupBy(pairs, (pair) => pair.rival.backend)];
  return {
    leader,
    contests,
    speedUp: summaryOf(contested.map(({ own, nearest }) => nearest.seconds / own.seconds)),
    numWrongRivals: contested.filter(({ nearest }) => !isCorrect(nearest)).length,
    numUnequal: contests.filter((contest) => contest.numUnequal).length,
    relativeTimes: new Map(byRival.map(([backend, own]) => [backend, summaryOf(own.map((pair) => pair.ratio))])),
  };
}

const LEVEL_TITLES = new Map([
  ["sampler", "Sampling only"],
  ["loader", "Loader with features"],
]);

// A score for each level that something ran at.
function scoresOf(results) {
  const levels = axes.get("level").values.map((level) => ({
    title: LEVEL_TITLES.get(level) ?? level,
    level,
    ...scoreOf(results.filter((result) => result.level === level)),
  }));
  return levels.filter((score) => score.contests.length);
}
