//! Several calls with one id, each with its own deadline, limits, abort and way of reading.

use super::{any_call, any_effect, scenario_of};
use crate::rules::Rule;
use crate::scenario::{History, Luck, Sabotage, Scenario, Wish, assert_caught, explore, one_in, pick};
use fastrand::Rng;
use resilient_fetch::policy::base::vocabulary::State;

pub fn shared_jobs(rng: &mut Rng) -> Scenario {
    let effect = any_effect(rng);
    let mut wishes: Vec<_> = (0..rng.u8(2..5)).map(|_| Wish::random(rng, effect)).collect();
    for wish in &mut wishes {
        wish.init["classify"] = one_in(rng, 6).then_some("fn").into();
    }
    let mut scenario = scenario_of(rng, wishes, &[1, 100, 100, 1000, 8000]);
    scenario.server.health = pick(rng, &[0, 40]);
    scenario.app.slow_callbacks = pick(rng, &[Luck::Never, Luck::OneIn(2)]);
    scenario.app.aborts = pick(rng, &[Luck::Never, Luck::OneIn(15)]);
    scenario
}

fn shares_a_success(history: &History) -> bool {
    any_call(history, |call| {
        call.state() == State::Succeeded
            && call.response.as_ref().is_some_and(|answer| answer.sender != call.number)
    })
}

fn takes_over_a_request(history: &History) -> bool {
    any_call(history, |call| {
        call.history
            .iter()
            .filter_map(|entry| entry.own.as_ref())
            .any(|own| own.exchange.sender != call.number)
    })
}

#[test]
fn calls_with_one_id_make_one_write_and_each_gets_the_truth_in_time() {
    explore(
        shared_jobs,
        30_000,
        &[("a shared success", shares_a_success), ("a request taken over", takes_over_a_request)],
    );
}

#[test]
fn a_driver_that_mishandles_a_leaver_is_caught() {
    assert_caught(shared_jobs, Sabotage::HeirsSendAgain, Rule::NoBlindRepeat);
    assert_caught(shared_jobs, Sabotage::LeaversAreCancelled, Rule::NoFalseVerdict);
}
