//! One action, asked for up to three times in the same way.

use super::{any_effect, ends_as, scenario_of};
use crate::rules::Rule;
use crate::scenario::{Sabotage, Scenario, Wish, assert_caught, explore};
use fastrand::Rng;
use resilient_fetch::policy::base::vocabulary::State;

pub fn repeats(rng: &mut Rng) -> Scenario {
    let effect = any_effect(rng);
    let (first, count) = (Wish::random(rng, effect), rng.u8(1..4));
    let again = |_| {
        let Wish { mode, redirect, .. } = Wish::random(rng, effect);
        Wish { mode, redirect, ..first.clone() }
    };
    let wishes = (0..count).map(again).collect();
    scenario_of(rng, wishes, &[100, 5000, 90_000])
}

#[test]
fn the_five_promises_hold_in_100_000_fault_schedules() {
    // A client that always said `unknown` would keep every promise.
    explore(
        repeats,
        100_000,
        &[
            ("succeeded", |history| ends_as(history, State::Succeeded)),
            ("failed", |history| ends_as(history, State::Failed)),
            ("cancelled", |history| ends_as(history, State::Cancelled)),
            ("pending", |history| ends_as(history, State::Pending)),
            ("unknown", |history| ends_as(history, State::Unknown)),
        ],
    );
}

#[test]
fn each_broken_promise_is_caught() {
    assert_caught(repeats, Sabotage::TimersRunLate, Rule::OneDeadline);
    assert_caught(repeats, Sabotage::AbsentIsBelievedAtOnce, Rule::NoBlindRepeat);
    assert_caught(repeats, Sabotage::ServerErrorsAreRefusals, Rule::NoFalseVerdict);
    assert_caught(repeats, Sabotage::WaitsAreIgnored, Rule::NeverEarly);
    assert_caught(repeats, Sabotage::RequestIdsAreLost, Rule::CauseSurvives);
    assert_caught(repeats, Sabotage::LookupsAreUnannounced, Rule::EachRequestIsObserved);
}
