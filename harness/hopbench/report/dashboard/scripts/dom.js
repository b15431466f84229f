// Building elements. Strings always become text and never markup, so nothing from a record needs escaping.

const byId = (id) => document.getElementById(id);
const isNarrow = () => matchMedia("(max-width: 640px)").matches;

// `options` is a class name, or an object of attributes and `on…` listeners. Empty children are left out.
function element(tag, options, ...children) {
  const node = document.createElement(tag);
  const attributes = typeof options === "string" ? { class: options } : options;
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

function present(children) {
  return children.flat(Infinity).filter(Boolean);
}

function note(...children) {
  return element("p", "note", children);
}

function small(...children) {
  return element("small", "", children);
}

function card(id, title, ...children) {
  return element("section", { id, class: "card" }, title && element("h3", "", title), children);
}

function joined(items, separator) {
  return items.filter(Boolean).flatMap((item, index) => (index ? [separator, item] : [item]));
}

function definitions(pairs) {
  const entry = ([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value));
  return element("dl", "", pairs.filter(([, value]) => value).map(entry));
}

// A drop-down list. Each choice has a `value` and a `label`, and may have a `group`.
function dropDown(id, label, choices, chosen, onChange) {
  const option = (choice) => new Option(choice.label, choice.value, false, choice.value === chosen);
  const options = [...groupBy(choices, (choice) => choice.group)].map(([group, members]) =>
    group ? element("optgroup", { label: group }, members.map(option)) : members.map(option),
  );
  const select = element("select", { id, onchange: () => onChange(select.value) }, options);
  return element("div", "choice", element("label", { for: id }, label), select);
}

// The first `limit` items, and a button for the rest.
function firstFew(items, limit, draw) {
  const list = element("div", "few", items.slice(0, limit).map(draw));
  if (items.length > limit) {
    const showRest = () => {
      const rest = items.slice(limit).map(draw);
      button.replaceWith(...rest);
      rest[0].querySelector("summary, a, button")?.focus();
    };
    const button = element("button", { class: "more", onclick: showRest }, `Show all ${items.length}`);
    list.append(button);
  }
  return list;
}

// A part that folds. Its contents are drawn when it first opens.
function folded(summary, draw, { open = false, className = "", id = "" } = {}) {
  const node = element("details", { class: className, id, open }, element("summary", "", summary));
  const fill = () => node.open && node.children.length === 1 && node.append(element("div", "", draw()));
  node.addEventListener("toggle", fill);
  fill();
  return node;
}

function commandBlock(command) {
  const text = element("pre", "", command);
  const copy = async () => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  };
  const button = element("button", { onclick: copy }, "Copy");
  return element("div", "command", text, button);
}

// Say something above the view, until the view is next drawn.
function notify(...children) {
  byId("notices").append(element("p", "notice", children));
}
