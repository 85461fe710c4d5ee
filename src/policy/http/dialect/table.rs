//! One row for each dialect. The first whose signs show is the one.

use super::sign::Sign::*;
use super::{Choices, Dialect, End, Words};

const NO_WORDS: Words = Words {
    at: &[],
    good: None,
    is_status: false,
    detail: &[],
    limits: &[],
    failures: &[],
    aborts: &[],
    refusals: &[],
    blocked_at: &[],
};

const BARE: Dialect = Dialect {
    header: None,
    known_by: &[],
    is_ndjson: false,
    opening: &[],
    content: &[],
    end: End::Close,
    trusts_done: false,
    words: NO_WORDS,
    errors: &[],
};

#[rustfmt::skip]
pub static DIALECTS: &[Dialect] = &[
    // OpenAI chat, and DeepSeek, vLLM, Z.AI, OpenRouter, Mistral and llama.cpp. A poll's feed has `choices` too.
    Dialect {
        known_by: &[
            Has("choices.*.delta"), Has("choices.*.index"), Has("choices.*.finish_reason"),
            Is("object", &["chat.completion*", "text_completion"]), Has("prompt_filter_results"),
        ],
        opening: &[Has("choices")],
        content: &["choices.*.delta", "choices.*.text", "choices.*.message"],
        end: End::EveryChoice(Choices {
            list: "choices",
            word: "finish_reason",
            parts: &["delta", "message"],
            tools: &[Is("finish_reason", &["tool_calls", "function_call"]), Has("delta.tool_calls.*"), Has("delta.function_call")],
        }),
        trusts_done: true,
        words: Words {
            at: &["choices.*.finish_reason"],
            limits: &["length", "content_filter", "repetition", "sensitive", "model_context_window_exceeded", "model_length"],
            failures: &["error", "network_error", "insufficient_system_resource", "abort", "aborted"],
            ..NO_WORDS
        },
        ..BARE
    },
    // OpenAI Responses
    Dialect {
        known_by: &[Kind(&["response.*"]), Is("object", &["response"])],
        opening: &[Kind(&[
            "response.created", "response.queued", "response.in_progress", "response.output_item.added",
            "response.content_part.added", "response.reasoning_summary_part.added", "*.delta",
        ])],
        content: &["delta", "part", "item.name", "item.content", "item.summary"],
        end: End::At(&[Kind(&["response.completed", "response.incomplete", "response.done"])]),
        words: Words {
            at: &["response.status", "status"],
            good: Some(&["completed"]),
            is_status: true,
            detail: &["response.incomplete_details.reason", "incomplete_details.reason"],
            limits: &["incomplete"],
            failures: &["failed"],
            aborts: &["cancelled"],
            ..NO_WORDS
        },
        errors: &[Kind(&["response.failed"])],
        ..BARE
    },
    // Anthropic's agents. A `session.error` may be followed by the provider's own retry.
    Dialect {
        known_by: &[Kind(&["session.status_*", "span.model_request_*"]), All(&[Kind(&["session.error"]), Has("error")])],
        trusts_done: true,
        ..BARE
    },
    // JSON-RPC, as in MCP
    Dialect { header: Some("mcp-session-id"), known_by: &[Has("jsonrpc")], trusts_done: true, ..BARE },
    // Anthropic
    Dialect {
        known_by: &[Kind(&["message_start", "message_delta", "content_block_*"]), All(&[Has("stop_reason"), Has("content")])],
        opening: &[Kind(&["message_*", "content_block_*"])],
        content: &["message.content", "content_block", "delta"],
        end: End::At(&[Kind(&["message_stop"])]),
        words: Words {
            at: &["delta.stop_reason", "stop_reason"],
            good: Some(&["end_turn", "stop_sequence", "tool_use", "pause_turn", "compaction"]),
            failures: &["schema_enforcement_failed"],
            ..NO_WORDS
        },
        ..BARE
    },
    // Gemini
    Dialect {
        known_by: &[
            Has("candidates.*.content"), Has("candidates.*.index"), Has("candidates.*.finishReason"), Has("promptFeedback"),
        ],
        opening: &[Has("candidates"), Has("promptFeedback"), Has("usageMetadata")],
        content: &["candidates.*.content"],
        end: End::EveryChoice(Choices {
            list: "candidates",
            word: "finishReason",
            parts: &["content.parts.*"],
            tools: &[Has("content.parts.*.functionCall")],
        }),
        trusts_done: true,
        words: Words {
            at: &["candidates.*.finishReason"],
            good: Some(&["STOP"]),
            refusals: &["MISSING_THOUGHT_SIGNATURE", "PUP_LIMITED_DISABLED"],
            failures: &["MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "NO_IMAGE", "OTHER", "IMAGE_OTHER"],
            blocked_at: &["promptFeedback.blockReason"],
            ..NO_WORDS
        },
        ..BARE
    },
    // Gemini Interactions
    Dialect {
        known_by: &[
            Kind(&["interaction.created", "interaction.start", "interaction.status_update", "interaction.complete*"]),
            Is("event_type", &["step.delta", "content.delta"]), Is("object", &["interaction"]),
            All(&[Has("status"), Any(&[Has("steps"), Has("outputs")]), Any(&[Has("model"), Has("agent")])]),
        ],
        opening: &[Kind(&["interaction.*", "step.*", "content.*"])],
        content: &["step", "delta", "content"],
        end: End::SoonAfter(&[Kind(&["interaction.completed", "interaction.complete"])]),
        words: Words {
            at: &["interaction.status", "status"],
            // `requires_action` asks for a tool.
            good: Some(&["completed", "requires_action"]),
            is_status: true,
            limits: &["incomplete", "budget_exceeded", "requires_continuation"],
            failures: &["failed"],
            aborts: &["cancelled"],
            ..NO_WORDS
        },
        ..BARE
    },
    // Vercel's UI message stream. Its `other` stands for a word that the SDK does not know.
    Dialect {
        header: Some("x-vercel-ai-ui-message-stream"),
        known_by: &[
            Kind(&["start-step"]), All(&[Kind(&["text-start", "reasoning-start"]), Has("id")]),
            All(&[Kind(&["text-delta"]), Has("id"), Has("delta")]),
        ],
        opening: &[Kind(&["start", "start-step", "finish-step", "text-*", "reasoning-start", "reasoning-delta", "reasoning-end"])],
        content: &["delta", "text"],
        end: End::SomeTimeAfter(&[Kind(&["finish"])]),
        // A stream that an app writes by hand has no `finish`.
        trusts_done: true,
        words: Words {
            at: &["finishReason", "type"],
            limits: &["length", "content-filter"],
            failures: &["error", "interrupted"],
            aborts: &["abort"],
            ..NO_WORDS
        },
        ..BARE
    },
    // OpenAI's images and audio
    Dialect {
        known_by: &[Kind(&["image_generation.*", "image_edit.*", "transcript.text.*", "speech.audio.*"])],
        end: End::SoonAfter(&[Kind(&["image_generation.completed", "image_edit.completed", "transcript.text.done", "speech.audio.done"])]),
        ..BARE
    },
    // Cohere, version 2
    Dialect {
        known_by: &[All(&[Kind(&["message-start", "content-start", "content-delta", "message-end"]), Has("delta")]), All(&[Has("finish_reason"), Has("message")])],
        opening: &[Kind(&["message-start", "content-*"])],
        content: &["delta"],
        end: End::SoonAfter(&[Kind(&["message-end"])]),
        words: Words { at: &["delta.finish_reason", "finish_reason"], limits: &["MAX_TOKENS"], failures: &["ERROR", "TIMEOUT"], ..NO_WORDS },
        errors: &[Has("delta.error")],
        ..BARE
    },
    // Bedrock's Converse. Its streams are binary, so only plain answers show it.
    Dialect {
        known_by: &[All(&[Has("stopReason"), Has("output")])],
        words: Words {
            at: &["stopReason"],
            limits: &["max_tokens", "content_filtered", "guardrail_intervened", "model_context_window_exceeded"],
            failures: &["malformed_model_output", "malformed_tool_use"],
            ..NO_WORDS
        },
        ..BARE
    },
    // llama.cpp's own `/completion`
    Dialect {
        known_by: &[All(&[Has("stop"), Has("tokens_predicted")])],
        opening: &[Has("stop")],
        content: &["content"],
        end: End::At(&[Flag("stop", true)]),
        words: Words { at: &["stop_type"], limits: &["limit"], ..NO_WORDS },
        ..BARE
    },
    // Ollama's answers
    Dialect {
        known_by: &[All(&[
            Any(&[Flag("done", true), Flag("done", false)]),
            Any(&[Has("model"), Has("response"), Has("message.content"), Has("done_reason")]),
        ])],
        is_ndjson: true,
        opening: &[Has("done")],
        content: &["message", "response", "thinking"],
        end: End::At(&[Flag("done", true)]),
        words: Words { at: &["done_reason"], limits: &["length"], ..NO_WORDS },
        ..BARE
    },
    // Ollama's pull, push and create
    Dialect {
        known_by: &[Is("status", &[
            "pulling manifest", "retrieving manifest", "gathering model components", "parsing GGUF", "using existing layer*",
        ])],
        is_ndjson: true,
        end: End::At(&[Is("status", &["success"])]),
        ..BARE
    },
];
