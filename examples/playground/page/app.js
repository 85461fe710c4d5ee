// Joins the controls to the drafts. The address names the draft on show, so Back and a reload find it again.

import { createDraft, draftEvents, drafts, save } from "./drafts.js";
import { isUnplugged, setPlugged } from "./network.js";
import { SCENES } from "./scenes.js";
import { recoverAfterReload, submit } from "./sending.js";
import { drawForm, focusField, form, readFields } from "./view/form.js";
import { language, setLanguage, text, translatePage } from "./view/language.js";
import { drawList } from "./view/list.js";
import { drawResults, results } from "./view/results.js";
import { watchTallies } from "./view/tallies.js";

/** @typedef {import("./drafts.js").Draft} Draft */

/** @type {Draft} */
let shown;
/** @type {string | undefined} The key of a remark under the form. */
let note;

function draw() {
  drawForm(shown);
  drawResults(shown);
  drawList(shown);
  document.querySelector("#note").textContent = note ? text(note) : "";
  document.querySelector("#unplugged").hidden = !isUnplugged();
}

/** @param {Draft} draft */
function show(draft) {
  if (location.hash !== `#${draft.id}`) history.pushState(null, "", `#${draft.id}`);
  shown = draft;
  note = undefined;
  watchTallies(draft.id);
  save();
}

function showAddressed() {
  const draft = drafts.get(location.hash.slice(1)) ?? createDraft({ app: "booking", scene: "silent", typed: {} });
  history.replaceState(null, "", `#${draft.id}`);
  show(draft);
  if (draft.sent) results.scrollIntoView({ block: "nearest" });
}

/** A draft that was sent keeps its scene, and goes on in the list. */
function chooseScene() {
  const app = form.elements.app.value;
  const scene = SCENES[app].includes(form.elements.scene.value) ? form.elements.scene.value : SCENES[app][0];
  // The bad input must show its own room, and no other scene should inherit it.
  const typed = [scene, shown.scene].includes("input") ? { ...shown.typed, room: undefined } : shown.typed;
  show(shown.sent ? createDraft({ app, scene, typed }) : Object.assign(shown, { app, scene, typed }));
}

/** @param {string} key */
function remark(key) {
  note = key;
  draw();
}

form.addEventListener("input", ({ target }) => {
  if (target.type === "radio") return chooseScene();
  shown.typed[target.name] = target.value;
  show(shown);
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const draft = submit(shown, { fields: readFields(shown), language: language() });
  if (draft) show(draft);
  else remark("note.repeat");
  results.scrollIntoView({ block: "nearest", behavior: "smooth" });
});

results.addEventListener("resilient-next", ({ detail: { next } }) => {
  if (next === "fix_request") focusField(shown);
  else if (next === "check_billing") remark("note.billing");
  else form.requestSubmit();
});

document.querySelector("#another").addEventListener("click", () => {
  show(createDraft(shown));
  focusField(shown);
});

document.querySelector("#unplugged button").addEventListener("click", () => {
  setPlugged(true);
  draw();
});

document.querySelector("select").addEventListener("change", ({ target }) => {
  setLanguage(target.value);
  draw();
});

addEventListener("hashchange", showAddressed);
draftEvents.addEventListener("change", draw);
history.scrollRestoration = "manual";
translatePage();
document.body.hidden = false;
showAddressed();
recoverAfterReload();
draw();
