// The model behind Explore: which results share a table, what its headings are, and why a cell is empty.
// A cell shows real measurements and never an average, so one table holds one kind of work.

// The frameworks have different frontier rules, so a table has a section for each rule.
const SECTION_AXIS = "frontier";

const pivotAxes = new Map(
  [axes.get("backend"), ...data.axes.filter((axis) => axis.offered), MACHINE].map((axis) => [axis.name, axis]),
);

// A fact about a graph, such as its kind, is shown with a heading for each graph.
const headingAxes = (axis) => (axis.of_graph ? [axis.name, "graph"] : [axis.name]);

// The axes that must agree within a table. One that follows from the others, as fanouts from the graph, need not.
function workAxes(pivots) {
  const pivoted = pivots.flatMap(headingAxes);
  const ofWork = data.axes.filter((axis) => axis.role === "workload" && !axis.incidental).map((axis) => axis.name);
  const always = ["machine", "graph", "workload", "level"];
  const known = [...always, ...pivoted.filter((name) => ofWork.includes(name))];
  for (const name of ofWork.filter((name) => name !== SECTION_AXIS && !known.includes(name))) {
    if (groupsOf(timings, keyOn(known)).some((group) => distinct(group, name).length > 1)) known.push(name);
  }
  return known.filter((name) => !pivoted.includes(name));
}

function valuePhrase(name, value) {
  const axis = axes.get(name);
  const speaksForItself =
    !axis || name === "graph" || name === "backend" || (/[a-z]/.test(value) && axis.declared.length);
  return speaksForItself && name !== SECTION_AXIS ? value : `${axis.label} ${value}`;
}

// The kinds of work in `results`, the one that fills the most cells first.
function worksOf(results, pivots) {
  const names = workAxes(pivots);
  const cellOf = keyOn([...pivots.flatMap(headingAxes), SECTION_AXIS]);
  const labelled = names.filter((name) => name !== "machine" || MACHINE.values.length > 1);
  const works = groupsOf(results, keyOn(names)).map((members) => ({
    results: members,
    includes: (result) => keyOn(names)(result) === keyOn(names)(members[0]),
    label: labelled.map((name) => valuePhrase(name, members[0][name])).join(", "),
    numCells: new Set(members.filter((result) => result.verdict !== "skipped").map(cellOf)).size,
  }));
  return works.sort((a, b) => b.numCells - a.numCells || b.results.length - a.results.length);
}

// Each heading has the `values` that select its results. An axis's declared values are there even if they never ran.
function headingsOf(axis, results) {
  const chosen = address.all(axis.name);
  const order = axis.name === "backend" ? [...backends.keys()] : axis.values;
  const byValue = groupBy(results, (result) => result[axis.name]);
  const values = order.filter((value) => byValue.has(value) || axis.declared.includes(value));
  return values
    .filter((value) => !chosen.length || chosen.includes(value))
    .flatMap((value) => {
      const graphs = axis.of_graph ? distinct(byValue.get(value) ?? [], "graph") : [];
      if (!graphs.length) return [{ label: value, values: { [axis.name]: value } }];
      return graphs.map((graph) => ({ label: value, caption: graph, values: { [axis.name]: value, graph } }));
    });
}

function having(results, values) {
  return results.filter((result) => Object.entries(values).every(([name, value]) => result[name] === value));
}

// The values that all of these results share.
function sharedValues(results) {
  const names = [...axes.keys(), "machine"].filter((name) => distinct(results, name).length === 1);
  return Object.fromEntries(names.map((name) => [name, results[0][name]]));
}

// Why no result of `work` that passes the filters has these values.
function whyEmpty(values, work) {
  if (having(timings, values).some(work.includes)) return "hidden by the filters";
  const shared = sharedValues(work.results);
  // A cell may differ from the table's other cells in any part of its configuration that its headings leave open.
  const fixed = Object.keys(shared).filter((name) => axes.get(name)?.role !== "setup" || name === "level");
  const known = { ...Object.fromEntries(fixed.map((name) => [name, shared[name]])), ...values };
  const applies = (rule) => Object.entries(rule.when).every(([name, listed]) => listed.includes(known[name]));
  const rule = loaded.measurements.impossible.find(applies);
  if (rule) return rule.reason;
  const machine = data.machines.find(({ name }) => name === known.machine);
  const needsGpu = known.placement && known.placement !== "cpu";
  return needsGpu && machine && !machine.has_gpu ? "not run: no GPU was used on this machine" : "not run";
}

const figureOf = (result, metric) => loaded.measurements.results[result.id]?.metrics[metric.name];

// The best correct result by this metric, or else the best wrong one, or else one that says what happened.
function bestOf(results, metric) {
  const measured = results.filter((result) => figureOf(result, metric));
  const candidates = measured.some(isCorrect) ? measured.filter(isCorrect) : measured;
  const sign = metric.higher_is_better ? -1 : 1;
  return lowest(candidates, (result) => sign * figureOf(result, metric).value) ?? worstFirst(results)[0];
}
