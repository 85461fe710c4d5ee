//! Turns an answer, or the lack of one, into what it means for the job.

pub mod error_body;
#[cfg(feature = "kernel")]
mod error_event;
mod rules;

use super::wait::rate_limit::until_reset;
use super::{Calendar, Headers, Url, retry_after};
use crate::policy::base::{Cause, Effect, Reason, State, Value, Verdict};
use error_body::ErrorBody;
use rules::{Handling, Refusal};
use std::time::Duration;

const REQUEST_ID_HEADERS: &[&str] = &[
    "x-request-id",
    "request-id",
    "x-generation-id",
    "apim-request-id",
    "x-github-request-id",
    "x-amzn-requestid",
    "cf-ray",
];
const RETRY_HEADERS: &[&str] = &["x-should-retry", "stripe-should-retry", "transient-error"];

/// A response up to its body.
#[derive(Clone, Debug, Default)]
pub struct Head {
    /// Zero for an opaque response.
    pub status: u16,
    pub redirected: bool,
    /// Where its redirects ended, if that is known.
    pub redirected_to: Option<Url>,
    pub has_body: bool,
    pub headers: Headers,
}

impl Head {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn has_type(&self, media_type: &str) -> bool {
        self.headers.mentions("content-type", media_type)
    }

    pub fn is_page(&self) -> bool {
        self.has_type("text/html") || self.has_type("application/xhtml")
    }

    /// A page behind a redirect may be a login form, and only a 303 says that the write came first.
    fn hides_the_result(&self) -> bool {
        if self.is_ok() { self.redirected && self.is_page() } else { !matches!(self.status, 101 | 303) }
    }

    pub fn job_state(&self) -> Option<State> {
        State::parse(self.headers.first("x-job-state"))
    }

    pub fn cause(&self) -> Cause {
        Cause {
            reason: None,
            http_status: Some(self.status).filter(|status| *status > 0),
            provider_code: None,
            request_id: REQUEST_ID_HEADERS.iter().find_map(|name| identifier(self.headers.first(name))),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Assessment {
    pub verdict: Verdict,
    pub cause: Cause,
    /// A repeat may fare better. Whether one is safe is for the job to say.
    pub retryable: bool,
    pub wait: Option<Duration>,
    /// The server says that it is still working on this job.
    pub running: bool,
    /// The attempts that a layer below says may have been billed.
    pub billed_below: u32,
}

/// What became of a request's idempotency key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyUse {
    Unsent,
    /// It went with the attempt headers, to a server that may not know it.
    Offered,
    /// The caller set it, or said that the server honours it.
    ReliedOn,
}

#[derive(Clone, Copy)]
pub struct Context {
    pub effect: Effect,
    pub key: KeyUse,
    pub in_browser: bool,
    pub calendar: Calendar,
}

impl Assessment {
    /// With nothing from the server in it.
    pub fn new(verdict: Verdict, reason: Option<Reason>) -> Self {
        let cause = Cause { reason, ..Cause::default() };
        Assessment { verdict, cause, retryable: true, wait: None, running: false, billed_below: 0 }
    }

    /// `json` is the body if it was read; `hidden_error` says that it reports an error in spite of a 2xx.
    pub fn of_answer(head: &Head, json: &Value, hidden_error: bool, context: Context) -> Self {
        let verdict = if head.status == 202 { Verdict::Accepted } else { Verdict::Succeeded };
        let mut found =
            Assessment { cause: head.cause(), retryable: false, ..Assessment::new(verdict, None) };
        let writes = context.effect.changes_state();
        if head.status >= 400 || hidden_error {
            found.read_error(head, &ErrorBody::read(json, &head.headers), context);
            if writes && (head.redirected || head.is_ok()) {
                found.verdict = Verdict::Doubtful;
            }
        } else if writes && head.hides_the_result() {
            found.fail(Verdict::Doubtful, Reason::Redirected, false);
        } else if head.status == 202 {
            found.wait = retry_after(&head.headers, context.calendar);
        }
        found.trust_lower_layer(head, context);
        found.obey_retry_header(&head.headers);
        found.billed_below = head.headers.has("x-job-possibly-billed").into();
        found
    }

    pub fn is_failure(&self) -> bool {
        !matches!(self.verdict, Verdict::Succeeded | Verdict::Accepted)
    }

    pub fn fail(&mut self, verdict: Verdict, reason: Reason, retryable: bool) {
        (self.verdict, self.cause.reason, self.retryable) = (verdict, Some(reason), retryable);
    }

    fn read_error(&mut self, head: &Head, body: &ErrorBody, context: Context) {
        let status = if head.status >= 400 { head.status } else { body.implied_status() };
        let named_wait = retry_after(&head.headers, context.calendar);
        let (headers, names_wait) = (&head.headers, named_wait.is_some());
        let (reason, handling) =
            rules::look_up(Refusal { status, headers, body, names_wait, key: context.key });
        // Chromium resends after a 408 on its own, so an earlier copy may have run.
        let refused = matches!(handling, Handling::Stop | Handling::Retry | Handling::RetryIn(_))
            && !(status == 408 && context.in_browser);
        let retryable =
            body.retryable.unwrap_or(true) && !matches!(handling, Handling::Stop | Handling::DoubtAndStop);
        self.fail(if refused { Verdict::Refused } else { Verdict::Doubtful }, reason, retryable);
        self.running = handling == Handling::StillRunning;
        self.wait = named_wait.filter(|wait| !wait.is_zero()).or(body.wait).filter(|wait| !wait.is_zero());
        if self.wait.is_none() && reason == Reason::RateLimited {
            self.wait = until_reset(&head.headers, context.calendar, true);
        }
        if let Handling::RetryIn(wait) = handling {
            self.wait.get_or_insert(wait);
        }
        if body.daily_quota {
            self.wait = None;
        }
        self.cause.provider_code = identifier(body.codes.first().map_or(body.label, String::as_str));
        if self.cause.request_id.is_none() {
            self.cause.request_id = identifier(body.request_id);
        }
    }

    /// A layer below knows more than the HTTP status that it had to choose.
    fn trust_lower_layer(&mut self, head: &Head, context: Context) {
        let Some(state) = head.job_state() else { return };
        let told = Reason::parse(head.headers.first("x-job-reason"));
        let reason = told.or(self.cause.reason).unwrap_or(Reason::ServerError);
        match state {
            State::Succeeded => (self.verdict, self.cause.reason) = (Verdict::Succeeded, told),
            State::Pending if head.is_ok() => self.verdict = Verdict::Accepted,
            State::Pending | State::Unknown => self.fail(Verdict::Doubtful, reason, true),
            // After a redirect, the page that answered may not be speaking of this write.
            _ if head.redirected && context.effect.changes_state() => {
                self.fail(Verdict::Doubtful, reason, false)
            }
            _ if head.is_ok() && told.is_none() => self.fail(Verdict::Refused, Reason::Rejected, false),
            State::Failed | State::Cancelled => self.fail(Verdict::Refused, reason, reason.is_transient()),
        }
        self.running = state == State::Pending;
        self.wait =
            self.wait.or_else(|| retry_after(&head.headers, context.calendar).filter(|wait| !wait.is_zero()));
        if let Some(code) = identifier(head.headers.first("x-job-provider-code")) {
            self.cause.provider_code = Some(code);
        }
    }

    fn obey_retry_header(&mut self, headers: &Headers) {
        let hopeless = matches!(self.cause.reason, Some(Reason::QuotaExhausted | Reason::KeyConflict));
        self.retryable = retry_header(headers).map_or(self.retryable, |retry| retry && !hopeless);
    }

    /// Applies what the caller's `classify` returned.
    pub fn overrule(&mut self, ruling: &Value) {
        let (applied, retry) = (ruling.get("applied").bool(), ruling.get("retry").bool());
        let reason = Reason::parse(ruling.text_of("reason"));
        if applied == Some(true) {
            (self.verdict, self.cause.reason) = (Verdict::Succeeded, reason);
        } else if self.is_failure() || applied.is_some() || ruling.has("reason") || retry == Some(true) {
            let verdict = match applied {
                Some(_) => Verdict::Refused,
                None if self.is_failure() => self.verdict,
                None => Verdict::Doubtful,
            };
            let retryable = retry.or(reason.map(Reason::is_transient)).unwrap_or(self.retryable);
            self.fail(verdict, reason.or(self.cause.reason).unwrap_or(Reason::Rejected), retryable);
        }
    }
}

/// The server's own word on whether to retry.
pub fn retry_header(headers: &Headers) -> Option<bool> {
    let says = |word: &str| RETRY_HEADERS.iter().any(|name| headers.mentions(name, word));
    if says("false") { Some(false) } else { says("true").then_some(true) }
}

/// Server text is kept only when it looks like a code or an id, never like prose.
pub fn identifier(text: &str) -> Option<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:/#=+|".contains(&byte);
    ((1..=200).contains(&text.len()) && text.bytes().all(is_plain)).then(|| text.into())
}
