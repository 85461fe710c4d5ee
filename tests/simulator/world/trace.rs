//! Prints each turn of a schedule that has failed.

use super::{Call, Moment};
use resilient_fetch::policy::job::{Event, RequestEvent};
use std::cell::Cell;
use std::fmt::Arguments;

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
}

/// For the rest of this test.
pub fn turn_on() {
    IS_ON.set(true);
}

pub fn line(text: Arguments) {
    if IS_ON.get() {
        println!("{text}");
    }
}

pub fn event(now: Moment, call: &Call, event: &Event) {
    if IS_ON.get() {
        println!("{} ms, call {}: {}", now.at.as_millis(), call.number, describe(event));
    }
}

fn describe(event: &Event) -> String {
    match event {
        Event::Start => "Start".into(),
        Event::Tick => "Tick".into(),
        Event::Abort => "Abort".into(),
        Event::ParentAbort => "ParentAbort".into(),
        Event::BodyTaken(bytes) => format!("BodyTaken({bytes})"),
        Event::Fault => "Fault".into(),
        Event::Drained => "Drained".into(),
        Event::Identified(login) => format!("Identified {login:?}"),
        Event::Prepared(prepared) => format!("{prepared:?}"),
        Event::Fingerprinted(own) => format!("Fingerprinted {own:?}"),
        Event::FellBack(has_response) => format!("FellBack {has_response}"),
        Event::Request(id, RequestEvent::Headers(head)) => format!("{id:?} Headers {}", head.status),
        Event::Request(id, RequestEvent::NetworkError(error)) => {
            format!("{id:?} NetworkError {}", error.code)
        }
        Event::Request(id, RequestEvent::Chunk { length, .. }) => format!("{id:?} Chunk {length}"),
        Event::Request(id, RequestEvent::BodyEnded) => format!("{id:?} BodyEnded"),
        Event::Request(id, RequestEvent::BodyCut) => format!("{id:?} BodyCut"),
        Event::Request(id, RequestEvent::Inspected { .. }) => format!("{id:?} Inspected"),
        Event::Request(id, RequestEvent::Rewritten(url)) => format!("{id:?} Rewritten {url}"),
        Event::Request(id, RequestEvent::Reached) => format!("{id:?} Reached"),
        Event::Request(id, RequestEvent::LookedUp { state, .. }) => format!("{id:?} LookedUp {state}"),
        Event::Request(id, RequestEvent::LastEvent) => format!("{id:?} LastEvent"),
        Event::Request(id, RequestEvent::Passed { .. }) => format!("{id:?} Passed"),
        Event::Granted(grant) => format!("Granted {grant:?}"),
        Event::Gated(is_open) => format!("Gated {is_open}"),
        Event::Uploaded(digest) => format!("Uploaded {digest:?}"),
    }
}
