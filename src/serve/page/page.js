// Connects the controls, the link and the server.

import { show } from "./cards.js";
import { clearMarks, editor, mark } from "./editor.js";
import { element } from "./element.js";
import { EXAMPLES } from "./examples.js";
import { fragmentOf, jobOf } from "./link.js";

/** @typedef {import("./link.js").Job} Job @typedef {import("./cards.js").Card} Card */

/** @param {string} id @returns {HTMLElement} */
const byId = (id) => document.getElementById(id);

/** The last question that was asked, which a link repeats. */
let question = "check";
/** Stops the request that is under way. */
let request = new AbortController();

/** @returns {Job} */
function currentJob() {
  // The passes apply only when they are asked for, or a pair could not be checked while the field is filled.
  const passes = question === "opt" ? byId("passes").value : "";
  return { text: editor.getValue(), question, widths: byId("widths").value, passes, no_undef: byId("no-undef").checked };
}

/** @param {string} className @param {...(Node|string)} words */
function say(className, ...words) {
  byId("status").className = className;
  byId("status").replaceChildren(...words);
}

/** A verdict must never seem to be about a text or an option that it was not given for. */
function outdate() {
  request.abort();
  clearMarks();
  byId("results").ariaBusy = "false";
  byId("results").replaceChildren();
  say("", "Press Ctrl+Enter to check this.");
}

/** @param {Card[]} cards @returns {string} */
function totals(cards) {
  const labels = cards.map((card) => card.label);
  const count = (label) => `${labels.filter((other) => other === label).length} ${label}`;
  return [...new Set(labels)].map(count).join(", ");
}

/** @param {string} text */
function edit(text) {
  editor.setValue(text);
  editor.focus();
}

/** @param {string} asked */
async function ask(asked) {
  outdate();
  question = asked;
  request = new AbortController();
  const { signal } = request;
  const job = currentJob();
  byId("results").ariaBusy = "true";
  say("", "Checking…");
  try {
    history.replaceState(null, "", await fragmentOf(job));
    const headers = { "Content-Type": "application/json" };
    const response = await fetch("check", { method: "POST", headers, body: JSON.stringify(job), signal });
    const { error, problem, commands, cards } = await response.json();
    signal.throwIfAborted();
    if (error) say("problem", `Refused: ${error}.`);
    else if (problem) say("problem", problem);
    else say("", `${totals(cards)}, by `, element("code", {}, commands.join(" and ")));
    byId("results").replaceChildren(...(cards ?? []).map((card) => show(card, edit)));
    cards?.forEach(mark);
  } catch (error) {
    if (signal.aborted) return;
    say("problem", `The server did not answer: ${error.message}`);
  }
  byId("results").ariaBusy = "false";
}

/** @param {Partial<Job>} job */
function open(job) {
  editor.setValue(job.text);
  byId("widths").value = job.widths || byId("widths").defaultValue;
  byId("passes").value = job.passes ?? "";
  byId("no-undef").checked = job.no_undef ?? false;
  return ask(job.question ?? "check");
}

async function openLink() {
  const job = await jobOf(location.hash).catch(() => null);
  if (job) return open(job);
  editor.setValue("");
  say("problem", "This link is damaged or cut short, so it cannot be opened.");
}

async function share() {
  history.replaceState(null, "", await fragmentOf(currentJob()));
  // Only a secure page has a clipboard.
  const isCopied = await navigator.clipboard?.writeText(location.href).then(() => true, () => false);
  byId("share").textContent = isCopied ? "Copied" : "The link is in the address bar";
  setTimeout(() => (byId("share").textContent = "Copy link"), 3000);
}

for (const button of document.querySelectorAll("[data-question]")) button.onclick = () => ask(button.dataset.question);
for (const [id, asked] of [["widths", "widths"], ["passes", "opt"]]) {
  byId(id).onkeydown = (event) => void (event.key === "Enter" && !event.ctrlKey && ask(asked));
}
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    ask("check");
  }
});
byId("example").append(...EXAMPLES.map((example, at) => element("option", { value: at }, example.title)));
byId("example").onchange = ({ target }) => target.value && open(EXAMPLES[target.value]);
byId("share").onclick = share;
for (const id of ["widths", "passes", "no-undef"]) byId(id).oninput = outdate;
window.onhashchange = openLink;

if (location.hash) openLink();
else editor.setValue(EXAMPLES[0].text);
editor.on("change", outdate);
fetch("about").then(async (response) => (byId("versions").textContent = (await response.json()).versions));
