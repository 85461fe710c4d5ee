// A scripted model, which answers as OpenAI's chat completions do and bills each answer that it starts.

import { setTimeout as sleep } from "node:timers/promises";
import { resumable } from "resilient-fetch/server";
import { event, eventStream, refusal } from "./responses.mjs";

/** @typedef {import("./routes.mjs").Call} Call */

/** The Vietnamese and Thai are model-written. */
const ANSWERS = new Map([
  ["en", "Room 12 is free on Friday, and breakfast is not included."],
  ["vi", "Phòng 12 còn trống vào thứ Sáu, và giá chưa gồm bữa sáng."],
  ["th", "ห้อง 12 ว่างในวันศุกร์ และราคานี้ยังไม่รวมอาหารเช้า"],
]);

/** @type {(call: Call, request: Request) => Promise<Response>} */
async function generate({ apply, timing }, request) {
  const { prompt } = (await request.json().catch(() => null)) ?? {};
  if (typeof prompt !== "string" || !prompt.trim()) return refusal(400, "missing_prompt");
  apply({ prompt });
  const answer = ANSWERS.get(request.headers.get("accept-language")) ?? ANSWERS.get("en");

  async function* events() {
    let content = "";
    for (const { segment, isWordLike } of new Intl.Segmenter("en", { granularity: "word" }).segment(answer)) {
      if (isWordLike && content) {
        yield event({ choices: [{ index: 0, delta: { content } }] });
        content = "";
        await sleep(timing.wordMs);
      }
      content += segment;
    }
    yield event({ choices: [{ index: 0, delta: { content }, finish_reason: "stop" }] });
    yield "data: [DONE]\n\n";
  }
  return eventStream(ReadableStream.from(events()));
}

/**
 * Only one scene keeps its answers, so that the others show what a plain model API costs.
 * @type {(call: Call) => Promise<Response> | Response}
 */
export function answerChat(call) {
  const { ledger, request, scene } = call;
  if (scene === "resume" && request.headers.has("idempotency-key")) {
    return resumable(ledger, request, (copy) => generate(call, copy), { scope: "the one user" });
  }
  return request.method === "POST" ? generate(call, request) : refusal(404, "not_found");
}
