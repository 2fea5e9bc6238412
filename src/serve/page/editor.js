// The editor, and the values of a counterexample beside its lines.

import { element } from "./element.js";

/** @typedef {import("./cards.js").Card} Card @typedef {import("./cards.js").Step} Step */

const NAME = String.raw`(?:"[^"]*"|[-\w.$]+)`;

CodeMirror.defineSimpleMode("llvm", {
  start: [
    { regex: /;.*/, token: "comment" },
    { regex: /"[^"]*"/, token: "string" },
    { regex: new RegExp(`@${NAME}`), token: "def" },
    { regex: new RegExp(`[%!#]${NAME}|${NAME}:`), token: "variable" },
    { regex: /(?:i\d+|ptr|void|half|bfloat|float|double|fp128|x86_fp80|label)\b/, token: "type" },
    { regex: /-?\d[\w.+]*|(?:true|false|null|undef|poison|zeroinitializer)\b/, token: "number" },
    { regex: /[a-z_][\w.]*/, token: "keyword" },
  ],
});

export const editor = CodeMirror(document.getElementById("editor"), {
  mode: "llvm",
  theme: "rungs",
  lineNumbers: true,
  screenReaderLabel: "LLVM IR",
  // Tab moves the focus on, or the editor would trap a keyboard.
  extraKeys: { Tab: false, "Shift-Tab": false },
});

/** Each takes one mark away. @type {(() => void)[]} */
let erasers = [];

export function clearMarks() {
  for (const erase of erasers) erase();
  erasers = [];
}

/** @param {number} line */
function markAtFault(line) {
  const handle = editor.addLineClass(line, "background", "at-fault");
  erasers.push(() => handle && editor.removeLineClass(handle, "background", "at-fault"));
}

/** What identifies an instruction: its result's name, or else its words without alignment or metadata.
 * @param {string} text @returns {string} */
function keyOf(text) {
  const code = text.split(";")[0].trim();
  return code.match(new RegExp(`^(%${NAME})\\s*=`))?.[1] ?? code.replace(/,\s*(align \d+|!).*/, "").replace(/\s+/g, "");
}

/** Shows each step that is the only one of its line. The card has the whole run.
 * @param {string} name @param {Step[]} run */
function markRun(name, run) {
  const lines = editor.getValue().split("\n");
  const start = lines.findIndex((line) => /^\s*define /.test(line) && line.includes(`@${name}(`));
  const end = lines.findIndex((line, at) => at > start && line.trim().startsWith("}"));
  const keys = start < 0 ? [] : lines.slice(start, end).map(keyOf);
  const stepKeys = run.map((step) => keyOf(step.instruction));
  const isOnce = (all, key) => all.includes(key) && all.indexOf(key) === all.lastIndexOf(key);
  run.forEach((step, at) => {
    if (!step.value || !isOnce(keys, stepKeys[at]) || !isOnce(stepKeys, stepKeys[at])) return;
    const line = start + keys.indexOf(stepKeys[at]);
    const widget = element("span", { className: step.cause ? "value wrong" : "value", title: step.cause ?? "" }, step.value);
    const mark = editor.setBookmark({ line, ch: lines[line].length }, { widget, insertLeft: true });
    erasers.push(() => mark.clear());
    if (step.cause) markAtFault(line);
  });
}

/** Marks a card's counterexample, or the line of its error. @param {Card} card */
export function mark(card) {
  const line = card.verdict === "error" && card.text.match(/<stdin>:(\d+):/)?.[1];
  if (line) markAtFault(Number(line) - 1);
  if (card.counterexample && card.functions) {
    markRun(card.functions[0], card.counterexample.source);
    markRun(card.functions[1], card.counterexample.target);
  }
}
