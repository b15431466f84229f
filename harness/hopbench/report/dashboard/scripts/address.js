// The address is the page's only state: `?backend=dgl&rows=graph#explore`. The page is drawn again when it changes.

// By the name after `#`. Each has a `title`, the files that it `needs`, and a function `draw`.
const views = new Map();

// The sections of the first release's single page.
const RELEASED_SECTIONS = new Map([
  ["answer", "overview"],
  ["verdicts", "explore"],
  ["charts", "explore"],
  ["hazards", "failures"],
  ["regressions", "history"],
  ["machine", "machines"],
]);

const address = {
  get view() {
    const name = location.hash.slice(1);
    return views.has(name) ? name : (RELEASED_SECTIONS.get(name) ?? "overview");
  },

  get(name) {
    return new URLSearchParams(location.search).get(name);
  },

  all(name) {
    return new URLSearchParams(location.search).getAll(name);
  },

  // The address with `changes`, which gives each name a value, a list or null. Another view keeps only the filters.
  with(changes, view = this.view) {
    const url = new URL(location.href);
    if (view !== this.view) {
      const kept = ["theme", ...filters.map((filter) => filter.name)];
      url.search = new URLSearchParams([...url.searchParams].filter(([name]) => kept.includes(name)));
      url.hash = view;
    }
    for (const [name, values] of Object.entries(changes)) {
      url.searchParams.delete(name);
      for (const value of [values ?? []].flat()) url.searchParams.append(name, value);
    }
    return url.href;
  },

  go(changes, view) {
    this.visit(this.with(changes, view));
  },

  visit(href) {
    if (href !== location.href) history.pushState(null, "", href);
    render();
  },

  // Change the address with no new entry for Back, and without drawing.
  replace(changes) {
    history.replaceState(null, "", this.with(changes));
  },
};

// A link within the page. It takes its address when it is used, since typing in a search changes that without drawing.
function link(changes, view, ...children) {
  const follow = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    address.go(changes, view);
  };
  return element("a", { href: address.with(changes, view), onclick: follow }, children);
}

// A link that opens the details of one result, or a list of several.
function resultLink(results, ...children) {
  return link({ result: distinct(results, "id").join(".") }, undefined, children);
}

// The value of a parameter if `choices` has it. A value that it lacks is reported.
function chosenFrom(name, choices, fallback) {
  const value = address.get(name);
  if (value === null || choices.includes(value)) return value ?? fallback;
  notify(`The link asks for ${name} “${value}”, which is not among these results.`);
  return fallback;
}

// Rewrite the parameters of the first release.
function upgradeAddress() {
  const changes = {};
  if (address.get("method") !== null) Object.assign(changes, { method: null, start_method: address.all("method") });
  const ranks = address.all("ranks").map((text) => /^(\d+) ranks?(?:, (\w+) partitions)?$/.exec(text));
  if (ranks.length && ranks.every(Boolean)) {
    changes.ranks = ranks.map((match) => match[1]);
    changes.partition = ranks.map((match) => match[2] ?? "replicated");
  }
  if (Object.keys(changes).length) address.replace(changes);
}

function reportUnusableAddress() {
  const name = location.hash.slice(1);
  if (name && !views.has(name) && !RELEASED_SECTIONS.has(name)) notify(`This dashboard has no view called “${name}”.`);
  if (address.get("cell") !== null || address.get("chart") !== null) {
    const dismiss = link({ cell: null, chart: null }, undefined, "Dismiss");
    notify("This link names a result by its place in an older page, which may now be another result. ", dismiss);
  }
}
