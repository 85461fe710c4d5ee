//! What a caller may be given of a body.

use crate::scenario::{History, LAST_EVENT, events_of};
use crate::world::{Call, Ending, Feed};
use resilient_fetch::policy::job::CallerResponse;
use std::rc::Rc;

pub fn sends_nothing_after_content(_: &History, call: &Call) -> bool {
    let first_content = call.received.iter().find(|(_, piece)| !piece.events.is_empty());
    first_content.is_none_or(|(given, _)| call.sends().all(|send| send.sent < *given))
}

/// Its events are the first of one answer's: none twice, none left out, and no two answers spliced.
pub fn gives_one_answer_in_order(_: &History, call: &Call) -> bool {
    let first = call.received.iter().find(|(_, piece)| !piece.events.is_empty());
    first
        .is_none_or(|(_, piece)| events_of(piece.exchange.answer().unwrap()).starts_with(&events_given(call)))
}

pub fn ends_whole_only_if_it_is(_: &History, call: &Call) -> bool {
    match (call.feed, call.caller_response, &call.response) {
        (Feed::Whole, Some(CallerResponse::Events { .. }), _) => {
            events_given(call).last().is_some_and(|last| last == LAST_EVENT)
        }
        (Feed::Whole, Some(CallerResponse::Response { .. }), Some(response)) => {
            let answer = response.answer().unwrap();
            let pieces = call.received.iter().map(|(_, piece)| piece);
            let is_stream = answer.head.has_type("text/plain");
            let text: String = pieces.clone().map(|piece| piece.chunk().text.as_str()).collect();
            if is_stream && (text.contains("data: {") || text.contains("data: [")) {
                return text.contains(LAST_EVENT);
            }
            answer.ending == Ending::Whole
                && pieces.clone().all(|piece| Rc::ptr_eq(&piece.exchange, response))
                && pieces.map(|piece| piece.index).eq(0..answer.chunks.len())
        }
        _ => true,
    }
}

fn events_given(call: &Call) -> Vec<String> {
    call.received.iter().flat_map(|(_, piece)| piece.events.clone()).collect()
}
