//! A resumable stream as it is sent. Events are stored in this form too.

use super::record::StreamEnding;
use crate::policy::base::vocabulary::Reason;
use crate::policy::http::headers::Headers;
use crate::policy::http::stream::splitter::RawEvent;
use crate::policy::server::answer::{Answer, AnswerBody};
use memchr::memmem;
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::time::Duration;

pub const PING: &str = ": ping\n\n";
pub const PING_EVERY: Duration = Duration::from_secs(15);

/// Names an event: `<run>.<number>`, counted from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct EventId {
    pub run: String,
    pub number: u32,
}

impl EventId {
    pub fn parse(text: &str) -> Option<EventId> {
        let (run, digits) = text.split_once('.')?;
        let number = digits.parse().ok().filter(|number| *number > 0)?;
        let is_clean = !run.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        is_clean.then(|| EventId { run: run.into(), number })
    }
}

/// The head of a stream whose handler gave these headers. Cookies cannot be joined, so the host carries them.
pub fn head(given: &Headers) -> Answer {
    let is_stale = |name: &str| match name {
        // The AI SDK says `none`, to keep a server's compression from holding events back.
        "content-encoding" => {
            !["none", "identity"].iter().any(|word| given.text(name).eq_ignore_ascii_case(word))
        }
        _ => matches!(name, "content-length" | "etag" | "set-cookie"),
    };
    let mut headers = given.filtered(|name| !is_stale(name) && !given.is_hop_by_hop(name));
    headers.set("content-type", "text/event-stream");
    // A proxy that compresses, and nginx, would otherwise hold events back.
    headers.set("cache-control", "no-store, no-transform");
    headers.set("x-accel-buffering", "no");
    Answer { status: 200, headers, body: AnswerBody::Empty }
}

pub fn greeting(run: &str) -> Vec<u8> {
    format!(": resumable {run}\n\n").into_bytes()
}

pub fn farewell(ending: StreamEnding) -> Vec<u8> {
    match ending {
        StreamEnding::Succeeded => ": end succeeded\n\n".into(),
        StreamEnding::Cancelled => ": end cancelled\n\n".into(),
        StreamEnding::Failed { reason } | StreamEnding::Freed { reason } => {
            format!(": end failed {}\n\n", reason.word()).into_bytes()
        }
    }
}

/// Whether the connection is cut after the end comment, so that a reader sees what it would with no ledger in between.
pub fn is_cut(ending: StreamEnding, body_ended: bool) -> bool {
    match ending {
        StreamEnding::Failed { reason } | StreamEnding::Freed { reason } => {
            reason == Reason::TooLarge || reason == Reason::Incomplete && !body_ended
        }
        StreamEnding::Succeeded | StreamEnding::Cancelled => false,
    }
}

/// It has no blank line but its last.
pub fn frame(run: &str, number: u32, event: &RawEvent) -> Vec<u8> {
    const USUAL_OVERHEAD: usize = 48;
    let mut frame = Vec::with_capacity(USUAL_OVERHEAD + event.kind.len() + event.data.len());
    // Writing to a `Vec` cannot fail.
    _ = writeln!(frame, "id: {run}.{number}");
    let mut field = |name: &[u8], value: &[u8]| {
        [name, value, b"\n"].iter().for_each(|part| frame.extend_from_slice(part))
    };
    if !event.kind.is_empty() {
        field(b"event: ", event.kind);
    }
    event.data.split(|byte| *byte == b'\n').for_each(|line| field(b"data: ", line));
    frame.push(b'\n');
    frame
}

/// Adds to `out` those of the stored events that follow `last` without a gap, and moves `last` on.
pub fn copy_after(last: &mut EventId, stored: &[u8], out: &mut Vec<u8>) {
    let mut start = 0;
    for end in memmem::find_iter(stored, b"\n\n").map(|blank| blank + 2) {
        let (frame, next) = (stored.get(start..end).unwrap_or_default(), last.number.saturating_add(1));
        if frame.starts_with(format!("id: {}.{next}\n", last.run).as_bytes()) {
            out.extend_from_slice(frame);
            last.number = next;
        }
        start = end;
    }
}
