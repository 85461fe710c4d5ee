//! One id with several bodies, in one page's life or across a reload.

use super::{any_call, scenario_of};
use crate::rules::Rule;
use crate::scenario::{Commit, History, Job, Keys, Luck, SETTLE, Sabotage, Scenario, Wish};
use crate::scenario::{assert_caught, explore, one_in, pick};
use crate::world::{HOME, Moment};
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::{Effect, Reason};

const BODIES: &[&str] = &["first", "first", "edited", "edited", "edited again"];

fn edits(rng: &mut Rng) -> Scenario {
    let effect = pick(rng, &[Effect::Write, Effect::Write, Effect::Idempotent]);
    let wishes =
        (0..rng.u8(2..5)).map(|_| Wish { body: pick(rng, BODIES), ..Wish::random(rng, effect) }).collect();
    let mut scenario = scenario_of(rng, wishes, &[100, 5000, 90_000]);
    scenario.server.keys = pick(rng, &[Keys::Ignored, Keys::Honoured]);
    scenario.server.health = pick(rng, &[0, 40]);
    scenario.app.aborts = pick(rng, &[Luck::Never, Luck::OneIn(30)]);
    if one_in(rng, 3) {
        reload(&mut scenario, rng);
    }
    scenario
}

/// An earlier page sent a version of the write, which only the server's ledger remembers.
fn reload(scenario: &mut Scenario, rng: &mut Rng) {
    scenario.server.keys = Keys::Honoured;
    scenario.server.commits.push(Commit {
        job: Job { id: scenario.wishes[0].id, user: None, account: None },
        body: pick(rng, BODIES),
        origin: HOME.into(),
        sent: Moment::default(),
        applied_at: Instant::ZERO + SETTLE.mul_f64(rng.f64()),
    });
    for wish in &mut scenario.wishes {
        wish.init["resume"] = true.into();
    }
}

fn conflicts(history: &History, has_sent: bool) -> bool {
    any_call(history, |call| {
        call.outcome.as_ref().unwrap().status.cause.reason == Some(Reason::KeyConflict)
            && call.sends().next().is_some() == has_sent
    })
}

#[test]
fn a_changed_body_conflicts_and_never_gets_anothers_success() {
    explore(
        edits,
        20_000,
        &[
            ("a conflict that the client knows of", |history| conflicts(history, false)),
            ("a conflict that the ledger reports", |history| conflicts(history, true)),
        ],
    );
}

#[test]
fn a_driver_that_cannot_tell_bodies_apart_is_caught() {
    assert_caught(edits, Sabotage::DigestsAreEqual, Rule::ChangedBodyConflicts);
    assert_caught(edits, Sabotage::FingerprintsAreLost, Rule::NoFalseVerdict);
}
