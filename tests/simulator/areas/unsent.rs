//! Requests that never leave: a connection that is refused, and a browser that says it is offline.

use super::{any_call, any_effect, scenario_of};
use crate::rules::Rule;
use crate::scenario::{History, Outage, Sabotage, Scenario, Wish, assert_caught, explore, pick, up_to};
use crate::world::HOME;
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::Verdict;
use resilient_fetch::policy::http::host::Runtime;

fn one_call(rng: &mut Rng) -> Scenario {
    let effect = any_effect(rng);
    let wish = Wish::random(rng, effect);
    scenario_of(rng, vec![wish], &[1, 3000])
}

fn offline(rng: &mut Rng) -> Scenario {
    let mut scenario = one_call(rng);
    let ends_at = Instant::ZERO + up_to(rng, 30_000);
    scenario.runtime = Runtime::Browser { origin: HOME.into() };
    scenario.app.outage = Some(Outage { ends_at, flag_clears_at: pick(rng, &[ends_at, Instant::NEVER]) });
    scenario.server.health = 100;
    scenario
}

fn write_goes_again_after_an_unsent_attempt(history: &History) -> bool {
    any_call(history, |call| {
        let wish = history.wish(call);
        wish.effect.changes_state()
            && wish.redirect.is_none()
            && call.history.iter().rev().skip(1).any(|entry| entry.record.result == Verdict::Unsent)
    })
}

#[test]
fn a_refused_connection_is_unsent_only_on_the_first_hop() {
    explore(one_call, 10_000, &[("a write that went again", write_goes_again_after_an_unsent_attempt)]);
    assert_caught(one_call, Sabotage::HopsAreNotCounted, Rule::NoFalseVerdict);
}

#[test]
fn a_write_waits_for_the_network_and_not_for_the_flag() {
    explore(
        offline,
        10_000,
        &[
            ("a write sent under a stuck flag", |history| {
                history.outage.unwrap().flag_clears_at == Instant::NEVER && !history.commits.is_empty()
            }),
            ("a write that never left", |history| history.sends().next().is_none()),
        ],
    );
    assert_caught(offline, Sabotage::OfflineIsIgnored, Rule::NoWriteWhileOffline);
    assert_caught(offline, Sabotage::OfflineIsBelieved, Rule::SentOnceConnected);
}
