//! Event streams in OpenAI's chat dialect, which may stop anywhere.

use super::{one_in, pick, up_to};
use crate::world::{Answer, Chunk, Ending};
use fastrand::Rng;
use resilient_fetch::policy::http::classify::Head;
use std::time::Duration;

pub const LAST_EVENT: &str = "[DONE]";
pub const OPENING: &str = r#"{"choices":[{"index":0,"delta":{"role":"assistant"}}]}"#;
const ERROR: &str = r#"data: {"error":{"type":"overloaded_error"}}"#;
/// Two of these fill the window that is read ahead of a caller.
const LARGE_CHUNK: u64 = 40_000;

pub fn random(head: Head, rng: &mut Rng) -> Answer {
    let (id, mut text) = (head.headers.text("x-request-id"), String::new());
    if rng.bool() {
        text += &format!("data: {OPENING}\n\n");
    }
    for word in 0..rng.u8(..5) {
        if one_in(rng, 3) {
            text += ": ping\n\n";
        }
        text +=
            &format!("data: {{\"choices\":[{{\"index\":0,\"delta\":{{\"content\":\"{id}.{word}\"}}}}]}}\n\n");
    }
    match rng.u8(..6) {
        0 => text += &format!("{ERROR}\n\n"),
        1 => text.truncate(rng.usize(..=text.len())),
        2 => {}
        3 => text += &format!("data: {LAST_EVENT}"),
        _ => text += &format!("data: {LAST_EVENT}\n\n"),
    }
    let longest_gap = pick(rng, &[600, 600, 9000]);
    // A first chunk is needed to say when an empty stream ends.
    let (mut chunks, mut after, mut rest) = (Vec::new(), Duration::ZERO, text.as_str());
    while chunks.is_empty() || !rest.is_empty() {
        let next_event = rest.find("\n\n").map_or(rest.len(), |at| at + 2);
        let anywhere = rng.usize(1..150);
        let part;
        (part, rest) = rest.split_at(pick(rng, &[next_event, next_event, anywhere]).min(rest.len()));
        after += if rng.bool() { Duration::ZERO } else { up_to(rng, longest_gap) };
        let length = if one_in(rng, 6) { LARGE_CHUNK } else { part.len() as u64 };
        chunks.push(Chunk { after, text: part.into(), length });
    }
    Answer { head, chunks, ending: pick(rng, &[Ending::Whole, Ending::Whole, Ending::Cut, Ending::Stall]) }
}

/// The data of each complete event that is meant for the caller.
pub fn events_of(answer: &Answer) -> Vec<String> {
    let text: String = answer.chunks.iter().map(|chunk| chunk.text.as_str()).collect();
    let events = text
        .split_inclusive("\n\n")
        .filter_map(|event| event.strip_suffix("\n\n").or(event.ends_with(LAST_EVENT).then_some(event)));
    events
        .filter(|event| *event != ERROR)
        .filter_map(|event| event.strip_prefix("data: "))
        .map(String::from)
        .collect()
}
