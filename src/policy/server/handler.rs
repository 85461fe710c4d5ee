//! What the ledger keeps of a handler's response, and what it gives to a repeat or a look-up.

use super::answer::{Answer, AnswerBody};
use super::order::{Command, Finding, KeyState, Receipt};
use super::problem::Problem;
use super::settings::{HandlerSettings, Isolation};
use super::transaction::RunEnd;
use crate::policy::base::clock::Instant;
use crate::policy::base::value::Value;
use crate::policy::base::vocabulary::{Effect, Reason, State, Verdict};
use crate::policy::http::classify::{Assessment, Context, Head, KeyUse};
use crate::policy::http::headers::Headers;
use crate::policy::http::wait::date::Calendar;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A Durable Object's SQLite row holds 2 MB.
pub const MOST_STORED_BYTES: u32 = 1 << 20;
const FINGERPRINT_HEADER: &str = "x-job-fingerprint";
const NOT_STORED: &[&str] = &["set-cookie", "content-length", "date", FINGERPRINT_HEADER, "x-job-commit"];

/// A handler's response, less its body. It is stored in this form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct HandlerResponse {
    pub status: u16,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Record<string, string>"))]
    pub headers: Headers,
    /// Its body was a stream, too large or cut.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub body_lost: bool,
}

/// How to read a response before it is sent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Reading {
    pub max_bytes: u32,
    /// An error's body helps to tell a refusal from a doubt.
    pub as_json: bool,
}

/// What to tell the ledger once a handler has ended.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Conclusion {
    pub command: Command,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<HandlerResponse>,
    /// To set on the handler's response.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Record<string, string>"))]
    pub headers: Headers,
    /// The command instead, if the handler wrote nothing through its transaction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_unwritten: Option<Command>,
}

impl HandlerSettings {
    /// Those of a response's headers that the ledger may keep.
    pub fn storable(&self, headers: &Headers) -> Headers {
        headers.filtered(|name| {
            // `Access-Control-Allow-Credentials` only sounds like one.
            let is_secret = self.rule.is_credential_header(name) && !name.starts_with("access-control-");
            !is_secret && !NOT_STORED.contains(&name) && !headers.is_hop_by_hop(name)
        })
    }
}

impl HandlerResponse {
    /// A stream cannot be held back until it ends.
    pub fn reading(&self) -> Option<Reading> {
        let reading = Reading { max_bytes: MOST_STORED_BYTES, as_json: self.status >= 400 };
        (!self.headers.mentions("content-type", "text/event-stream")).then_some(reading)
    }

    /// As a client would judge it. `json` is its body.
    pub fn verdict(&self, json: &Value) -> Verdict {
        let context = Context {
            effect: Effect::Write,
            key: KeyUse::Unsent,
            in_browser: false,
            calendar: Calendar::at(Instant::ZERO),
        };
        Assessment::of_answer(&self.head(), json, false, context).verdict
    }

    fn head(&self) -> Head {
        Head { status: self.status, headers: self.headers.clone(), ..Head::default() }
    }

    pub fn conclude(self, json: &Value, settings: &HandlerSettings) -> Conclusion {
        let head = self.head();
        let in_transaction = settings.terms.isolation == Isolation::Transaction;
        let state = match self.verdict(json) {
            // The caller is told to send the same request elsewhere, perhaps to a route on the same ledger.
            _ if matches!(head.status, 307 | 308) => KeyState::Released,
            _ if in_transaction && head.status >= 400 => KeyState::Released,
            Verdict::Succeeded => KeyState::Applied,
            Verdict::Accepted => KeyState::Accepted,
            Verdict::Refused | Verdict::Unsent => KeyState::Released,
            // A redirect is no error, and what commits is applied.
            Verdict::Doubtful if in_transaction => KeyState::Applied,
            Verdict::Doubtful => KeyState::Doubtful,
        };
        // It may lead to the result, or to a login form.
        let is_ambiguous = in_transaction && matches!(head.status, 301 | 302);
        let if_unwritten = is_ambiguous.then(|| Command::finish(KeyState::Released, None));
        // A handler that says `unknown` itself speaks of an effect that no rollback undoes.
        let owns_doubt = matches!(head.job_state(), Some(State::Unknown | State::Pending));
        let is_undone = in_transaction && head.status >= 500 && !owns_doubt;
        let added = is_undone.then_some(("x-job-state", State::Failed.word())).into_iter().collect();
        let headers = settings.storable(&head.headers);
        let content = (state != KeyState::Released).then_some(HandlerResponse { headers, ..self });
        Conclusion { command: Command::finish(state, None), content, headers: added, if_unwritten }
    }

    /// A success, as a repeat gets it.
    pub fn replay_whole(self) -> Answer {
        let status = if self.body_lost { 204 } else { self.status };
        self.replay(State::Succeeded, status)
    }

    fn replay(self, state: State, status: u16) -> Answer {
        let mut headers = self.headers;
        headers.set("x-job-state", state.word());
        headers.set("idempotent-replayed", "true");
        if state == State::Unknown {
            headers.set("x-should-retry", "false");
        } else if self.body_lost {
            headers.set("x-job-reason", Reason::Incomplete.word());
        }
        let is_empty = self.body_lost || matches!(status, 204 | 205 | 304);
        Answer { status, headers, body: if is_empty { AnswerBody::Empty } else { AnswerBody::Stored } }
    }
}

/// For a run that did not end as its handler concluded.
pub fn answer_ending(ending: RunEnd) -> Answer {
    match ending {
        RunEnd::RolledBack => Problem::rolled_back(),
        RunEnd::Unconfirmed => Problem::unconfirmed(),
        RunEnd::Doubtful | RunEnd::AsConcluded => Problem::doubtful(),
    }
    .into()
}

/// `None` says to run the handler.
pub fn answer_claim(receipt: &Receipt, stored: Option<HandlerResponse>) -> Option<Answer> {
    let status = stored.as_ref().map_or(0, |stored| stored.status);
    Some(match (receipt.finding, stored) {
        (Some(Finding::Granted), _) => return None,
        (Some(Finding::Applied), Some(stored)) => stored.replay_whole(),
        (Some(Finding::Accepted), Some(stored)) => stored.replay(State::Pending, 202),
        (Some(Finding::Doubtful), Some(stored)) if status >= 500 => stored.replay(State::Unknown, status),
        (Some(Finding::Running), _) => Problem::running_elsewhere().into(),
        (Some(Finding::Fenced), _) => Problem::fenced(receipt.fence.clone()).into(),
        (Some(Finding::OtherPayload), _) => Problem::other_payload().into(),
        (Some(_), _) => Problem::doubtful().into(),
        (None, _) => Problem::no_ledger().into(),
    })
}

/// `remembers` is how long ago a key may have been applied, and still be there.
pub fn answer_lookup(receipt: &Receipt, stored: Option<HandlerResponse>, remembers: Duration) -> Answer {
    let mut answer = match (receipt.finding, stored) {
        (Some(Finding::Applied), Some(stored)) => stored.replay(State::Succeeded, 200),
        (Some(Finding::Accepted), Some(stored)) => stored.replay(State::Pending, 202),
        (Some(Finding::Running), _) => Problem::running().into(),
        (Some(Finding::Absent), _) => return Problem::absent_within(remembers, receipt.fence.clone()).into(),
        (Some(_), _) => return Problem::doubtful().into(),
        (None, _) => return Problem::no_ledger().into(),
    };
    answer.headers.set("cache-control", "no-store");
    // A client takes a page for a login form, and a browser would render it at this URL.
    if answer.headers.mentions("content-type", "html") {
        answer.headers.set("content-type", "text/plain; charset=utf-8");
    }
    if let Some(fingerprint) = &receipt.fingerprint {
        answer.headers.set(FINGERPRINT_HEADER, fingerprint);
    }
    answer
}
