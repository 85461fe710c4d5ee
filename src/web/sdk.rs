//! The export that says how to give an SDK a job's end.

use super::input;
use super::output::{ITEM, number, word};
use crate::policy::vocabulary::{Reason, State};
use crate::policy::{reply::status_for, sdk::handover};

/// `status` is that of the outcome's response, or 0. It also writes the status for a response that is made up.
#[unsafe(no_mangle)]
extern "C" fn sdk_handover(status: u32, sdk_retries: bool) {
    let (headers, outcome) = (input::pop(), input::pop());
    let state = State::parse(outcome.text_of("state")).unwrap_or(State::Unknown);
    let status = (status > 0).then_some(status as u16);
    word(ITEM, handover(&headers, state, outcome.is_true("fallback"), status, sdk_retries).word());
    number(ITEM, status_for(state, Reason::parse(outcome.text_of("reason"))).into());
}
