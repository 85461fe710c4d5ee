import { ResilientFetch } from "resilient-fetch";

const API = "/api/chat";
const client = new ResilientFetch();
const form = document.querySelector("form");
const messages = JSON.parse(sessionStorage.getItem("messages") ?? "[]");
/** The unfinished turn's job id is in the address, so a reload or another window finds it. */
const unfinished = () => location.hash.slice(1);
const onStatus = ({ message }) => (document.querySelector("#status").textContent = message);

function show({ role, content }) {
  const line = Object.assign(document.createElement("p"), { className: role, textContent: content });
  return document.querySelector("#log").appendChild(line);
}

function remember(message) {
  messages.push(message);
  sessionStorage.setItem("messages", JSON.stringify(messages));
}

async function read(stream) {
  const line = show({ role: "assistant", content: "" });
  [form.send.disabled, form.stop.disabled] = [true, false];
  try {
    for await (const { data } of stream) {
      if (data !== "[DONE]") line.append(JSON.parse(data).choices?.[0]?.delta?.content ?? "");
    }
  } catch {
    // The status line says why, and what has come is kept.
  }
  if (line.textContent) remember({ role: "assistant", content: line.textContent });
  else line.remove();
  history.replaceState(null, "", "/");
  [form.send.disabled, form.stop.disabled] = [false, true];
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const [message, jobId] = [{ role: "user", content: form.text.value }, crypto.randomUUID()];
  show(message);
  remember(message);
  form.reset();
  history.replaceState(null, "", `#${jobId}`);
  const request = {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ messages }),
  };
  read(client.stream(API, { ...request, jobId, effect: "generate", resumable: true, onStatus }));
});
form.stop.addEventListener("click", () => client.stop(API, { jobId: unfinished() }));

messages.forEach(show);
if (unfinished()) read(client.attach(API, { jobId: unfinished(), onStatus }));
