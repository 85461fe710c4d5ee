//! What the jobs of one client share. It is all plain data: on Workers, one request may not touch another's I/O.

pub mod groups;
pub mod memory;
pub mod sessions;

use super::protocol::AttemptId;
use crate::policy::audience::Audience;
use crate::policy::bounded_map::BoundedMap;
use crate::policy::host::Host;
use crate::policy::identity::{BodyDigest, Identifier, Identity, Login};
use crate::policy::options::{ClientOptions, Options, login::LoginOptions, protection::Protection};
use crate::policy::plan::Plan;
use crate::policy::poll::unfinished::UnfinishedJobs;
use crate::policy::protect::hedges::{ContentTimes, HedgeCredit};
use crate::policy::protect::line::{JobKey, Line};
use crate::policy::protect::{Origin, fleet_link::FleetLink, pace::Pace, tally::Tally};
use crate::policy::protect::{answer_times::AnswerTimes, lane::Lane};
use crate::policy::sdk::refusals::Refusals;
use groups::{Group, Notice};
use memory::Memory;
use rustc_hash::{FxHashMap, FxHashSet};
use sessions::Sessions;

pub struct Shared {
    pub host: Host,
    pub defaults: Options,
    pub protection: Protection,
    pub login: LoginOptions,
    pub audience: Audience,
    pub has_observers: bool,

    pub tally: Tally,
    pub origins: BoundedMap<Origin>,
    pub lanes: BoundedMap<Lane>,
    pub answer_times: BoundedMap<AnswerTimes>,
    pub content_times: BoundedMap<ContentTimes>,
    pub hedge_credit: HedgeCredit,
    pub live_jobs: usize,
    /// The jobs that hold a slot.
    pub slots: FxHashSet<JobKey>,
    /// Those that hold another, for a hedge.
    pub second_slots: FxHashSet<JobKey>,
    /// The jobs in any line.
    pub waiting: FxHashSet<JobKey>,
    /// The line for a slot or for the rate limit.
    pub line: Line,
    pub pace: Pace,
    pub fleet: FleetLink,

    /// What `navigator.onLine` last said.
    pub says_offline: bool,

    pub memory: Memory,
    pub unfinished: UnfinishedJobs,
    /// By [`Identity::job`].
    pub groups: FxHashMap<u64, Group>,
    /// The [`Identity::job`] of each write that is running under a chosen id, by its [`Identity::action`].
    pub actions: FxHashMap<u64, u64>,
    pub sdk_refusals: Refusals,
    pub notices: FxHashMap<JobKey, Vec<Notice>>,
    pub sessions: Sessions,

    /// It comes with the first call, as a constructor may not ask for randomness on Workers.
    pub secret: Option<u64>,
    last_serial: u64,
}

impl Shared {
    pub fn new(
        ClientOptions { calls, protection, login, has_observers }: ClientOptions,
        audience: Audience,
        host: Host,
    ) -> Shared {
        Shared {
            host,
            defaults: calls,
            protection,
            login,
            audience,
            has_observers,
            tally: Tally::default(),
            origins: BoundedMap::default(),
            lanes: BoundedMap::default(),
            answer_times: BoundedMap::default(),
            content_times: BoundedMap::default(),
            hedge_credit: HedgeCredit::default(),
            live_jobs: 0,
            second_slots: FxHashSet::default(),
            slots: FxHashSet::default(),
            waiting: FxHashSet::default(),
            line: Line::default(),
            pace: Pace::default(),
            fleet: FleetLink::default(),
            says_offline: false,
            memory: Memory::default(),
            unfinished: UnfinishedJobs::default(),
            groups: FxHashMap::default(),
            actions: FxHashMap::default(),
            sdk_refusals: Refusals::default(),
            notices: FxHashMap::default(),
            sessions: Sessions::default(),
            secret: None,
            last_serial: 0,
        }
    }

    pub fn slots_in_use(&self) -> usize {
        self.slots.len() + self.second_slots.len()
    }

    /// Higher than any before it.
    pub fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    pub fn next_attempt_id(&mut self) -> AttemptId {
        AttemptId(self.next_serial())
    }

    pub fn identifier(&self) -> Identifier<'_> {
        Identifier {
            secret: self.secret.unwrap_or_default(),
            rule: &self.login.rule,
            in_browser: self.host.is_browser(),
            owner_source: self.login.owner,
        }
    }

    pub fn identify(&self, plan: &Plan, login: &Login, body: BodyDigest) -> Identity {
        let identity = self.identifier().identify(plan, login, body);
        let running_keeper = self.groups.get(&identity.job).and_then(|group| group.identity.keeper);
        self.memory.set_apart(identity, running_keeper)
    }
}
