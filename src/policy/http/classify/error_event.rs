//! An error event often comes from the app's own route, which has already made its attempts at the provider.

use super::error_body::ErrorBody;
use super::rules::{Refusal, look_up};
use crate::policy::base::{Cause, Reason, StoppedBy, Value, Verdict, from_millis};
use crate::policy::http::{Assessment, Head, KeyUse, ParseJson, identifier};

/// `chatError` writes JSON as the event's `errorText`, with its call's outcome under this key.
const OUTCOME_KEY: &str = "resilientFetch";

impl Assessment {
    /// Corrects what the tables made of `event`, so that attempts are not multiplied.
    pub fn weigh_error_event(&mut self, head: &Head, event: &Value, parse_json: ParseJson) {
        let told = parse_json(event.text_of("errorText").as_bytes());
        if let Some(reason) = Reason::parse(told.get(OUTCOME_KEY).text_of("reason")) {
            self.take_routes_outcome(reason, told.get(OUTCOME_KEY));
        } else if told.get(OUTCOME_KEY).has("error") {
            self.take_providers_codes(head, &ErrorBody::read(told.get(OUTCOME_KEY), &head.headers));
        } else if self.cause.provider_code.is_none()
            && ErrorBody::read(event, &head.headers).retryable.is_none()
            && self.wait.is_none()
        {
            self.retryable = false;
        }
    }

    /// The SDK keeps no trace of the call in an error that comes in mid-stream, so the route has only its codes.
    fn take_providers_codes(&mut self, head: &Head, body: &ErrorBody) {
        let (status, headers) = (body.implied_status(), &head.headers);
        let refusal = Refusal { status, headers, body, names_wait: false, key: KeyUse::Unsent };
        self.cause.reason = Some(for_the_page(look_up(refusal).0));
        self.cause.provider_code = body.codes.first().and_then(|code| identifier(code));
        self.retryable = false;
    }

    fn take_routes_outcome(&mut self, reason: Reason, outcome: &Value) {
        let status = outcome.get("httpStatus").number().filter(|status| (100.0..600.0).contains(status));
        self.cause = Cause {
            reason: Some(for_the_page(reason)),
            http_status: status.map(|status| status as u16).or(self.cause.http_status),
            provider_code: identifier(outcome.text_of("providerCode")),
            request_id: identifier(outcome.text_of("requestId")).or(self.cause.request_id.take()),
        };
        // Only a route that took this call as its `parent` has left the attempts to it.
        let is_final = StoppedBy::parse(outcome.text_of("stoppedBy")) == Some(StoppedBy::NotRetryable);
        self.retryable = outcome.is_true("retriedAbove") && reason.is_transient() && !is_final;
        self.wait = outcome.get("retryAfterMs").number().filter(|wait| *wait > 0.0).map(from_millis);
        // The route may have done other work before its call failed.
        (self.verdict, self.billed_below) = (Verdict::Doubtful, outcome.number_of("possiblyBilled") as u32);
    }
}

/// It is the route's key that was refused, and no sign-in of the page's user will mend that.
fn for_the_page(reason: Reason) -> Reason {
    if reason == Reason::Auth { Reason::ServerError } else { reason }
}
