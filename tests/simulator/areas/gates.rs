//! Calls that need leave from outside the client: from a fleet's coordinator, or from a stored job's queue.

use super::promises::repeats;
use super::{any_call, any_effect, scenario_of};
use crate::rules::Rule;
use crate::scenario::{Fleet, History, Sabotage, Scenario, Wish, assert_caught, explore, pick};
use fastrand::Rng;
use resilient_fetch::policy::base::vocabulary::State;
use resilient_fetch::policy::limits::fleet_link::Grant;
use serde_json::json;

fn fleets(rng: &mut Rng) -> Scenario {
    let effect = any_effect(rng);
    let wish = |_| Wish { id: pick(rng, &["one", "two", "three", "four"]), ..Wish::random(rng, effect) };
    let wishes = (0..4).map(wish).collect();
    let mut scenario = scenario_of(rng, wishes, &[100, 5000]);
    scenario.options["fleet"] = "fn".into();
    scenario.app.fleet = Some(Fleet::new(json!({
        "rateLimit": { "perSecond": pick(rng, &[1, 10]) },
        "breaker": rng.bool().then(|| json!({ "failures": 1, "openMs": 2000 })),
    })));
    scenario
}

fn rounds(rng: &mut Rng) -> Scenario {
    let mut scenario = repeats(rng);
    for (number, wish) in scenario.wishes.iter_mut().enumerate() {
        wish.is_stored = number == 0 || rng.bool();
    }
    scenario
}

/// Whether a call that ended so had such a grant.
fn has_grant(history: &History, state: State, is_such: fn(Option<Grant>) -> bool) -> bool {
    history.fleet.iter().flat_map(|fleet| &fleet.consultations).any(|it| {
        is_such(it.grant.map(|(_, grant)| grant))
            && any_call(history, |call| call.number == it.call && call.state() == state)
    })
}

#[test]
fn a_call_asks_the_fleet_once_and_obeys_it() {
    explore(
        fleets,
        10_000,
        &[
            ("a success after a wait", |history| {
                has_grant(history, State::Succeeded, |grant| grant.is_some_and(|it| !it.wait.is_zero()))
            }),
            ("a success with no coordinator", |history| {
                has_grant(history, State::Succeeded, |it| it.is_none())
            }),
            ("a refusal", |history| {
                has_grant(history, State::Failed, |grant| grant.is_some_and(|it| it.refused))
            }),
        ],
    );
}

#[test]
fn a_round_passes_its_gate_with_a_true_snapshot() {
    explore(
        rounds,
        15_000,
        &[
            ("a shut gate", |history| history.passages.iter().any(|it| it.opens_at.is_none())),
            ("a doubt at the gate", |history| history.passages.iter().any(|it| it.checkpoint.doubtful)),
            ("a second send", |history| history.passages.iter().any(|it| it.checkpoint.attempts > 1)),
        ],
    );
}

#[test]
fn a_driver_that_goes_without_leave_is_caught() {
    assert_caught(fleets, Sabotage::FleetIsSkipped, Rule::FleetIsAskedOnce);
    assert_caught(fleets, Sabotage::GrantsAreIgnored, Rule::FleetIsObeyed);
    assert_caught(rounds, Sabotage::GatesAreIgnored, Rule::NothingPassesAShutGate);
    assert_caught(rounds, Sabotage::CheckpointsForgetDoubt, Rule::CheckpointsAreTrue);
}
