// A long answer that a test can check, and one route that gives it on any host.

import { resumable } from "resilient-fetch/server";

export const wordsOf = (count) =>
  Array.from({ length: count }, (_, index) => `${index} ồ😀\n${"x".repeat(index % 40)}`);

/** The body says how many events to send, and how long to rest after each ten. */
export function answerRoute(ledger, request, { onRun, ...options }) {
  async function model(copy) {
    const { count, restMs } = await copy.json();
    await onRun();
    const words = wordsOf(count);
    const body = new ReadableStream({
      async pull(controller) {
        const events = words.splice(0, 10).map((word) => `data: ${word.replace("\n", "\ndata: ")}\n\n`);
        controller.enqueue(new TextEncoder().encode(events.join("")));
        if (words.length === 0) return controller.close();
        await new Promise((resolve) => setTimeout(resolve, restMs));
      },
    });
    return new Response(body, { headers: { "content-type": "text/event-stream" } });
  }
  return resumable(ledger, request, model, { scope: "ann", ...options });
}
