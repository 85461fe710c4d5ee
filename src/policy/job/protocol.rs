//! What passes between a job and its driver: an event goes in, and actions come out.

use super::stats::BreakerStatus;
use crate::policy::base::clock::millis;
pub use crate::policy::base::status::AttemptId;
use crate::policy::base::{AttemptRecord, Instant, Outcome, Reason, Status, Value};
use crate::policy::call::observation::Observation;
use crate::policy::call::{Checkpoint, Login, Outgoing, Snapshot};
use crate::policy::http::Head;
use crate::policy::http::transport::Rejection;
use crate::policy::limits::JobKey;
use crate::policy::limits::fleet_link::{Grant, Question};
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub enum Event {
    Start,
    /// A timer fired, or another job asked for this one to be woken. It is safe at any time.
    Tick,
    /// The caller aborted, cancelled the body or left its loop.
    Abort,
    /// The request that this call serves was aborted.
    ParentAbort,
    /// The driver broke down, and has lost track of what it was doing.
    Fault,
    /// `None` if `headers` or `owner` threw, or gave what is not allowed.
    Identified(Option<Login>),
    /// `None` if the body could not be read.
    Prepared(Option<Prepared>),
    /// A body that was sent as it came is now in memory, with this digest. `None` if it outgrew its copy, or broke.
    Uploaded(Option<String>),
    /// So many bytes of a streamed request body have now been taken from its source.
    BodyTaken(u64),
    /// `None` if the fleet's coordinator could not be reached.
    Granted(Option<Grant>),
    /// Whether a stored job's queue lets the request leave.
    Gated(bool),
    /// The fingerprint that a ledger would give this call's request, if it could be worked out.
    Fingerprinted(Option<String>),
    Request(AttemptId, RequestEvent),
    /// The caller has read all that was released.
    Drained,
    /// Whether `fallback` gave a response.
    FellBack(bool),
}

/// What has come of a request.
pub enum RequestEvent {
    /// The URL of what `rewrite` gave. If it threw, the news is a `NetworkError`.
    Rewritten(String),
    Headers(Head),
    NetworkError(Rejection),
    /// A probe got an answer, of whatever kind.
    Reached,
    /// `bytes` are given only where `Action::Read` asked. `backlog` is what the caller has not yet read.
    Chunk {
        length: u64,
        bytes: Vec<u8>,
        backlog: u64,
    },
    /// So many bytes have gone to the caller, who has `backlog` still to read.
    Passed {
        length: u64,
        backlog: u64,
    },
    BodyEnded,
    BodyCut,
    /// The caller's `isLastEvent` held.
    LastEvent,
    /// The body as JSON or else as text, and what the caller's `classify` returned.
    Inspected {
        json: Value,
        classification: Value,
    },
    /// What a `lookup` function gave.
    LookedUp {
        state: String,
        head: Option<Head>,
    },
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Prepared {
    /// Empty unless one was asked for.
    pub digest: String,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string | undefined"))]
    pub scoped_key: Option<String>,
    pub replayable: bool,
    /// The `model` of a JSON body.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string | undefined"))]
    pub model: Option<String>,
    /// The body will be sent as it comes, and `Event::Uploaded` will tell what became of it.
    pub flows: bool,
    /// In bytes, as far as it is known.
    pub size: f64,
    /// An estimate for a JSON body that names a model, or where one was asked for. Else 0.
    pub input_tokens: f64,
    /// The `max_tokens` of such a body, or 0.
    pub output_tokens: f64,
    /// 0 if the digest covers all of the body. Else two bodies are known to be equal only if this is too.
    pub instance: u32,
}

#[derive(Debug)]
pub enum Action {
    Identify(Identify),
    Prepare(Preparation),
    Consult(Question),
    /// Ask a stored job's queue whether a request may leave.
    Gate(Purpose, Snapshot),
    /// Tell a stored job's queue that the round will now wait this long.
    Rest(Snapshot, Duration),
    /// Call `refresh`, and tell the client how it went, whether or not this job is still there.
    Refresh(Refresh),
    /// Make a harmless request to this origin.
    Probe(AttemptId, String),
    Send(AttemptId, Outgoing),
    /// Give a request to this endpoint's `rewrite`, and hold the result.
    Rewrite {
        request: AttemptId,
        endpoint: usize,
        outgoing: Outgoing,
    },
    /// Keep this request, which a later one would otherwise replace.
    Spare(AttemptId),
    /// Make a look-up's request.
    Ask(AttemptId, Outgoing),
    /// Call the `lookup` function about the job, which the server knows by this key.
    LookUp(AttemptId, String),
    /// Work out the fingerprint that a ledger would give this call's request to this URL.
    Fingerprint(String),
    Lend(Loan),
    /// Report the answer to a request that was lent.
    Await(AttemptId),
    /// The call has joined that job. One `onGiveUp` is told once between them.
    Join(JobKey),
    /// Read one chunk of the body, and hold it.
    Read {
        request: AttemptId,
        with_bytes: bool,
    },
    /// As `Read`, or else give the caller chunks as they come, and tell of them before any other event.
    Pass(AttemptId),
    /// The events that the last chunk, or the end of the body, completed.
    Events(AttemptId, Vec<u8>),
    /// Hold these bytes in place of the chunks that have come since the last `ReplaceHeld`.
    ReplaceHeld(AttemptId, Vec<u8>),
    Continuation(Continuation),
    Progress(Loaded),
    /// Let the caller read the chunks held so far.
    Release(AttemptId),
    Inspect(Inspection),
    /// Stop a request, unless another job has a view of it. What it has held stays.
    Abandon(AttemptId),
    FallBack(Outcome),
    /// The call ends as aborted, with its parent's reason.
    TakeParentsAbort,
    /// `on_board` says that `client.job()` should show it too.
    Publish {
        status: Status,
        on_board: bool,
    },
    /// Add to the history. `onAttempt` hears of a send once, from the call that made it.
    Log {
        request: AttemptId,
        record: AttemptRecord,
        is_own: bool,
    },
    BreakerChanged(BreakerStatus),
    Observe(Observation),
    /// The outcome, which a cut body may correct once. `gave_up` calls for `onGiveUp`. A round has a `checkpoint`.
    Settle {
        outcome: Outcome,
        checkpoint: Option<Checkpoint>,
        gave_up: bool,
    },
    Deliver(CallerResponse),
    /// The job is gone, with all of its requests. A body that is not `whole` ends in an error.
    Close {
        whole: bool,
    },
    /// Give another job a `Tick`.
    Wake(JobKey),
    /// Give a `Tick` at this time. A `background` timer must not keep a process alive.
    WakeAt {
        at: Instant,
        background: bool,
    },
}

impl Action {
    /// What is left of a turn that threw is dropped, but for what tells of the job and what other calls depend on.
    pub fn survives_fault(&self) -> bool {
        use Action::*;
        matches!(self, Lend(_) | Refresh(_) | Observe(_) | Publish { .. } | Log { .. } | Settle { .. })
    }
}

/// Ask `headers`, for a request to this URL, and then `owner`.
#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Identify {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers_for: Option<String>,
    pub owner: bool,
}

/// Let job `to` have its own view of a request of job `from`, from the start of its body.
#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Loan {
    pub request: AttemptId,
    pub from: JobKey,
    pub to: JobKey,
}

/// The body of `request` goes on from where that of `onto` was cut, and is read under that id.
#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Continuation {
    pub request: AttemptId,
    pub onto: AttemptId,
    /// The bytes that count as held. A chunk that came just as the read was given up does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<u64>,
}

/// How much of a response's body has come, in bytes.
#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Loaded {
    pub loaded: f64,
    /// `undefined` if it is not known, or the body is compressed.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number | undefined"))]
    pub total: Option<f64>,
}

/// Parse what is held of a body as JSON, or show it to `classify`, or both.
#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Inspection {
    pub request: AttemptId,
    pub json: bool,
    pub classify: bool,
    /// The function of the `poll` option to show it to. What that gives is the classification's `poll`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poll: Option<PollFunction>,
}

crate::words!(PollFunction { Url, Read });

/// Make the body replayable, holding at most `limit` bytes.
#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Preparation {
    pub limit: f64,
    /// A stream is read before it is sent, not as it is.
    pub reads_ahead: bool,
    pub wants_digest: bool,
    /// Even a `Blob` must be read for it.
    pub needs_model: bool,
    pub wants_tokens: bool,
    /// What the digest leaves out, as two clicks encode one form with two boundaries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boundary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_to_scope: Option<KeyToScope>,
}

/// What a scoped key is derived from, beside the scope.
#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct KeyToScope {
    pub key: String,
    pub method: String,
    pub url: String,
}

crate::words!(Purpose { Send, Lookup });

#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Refresh {
    pub ticket: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<RefreshLock>,
}

/// It keeps other tabs from refreshing at the same time.
#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct RefreshLock {
    pub name: String,
    /// It is let go after this, even if `refresh` has not ended.
    #[serde(rename = "leaseMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub lease: Duration,
    /// It is kept for this long after `refresh` has ended.
    #[serde(rename = "handoverMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub handover: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RefreshResult {
    Done,
    Refused,
    /// It failed for this passing reason.
    Unavailable(Reason),
    /// Another tab was refreshing, and has finished.
    Elsewhere,
}

/// How `refresh` ended, as the driver saw it.
#[derive(Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct RefreshEnd {
    pub is_elsewhere: bool,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "RefreshError | undefined"))]
    pub error: Option<RefreshError>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct RefreshError {
    /// Its `name`, its class's, its `code` and its outcome's reason, then those of its cause.
    pub names: Vec<String>,
    /// 0 if it has none.
    pub status: u16,
}

const TIMEOUT_NAMES: &[&str] = &["TimeoutError", "AbortError", "ETIMEDOUT", "ECONNABORTED", "timeout"];
const NETWORK_NAMES: &[&str] =
    &["TypeError", "AuthRetryableFetchError", "ERR_NETWORK", "auth/network-request-failed"];

impl From<RefreshEnd> for RefreshResult {
    fn from(end: RefreshEnd) -> RefreshResult {
        let Some(RefreshError { names, status }) = end.error else {
            return if end.is_elsewhere { RefreshResult::Elsewhere } else { RefreshResult::Done };
        };
        let is_named = |known: &[&str]| names.iter().any(|name| known.contains(&name.as_str()));
        RefreshResult::Unavailable(match status {
            429 => Reason::RateLimited,
            503 | 529 => Reason::Overloaded,
            408 | 504 => Reason::Timeout,
            500.. => Reason::ServerError,
            400.. => return RefreshResult::Refused,
            _ if is_named(TIMEOUT_NAMES) => Reason::Timeout,
            _ if is_named(NETWORK_NAMES) => Reason::Network,
            _ => return RefreshResult::Refused,
        })
    }
}

/// What the caller gets as its response.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CallerResponse {
    Nothing,
    /// `redirected` says that the client followed a redirect itself.
    Response {
        request: AttemptId,
        redirected: bool,
    },
    /// The same, and it is an event stream.
    Events {
        request: AttemptId,
        redirected: bool,
    },
    /// A ledger's replay without the first answer's body, which must not read as an empty one.
    LostBody {
        request: AttemptId,
    },
    /// A success with no response of its own.
    Empty,
    Fallback,
    /// The response that `poll.read` gave.
    PollResult,
    /// A `TypeError`.
    Mistake {
        message: &'static str,
    },
}
