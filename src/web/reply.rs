//! The export behind `toResponse`. It is a module of its own, as pages do not call it.

use super::input;
use super::output::{ITEM, flag, list, number, text};
use crate::policy::reply;
use crate::policy::status::{Cause, Outcome, Status};
use crate::policy::value::Value;
use crate::policy::vocabulary::{Next, Phase, Reason, State, StoppedBy};

fn outcome(given: &Value) -> Outcome {
    let cause = Cause {
        reason: Reason::parse(given.text_of("reason")),
        http_status: None,
        provider_code: given.get("providerCode").text().map(Into::into),
        request_id: given.get("requestId").text().map(Into::into),
    };
    let status = Status {
        state: State::parse(given.text_of("state")).unwrap_or(State::Unknown),
        phase: Phase::parse(given.text_of("phase")),
        next: Next::None,
        attempts: given.number_of("attempts") as u32,
        retry_at: given.get("retryAt").number(),
        cause,
    };
    Outcome {
        status,
        stopped_by: StoppedBy::parse(given.text_of("stoppedBy")),
        possibly_billed: given.number_of("possiblyBilled") as u32,
        retried_above: given.is_true("retriedAbove"),
        fallback: given.is_true("fallback"),
    }
}

/// `status` is that of the outcome's response, or 0.
#[unsafe(no_mangle)]
extern "C" fn reply_for(status: u32, wall: f64) {
    let (headers, given) = (input::pop(), input::pop());
    let reply = reply::reply(&outcome(&given), (status > 0).then_some(status as u16), &headers, wall);
    number(ITEM, reply.status.into());
    flag(ITEM, reply.forwards);
    list(ITEM, || reply.dropped_headers.iter().for_each(|name| text(ITEM, name)));
    list(ITEM, || {
        for (name, value) in &reply.headers {
            list(ITEM, || [name, value.as_str()].iter().for_each(|part| text(ITEM, part)));
        }
    });
}
