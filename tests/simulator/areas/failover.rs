//! Slow streams and plain answers that are hedged or timed out, at endpoints whose `rewrite` may fail.

use super::any_call;
use super::streams::streams;
use crate::rules::{Rule, is_loser};
use crate::scenario::{Bodies, History, Sabotage, Scenario, assert_caught, explore, one_in, pick};
use crate::world::Call;
use fastrand::Rng;
use resilient_fetch::policy::base::vocabulary::{Effect, State, Verdict};
use serde_json::json;

fn failover(rng: &mut Rng) -> Scenario {
    let mut scenario = streams(rng);
    let has_endpoints = rng.bool();
    for wish in &mut scenario.wishes {
        wish.init["hedge"] =
            (!one_in(rng, 5)).then(|| json!({ "afterMs": pick(rng, &[0, 100, 500]) })).into();
        wish.init["firstContentMs"] = pick(rng, &[None, Some(300), Some(1500)]).into();
        if has_endpoints {
            wish.url = "/chat".into();
        }
    }
    if has_endpoints {
        let endpoint = |host| json!({ "baseUrl": format!("http://{host}.test"), "rewrite": one_in(rng, 3).then_some("fn") });
        scenario.options["endpoints"] = ["home", "standby"].map(endpoint).as_slice().into();
    }
    scenario.options["maxConcurrent"] = pick(rng, &[1, 2, 10, 10]).into();
    if one_in(rng, 4) {
        scenario.server.bodies = Bodies::Plain;
    }
    scenario
}

fn ends_a_race(history: &History, is_won_by_hedge: bool) -> bool {
    let has_lost =
        |call: &Call| call.history.iter().any(|it| is_loser(it) && it.record.hedge != is_won_by_hedge);
    any_call(history, |call| {
        call.state() == State::Succeeded && has_lost(call) && call.history.iter().any(|it| it.record.hedge)
    })
}

fn outlives_a_failed_hedge(history: &History) -> bool {
    any_call(history, |call| match &call.history[..] {
        [hedge, first] => hedge.record.hedge && !is_loser(hedge) && first.record.result == Verdict::Succeeded,
        _ => false,
    })
}

fn skips_a_rewrite(history: &History) -> bool {
    any_call(history, |call| {
        history.wish(call).effect == Effect::Write
            && call.state() == State::Succeeded
            && call.history.iter().any(|entry| entry.is_unrewritten())
    })
}

#[test]
fn one_answer_wins_and_the_other_is_aborted() {
    explore(
        failover,
        20_000,
        &[
            ("a hedge that wins", |history| ends_a_race(history, true)),
            ("a hedge that loses", |history| ends_a_race(history, false)),
            ("a hedge that fails, and leaves the first to succeed", outlives_a_failed_hedge),
            ("a write that moves on from a failed rewrite", skips_a_rewrite),
        ],
    );
}

#[test]
fn a_driver_that_mishandles_a_race_is_caught() {
    assert_caught(failover, Sabotage::NothingIsHeldBack, Rule::EachEventOnce);
    assert_caught(failover, Sabotage::NothingIsAborted, Rule::LosersAreAborted);
    assert_caught(failover, Sabotage::WritesPassForReads, Rule::NoWriteIsHedged);
}
