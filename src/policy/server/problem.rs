//! The answers that a server gives in its own name, as RFC 9457 problems.
//!
//! CORS may hide the headers, so each status and wording must lead `classify` to the same verdict without them,
//! or to doubt.

use super::answer::{Answer, AnswerBody, FenceMembers};
use crate::policy::base::clock::as_millis;
use crate::policy::base::vocabulary::{Reason, State};
use crate::policy::http::fence_token::TOKEN_NAME;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    status: u16,
    title: &'static str,
    detail: String,
    /// What is known of the job, if anything is.
    state: Option<State>,
    reason: Option<Reason>,
    retry: Retry,
    members: FenceMembers,
}

/// What the caller is told about asking again.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Retry {
    Unsaid,
    Shortly,
    /// It cannot change the answer.
    Never,
}

impl Problem {
    pub fn bad_key() -> Problem {
        let detail = "The Idempotency-Key header must be 1 to 255 printable ASCII characters.";
        Problem::refusal(400, Reason::InvalidRequest, "Idempotency-Key is missing or not valid", detail)
    }

    pub fn bad_header(name: &str) -> Problem {
        let detail = format!("The header {name} has a character that HTTP does not allow.");
        Problem::refusal(400, Reason::InvalidRequest, "A header is not valid", &detail)
    }

    pub fn too_large(max_bytes: u64) -> Problem {
        let detail = format!("The body may have at most {max_bytes} bytes.");
        Problem::refusal(413, Reason::TooLarge, "The request is too large", &detail)
    }

    pub fn other_payload() -> Problem {
        let detail = "This Idempotency-Key was first sent with a different method, URL or body.";
        Problem::refusal(422, Reason::KeyConflict, "Idempotency-Key is already used", detail)
    }

    /// For a look-up.
    pub fn running() -> Problem {
        let detail = "The request with this Idempotency-Key is still being processed.";
        Problem::of(202, State::Pending, "A request is outstanding for this Idempotency-Key", detail)
    }

    /// For a copy.
    pub fn running_elsewhere() -> Problem {
        Problem { status: 409, retry: Retry::Shortly, ..Problem::running() }
    }

    /// For an error that refuses the request, where no framework answers it. Its message may not be meant for callers.
    pub fn refused(status: u16) -> Problem {
        let detail = "The handler refused the request, and changed nothing.";
        Problem { state: None, ..Problem::of(status, State::Failed, "The request was refused", detail) }
    }

    pub fn doubtful() -> Problem {
        let detail = "The handler failed or was cut off. It may have acted, so it will not be run again.";
        let problem = Problem::of(502, State::Unknown, "The result is not known", detail);
        Problem { reason: Some(Reason::ServerError), retry: Retry::Never, ..problem }
    }

    pub fn rolled_back() -> Problem {
        let detail = "The handler's transaction was rolled back, so the request may be sent again.";
        let problem = Problem::of(500, State::Failed, "Nothing was changed", detail);
        Problem { reason: Some(Reason::ServerError), ..problem }
    }

    pub fn unconfirmed() -> Problem {
        let detail = "The database did not confirm the commit. A repeat or a look-up will tell.";
        let problem = Problem::of(502, State::Unknown, "The result is not known", detail);
        Problem { reason: Some(Reason::Network), ..problem }
    }

    /// Not a refusal: a browser's earlier copy of the same request may have run.
    pub fn no_ledger() -> Problem {
        let detail = "The ledger could not be reached, so nothing was run for this request.";
        let problem = Problem::of(502, State::Unknown, "The result is not known", detail);
        Problem { reason: Some(Reason::Network), ..problem }
    }

    /// It has no state: `failed` would be a verdict, and the request may still be on its way.
    pub fn absent() -> Problem {
        let detail = "It has not arrived, was refused, or has expired.";
        Problem { state: None, ..Problem::of(404, State::Unknown, "No request is on record", detail) }
    }

    /// Offers the fence. With a token, it has been set.
    pub fn absent_within(remembers: Duration, fence: Option<String>) -> Problem {
        let members = FenceMembers { remembers_ms: Some(as_millis(remembers).floor()), fence };
        Problem { members, ..Problem::absent() }
    }

    pub fn fenced(fence: Option<String>) -> Problem {
        let detail = "A look-up has shut out the copies of this request that were on their way, so it was not run. \
            To run it, send it again with the value of \"fence\" as the header X-Job-Fence.";
        let problem =
            Problem::refusal(428, Reason::Rejected, "The request needs its key's fence token", detail);
        Problem { members: FenceMembers { remembers_ms: None, fence }, ..problem }
    }

    pub fn bad_method() -> Problem {
        let detail = "POST starts a stream, GET resumes it and DELETE stops it.";
        Problem::refusal(405, Reason::InvalidRequest, "The method is not allowed", detail)
    }

    pub fn bad_event_id() -> Problem {
        let detail = "Last-Event-ID must be the id of an event of this stream, or be left out.";
        Problem::refusal(400, Reason::InvalidRequest, "Last-Event-ID is not valid", detail)
    }

    pub fn other_run() -> Problem {
        let detail = "Last-Event-ID names an event of another answer.";
        Problem::refusal(410, Reason::Incomplete, "The stream cannot be resumed", detail)
    }

    pub fn no_such_event() -> Problem {
        let detail = "Last-Event-ID names an event that was never made, or was lost before it was stored.";
        Problem::refusal(410, Reason::Incomplete, "The stream cannot be resumed", detail)
    }

    pub fn not_begun() -> Problem {
        let detail = "The handler is running, and has nothing to send yet. Ask again.";
        let problem = Problem::of(503, State::Failed, "The stream is not ready", detail);
        Problem { state: None, ..problem }
    }

    /// It has no state: the handler may have acted, and only the caller knows what a repeat would cost.
    pub fn no_answer() -> Problem {
        let detail = "It failed before its first event.";
        Problem { state: None, ..Problem::of(500, State::Unknown, "The handler failed", detail) }
    }

    pub fn not_stopped() -> Problem {
        let detail = "The run has been asked to stop, and has not confirmed it yet. Ask again.";
        Problem {
            retry: Retry::Shortly,
            ..Problem::of(409, State::Pending, "The run is being stopped", detail)
        }
    }

    fn refusal(status: u16, reason: Reason, title: &'static str, detail: &str) -> Problem {
        Problem {
            reason: Some(reason),
            retry: Retry::Never,
            ..Problem::of(status, State::Failed, title, detail)
        }
    }

    fn of(status: u16, state: State, title: &'static str, detail: &str) -> Problem {
        Problem {
            status,
            title,
            detail: detail.into(),
            state: Some(state),
            reason: None,
            retry: Retry::Unsaid,
            members: FenceMembers::default(),
        }
    }
}

impl From<Problem> for Answer {
    fn from(Problem { status, title, detail, state, reason, retry, members }: Problem) -> Answer {
        let headers = [
            Some(("content-type", "application/problem+json")),
            Some(("cache-control", "no-store")),
            state.map(|state| ("x-job-state", state.word())),
            reason.map(|reason| ("x-job-reason", reason.word())),
            (retry == Retry::Never).then_some(("x-should-retry", "false")),
            (retry == Retry::Shortly).then_some(("retry-after", "1")),
            members.fence.as_deref().map(|token| (TOKEN_NAME, token)),
        ];
        let headers = headers.into_iter().flatten().collect();
        Answer { status, headers, body: AnswerBody::Problem { title: title.into(), detail, members } }
    }
}
