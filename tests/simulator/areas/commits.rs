//! Writes that are answered before they commit, with `X-Job-Commit: pending`.

use super::any_call;
use super::promises::repeats;
use crate::rules::Rule;
use crate::scenario::{Bodies, History, Sabotage, Scenario, assert_caught, explore};
use fastrand::Rng;
use resilient_fetch::policy::base::vocabulary::{Effect, State};

fn early_answers(rng: &mut Rng) -> Scenario {
    let mut scenario = repeats(rng);
    (scenario.server.bodies, scenario.server.health) = (Bodies::Uncommitted, 60);
    for wish in scenario.wishes.iter_mut().filter(|wish| !wish.effect.changes_state()) {
        wish.effect = Effect::Write;
    }
    scenario
}

fn ends_an_early_answer_as(history: &History, state: State) -> bool {
    any_call(history, |call| {
        let last = call.sends().last().and_then(|send| send.heard());
        call.state() == state && last.is_some_and(|answer| answer.head.headers.has("x-job-commit"))
    })
}

#[test]
fn an_early_answer_is_a_verdict_only_at_its_end() {
    explore(
        early_answers,
        15_000,
        &[
            ("a clean end", |history| ends_an_early_answer_as(history, State::Succeeded)),
            ("a cut", |history| ends_an_early_answer_as(history, State::Unknown)),
        ],
    );
}

#[test]
fn a_driver_that_loses_the_mark_is_caught() {
    assert_caught(early_answers, Sabotage::CommitMarksAreLost, Rule::NoFalseVerdict);
}
