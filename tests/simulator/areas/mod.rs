//! The kinds of schedule. Each makes one part of the policy likely to matter, and is held to all of the rules.

mod commits;
mod endpoints;
mod failover;
mod fallback;
mod faults;
mod fingerprints;
mod gates;
mod logins;
mod lookup_functions;
mod promises;
mod sharing;
mod streams;
mod unsent;

use crate::scenario::{App, History, Scenario, Server, Wish, one_in, pick, up_to};
use crate::world::{Call, Happening};
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::{Effect, State};
use resilient_fetch::policy::http::host::Runtime;
use serde_json::json;
use std::time::Duration;

fn any_effect(rng: &mut Rng) -> Effect {
    pick(rng, &[Effect::Read, Effect::Generate, Effect::Idempotent, Effect::Write, Effect::Write])
}

/// Starts the calls at random, together or far apart, with some aborts and jumps of the clock.
fn scenario_of(rng: &mut Rng, mut wishes: Vec<Wish>, spreads: &[u64]) -> Scenario {
    let runtime = if one_in(rng, 5) { Runtime::Workers } else { Runtime::Server };
    // On Workers a waiting call polls, so a long deadline costs thousands of turns.
    let longest =
        if runtime == Runtime::Workers && !one_in(rng, 20) { Duration::from_secs(5) } else { Duration::MAX };
    for wish in &mut wishes {
        wish.deadline = wish.deadline.min(longest);
        let spread = pick(rng, spreads);
        wish.at = Instant::ZERO + up_to(rng, spread);
    }
    let mut happenings = Vec::new();
    if one_in(rng, 3) {
        // One signal may abort several calls at once.
        let spread = pick(rng, &[400, 4000]);
        let at = Instant::ZERO + up_to(rng, spread);
        happenings
            .extend((0..wishes.len()).filter(|_| !one_in(rng, 3)).map(|call| (at, Happening::Abort(call))));
    }
    if one_in(rng, 4) {
        let jump = match rng.u8(..3) {
            0 => Happening::ClockBack(Duration::from_secs(3600)),
            1 => Happening::ClockForward(Duration::from_millis(1500)),
            _ => Happening::ClockForward(Duration::from_secs(3600)),
        };
        happenings.push((Instant::ZERO + up_to(rng, 6000), jump));
    }
    Scenario {
        runtime,
        options: json!({
            "cooldown": rng.bool(),
            "maxConcurrent": pick(rng, &[1, 1, 10]),
            "breaker": rng.bool().then(|| json!({ "failures": 2, "openMs": 2000 })),
        }),
        wishes,
        happenings,
        server: Server::new(rng),
        app: App::default(),
    }
}

fn any_call(history: &History, holds: impl Fn(&Call) -> bool) -> bool {
    history.calls.iter().any(holds)
}

fn ends_as(history: &History, state: State) -> bool {
    any_call(history, |call| call.state() == state)
}
