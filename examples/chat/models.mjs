// Both models answer as OpenAI's chat completions do.

import { setTimeout as sleep } from "node:timers/promises";
import { outcomeOf, ResilientFetch, toResponse } from "resilient-fetch";

/** @typedef {(messages: { role: string, content: string }[], request: Request) => Promise<Response>} Model */

const SCRIPT = `While I write, reload the page, go offline and come back, or open this address in another window.
The server keeps every word under one job id, so the page asks only for what it lacks, and I am never asked twice.
Stop is different: it reaches me through the ledger, whichever process I am running in, and I end there and then.`;

/** @type {(wordMs?: number) => Model} */
export const scriptedModel =
  (wordMs = 200) =>
  async (messages, { signal }) => {
    const chunk = (/** @type {object} */ choice) =>
      `data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`;
    async function* events() {
      for (const word of `You said "${messages.at(-1)?.content}". ${SCRIPT}`.split(/(?<=\s)/)) {
        yield chunk({ delta: { content: word } });
        await sleep(wordMs, undefined, { signal });
      }
      yield `${chunk({ delta: {}, finish_reason: "stop" })}data: [DONE]\n\n`;
    }
    const body = ReadableStream.from(events()).pipeThrough(new TextEncoderStream());
    return new Response(body, { headers: { "content-type": "text/event-stream" } });
  };

/** @type {(settings: { baseUrl: string, model?: string, key?: string }) => Model} */
export function remoteModel({ baseUrl, model, key }) {
  if (!/^https?:\/\/./.test(baseUrl)) throw new TypeError("OPENAI_BASE_URL must start with http:// or https://");
  const client = new ResilientFetch();
  const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
  return async (messages, request) => {
    const answer = await client
      .fetch(`${baseUrl.replace(/\/+$/, "")}/chat/completions`, {
        method: "POST",
        headers,
        body: JSON.stringify({ model, messages, stream: true }),
        effect: "generate",
        // The page holds the attempts and counts down each wait, so this makes one.
        parent: request,
      })
      .catch((error) => error);
    if (answer.ok) return answer;
    const outcome = outcomeOf(answer);
    if (!outcome) throw answer;
    console.error("The model failed:", outcome.reason, outcome.httpStatus ?? "", outcome.providerCode ?? "");
    // The page gets the cause, and none of the provider's words. A refused key is this server's fault, not the user's.
    return toResponse({ ...outcome, reason: outcome.reason === "auth" ? "server_error" : outcome.reason });
  };
}
