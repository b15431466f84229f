// Algorithms: what different algorithms achieve on one job, and how much work a batch of each is.

const CURVE_AXES = [
  { value: "batches", label: "batches" },
  { value: "wait", label: "seconds waiting for the loader" },
  { value: "total", label: "seconds in the loader and the model" },
];
const NAME_COLUMNS = 3; // the algorithm, the backend and its configuration

// The numbers of a job's rows that pass the filters.
function shownRows(job) {
  const ids = new Set(shown(job.ids.map((id) => resultsById.get(id))).map((result) => result.id));
  return [...job.ids.keys()].filter((row) => ids.has(job.ids[row]));
}

function jobTable(job) {
  const rows = shownRows(job).map((row) => {
    const [algorithm, ...entries] = job.rows[row];
    return [resultLink([resultsById.get(job.ids[row])], algorithm), ...entries];
  });
  return table(job.title, job.headers, rows);
}

function accuracyTrace(job, row, style, along) {
  const curve = job.curves[row];
  const result = resultsById.get(job.ids[row]);
  const color = seriesColor(backends.get(result.backend).color);
  const points = curve.accuracy.map((y, index) => ({ y, interval: [curve.lowest[index], curve.highest[index]] }));
  const name = job.rows[row].slice(0, NAME_COLUMNS).join(", ");
  return {
    name: safeLabel(name, 44),
    x: curve[along],
    y: curve.accuracy,
    error_y: errorBars(points, color),
    customdata: points.map(() => result.id),
    hovertext: points.map((point) => safeLabel(`${name}: ${point.y.toFixed(1)}%`, 110)),
    hoverinfo: "text",
    mode: "lines",
    line: { color, width: 2, dash: DASHES[style % DASHES.length] },
  };
}

function trainingCard(job, along) {
  const byBackend = groupsOf(shownRows(job), (row) => resultsById.get(job.ids[row]).backend);
  const traces = byBackend.flatMap((rows) => rows.map((row, style) => accuracyTrace(job, row, style, along.value)));
  return card(
    `training-${job.number}`,
    `Time to accuracy: ${job.title}`,
    chart(`validation accuracy by ${along.label}`, traces, {
      xaxis: { title: { text: along.label }, rangemode: "tozero" },
      yaxis: { title: { text: "validation accuracy, %" } },
      onClick: (point) => address.go({ result: point.customdata }),
    }),
    jobTable(job),
    note([...job.notes, "Bars span the lowest and the highest run."].join(" ")),
  );
}

function drawAlgorithms() {
  const all = loaded.algorithms;
  const [training, work] = [all.training, all.work].map((jobs) =>
    jobs.map((job, number) => ({ ...job, number })).filter((job) => shownRows(job).length),
  );
  const values = CURVE_AXES.map((axis) => axis.value);
  const along = CURVE_AXES[values.indexOf(chosenFrom("against", values, "batches"))];
  const nothing =
    all.training.length + all.work.length
      ? nothingMatches("comparisons of algorithms")
      : note("These records compare no algorithms. To do so, run with --algorithm neighbor,labor.");
  return [
    element("h2", "", "Algorithms"),
    note("Algorithms do different work by design, so each time stands beside its work, or beside the accuracy it reached."),
    training.length + work.length === 0 && nothing,
    training.length > 0 &&
      dropDown("against", "Accuracy against", CURVE_AXES, along.value, (against) => address.go({ against })),
    firstFew(training, isNarrow() ? 1 : 2, (job) => trainingCard(job, along)),
    firstFew(work, isNarrow() ? 1 : 3, (job) => card(`work-${job.number}`, `Work per batch: ${job.title}`, jobTable(job))),
  ];
}

views.set("algorithms", { title: "Algorithms", needs: ["algorithms"], draw: drawAlgorithms });
