"use strict";
// Shows the results that are embedded in the page, with filters and a hundred rows at a time.
// Every text from the results goes in as a text node, never as markup.

/** @typedef {{step: number, instruction: string}} Place */
/** @typedef {{instruction: string, value: string, cause?: string}} Step */
/** @typedef {{bucket: string, description: string, excuse: string, sentence: string, scene: string, cause: ?string,
 *    places: ?Array<?Place>, listings: ?string[], runs: Step[][]}} Difference */
/** @typedef {{category: string, name: string, symbol: string, module: string, remark: string, assumptions: string[],
 *    difference: ?Difference, words: string}} Row */
/** @typedef {{name: string, errors: string[], compilers: string[], rows: Row[]}} Run */

const CATEGORIES = ["Identical", "Equivalent", "Discarded", "Different", "TimeOut", "Unknown", "Missing", "Bounded", "Unsupported", "Error"];
const URGENT_FIRST = ["Different", "Error", "TimeOut", "Unknown", "Bounded", "Unsupported", "Missing", "Equivalent", "Discarded", "Identical"];
const PAGE_LENGTH = 100;
const MOST_BUCKETS_LISTED = 30;

/** @param {string} id @returns {any} */
const byId = (id) => document.getElementById(id);

/** @param {string} tag @param {object} properties @param {...(Node|string)} children @returns {HTMLElement} */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @returns {Run[]} */
function readRuns() {
  /** @type {Run[]} */
  const runs = [];
  for (const line of byId("results").textContent.split("\n").filter(Boolean)) {
    const item = JSON.parse(line);
    if (!Array.isArray(item)) {
      if ("compiler" in item) runs[runs.length - 1].compilers.push(item.compiler);
      else runs.push({ name: item.run, errors: item.errors, compilers: [], rows: [] });
      continue;
    }
    const [category, name, symbol, module, remark, assumptions, difference] = item;
    const words = [name, symbol, module, remark, difference?.cause ?? ""].join("\n").toLowerCase();
    runs[runs.length - 1].rows.push({ category, name, symbol, module, remark, assumptions, difference, words });
  }
  for (const run of runs) run.rows.sort((a, b) => URGENT_FIRST.indexOf(a.category) - URGENT_FIRST.indexOf(b.category));
  return runs;
}

const runs = readRuns();
let shownRun = runs[runs.length - 1];
let page = 0;

/** @param {Row[]} rows @param {(row: Row) => string|undefined} key @returns {Map<string, Row[]>} */
function grouped(rows, key) {
  const groups = new Map();
  for (const row of rows) {
    const name = key(row);
    if (name !== undefined) (groups.get(name) ?? groups.set(name, []).get(name)).push(row);
  }
  return groups;
}

/** @param {Run} run @returns {HTMLElement} */
function bar(run) {
  const groups = grouped(run.rows, (row) => row.category);
  const [parts, legend] = [element("div", { className: "bar" }), element("div", { className: "legend" })];
  for (const category of CATEGORIES.filter((name) => groups.has(name))) {
    const count = groups.get(category)?.length ?? 0;
    const label = `${count} ${category}`;
    const part = element("button", { className: category, title: label, ariaLabel: label, onclick: () => showRun(run, category) });
    part.style.flex = `${count} 0 0`;
    parts.append(part);
    legend.append(element("span", { className: category }, label));
  }
  const name = element("button", { className: "link", onclick: () => showRun(run, "") }, run.name);
  const errors = run.errors.map((error) => element("p", { className: "error", role: "alert" }, `Error: ${error}`));
  const compilers = run.compilers.map((compiler) => element("div", { className: "faint" }, compiler));
  parts.classList.toggle("partial", errors.length > 0);
  return element("div", { className: run === shownRun ? "run shown" : "run" }, name, `: ${run.rows.length} functions`, ...compilers, ...errors, parts, legend);
}

/** @param {string} title @param {string[]} lines @param {number} marked @returns {HTMLElement} */
function listing(title, lines, marked) {
  const mark = element("mark", {}, `${lines[marked]}\n`);
  const text = (/** @type {string[]} */ part) => part.map((line) => `${line}\n`).join("");
  const body = element("pre", {}, ...(marked < 0 ? [text(lines)] : [text(lines.slice(0, marked)), mark, text(lines.slice(marked + 1))]));
  requestAnimationFrame(() => (body.scrollTop = mark.offsetTop - body.clientHeight / 2));
  return element("div", {}, element("h3", {}, title), body);
}

/** @param {Difference} difference @returns {HTMLElement} */
function sideBySide({ listings, places, runs: traces }) {
  const names = ["source", "target"];
  const functions = (listings ?? []).map((text, side) => {
    const [lines, place] = [text.trimEnd().split("\n"), places?.[side]];
    return listing(`The ${names[side]}`, lines, place ? lines.findIndex((line) => line.trim().startsWith(place.instruction)) : -1);
  });
  const line = (/** @type {Step} */ step) => step.instruction + (step.value && `   => ${step.value}`) + (step.cause ? `   <- ${step.cause}` : "");
  const steps = traces.map((trace, side) => listing(`The ${names[side]}'s run`, trace.map(line), places?.[side]?.step ?? -1));
  return element("div", { className: "sides" }, ...functions, ...steps);
}

/** @param {Row} row @returns {HTMLElement[]} */
function details({ symbol, remark, assumptions, difference }) {
  const sentences = [symbol && `Symbol: ${symbol}`, remark, ...assumptions.map((assumption) => `Assuming that ${assumption}`)];
  sentences.push(difference?.sentence ?? "", difference?.cause ? `Root cause: ${difference.cause}` : "");
  const parts = sentences.filter(Boolean).map((sentence) => element("p", {}, sentence));
  if (difference?.scene) parts.push(element("pre", {}, difference.scene.trimEnd()));
  return difference ? [...parts, sideBySide(difference)] : parts;
}

/** @param {Row} row @returns {HTMLElement} */
function entry(row) {
  const faint = [row.module, row.difference?.bucket, row.difference?.excuse, row.remark].filter(Boolean).join(" | ");
  const tag = element("span", { className: `tag ${row.category}` }, row.category);
  const item = element("details", {}, element("summary", {}, tag, element("code", {}, row.name), element("span", { className: "faint" }, faint)));
  item.addEventListener("toggle", () => item.append(...details(row)), { once: true });
  return item;
}

/** @param {number} wanted */
function showPage(wanted) {
  const [category, bucket] = [byId("category").value, byId("bucket").value];
  /** @type {string[]} */
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const matches = (/** @type {Row} */ row) =>
    (!category || row.category === category) && (!bucket || row.difference?.bucket === bucket) && words.every((word) => row.words.includes(word));
  const found = shownRun.rows.filter(matches);
  page = wanted;
  const rows = found.slice(page * PAGE_LENGTH, (page + 1) * PAGE_LENGTH);
  byId("functions").replaceChildren(...rows.map(entry));
  const [first, last] = [page * PAGE_LENGTH + 1, page * PAGE_LENGTH + rows.length];
  byId("count").textContent = found.length ? `${first} to ${last} of ${found.length}` : "No function matches";
  byId("previous").disabled = page === 0;
  byId("next").disabled = last >= found.length;
}

/** @param {string} id @param {string} all @param {string[]} names @param {string} chosen */
function offer(id, all, names, chosen) {
  byId(id).replaceChildren(new Option(all, ""), ...names.map((name) => new Option(name, name, false, name === chosen)));
}

/** @param {Run} run @param {string} category @param {string} bucket */
function showRun(run, category, bucket = "") {
  shownRun = run;
  byId("runs").replaceChildren(...runs.map(bar));
  const buckets = [...grouped(run.rows, (row) => row.difference?.bucket)].sort((a, b) => b[1].length - a[1].length);
  const lines = buckets.slice(0, MOST_BUCKETS_LISTED).map(([name, rows]) => {
    const link = element("button", { className: "link", onclick: () => showRun(run, "", name) }, name);
    const note = (rows.every((row) => row.difference?.excuse === "accepted") ? "Accepted. " : "") + rows[0].difference?.description;
    return element("tr", {}, ...[`${rows.length}`, link, note].map((cell) => element("td", {}, cell)));
  });
  const more = buckets.length > lines.length ? `${buckets.length - lines.length} more are in the list below.` : "";
  byId("buckets").replaceChildren(...(lines.length ? [element("h2", {}, "Buckets"), element("table", {}, ...lines), more] : []));
  offer("category", "All categories", CATEGORIES, category);
  offer("bucket", "All buckets", buckets.map(([name]) => name), bucket);
  showPage(0);
}

for (const id of ["search", "category", "bucket"]) byId(id).addEventListener("input", () => showPage(0));
byId("previous").onclick = () => showPage(page - 1);
byId("next").onclick = () => showPage(page + 1);
showRun(shownRun, "");
