//! Users who take turns at one client, with two accounts and tokens that expire.

use super::{any_call, any_effect, scenario_of};
use crate::common::{at, ms};
use crate::rules::{Rule, breaches};
use crate::scenario::{History, Logins, Luck, Refreshing, Sabotage, Scenario, Tokens, Wish};
use crate::scenario::{assert_caught, explore, one_in, pick, up_to};
use crate::world::{Call, HOME};
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::{Effect, Next, State};
use resilient_fetch::policy::http::host::Runtime;
use serde_json::json;

pub fn logins(rng: &mut Rng) -> Scenario {
    let effect = any_effect(rng);
    let wish = |_| Wish {
        id: pick(rng, &["action", "action", "other"]),
        account: pick(rng, &[None, None, Some("shop")]),
        ..Wish::random(rng, effect)
    };
    let wishes = (0..4).map(wish).collect();
    let mut scenario = scenario_of(rng, wishes, &[100, 1000, 8000]);
    if one_in(rng, 3) {
        scenario.runtime = Runtime::Browser { origin: HOME.into() };
    }
    let mut users = vec![(Instant::ZERO, "ann")];
    for user in ["bob", "ann", "cem"].into_iter().take(pick(rng, &[0, 0, 1, 2, 3])) {
        users.push((users.last().unwrap().0 + up_to(rng, 2000), user));
    }
    let tokens = match rng.u8(..6) {
        0 => Tokens::AlwaysRefused,
        1 | 2 => Tokens::Expire(up_to(rng, 3000)),
        3 => Tokens::ExpireOnce(Instant::ZERO),
        _ => Tokens::ExpireOnce(Instant::ZERO + up_to(rng, 2000)),
    };
    let logins = Logins {
        header: pick(rng, &["authorization", "x-session"]),
        refreshing: pick(rng, &[Refreshing::Works, Refreshing::Works, Refreshing::MayThrow]),
        throws: pick(rng, &[Luck::Never, Luck::Never, Luck::OneIn(10)]),
        users,
        ..one_user(tokens)
    };
    sign_in(&mut scenario, logins);
    scenario.server.health = pick(rng, &[0, 60]);
    scenario.app.slow_callbacks = pick(rng, &[Luck::Never, Luck::OneIn(2)]);
    scenario
}

fn one_user(tokens: Tokens) -> Logins {
    Logins {
        users: vec![(Instant::ZERO, "ann")],
        header: "authorization",
        tokens,
        refreshing: Refreshing::Works,
        throws: Luck::Never,
        renewals: Vec::new(),
    }
}

fn sign_in(scenario: &mut Scenario, logins: Logins) {
    for callback in ["headers", "owner", "refresh"] {
        scenario.options[callback] = "fn".into();
    }
    scenario.app.logins = Some(logins);
}

/// Eight writes that all leave with the first token, to a healthy server.
fn burst(tokens: Tokens, seed: u64) -> History {
    let rng = &mut Rng::with_seed(seed);
    let wish = |id| Wish { id, init: json!({}), ..Wish::random(rng, Effect::Write) };
    let wishes = ["a", "b", "c", "d", "e", "f", "g", "h"].map(wish).into();
    let mut scenario = scenario_of(rng, wishes, &[1]);
    for wish in &mut scenario.wishes {
        (wish.at, wish.deadline) = (at(0), ms(60_000));
    }
    (scenario.options, scenario.happenings, scenario.server.health) = (json!({}), Vec::new(), 100);
    sign_in(&mut scenario, one_user(tokens));
    let history = scenario.play(None, rng);
    assert!(breaches(&history).is_empty(), "seed {seed}");
    history
}

fn refreshes(history: &History) -> usize {
    history.logins.as_ref().unwrap().renewals.len()
}

fn must_sign_in(call: &Call) -> bool {
    call.outcome.as_ref().unwrap().status.next == Next::SignIn
}

fn serves_several(history: &History) -> bool {
    let is_mended = |call: &&Call| {
        call.state() == State::Succeeded
            && call.sends().any(|send| send.heard().is_some_and(|answer| answer.head.status == 401))
    };
    refreshes(history) == 1 && history.calls.iter().filter(is_mended).count() > 1
}

fn has_one_id_for_two_users(history: &History) -> bool {
    let mut pairs =
        history.commits.iter().flat_map(|one| history.commits.iter().map(move |other| (one, other)));
    pairs.any(|(one, other)| one.job.id == other.job.id && one.job.user != other.job.user)
}

#[test]
fn callers_stay_apart_and_no_write_is_doubled_in_100_000_schedules() {
    explore(
        logins,
        100_000,
        &[
            ("one refresh for several calls", serves_several),
            ("one id applied for two users", has_one_id_for_two_users),
            ("a call to sign in", |history| any_call(history, must_sign_in)),
        ],
    );
}

#[test]
fn one_refresh_serves_all_waiting_calls() {
    for seed in 0..1000 {
        let history = burst(Tokens::ExpireOnce(Instant::ZERO), seed);
        assert_eq!(refreshes(&history), 1, "seed {seed}");
        assert!(history.calls.iter().all(|call| call.state() == State::Succeeded), "seed {seed}");
    }
}

#[test]
fn a_token_that_is_always_refused_costs_one_refresh() {
    for seed in 0..1000 {
        let history = burst(Tokens::AlwaysRefused, seed);
        assert_eq!(refreshes(&history), 1, "seed {seed}");
        assert!(
            history.calls.iter().all(|call| must_sign_in(call) && call.sends().count() == 2),
            "seed {seed}"
        );
    }
}

#[test]
fn a_driver_that_mishandles_logins_is_caught() {
    assert_caught(logins, Sabotage::OwnersAreEqual, Rule::CallersStayApart);
    assert_caught(logins, Sabotage::OwnersAreForgotten, Rule::NoBlindRepeat);
    assert_caught(logins, Sabotage::EachRefusalRefreshes, Rule::NoNeedlessRefresh);
    assert_caught(logins, Sabotage::RefreshIsNotAwaited, Rule::RefreshServesAll);
}
