import { setTimeout as sleep } from "node:timers/promises";

/** A `fetch` that answers as OpenAI's chat completions do, and turns one call in fifty away. @type {typeof fetch} */
export async function mockModel(input, init) {
  const { messages } = await new Request(input, init).json();
  await sleep(20 + Math.random() * 100);
  if (Math.random() < 0.02) {
    return Response.json(
      { error: { code: "rate_limit_exceeded" } },
      { status: 429, headers: { "retry-after": "0.2" } },
    );
  }
  const message = { role: "assistant", content: `You said: ${JSON.stringify(messages.at(-1)?.content)}` };
  return Response.json({ choices: [{ index: 0, message, finish_reason: "stop" }] });
}
