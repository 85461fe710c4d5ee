//! One random schedule: some calls, a server that keeps a ledger, an app, and bad luck.

mod app;
mod explore;
mod gates;
mod sabotage;
mod server;
mod stage;
mod streams;
mod wish;

pub use app::{App, Logins, Luck, Outage, Refreshing, Tokens, token_of, user_of};
pub use explore::{assert_caught, assert_often_seen, explore, schedules};
pub use gates::{Fleet, Passage};
pub use sabotage::Sabotage;
pub use server::{Bodies, Commit, ELSEWHERE, Job, Keys, SETTLE, Server};
pub use streams::{LAST_EVENT, OPENING, events_of};
pub use wish::Wish;

use crate::world::{Call, Exchange, Happening, World};
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::http::host::Runtime;
use serde_json::Value as Json;
use stage::Stage;
use std::rc::Rc;

pub struct Scenario {
    pub runtime: Runtime,
    /// The constructor's.
    pub options: Json,
    /// A call's number is its place here.
    pub wishes: Vec<Wish>,
    pub happenings: Vec<(Instant, Happening)>,
    pub server: Server,
    pub app: App,
}

/// All that happened in a scenario.
pub struct History {
    pub wishes: Vec<Wish>,
    /// Those that ended.
    pub calls: Vec<Call>,
    pub commits: Vec<Commit>,
    pub keys: Keys,
    pub logins: Option<Logins>,
    pub outage: Option<Outage>,
    pub fleet: Option<Fleet>,
    pub passages: Vec<Passage>,
    pub is_idle: bool,
    pub turns: u64,
}

impl Scenario {
    pub fn play(self, sabotage: Option<Sabotage>, rng: &mut Rng) -> History {
        let Scenario { runtime, mut options, wishes, happenings, server, app } = self;
        // Every rule must hold with observers and without.
        if (wishes.len() + happenings.len()) % 2 == 1 {
            options["observers"] = serde_json::json!(["fn"]);
        }
        let specs: Vec<_> = wishes.iter().map(|wish| (wish.at, Rc::new(wish.spec(sabotage)))).collect();
        let stage =
            Stage { wishes, server, app, sabotage, calls: Vec::new(), passages: Vec::new(), rng: rng.fork() };
        let mut world = World::new(options, runtime, stage, rng.u64(..));
        for (number, (at, spec)) in specs.into_iter().enumerate() {
            world.at(at, Happening::Call(spec, number));
        }
        for (at, happening) in happenings {
            world.at(at, happening);
        }
        world.run_until(Instant::NEVER);
        let Stage { wishes, server, app, calls, passages, .. } = world.model;
        History {
            wishes,
            calls,
            commits: server.commits,
            keys: server.keys,
            logins: app.logins,
            outage: app.outage,
            fleet: app.fleet,
            passages,
            is_idle: world.client.is_idle(),
            turns: world.now.turn,
        }
    }
}

impl History {
    pub fn wish(&self, call: &Call) -> &Wish {
        &self.wishes[call.number]
    }

    pub fn sender(&self, exchange: &Exchange) -> Option<&Call> {
        self.calls.iter().find(|call| call.number == exchange.sender)
    }

    pub fn sends(&self) -> impl Iterator<Item = &Rc<Exchange>> {
        self.calls.iter().flat_map(Call::sends)
    }

    /// What was applied under the call's id, for its caller. One that never learned its owner could be anyone's.
    pub fn commits_for<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = &'a Commit> {
        let wish = self.wish(call);
        self.commits.iter().filter(move |Commit { job, .. }| {
            (job.id, job.account.as_deref()) == (wish.id, wish.account)
                && (call.owner.is_none() || job.user == call.owner)
        })
    }
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

pub fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

/// A span of less than `millis`.
pub fn up_to(rng: &mut Rng, millis: u64) -> std::time::Duration {
    std::time::Duration::from_micros(rng.u64(..millis * 1000))
}
