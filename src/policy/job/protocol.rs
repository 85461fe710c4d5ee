//! What passes between a job and its driver: an event goes in, actions come out.

use super::JobKey;
use crate::policy::classify::Head;
use crate::policy::clock::Ms;
use crate::policy::protect::{breaker::BreakerState, endpoints::Target, fleet_link::Question};
use crate::policy::status::{Outcome, Record, Status};
use crate::policy::value::Value;
use alloc::{string::String, vec::Vec};

pub enum Event<'a> {
    Start,
    /// The timer fired, or another job asked for this one to be woken. It is safe at any time.
    Tick,
    /// A caller aborted, cancelled the body or left its loop.
    Abort(JobKey),
    /// `fingerprint` tells one request from another; `scoped_key` replaces the idempotency key unless it is empty.
    Prepared {
        fingerprint: &'a str,
        scoped_key: &'a str,
        replayable: bool,
    },
    /// The request could not be made as given, and nothing was sent.
    Mistake,
    /// The queue stopped the request before it left.
    Withheld,
    /// The fleet coordinator's answer, or `Absent` if it could not be reached.
    Granted(&'a Value),
    Headers(Head),
    /// `fetch` rejected, with this code or none.
    NetworkError(&'a str),
    /// `bytes` are given only where `Action::Read` asked. `backlog` is what the caller has not yet read.
    Chunk {
        length: f64,
        bytes: &'a [u8],
        backlog: f64,
    },
    /// The caller has read all that was released.
    Drained,
    BodyEnded,
    BodyCut,
    /// The caller's `isLastEvent` held.
    LastEvent,
    /// The body as JSON, and what the caller's `classify` returned.
    Inspected {
        json: &'a Value,
        ruling: &'a Value,
    },
    /// What a look-up gave: a URL's answer, or a function's `state`. Neither, if it threw.
    LookedUp {
        head: Option<Head>,
        state: &'a str,
    },
    /// Whether `fallback` gave a response.
    FellBack(bool),
}

#[derive(Debug)]
pub enum Action {
    /// Make the body replayable, holding at most `limit` bytes.
    Prepare {
        limit: f64,
        fingerprint: bool,
        key_to_scope: Option<String>,
    },
    /// Hand this call's caller over to another job.
    Join(JobKey),
    /// Give another job a `Tick`.
    Wake(JobKey),
    Consult(Question),
    Send(Route, AttemptHeaders),
    /// Read one chunk of the body, and hold it.
    Read {
        with_bytes: bool,
    },
    /// The events that the last chunk completed.
    Events(Vec<u8>),
    /// Let callers read the chunks held so far.
    Release,
    Inspect {
        json: bool,
        classify: bool,
    },
    /// Ask about the job, which the server knows by this id.
    LookUp(Route, String),
    FallBack(Outcome),
    /// Stop the I/O in flight. What it has held stays until the next `Send`.
    Abandon,
    /// `shared` says that `client.job()` should show it too.
    Publish {
        status: Status,
        shared: bool,
    },
    Log(Record),
    /// For a round of the queue: what to store before a request leaves, or during a `rest` of this length.
    /// `absent` is the last look-up's word.
    Progress {
        carry: Carry,
        rest: Option<Ms>,
        absent: bool,
    },
    BreakerChanged(String, BreakerState),
    /// The outcome, which a cut body may correct once. `gave_up` calls for `onGiveUp`.
    Settle {
        outcome: Outcome,
        carry: Carry,
        gave_up: bool,
    },
    Deliver(Answer),
    /// One caller leaves a job that goes on for others.
    Detach(JobKey, Outcome),
    /// The job is gone. A body that is not `whole` ends in an error.
    Close {
        whole: bool,
    },
    /// Give a `Tick` at this time. A `background` timer must not keep a process alive.
    WakeAt {
        at: Ms,
        background: bool,
    },
}

#[derive(Debug)]
pub struct AttemptHeaders {
    /// `X-Attempt`, `X-Max-Attempts` and `X-Deadline-Ms`. `X-Job-Id` goes with them.
    pub numbers: Option<(u32, u32, Ms)>,
    pub idempotency_key: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub endpoint: Option<usize>,
    pub key_index: Option<usize>,
    /// The call's own credential headers may go along.
    pub with_credentials: bool,
    /// Unless the caller chose otherwise, do not follow redirects.
    pub holds_redirects: bool,
}

crate::words!(
    /// What callers get as their response.
    Answer {
        Nothing = "nothing",
        /// The last attempt's response.
        Body = "body",
        /// The same, and it is an event stream.
        Events = "events",
        /// The look-up's response, or an empty 204.
        Lookup = "lookup",
        Fallback = "fallback",
        /// A `TypeError`.
        Mistake = "mistake",
    }
);

/// What the recovery queue keeps from one round of a job for the next.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Carry {
    pub attempts: u32,
    pub possibly_billed: u32,
    pub doubtful: bool,
    /// The server has said that it has the job, so `absent` is never to be believed.
    pub accepted: bool,
    /// Where a doubtful attempt went.
    pub target: Option<Target>,
    /// A person has chosen to send it again, whatever doubt the client remembers.
    pub overruled: bool,
}
