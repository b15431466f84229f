// The scaling curves under Explore's table: a metric against workers, or against another numeric axis of the table.

const MAX_CURVES = 20;

// Each curve is a list of results, one for each value of `along`.
function curvesOf(results, along, pivots, metric) {
  const configured = data.axes
    .filter((axis) => axis.role === "setup" || axis.role === "backend")
    .map((axis) => axis.name);
  // A loader without workers is given more threads, so along workers those belong to one curve.
  const varying = along.name === "workers" ? ["workers", "threads"] : [along.name];
  const names = [...new Set([...configured, ...pivots.flatMap(headingAxes)])].filter((name) => !varying.includes(name));
  const measured = results.filter((result) => figureOf(result, metric));

  // Every start method's curve begins at the result with no workers.
  const isOrigin = (result) => along.name === "workers" && result.workers === "0";
  const originKey = keyOn(names.filter((name) => name !== "start_method"));
  const origins = groupBy(measured.filter(isOrigin), originKey);
  const curves = groupsOf(
    measured.filter((result) => !isOrigin(result)),
    keyOn(names),
  ).map((members) => {
    const byX = groupsOf([...(origins.get(originKey(members[0])) ?? []), ...members], (result) => result[along.name]);
    const points = byX.map((alike) => bestOf(alike, metric)).sort((a, b) => a[along.name] - b[along.name]);
    return { sample: members[0], points };
  });

  const drawn = curves.filter((curve) => curve.points.length > 1);
  const samples = drawn.map((curve) => curve.sample);
  const telling = names.filter((name) => name === "backend" || distinct(samples, name).length > 1);
  const phrases = (sample) =>
    telling.map((name) => !(name === "defaults" && sample.tuned) && valuePhrase(name, sample[name]));
  return drawn.map((curve) => ({ ...curve, label: present(phrases(curve.sample)).join(", ") }));
}

function scalingTrace(curve, style, along, metric) {
  const color = seriesColor(backends.get(curve.sample.backend).color);
  const points = curve.points.map((result) => ({ y: figureOf(result, metric).value, ...figureOf(result, metric) }));
  const hover = (result, index) => safeLabel(`${resultTitle(result)}: ${points[index].text}, ${result.verdict}`, 110);
  return {
    name: safeLabel(curve.label, 44),
    x: curve.points.map((result) => Number(result[along.name])),
    y: points.map((point) => point.y),
    error_y: errorBars(points, color),
    customdata: curve.points.map((result) => result.id),
    hovertext: curve.points.map(hover),
    hoverinfo: "text",
    mode: "lines+markers",
    line: { color, width: 2, dash: DASHES[style % DASHES.length] },
    marker: {
      color,
      size: 9,
      symbol: curve.points.map((result) => (isCorrect(result) ? SYMBOLS[style % SYMBOLS.length] : "x")),
    },
  };
}

function scalingChart(title, curves, along, metric) {
  const kept = curves.slice(0, MAX_CURVES);
  const byBackend = groupsOf(kept, (curve) => curve.sample.backend);
  const traces = byBackend.flatMap((own) => own.map((curve, style) => scalingTrace(curve, style, along, metric)));
  const tickvals = [...new Set(traces.flatMap((trace) => trace.x))];
  const type = Math.min(...tickvals) > 0 && Math.max(...tickvals) / Math.min(...tickvals) > 16 ? "log" : "linear";
  const yTitle = metric.unit ? `${metric.label}, ${safeLabel(metric.unit)}` : metric.label;
  return element(
    "figure",
    "",
    element("figcaption", "", title),
    chart(`${metric.label} by ${along.label}`, traces, {
      xaxis: { title: { text: along.label }, type, tickvals },
      yaxis: logAxis(
        traces.flatMap((trace) => trace.y),
        yTitle,
      ),
      onClick: (point) => address.go({ result: point.customdata }),
    }),
    curves.length > kept.length &&
      note(`Filter the results to see ${counted(curves.length - kept.length, "more curve")}.`),
  );
}

// `sections` have a `title` and `results`.
function scalingCard(sections, pivots, metric) {
  const along = pivots.findLast((axis) => axis.numeric) ?? axes.get("workers");
  const charts = sections.map(({ title, results }) => {
    const curves = curvesOf(results, along, pivots, metric);
    return curves.length > 0 && scalingChart(title, curves, along, metric);
  });
  return card(
    "scaling",
    `Scaling with ${along.label}`,
    charts.some(Boolean)
      ? [
          note("A cross marks wrong batches. Bars are 95% confidence intervals. Click a point for its details."),
          element("div", "columns", charts),
        ]
      : note(`There is no curve, since no configuration here was measured at two values of ${along.label}.`),
  );
}
