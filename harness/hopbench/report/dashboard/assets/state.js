// The page's data, and what the reader has chosen. The choices live in the address and nowhere else.
// These are plain scripts, since browsers refuse modules from a file.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

const state = {
  query: new URLSearchParams(location.search),
  listeners: [],

  get(name) {
    return this.query.get(name);
  },

  // A filter's values. Those that this page lacks, as in an old link, are ignored.
  chosen(name) {
    return this.query.getAll(name).filter((value) => data.choices[name].includes(value));
  },

  shows(tags) {
    return Object.entries(tags).every(([name, value]) => {
      const chosen = this.chosen(name);
      return !chosen.length || chosen.includes(value);
    });
  },

  // `changes` gives each name its values. With `quietly`, only the address changes.
  set(changes, quietly = false) {
    for (const [name, values] of Object.entries(changes)) {
      this.query.delete(name);
      for (const value of values) this.query.append(name, value);
    }
    const address = new URL(location.href);
    address.search = this.query;
    history.replaceState(null, "", address);
    if (!quietly) for (const listener of this.listeners) listener();
  },

  // Call `listener` now, and after each change.
  watch(listener) {
    this.listeners.push(listener);
    listener();
  },
};

// A new element. Strings among its children become text, never markup.
function element(name, className, ...children) {
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

function badge(word) {
  return element("span", `verdict ${word}`, `${data.marks[word]} ${word}`);
}

function shownCells(workload) {
  return workload.cells.filter((each) => state.shows(data.cells[each.cell].tags));
}

function colourOf(backend) {
  return `--series-${Math.max(0, data.backends.indexOf(backend)) % 7}`;
}

// What tells a workload from those of other records, where there are others.
function recordNote(workload) {
  return data.workloads.some((other) => other.tags.record !== workload.tags.record) ? `; ${workload.tags.record}` : "";
}
