// The loop that many apps have: on any error, wait a moment and send it again.

import { save } from "./drafts.js";
import { Login } from "./login.js";
import { network } from "./network.js";
import { requestOf } from "./request.js";
import { pathOf, PRIMARY } from "./scenes.js";
import { beginRound, beginStep, endStep, noteResult } from "./timeline.js";
import { timing } from "./timing.js";

/** @typedef {import("./drafts.js").Draft} Draft */

const login = await Login.start();

/** @type {(side: Draft["naive"], response: Response) => Promise<void>} */
async function readChat(side, response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    text += chunk.value;
    const events = text.matchAll(/^data: (\{.*)\n/gm);
    side.answer = Array.from(events, ([, data]) => JSON.parse(data).choices?.[0].delta.content).join("");
    save();
  }
}

/**
 * Resolves with whether it seemed to work.
 * @type {(draft: Draft) => Promise<boolean>}
 */
async function attempt(draft) {
  const request = requestOf(draft);
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), timing.attemptTimeoutMs);
  try {
    const response = await network(PRIMARY + pathOf(draft, "naive"), {
      ...request,
      headers: { ...request.headers, ...login.headers() },
      signal: timeout.signal,
    });
    clearTimeout(timer);
    noteResult(draft.naive.timeline, response.status);
    await (draft.app === "chat" ? readChat(draft.naive, response) : response.json());
    return response.ok;
  } catch {
    noteResult(draft.naive.timeline, undefined);
    return false;
  }
}

/** @param {Draft} draft */
export async function sendNaively(draft) {
  const { naive } = draft;
  naive.state = "loading";
  beginRound(naive.timeline);
  let isDone = false;
  for (let attempts = 0; attempts < timing.maxAttempts && !isDone; attempts++) {
    if (attempts > 0) {
      beginStep(naive.timeline, "backoff");
      save();
      await new Promise((resolve) => setTimeout(resolve, timing.waitMs));
    }
    beginStep(naive.timeline, "sending");
    save();
    isDone = await attempt(draft);
  }
  endStep(naive.timeline);
  naive.state = isDone ? "done" : "failed";
  save();
}
