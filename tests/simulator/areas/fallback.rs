//! A `fallback` that answers, declines or hangs.

use super::sharing::shared_jobs;
use super::streams::streams;
use super::{any_call, ends_as};
use crate::rules::Rule;
use crate::scenario::{Sabotage, Scenario, assert_caught, explore, one_in};
use fastrand::Rng;
use resilient_fetch::policy::base::vocabulary::State;
use resilient_fetch::policy::job::CallerResponse;

pub fn with_fallback(rng: &mut Rng) -> Scenario {
    let mut scenario = if one_in(rng, 4) { streams(rng) } else { shared_jobs(rng) };
    scenario.options["fallback"] = "fn".into();
    scenario
}

#[test]
fn only_a_job_that_has_failed_falls_back() {
    explore(
        with_fallback,
        10_000,
        &[
            ("a fallback", |history| {
                any_call(history, |call| call.caller_response == Some(CallerResponse::Fallback))
            }),
            ("unknown", |history| ends_as(history, State::Unknown)),
        ],
    );
}

#[test]
fn a_fallback_for_a_write_that_went_through_is_caught() {
    assert_caught(with_fallback, Sabotage::ServerErrorsAreRefusals, Rule::FallbackOnlyForFailure);
}
