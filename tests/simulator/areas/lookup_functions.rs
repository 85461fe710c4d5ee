//! Writes whose `lookup` is a function, which may hang or talk nonsense.

use super::any_call;
use super::promises::repeats;
use crate::rules::Rule;
use crate::scenario::{History, Sabotage, Scenario, assert_caught, explore};
use fastrand::Rng;
use resilient_fetch::policy::base::vocabulary::{Effect, State, Verdict};

fn lookup_functions(rng: &mut Rng) -> Scenario {
    let mut scenario = repeats(rng);
    for wish in &mut scenario.wishes {
        wish.effect = if wish.effect.changes_state() { wish.effect } else { Effect::Write };
        wish.init["lookup"] = "fn".into();
    }
    scenario
}

fn ends_a_doubt_as(history: &History, state: State) -> bool {
    any_call(history, |call| {
        call.state() == state
            && call.history.last().is_some_and(|last| last.record.result == Verdict::Doubtful)
    })
}

#[test]
fn a_lookup_function_settles_doubts_truthfully() {
    explore(
        lookup_functions,
        15_000,
        &[
            ("a doubt that became a success", |history| ends_a_doubt_as(history, State::Succeeded)),
            ("a doubt that became a failure", |history| ends_a_doubt_as(history, State::Failed)),
        ],
    );
}

#[test]
fn a_driver_that_misreports_a_lookup_function_is_caught() {
    assert_caught(lookup_functions, Sabotage::AbsenceIsRejection, Rule::NoFalseVerdict);
    assert_caught(lookup_functions, Sabotage::AbsentIsBelievedAtOnce, Rule::NoBlindRepeat);
}
