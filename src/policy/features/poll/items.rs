//! A job of many items "completes" whatever became of them. Only its counts say how many were done.

use crate::policy::base::Value;

/// OpenAI's and Anthropic's batches, OpenAI's vector stores, Gemini's and Vertex's batches, and Veo on each of those.
const DONE: &[&str] = &[
    "request_counts.completed",
    "request_counts.succeeded",
    "file_counts.completed",
    "metadata.batchStats.successfulRequestCount",
    "completionStats.successfulCount",
    "response.generateVideoResponse.generatedSamples",
    "response.videos",
];
const FAILED: &[&str] = &[
    "request_counts.failed",
    "request_counts.errored",
    "request_counts.expired",
    "request_counts.canceled",
    "file_counts.failed",
    "file_counts.cancelled",
    "metadata.batchStats.failedRequestCount",
    "completionStats.failedCount",
];
const FILTERED: &[&str] =
    &["response.generateVideoResponse.raiMediaFilteredCount", "response.raiMediaFilteredCount"];

crate::words!(Loss { ItemsFailed, ItemsFiltered });

/// Why some items are missing, if any are.
pub fn loss(json: &Value) -> Option<Loss> {
    counts_any(json, FAILED)
        .then_some(Loss::ItemsFailed)
        .or(counts_any(json, FILTERED).then_some(Loss::ItemsFiltered))
}

pub fn are_any_done(json: &Value) -> bool {
    counts_any(json, DONE)
}

/// Google writes a 64-bit count as text.
fn counts_any(json: &Value, paths: &[&str]) -> bool {
    paths.iter().flat_map(|path| json.find(path)).any(|value| match value {
        Value::Text(digits) => digits.parse::<u64>().is_ok_and(|count| count > 0),
        Value::Number(count) => *count > 0.0,
        other => !other.items().is_empty(),
    })
}
