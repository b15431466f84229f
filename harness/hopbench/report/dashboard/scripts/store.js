// The page's data. `catalog.py` writes the part that is in the page, and `site.py` lists the files of the rest.

const data = JSON.parse(byId("data").textContent);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const groupsOf = (items, keyOf) => [...groupBy(items, keyOf).values()];
const distinct = (items, field) => [...new Set(items.map((item) => item[field]))];
const keyOn = (names) => (result) => JSON.stringify(names.map((name) => result[name]));
const lowest = (items, valueOf) =>
  items.reduce((best, item) => (valueOf(item) < valueOf(best) ? item : best), items[0]);

const records = new Map(data.records.map((record, number) => [record.name, { ...record, number }]));
const backends = new Map(data.backends.map((backend) => [backend.name, backend]));

function resultsOf(kind) {
  const { length, columns } = data.results[kind] ?? { length: 0, columns: {} };
  return Array.from({ length }, (_, row) => {
    const result = { kind };
    for (const [name, { values, codes }] of Object.entries(columns)) {
      result[name] = values[codes ? codes[row] : row % values.length];
    }
    result.machine = records.get(result.record).machine;
    return result;
  });
}

const timings = resultsOf("timing");
const checks = resultsOf("check");
const hazards = resultsOf("hazard");
const allResults = [...timings, ...checks, ...hazards, ...resultsOf("unknown")];
const resultsById = new Map(allResults.map((result) => [result.id, result]));

// An id is `WHAT-RECORD`. If that record is gone, this gives the latest result of the same thing.
function findResult(id) {
  if (resultsById.has(id)) return resultsById.get(id);
  const namesakes = allResults.filter((result) => result.id.split("-")[0] === id.split("-")[0]);
  const started = (result) => records.get(result.record).started;
  return namesakes.sort((a, b) => started(b).localeCompare(started(a)))[0];
}

// The names of the checks that a backend fails, according to records of `check` and to its timings.
function failedChecks(results) {
  const fromChecks = results.filter((result) => result.kind === "check" && result.bad).map((result) => result.name);
  const fromTimings = results.flatMap((result) => (result.known_defects ? result.known_defects.split("\n") : []));
  return [...new Set([...fromChecks, ...fromTimings])];
}

function inBackendOrder(names) {
  return [...backends.keys()].filter((name) => names.includes(name));
}

const loaded = {};
const loading = new Map();

// Each file of data calls this.
function received(name, payload) {
  loaded[name] = payload;
}

// Load a script or a file of data, once.
function load(name) {
  if (!loading.has(name)) {
    const promise = new Promise((resolve, reject) => {
      const src = data.addresses[`${name}.js`];
      const onerror = () => {
        loading.delete(name);
        reject(new Error(`${src} did not load. Reload the page, and keep that folder beside index.html.`));
      };
      document.head.append(element("script", { src, onload: () => resolve(loaded[name]), onerror }));
    });
    loading.set(name, promise);
  }
  return loading.get(name);
}
