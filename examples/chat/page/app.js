import { messageFor, ResilientFetch } from "resilient-fetch";

/** @typedef {{ jobId: string, question: string, answer: string, status?: object }} Turn */

const API = "/api/chat";
/** After these the server may still have the whole answer. */
const WORTH_RESUMING = ["network", "timeout", "incomplete"];

const client = new ResilientFetch();
const [form, log, statusLine] = ["form", "#log", "#status"].map((selector) => document.querySelector(selector));
/** @type {Turn[]} */
const turns = JSON.parse(sessionStorage.getItem("turns") ?? "[]");
/** The turn that is being read, and how to stop listening to it. */
let current;

const isWhole = ({ status }) => status?.state === "succeeded";
const mayGoOn = ({ status }) =>
  !status || status.state === "pending" || (status.state === "failed" && WORTH_RESUMING.includes(status.reason));

function describe({ status }) {
  if (!status || (status.state === "succeeded" && !status.reason)) return "";
  if (status.state === "cancelled") return "Stopped.";
  if (status.state === "succeeded") return "The answer was stopped by a limit or a filter.";
  // `attach` is a read to the client, and an answer to the person.
  return messageFor({ ...status, effect: "generate" });
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function render() {
  const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  turns.forEach((turn, index) => {
    const view = log.children[index] ?? addView(turn);
    const isOver = turn !== current?.turn;
    view.classList.toggle("unfinished", isOver && !isWhole(turn));
    setText(view.querySelector(".user"), turn.question);
    setText(view.querySelector(".assistant"), turn.answer);
    setText(view.querySelector(".note span"), describe(turn));
    view.querySelector(".note").hidden = !isOver || !describe(turn);
    view.querySelector("button").disabled = Boolean(current) || !turn.question || turn.status?.retryAt > Date.now();
  });
  const latest = current?.turn ?? turns.at(-1);
  setText(statusLine, latest ? describe(latest) : "");
  // The note under a turn that is over says the same, so only a screen reader needs it.
  statusLine.classList.toggle("unseen", !current);
  [form.send.disabled, form.stop.disabled] = [Boolean(current), !current];
  if (wasAtEnd) log.scrollTop = log.scrollHeight;
}

function addView(turn) {
  const view = document.querySelector("template").content.firstElementChild.cloneNode(true);
  view.querySelector("button").addEventListener("click", () => ask(turn));
  return log.appendChild(view);
}

/** `open` starts the stream, which always begins at the answer's first word. */
async function read(turn, open) {
  const listening = new AbortController();
  current = { turn, listening };
  // The job id is in the address, so that another window can follow the answer.
  history.replaceState(null, "", `#${turn.jobId}`);
  const before = turn.status;
  const onStatus = (status) => {
    turn.status = status;
    render();
  };
  const stream = open({ jobId: turn.jobId, signal: listening.signal, onStatus });
  save();
  try {
    for await (const { type, data } of stream) {
      if (type === "question") Object.assign(turn, JSON.parse(data), { answer: "" });
      else if (data !== "[DONE]") turn.answer += JSON.parse(data).choices?.[0]?.delta?.content ?? "";
      render();
    }
  } catch {
    // The status says why, and what has come is kept.
  }
  // The server no longer has the run, so what was known of it stands.
  if (turn.status.reason === "not_found" && before) {
    turn.status = before.state === "failed" ? before : { state: "failed", reason: "incomplete", next: "regenerate" };
  }
  current = undefined;
  history.replaceState(null, "", location.pathname + location.search);
  save();
  render();
}

function ask(turn) {
  // Half an answer would mislead the model, so only whole turns go with the question.
  const earlier = turns.slice(0, turns.indexOf(turn)).filter(isWhole);
  const messages = earlier.flatMap(({ question, answer }) => [
    { role: "user", content: question },
    { role: "assistant", content: answer },
  ]);
  const body = JSON.stringify({ messages: [...messages, { role: "user", content: turn.question }] });
  const request = { method: "POST", headers: { "content-type": "application/json" }, body };
  if (turn.jobId && mayGoOn(turn)) client.stop(API, { jobId: turn.jobId });
  Object.assign(turn, { jobId: crypto.randomUUID(), answer: "", status: undefined });
  read(turn, (init) => client.stream(API, { ...request, ...init, effect: "generate", resumable: true }));
}

/** Reads the turn that the address names, and any that a lost connection or a reload left unfinished. */
async function catchUp() {
  const jobId = location.hash.slice(1);
  const isNew = /^[\da-f-]{36}$/.test(jobId) && !turns.some((turn) => turn.jobId === jobId);
  if (isNew) turns.push({ jobId, question: "", answer: "" });
  for (const turn of turns.filter(mayGoOn)) if (!current) await read(turn, (init) => client.attach(API, init));
}

function save() {
  try {
    sessionStorage.setItem("turns", JSON.stringify(turns));
  } catch {
    // The storage is full, so a reload will lose the newest turns.
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const turn = { jobId: "", question: form.text.value.trim(), answer: "" };
  if (!turn.question || current) return;
  form.reset();
  turns.push(turn);
  ask(turn);
  render();
  log.scrollTop = log.scrollHeight;
});
form.stop.addEventListener("click", () => {
  client.stop(API, { jobId: current.turn.jobId });
  current.listening.abort();
});
addEventListener("pagehide", save);
addEventListener("hashchange", catchUp);
addEventListener("online", catchUp);
// For the countdowns.
setInterval(render, 1000);

render();
catchUp();
