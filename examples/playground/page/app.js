import "resilient-fetch/element";
import { OFFLINE_MS } from "./limits.js";
import { sendNaively } from "./naive.js";
import { goOfflineFor } from "./network.js";
import { Panel } from "./panel.js";
import { prepareJob } from "./resilient.js";
import { text } from "./strings.js";

/** @typedef {{ id: string, kind: string, fault: string, request: RequestInit, signal: AbortSignal }} Run */

const form = document.querySelector("form");
const language = document.querySelector("select");
const status = document.querySelector("resilient-status");
const line = document.querySelector("#naive .line");
const hint = document.querySelector("#hint");
const sections = [document.querySelector("#naive"), document.querySelector("#resilient")];
for (const section of sections) section.append(document.querySelector("#details").content.cloneNode(true));

/** @type {{ controller: AbortController, kind: string, panels: Panel[], job: ReturnType<typeof prepareJob> }} */
let current;

/** @type {(element: HTMLElement, key: string) => void} */
function say(element, key) {
  element.dataset.text = key;
  element.textContent = text(key);
}

function render() {
  const { kind, fault } = form.elements;
  const shownKind = current?.kind ?? kind.value;
  document.documentElement.lang = language.value;
  for (const fields of form.querySelectorAll("[data-kind]")) fields.hidden = fields.dataset.kind !== kind.value;
  form.querySelector("button").dataset.text = `send.${kind.value}`;
  document.querySelector("#about").dataset.text = `about.${fault.value}`;
  for (const term of document.querySelectorAll(".applied")) term.dataset.text = `applied.${shownKind}`;
  for (const element of document.querySelectorAll("[data-text]")) {
    const wanted = text(element.dataset.text);
    if (element.textContent !== wanted) element.textContent = wanted;
  }
  status.setAttribute("locale", language.value);
  status.setAttribute("action", text(`action.${shownKind}`));
  for (const panel of current?.panels ?? []) panel.draw();
}

function start() {
  current?.controller.abort();
  const controller = new AbortController();
  const { kind, fault, ...fields } = Object.fromEntries(new FormData(form));
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(fields) };
  const run = { id: crypto.randomUUID(), kind, fault, request, signal: controller.signal };
  const [naive, resilient] = sections.map((section) => new Panel(section, run));
  current = { controller, kind, panels: [naive, resilient], job: prepareJob(run, resilient) };

  goOfflineFor(fault === "offline" ? OFFLINE_MS : 0);
  status.job = current.job.job;
  document.querySelector("#idle").hidden = hint.hidden = true;
  render();
  void naive.follow(() => sendNaively(run, naive, (key) => run.signal.aborted || say(line, key)));
  void resilient.follow(current.job.send);
  // On a phone the two sides are stacked under the form.
  if (sections[1].offsetTop > sections[0].offsetTop) sections[0].scrollIntoView();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  start();
});

status.addEventListener("resilient-next", ({ detail: { next } }) => {
  const { job, panels } = current;
  if (next === "check_status") void panels[1].follow(job.check);
  else if (next === "try_later" || next === "regenerate") void panels[1].follow(job.send);
  else if (next === "fix_request") form.querySelector("[data-kind]:not([hidden]) input").focus();
  else hint.hidden = false;
});

document.addEventListener("change", render);
language.value = /^(vi|th)\b/.exec(navigator.language)?.[1] ?? "en";
render();
