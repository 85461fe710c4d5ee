// "Pay 1000" as each provider streams it, one event to an item.

export const data = (json) => `data: ${JSON.stringify(json)}\n\n`;
export const typed = (json) => `event: ${json.type}\n${data(json)}`;

export const chunk = (delta, finish_reason = null) =>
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

const done = "data: [DONE]\n\n";
const line = (json) => `${JSON.stringify(json)}\n`;
const step = (json) => `event: ${json.event_type}\n${data(json)}`;

export const SSE = { "content-type": "text/event-stream" };
export const NDJSON = { "content-type": "application/x-ndjson" };

/**
 * For each dialect: the events that open it, those with content, those that end it with a finish word, and any that
 * follow its end; its plain answer; and its words for an ordinary end, a limit and its own failure. Where its
 * list of words `isClosed`, a new one is no ordinary end.
 */
export const dialects = {
  chat: {
    opening: [chunk({ role: "assistant", content: "" })],
    content: [chunk({ content: "Trả 🙂" })],
    ending: (word) => [chunk({}, word)],
    after: [data({ choices: [], usage }), done],
    plain: (word) => ({ choices: [{ index: 0, message: { content: "Pay" }, finish_reason: word }] }),
    whole: ["stop", "tool_calls", "function_call"],
    limits: ["length", "content_filter", "repetition", "sensitive", "model_context_window_exceeded", "model_length"],
    failures: ["network_error", "error", "insufficient_system_resource", "abort", "aborted"],
  },
  responses: {
    opening: [
      { type: "response.created", response: { status: "in_progress", error: null } },
      { type: "response.queued" },
      { type: "response.output_item.added", item: { id: "i", type: "message", status: "in_progress", content: [] } },
      { type: "response.content_part.added", part: { type: "output_text", text: "" } },
    ].map(typed),
    content: [responses[1]],
    ending(word) {
      const response = this.plain(word);
      return [
        typed({ type: `response.${["novel", "cancelled"].includes(word) ? "completed" : response.status}`, response }),
      ];
    },
    plain(word) {
      const isLimit = this.limits.includes(word);
      const status = isLimit ? "incomplete" : word;
      return { object: "response", status, error: null, incomplete_details: isLimit ? { reason: word } : null };
    },
    isClosed: true,
    whole: ["completed"],
    aborts: ["cancelled"],
    limits: ["max_output_tokens", "content_filter", "steered"],
  },
  anthropic: {
    opening: anthropic.slice(0, 2),
    content: anthropic.slice(2, 5),
    ending: (word) => [typed({ type: "message_delta", delta: { stop_reason: word }, usage }), anthropic.at(-1)],
    plain: (word) => ({ type: "message", content: [{ type: "text", text: "Pay" }], stop_reason: word }),
    isClosed: true,
    whole: ["end_turn", "stop_sequence", "tool_use", "pause_turn", "compaction"],
    limits: ["max_tokens", "refusal", "model_context_window_exceeded", "server_timeout"],
    failures: ["schema_enforcement_failed"],
  },
  gemini: {
    opening: [data({ candidates: [{ content: { role: "model", parts: [{ text: "" }] } }] })],
    content: [gemini[0]],
    ending(word) {
      return [data(this.plain(word))];
    },
    plain: (word) => ({ candidates: [{ content: { parts: [{ text: "Pay" }] }, finishReason: word }] }),
    isClosed: true,
    whole: ["STOP"],
    limits: ["MAX_TOKENS", "SAFETY", "RECITATION", "SPII", "IMAGE_SAFETY", "ESCALATION", "MODEL_ARMOR"],
    refusals: ["MISSING_THOUGHT_SIGNATURE", "PUP_LIMITED_DISABLED"],
    failures: ["MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "NO_IMAGE"],
  },
  interactions: {
    opening: [
      { event_type: "interaction.created", interaction: { id: "i", status: "in_progress" } },
      { event_type: "interaction.status_update", status: "in_progress" },
      { event_type: "step.start", index: 0, step: { type: "model_output" } },
    ].map(step),
    content: [step({ event_type: "step.delta", index: 0, delta: { type: "text", text: "Pay" } })],
    ending: (status) => [step({ event_type: "interaction.completed", interaction: { id: "i", status } })],
    after: [`event: done\n${done}`],
    plain: (status) => ({ id: "i", object: "interaction", status }),
    isClosed: true,
    whole: ["completed", "requires_action"],
    aborts: ["cancelled"],
    limits: ["incomplete", "budget_exceeded", "requires_continuation"],
    failures: ["failed"],
  },
  vercel: {
    opening: [{ type: "start" }, { type: "start-step" }, { type: "text-start", id: "t" }].map(data),
    content: [
      { type: "text-delta", id: "t", delta: "Pay" },
      { type: "text-end", id: "t" },
    ].map(data),
    ending: (finishReason) => [{ type: "finish-step" }, { type: "finish", finishReason }].map(data),
    after: [data({ type: "data-title", data: "Bill" }), done],
    whole: ["stop", "tool-calls", "other"],
    limits: ["length", "content-filter"],
    failures: ["error", "interrupted"],
  },
  images: {
    content: [typed({ type: "image_generation.partial_image", b64_json: "UGF5" })],
    ending: () => [typed({ type: "image_generation.completed", b64_json: "UGF5" })],
  },
  transcript: {
    content: [data({ type: "transcript.text.delta", delta: "Pay" })],
    ending: () => [data({ type: "transcript.text.done", text: "Pay" })],
    after: [done],
  },
  speech: {
    content: [data({ type: "speech.audio.delta", audio: "UGF5" })],
    ending: () => [data({ type: "speech.audio.done" })],
  },
  cohere: {
    opening: [
      { type: "message-start", id: "m", delta: { message: { role: "assistant", content: [], tool_plan: "" } } },
      { type: "content-start", index: 0, delta: { message: { content: { type: "text", text: "" } } } },
    ].map(typed),
    content: [typed({ type: "content-delta", index: 0, delta: { message: { content: { text: "Pay" } } } })],
    ending: (word) => [typed({ type: "message-end", delta: { finish_reason: word } })],
    after: [done],
    plain: (word) => ({ id: "m", message: { role: "assistant" }, finish_reason: word }),
    whole: ["COMPLETE", "STOP_SEQUENCE", "TOOL_CALL"],
    limits: ["MAX_TOKENS"],
    failures: ["ERROR", "TIMEOUT"],
  },
  "llama.cpp": {
    content: [data({ content: "Pay", stop: false, tokens_predicted: 1 })],
    ending(word) {
      return [data(this.plain(word))];
    },
    plain: (word) => ({ content: "", stop: true, tokens_predicted: 1, stop_type: word }),
    whole: ["eos", "word"],
    limits: ["limit"],
  },
  ollama: {
    headers: NDJSON,
    opening: [line({ model: "m", message: { role: "assistant", content: "" }, done: false })],
    content: [line({ model: "m", message: { role: "assistant", content: "Trả 🙂" }, done: false })],
    ending(word) {
      return [line(this.plain(word))];
    },
    plain: (word) => ({ model: "m", message: { role: "assistant", content: "" }, done_reason: word, done: true }),
    whole: ["stop", "load", "unload"],
    limits: ["length"],
  },
  "ollama pull": {
    headers: NDJSON,
    content: [{ status: "pulling manifest" }, { status: "pulling 6a07", total: 9, completed: 1 }].map(line),
    ending: () => [line({ status: "success" })],
  },
  bedrock: {
    plain: (word) => ({ output: { message: { content: [{ text: "Pay" }] } }, stopReason: word }),
    whole: ["end_turn", "stop_sequence", "tool_use"],
    limits: ["max_tokens", "content_filtered", "guardrail_intervened", "model_context_window_exceeded"],
    failures: ["malformed_model_output", "malformed_tool_use"],
  },
};
for (const dialect of Object.values(dialects)) {
  const bare = { headers: SSE, opening: [], after: [], whole: ["stop"], limits: [], failures: [] };
  for (const [key, value] of Object.entries(bare)) dialect[key] ??= value;
}
