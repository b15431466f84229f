// Numbers, lists and verdicts as text.

// Each verdict has a symbol as well as a word and a color. The worst comes first.
const MARKS = {
  crashed: "↯",
  hung: "∞",
  wrong: "✗",
  failed: "!",
  refused: "⊘",
  differs: "≠",
  unpromised: "○",
  ok: "✓",
  skipped: "–",
};

function worstFirst(results) {
  const order = Object.keys(MARKS);
  return [...results].sort((a, b) => order.indexOf(a.verdict) - order.indexOf(b.verdict));
}

function badge(verdict, text = verdict) {
  return element("span", `verdict ${verdict}`, element("span", { "aria-hidden": "true" }, `${MARKS[verdict]} `), text);
}

function figure(value, digits = 3) {
  const places = Math.max(0, digits - 1 - Math.floor(Math.log10(Number(value.toPrecision(digits)) || 1)));
  const fixed = Math.min(places, 20);
  return value.toLocaleString("en", { minimumFractionDigits: fixed, maximumFractionDigits: fixed });
}

const timeText = (seconds) => `${figure(1000 * seconds)} ms`;
const ratioText = (ratio) => `${figure(ratio, ratio < 2 ? 3 : 2)}×`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const listed = (texts) => new Intl.ListFormat("en-GB").format(texts);
const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
