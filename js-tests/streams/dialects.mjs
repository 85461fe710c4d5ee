// "Pay 1000" as each provider streams it, one event to an item.

const data = (json) => `data: ${JSON.stringify(json)}\n\n`;
export const typed = (json) => `event: ${json.type}\n${data(json)}`;

const chunk = (delta, finish_reason = null) =>
  data({
    id: "c",
    object: "chat.completion.chunk",
    created: 1,
    model: "m",
    choices: [{ index: 0, delta, finish_reason }],
  });
export const chat = [
  chunk({ role: "assistant", content: "Pay " }),
  chunk({ content: "10" }),
  chunk({ content: "00" }),
  chunk({}, "stop"),
  "data: [DONE]\n\n",
];

const usage = { input_tokens: 1, output_tokens: 1 };
export const anthropic = [
  { type: "message_start", message: { id: "m", type: "message", role: "assistant", content: [], model: "m", usage } },
  { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
  ...["Pay 10", "00"].map((text) => ({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } })),
  { type: "content_block_stop", index: 0 },
  { type: "message_delta", delta: { stop_reason: "end_turn" }, usage },
  { type: "message_stop" },
].map(typed);

export const responses = [
  { type: "response.created" },
  { type: "response.output_text.delta", delta: "Pay 1000" },
  { type: "response.completed" },
].map(typed);

export const gemini = [{}, { finishReason: "STOP" }].map((end) =>
  data({ candidates: [{ content: { parts: [{ text: "Pay" }] }, ...end }] }),
);

export const overloaded = typed({ type: "error", error: { type: "overloaded_error", message: "Overloaded" } });
export const ping = typed({ type: "ping" });
