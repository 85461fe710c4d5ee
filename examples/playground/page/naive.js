// The loop that many apps have: on any error, wait a moment and send it again.

import { ATTEMPT_TIMEOUT_MS, MAX_ATTEMPTS, WAIT_MS } from "./limits.js";
import { network } from "./network.js";

/** @type {(response: Response, panel: import("./panel.js").Panel) => Promise<void>} */
async function readChat(response, panel) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    text += chunk.value;
    const events = text.matchAll(/^data: (\{.*)\n/gm);
    panel.showAnswer(Array.from(events, ([, data]) => JSON.parse(data).choices[0].delta.content).join(""));
  }
}

/**
 * @param {import("./app.js").Run} run
 * @param {import("./panel.js").Panel} panel
 * @param {(key: string) => void} say
 */
export async function sendNaively({ kind, request, signal }, panel, say) {
  say("naive.loading");
  for (let attempt = 1; attempt <= MAX_ATTEMPTS && !signal.aborted; attempt++) {
    if (attempt > 1) {
      panel.timeline.begin("backoff");
      await new Promise((resolve) => setTimeout(resolve, WAIT_MS));
    }
    panel.timeline.begin("sending", attempt);
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), ATTEMPT_TIMEOUT_MS);
    try {
      const response = await network(`${panel.api}/${kind}`, {
        ...request,
        signal: AbortSignal.any([signal, timeout.signal]),
      });
      clearTimeout(timer);
      panel.timeline.note(attempt, response.status);
      if (!response.ok) continue;
      await (kind === "chat" ? readChat(response, panel) : response.json());
      panel.timeline.end();
      return say("naive.done");
    } catch {
      panel.timeline.note(attempt, undefined);
    }
  }
  panel.timeline.end();
  say(`naive.${kind}`);
}
