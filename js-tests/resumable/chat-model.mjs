import { until } from "../support/expect.mjs";
import { serve } from "../support/server.mjs";

/** An OpenAI-compatible server whose words the test gives. */
export async function startModel(t) {
  const responses = [];
  const server = await serve(t, (_, response) => {
    responses.push(response.writeHead(200, { "content-type": "text/event-stream" }));
  });
  const write = (choice) =>
    responses.at(-1).write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
  return {
    ...server,
    called: (times) => until(() => responses.length === times),
    say: (content) => write({ delta: { content } }),
    cut: () => responses.at(-1).destroy(),
    end: () => (write({ delta: {}, finish_reason: "stop" }), responses.at(-1).end("data: [DONE]\n\n")),
  };
}
