// Machines: where and when each record was made, and with which versions.

function recordPart(record, results) {
  const kinds = [...groupBy(results, (result) => result.kind)].map(([kind, own]) => counted(own.length, kind));
  const remarks = [kinds.join(", ") || "no results", record.started.slice(0, 10), record.interrupted && "interrupted"];
  const draw = () => [
    definitions([["started", record.started], ...record.facts, ...record.versions]),
    link({ record: record.name }, "overview", "Show only this record"),
  ];
  return folded([element("b", "", record.name), " ", element("span", "note", present(remarks).join("; "))], draw, {
    className: "finding",
  });
}

function machineCard(machine, own, resultsByRecord) {
  return card(
    "",
    machine.name,
    note(`Not measured here: ${machine.not_timed.join("; ")}.`),
    firstFew(own, 15, (record) => recordPart(record, resultsByRecord.get(record.name) ?? [])),
  );
}

function drawMachines() {
  const resultsByRecord = groupBy(shown(allResults), (result) => result.record);
  const isFiltered = activeFilters().length > 0;
  const byMachine = groupBy(
    data.records.filter(({ name }) => !isFiltered || resultsByRecord.has(name)),
    (record) => record.machine,
  );
  const machines = data.machines.filter(({ name }) => byMachine.has(name));
  return [
    element("h2", "", "Machines"),
    note(
      "A record is the file that one run writes. Ratios are taken only within a record, so they never cross machines.",
    ),
    machines.length
      ? firstFew(machines, isNarrow() ? 2 : 4, (machine) =>
          machineCard(machine, byMachine.get(machine.name), resultsByRecord),
        )
      : nothingMatches("records"),
  ];
}

views.set("machines", { title: "Machines", needs: [], draw: drawMachines });
