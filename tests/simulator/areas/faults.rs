//! A driver that throws at any action of any turn.

use super::any_call;
use super::fallback::with_fallback;
use super::logins::logins;
use super::sharing::shared_jobs;
use super::streams::streams;
use crate::rules::Rule;
use crate::scenario::{History, Luck, Sabotage, Scenario, assert_caught, explore, pick};
use crate::world::Call;
use fastrand::Rng;
use resilient_fetch::policy::base::vocabulary::State;

fn faults(rng: &mut Rng) -> Scenario {
    let mut scenario = pick(rng, &[shared_jobs, shared_jobs, streams, with_fallback, logins])(rng);
    scenario.app.faults = Luck::OneIn(pick(rng, &[8, 30]));
    scenario
}

fn outlives_a_fault(history: &History) -> bool {
    let has_broken_down = |number| any_call(history, |call| call.number == number && call.has_faulted());
    any_call(history, |call| {
        let sender =
            call.response.as_ref().map(|answer| answer.sender).filter(|sender| *sender != call.number);
        call.state() == State::Succeeded && sender.is_some_and(has_broken_down)
    })
}

#[test]
fn a_fault_ends_its_call_truthfully_and_strands_no_other() {
    explore(
        faults,
        30_000,
        &[
            ("a fault", |history| any_call(history, Call::has_faulted)),
            ("a success from the request of a call that broke down", outlives_a_fault),
        ],
    );
}

#[test]
fn a_driver_that_mishandles_a_fault_is_caught() {
    assert_caught(faults, Sabotage::FaultsCloseNothing, Rule::NothingIsLeft);
    assert_caught(faults, Sabotage::FaultsLookLikeFailures, Rule::NoFalseVerdict);
}
