// The filters: one for each axis, and for the machine and the record. Their panel and their chips are in the header.

const axes = new Map(data.axes.map((axis) => [axis.name, axis]));
const MACHINE = {
  name: "machine",
  label: "machine",
  values: data.machines.map((machine) => machine.name),
  declared: [],
};
const filters = [
  { name: "backend", label: "backend", values: [...backends.keys()] },
  ...data.axes
    .filter((axis) => axis.offered && axis.name !== "backend")
    .map((axis) => {
      const measured = new Set(distinct(timings, axis.name));
      return { ...axis, values: axis.values.filter((value) => measured.has(value)), timingsOnly: true };
    }),
  MACHINE,
  { name: "record", label: "record", values: [...records.keys()] },
];

// The filters that are set, each with its `chosen` values.
function activeFilters() {
  return filters
    .map((filter) => ({ ...filter, chosen: address.all(filter.name) }))
    .filter(({ chosen }) => chosen.length);
}

// The results that pass every filter. A check has no graph, so it does not pass a filter on graphs.
function matching(results, active = activeFilters()) {
  return results.filter((result) => active.every(({ name, chosen }) => chosen.includes(result[name])));
}

// The results that pass the filters that apply to their kind.
function shown(results, { except } = {}) {
  const active = activeFilters().filter((filter) => filter.name !== except);
  const general = active.filter((filter) => !filter.timingsOnly);
  const isTiming = (result) => result.kind === "timing";
  return [
    ...matching(results.filter(isTiming), active),
    ...matching(
      results.filter((each) => !isTiming(each)),
      general,
    ),
  ];
}

// A note on the filters that are set and have no effect on `subject`.
function unusedFiltersNote(subject, isUnused = (filter) => filter.timingsOnly) {
  const labels = activeFilters()
    .filter(isUnused)
    .map((filter) => filter.label);
  return labels.length > 0 && note(`Filtering by ${listed(labels)} has no effect on ${subject}.`);
}

function nothingMatches(what) {
  return element("p", "empty", `No ${what} match the filters. `, clearFiltersLink());
}

function clearFiltersLink() {
  return link(Object.fromEntries(filters.map((filter) => [filter.name, null])), undefined, "Clear filters");
}

function toggleFilter(name, value) {
  const chosen = address.all(name);
  address.go({ [name]: chosen.includes(value) ? chosen.filter((other) => other !== value) : [...chosen, value] });
}

function filterFieldset(filter) {
  const box = (value) => {
    const onchange = () => toggleFilter(filter.name, value);
    return element("label", "", element("input", { type: "checkbox", name: filter.name, value, onchange }), value);
  };
  const fieldset = element("fieldset", "", element("legend", "", capitalized(filter.label)), filter.values.map(box));
  return withArrowKeys(fieldset);
}

function showFilterPanel(isOpen) {
  byId("filters").hidden = !isOpen;
  byId("open-filters").setAttribute("aria-expanded", isOpen);
}

function setUpFilters() {
  const offered = filters.filter((filter) => filter.values.length > 1);
  byId("filters").append(...offered.map(filterFieldset));
  byId("open-filters").hidden = !offered.length;
  byId("open-filters").addEventListener("click", () => showFilterPanel(byId("filters").hidden));
  document.addEventListener("pointerdown", (event) => {
    if (!event.target.closest("#filters, #open-filters, #chips")) showFilterPanel(false);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !byId("filters").hidden) {
      showFilterPanel(false);
      byId("open-filters").focus();
    }
  });
}

function drawFilters() {
  for (const box of byId("filters").querySelectorAll("input")) box.checked = address.all(box.name).includes(box.value);
  const chips = activeFilters().flatMap(({ name, label, chosen }) =>
    chosen.map((value) => {
      const remove = {
        class: "chip",
        "aria-label": `Remove ${label}: ${value}`,
        onclick: () => toggleFilter(name, value),
      };
      return element("button", remove, small(`${label} `), value, " ×");
    }),
  );
  byId("chips").replaceChildren(...chips, clearFiltersLink());
  byId("chips").hidden = !chips.length;
}

function reportUnknownFilterValues() {
  for (const { label, chosen, values } of activeFilters()) {
    const unknown = chosen.filter((value) => !values.includes(value));
    if (unknown.length) notify(`No result here has the ${label} ${listed(unknown.map((value) => `“${value}”`))}.`);
  }
}
