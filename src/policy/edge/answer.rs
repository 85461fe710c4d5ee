//! What the ledger keeps of a handler's answer, and what it gives to a repeat or a look-up.

use super::ledger::{Finding, Standing};
use super::problem::Problem;
use crate::policy::classify::{Assessment, Context, Head};
use crate::policy::plan::CREDENTIAL_HEADERS;
use crate::policy::reply::is_hop_by_hop;
use crate::policy::text::{is_one_of, mentions};
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Reason, State, Verdict};
use alloc::vec::Vec;

/// A Durable Object's SQLite row holds 2 MB.
const MOST_STORED_BYTES: f64 = 1_048_576.0;
const NOT_STORED: &str = "set-cookie|content-length|content-encoding|date";

/// How much of an answer to read before it is sent. A stream cannot be held back until it ends.
pub fn bytes_to_keep(head: &Head) -> Option<f64> {
    (!head.has_type("text/event-stream")).then_some(MOST_STORED_BYTES)
}

/// Judged as a client would judge it. `json` is its body.
pub fn standing_of(head: &Head, json: &Value) -> Standing {
    let context = Context { effect: Effect::Write, in_browser: false, wall: 0.0 };
    match Assessment::of_answer(head, json, false, context).verdict {
        Verdict::Succeeded => Standing::Applied,
        Verdict::Accepted => Standing::Accepted,
        Verdict::Refused | Verdict::Unsent => Standing::Released,
        Verdict::Doubtful => Standing::Doubtful,
    }
}

pub fn stored_headers(headers: &Value) -> impl Iterator<Item = &str> {
    headers.entries().iter().map(|(name, _)| name.as_str()).filter(|name| {
        !is_one_of(name, NOT_STORED) && !is_one_of(name, CREDENTIAL_HEADERS) && !is_hop_by_hop(name, headers)
    })
}

/// What was kept of an answer.
#[derive(Clone, Copy, Debug)]
pub struct Kept<'a> {
    pub status: u16,
    pub content_type: &'a str,
    /// Its body was a stream, too large or cut.
    pub body_lost: bool,
}

#[derive(Debug, PartialEq)]
pub enum Answer {
    Problem(Problem),
    /// The kept answer, under this status and with these headers set.
    Replay {
        status: u16,
        with_body: bool,
        headers: Vec<(&'static str, &'static str)>,
    },
}

/// `finding` is `None` if the ledger could not be reached.
pub fn answer(finding: Option<Finding>, kept: Option<Kept>, is_lookup: bool) -> Answer {
    let (state, kept) = match (finding, kept) {
        (Some(Finding::Applied), Some(kept)) => (State::Succeeded, kept),
        (Some(Finding::Accepted), Some(kept)) => (State::Pending, kept),
        (Some(Finding::Doubtful), Some(kept)) if !is_lookup && kept.status >= 500 => (State::Unknown, kept),
        (None, _) => return Answer::Problem(Problem::no_ledger()),
        (Some(Finding::Absent), _) => return Answer::Problem(Problem::absent()),
        (Some(Finding::Running), _) => {
            return Answer::Problem(Problem::running(if is_lookup { 202 } else { 409 }));
        }
        (Some(Finding::OtherPayload), _) => return Answer::Problem(Problem::other_payload()),
        _ => return Answer::Problem(Problem::doubtful()),
    };
    let mut headers = alloc::vec![("x-job-state", state.word()), ("idempotent-replayed", "true")];
    if state == State::Unknown {
        headers.push(("x-should-retry", "false"));
    } else if kept.body_lost {
        headers.push(("x-job-reason", Reason::Incomplete.word()));
    }
    if is_lookup {
        headers.push(("cache-control", "no-store"));
        // A client takes a page for a login form, and a browser would render it at this URL.
        if mentions(kept.content_type, "html") {
            headers.push(("content-type", "text/plain; charset=utf-8"));
        }
    }
    let status = match state {
        State::Succeeded if is_lookup => 200,
        State::Succeeded if kept.body_lost => 204,
        State::Pending => 202,
        _ => kept.status,
    };
    Answer::Replay { status, with_body: !kept.body_lost && !matches!(status, 204 | 205 | 304), headers }
}
