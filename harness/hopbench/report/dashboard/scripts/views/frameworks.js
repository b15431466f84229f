// Frameworks: a page for each backend, with what its maintainers need to reproduce each finding.

// A finding that is the same in several records is shown once.
function distinctFindings(results, fields) {
  return groupsOf(worstFirst(results), keyOn(fields));
}

function findingPart(title, results, open) {
  const [result] = results;
  const finding = loaded.findings[result.id];
  const draw = () => [
    definitions([
      ["smallest input", result.kind === "check" && finding.input],
      ["expected", finding.expected],
      ["got", finding.got ?? finding.reason],
      ["likely cause", finding.cause],
    ]),
    finding.rerun && commandBlock(finding.rerun),
    resultLink(results, results.length > 1 ? `All ${results.length} results` : "Full details"),
  ];
  return folded([badge(result.verdict), " ", element("b", "", title)], draw, { open, className: "finding" });
}

function findingsList(groups, titleOf, numOpen) {
  return firstFew(groups, isNarrow() ? 12 : 16, (group) =>
    findingPart(titleOf(group), group, groups.indexOf(group) < numOpen),
  );
}

function checksCard(results) {
  const ran = results.filter((result) => result.kind === "check" && result.verdict !== "skipped");
  const failed = failedChecks(results);
  const defects = distinctFindings(
    ran.filter((result) => result.bad),
    ["name", "device"],
  );
  const unrecorded = failed.filter((name) => !defects.some(([result]) => result.name === name));
  const excused = distinctFindings(
    ran.filter((result) => result.verdict in data.excuses),
    ["name"],
  );
  const titleOf = ([{ name, device }]) => (device ? `${name} on ${device}` : name);
  let title = failed.length
    ? `Fails ${counted(failed.length, "check")}`
    : `Passes ${counted(distinct(ran.filter(isCorrect), "name").length, "check")}`;
  if (!ran.length && !failed.length) title = "No conformance checks were run";
  const excuse = (group) => [resultLink(group, group[0].name), ` (${data.excuses[group[0].verdict]})`];
  return card(
    "defects",
    title,
    findingsList(defects, titleOf, isNarrow() ? 1 : 6),
    unrecorded.length > 0 &&
      note(
        `It failed ${listed(unrecorded)} when it was last checked. Add a record from `,
        element("code", "", "hopbench check"),
        " for the details.",
      ),
    excused.length > 0 && note("Not counted as defects: ", joined(excused.map(excuse), ", "), "."),
  );
}

function timedRunsCard(results) {
  const ran = results.filter((result) => result.kind === "timing" && result.verdict !== "skipped");
  const bad = ran.filter((result) => result.bad);
  const groups = distinctFindings(bad, ["verdict", "workload", "setup"]);
  const titleOf = (group) =>
    `${group[0].workload} with ${group[0].setup}, on ${shortened(listed(distinct(group, "graph")), 80)}`;
  return (
    bad.length > 0 &&
    card(
      "timed-runs",
      `Not correct in ${bad.length} of ${counted(ran.length, "timed run")}`,
      findingsList(groups, titleOf, 0),
    )
  );
}

function hazardsCard(results) {
  const ran = results.filter((result) => result.kind === "hazard" && result.verdict !== "skipped");
  const groups = distinctFindings(
    ran.filter((result) => result.bad),
    ["name"],
  );
  const total = counted(distinct(ran, "name").length, "hazard");
  const title = groups.length ? `Fails ${groups.length} of ${total}` : `Survives all ${total}`;
  return (
    ran.length > 0 &&
    card(
      "hazards-failed",
      title,
      findingsList(groups, ([result]) => result.name, 0),
    )
  );
}

function speedLines(backend, results) {
  return [...groupBy(results, (result) => result.machine)].flatMap(([machine, onMachine]) =>
    scoresOf(onMachine).map(({ title, leader, speedUp, relativeTimes }) => {
      const summary = backend === leader ? speedUp : relativeTimes.get(backend);
      if (!summary) return null;
      const claim =
        backend === leader
          ? `is ${ratioText(summary.mean)} as fast as the fastest other backend`
          : `takes ${ratioText(summary.mean)} as long as ${leader}`;
      const basis = present([rangeText(summary), counted(summary.count, "comparison"), machine]).join("; ");
      return element("p", "", `${title}: it ${claim}. `, element("span", "note", basis));
    }),
  );
}

function releaseSpeedTable(results, releases) {
  const comparisons = groupsOf(
    results.filter((result) => result.seconds),
    keyOn(["comparison", "setup"]),
  );
  const rows = comparisons
    .filter((comparison) => distinct(comparison, "backend").length > 1)
    .map((comparison) => {
      const ordered = releases.map((release) => comparison.find((result) => result.backend === release));
      const base = ordered.find(Boolean);
      const entry = (result) => {
        if (!result) return small("not run");
        const ratio = didEqualWork(result, base)
          ? `${ratioText(result.seconds / base.seconds)} the time of ${base.backend}`
          : "unequal work";
        return resultLink([result], badge(result.verdict, timeText(result.seconds)), result !== base && small(ratio));
      };
      return [[base.setup, small(base.work), MACHINE.values.length > 1 && small(base.machine)], ...ordered.map(entry)];
    });
  return rows.length
    ? table("Speed by release", ["Time per batch", ...releases], rows, "grid")
    : note("No run timed two releases together.");
}

function releaseVerdictsTable(results, releases) {
  const judged = results.filter((result) => result.kind !== "timing" && result.verdict !== "skipped" && result.name);
  if (!judged.length) return note("No checks were run on these releases.");
  const changed = groupsOf(judged, (result) => result.name)
    .filter((alike) => distinct(alike, "verdict").length > 1)
    .flat();
  const total = (release) => {
    const own = judged.filter((result) => result.backend === release && result.kind === "check");
    return own.length
      ? frameworkLink(release, `${failedChecks(own).length} of ${distinct(own, "name").length}`)
      : small("not run");
  };
  const rows = [
    ["checks that it fails", ...releases.map(total)],
    { section: changed.length ? "Verdicts that differ between releases" : "No verdict differs between releases" },
    ...verdictRows(changed, releases, (result) => result.backend),
  ];
  return table("Conformance by release", ["Conformance", ...releases], rows, "grid");
}

// The family's own name is the pinned release, which is left out if it is also there under its version.
function releasesCard(family, results) {
  const variants = distinct(results, "backend").filter((name) => name !== family);
  if (!variants.length) return null;
  variants.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const timed = results.filter((result) => result.kind === "timing");
  const isComparedWithVariants = groupsOf(timed, (result) => result.comparison).some(
    (comparison) => distinct(comparison, "backend").length > 1 && distinct(comparison, "backend").includes(family),
  );
  const releases =
    variants.length > 1 && !isComparedWithVariants ? variants : inBackendOrder([family]).concat(variants);
  const own = results.filter((result) => releases.includes(result.backend));
  const timedOwn = own.filter((result) => result.kind === "timing");
  return (
    releases.length > 1 &&
    card(
      "releases",
      "Releases and other environments",
      releaseSpeedTable(timedOwn, releases),
      releaseVerdictsTable(own, releases),
    )
  );
}

function versionLines(backend, results) {
  const versionsIn = (name) =>
    records
      .get(name)
      .versions.filter(([label]) => label === backend)
      .map(([, text]) => text);
  return [...new Set(distinct(results, "record").flatMap(versionsIn))].slice(0, 3).map((text) => note(text));
}

function familyTabs(families, chosen) {
  const byFramework = groupBy(
    families,
    (family) => data.backends.find((backend) => backend.family === family).framework,
  );
  const tab = (family) =>
    markedCurrent(link({ framework: family, variant: null }, undefined, family), family === chosen);
  const groups = [...byFramework].map(([title, members]) =>
    element("span", "tab-group", small(title), members.map(tab)),
  );
  return withArrowKeys(element("nav", { class: "tabs", "aria-label": "Frameworks" }, groups));
}

function drawFrameworks() {
  const familyOf = (result) => backends.get(result.backend).family;
  const visible = new Set(shown(allResults).map(familyOf));
  const families = distinct(data.backends, "family").filter((family) => visible.has(family));
  if (!families.length) return [element("h2", "", "Frameworks"), nothingMatches("results")];
  const family = chosenFrom("framework", families, families.find((name) => name !== "native") ?? families[0]);

  // The page is about one family, so the filter on backends only chooses which families have a tab.
  const results = shown(allResults, { except: "backend" });
  const ofFamily = results.filter((result) => familyOf(result) === family);
  const labels = inBackendOrder(distinct(ofFamily, "backend"));
  const backend = chosenFrom("variant", labels, labels.includes(family) ? family : labels.at(-1));
  const own = ofFamily.filter((result) => result.backend === backend);
  const { summary, tuning } = backends.get(backend);
  const speeds = present(
    speedLines(
      backend,
      results.filter((result) => result.kind === "timing"),
    ),
  );
  return [
    familyTabs(families, family),
    card(
      "framework",
      "",
      element("h2", "", backend),
      element("p", "", `${summary}.`),
      versionLines(backend, own),
      speeds.slice(0, 6),
      speeds.length > 0 &&
        tuning &&
        note(`Timed with this tuning: ${tuning}. Checks and hazards use its default settings.`),
      unusedFiltersNote("checks and hazards"),
    ),
    checksCard(own),
    element("div", "columns", hazardsCard(own), timedRunsCard(own)),
    releasesCard(family, ofFamily),
  ];
}

views.set("frameworks", { title: "Frameworks", needs: ["findings"], draw: drawFrameworks });
