"use strict";
// The run's data, and what all parts of the page are built with. Text only ever enters the page as text nodes.

const run = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);

// By the letters of `Mark` in record.rs.
const MARKS = {
  f: { name: "failed", sign: "×" },
  u: { name: "unreachable", sign: "!" },
  "?": { name: "unfinished", sign: "…", label: "no result" },
  c: { name: "changed", sign: "~" },
  n: { name: "unchecked", sign: "?", label: "not checked" },
  r: { name: "rescued", sign: "r" },
  i: { name: "ignored", sign: "i" },
  o: { name: "ok", sign: "" },
  s: { name: "skipped", sign: "-" },
};
const labelOf = (mark) => MARKS[mark].label ?? MARKS[mark].name;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Times come in tenths of a millisecond.
function duration(ticks) {
  return ticks < 1e4 ? `${(ticks / 10).toFixed(1)} ms` : `${(ticks / 1e4).toFixed(2)} s`;
}

function size(bytes) {
  return bytes < 1e4 ? `${bytes} B` : bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(2)} MB`;
}

// Builds the first `step` items into `parent`, and the others when asked. That keeps a large run's page small.
function addPaged(parent, items, step, build, buttonParent = parent) {
  let shown = 0;
  const button = make("button");
  const more = () => {
    const next = items.slice(shown, shown + (shown ? step * 10 : step));
    shown += next.length;
    parent.append(...next.map(build));
    button.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
    if (shown < items.length) buttonParent.append(button);
    else button.remove();
  };
  button.onclick = more;
  more();
}

// `build` gives the cells of an item's row.
function fillTable(parent, headings, items, build) {
  const table = make("table", "figures", make("tr", "", ...headings.map((heading) => make("th", "", heading))));
  parent.replaceChildren(table);
  addPaged(table, items, 12, (item) => make("tr", "", ...build(item)), parent);
}

function folded(summary, build) {
  const details = make("details", "", make("summary", "", summary));
  details.addEventListener("toggle", () => details.append(build()), { once: true });
  return details;
}
