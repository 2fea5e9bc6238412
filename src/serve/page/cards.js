// Shows one result, as `report::page` describes it.

import { element } from "./element.js";

/** @typedef {{instruction: string, value: string, cause?: string, choice?: string}} Step */
/** @typedef {{sentence: string, scene: string, source: Step[], target: Step[]}} Runs */
/** @typedef {{name: string, outcome: string, detail: string, establishes: ?string}} Evidence */
/**
 * @typedef {{verdict: string, label: string, title: string, functions: ?string[], text: string,
 *   rows: string[][], counterexample: ?Runs, rungs: Evidence[], pair: ?string}} Card
 */

/** @param {string} caption @param {string} className @param {HTMLElement[]} rows @returns {HTMLElement} */
function table(caption, className, rows) {
  return element("table", { className }, element("caption", {}, caption), element("tbody", {}, ...rows));
}

/** @param {Step} step @returns {HTMLElement} */
function stepRow(step) {
  const remark = step.cause ?? step.choice;
  const note = remark && element("div", { className: step.cause ? "cause" : "faint" }, `↳ ${remark}`);
  const cells = [element("td", {}, step.instruction, note), element("td", {}, step.value)];
  return element("tr", { className: step.cause ? "at-fault" : "" }, ...cells);
}

/** @param {Runs} runs @returns {HTMLElement} */
function counterexample(runs) {
  const sides = [table("Source", "run", runs.source.map(stepRow)), table("Target", "run", runs.target.map(stepRow))];
  return element(
    "div",
    { className: "counterexample" },
    element("p", {}, runs.sentence),
    runs.scene && element("pre", {}, runs.scene),
    runs.source.length + runs.target.length > 0 && element("div", { className: "runs" }, ...sides),
  );
}

/** @param {Evidence[]} rungs @returns {HTMLElement} */
function evidence(rungs) {
  const row = (name, ...detail) => element("tr", {}, element("th", { scope: "row" }, name), element("td", {}, ...detail));
  const faint = (text) => text && element("div", { className: "faint" }, text);
  const rows = rungs.map((rung) => row(rung.name, rung.detail, faint(rung.establishes)));
  return table("Evidence", "rungs", [...rows, row("clang", faint("not run: this page runs no compiled code"))]);
}

/** @param {string[]} row @returns {HTMLElement} */
function widthRow([widths, verdict, remark]) {
  const cells = [element("td", { className: "verdict" }, verdict), element("td", {}, remark)];
  return element("tr", { className: verdict }, element("th", { scope: "row" }, widths), ...cells);
}

/** @param {Card} card @param {(text: string) => void} edit Puts a text into the editor. @returns {HTMLElement} */
export function show(card, edit) {
  return element(
    "article",
    { className: card.verdict },
    element("h2", {}, element("span", { className: "verdict" }, card.label), " ", card.title),
    card.rows.length > 0 && table("Widths", "widths", card.rows.map(widthRow)),
    card.text && element("pre", {}, card.text),
    card.counterexample && counterexample(card.counterexample),
    card.rungs.length > 0 && evidence(card.rungs),
    card.pair && element("h3", {}, "With the answer put into it, this is proved"),
    card.pair && element("pre", { className: "pair" }, card.pair),
    card.pair && element("button", { type: "button", onclick: () => edit(card.pair) }, "Edit this pair"),
  );
}
