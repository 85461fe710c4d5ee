//! What the jobs of one client share. It is all plain data: on Workers, one request may not touch another's I/O.

use super::claims::Claims;
use super::memory::Memory;
use super::permits::Slots;
use super::{AttemptId, BoxedStep, Job, Task, Unauthorized};
use crate::policy::base::{BoundedMap, Instant};
use crate::policy::call::audience::Audience;
use crate::policy::call::identity::Identifier;
use crate::policy::call::options::ClientOptions;
use crate::policy::call::options::login::LoginOptions;
use crate::policy::call::options::protection::Protection;
use crate::policy::call::{BodyDigest, Identity, Login, Options, Plan};
use crate::policy::http::Host;
use crate::policy::limits::answer_times::AnswerTimes;
use crate::policy::limits::tally::Tally;
use crate::policy::limits::{Lane, Origin, Target};
use anymap3::AnyMap;

/// Gets new credentials after a 401.
pub type Renew = for<'a> fn(&'a mut Task, Unauthorized) -> BoxedStep<'a, ()>;

/// When a line that a feature keeps is likely to let the job go there.
pub type Forecast = fn(&Job, Target) -> Instant;

pub struct Shared {
    pub host: Host,
    pub defaults: Options,
    pub protection: Protection,
    pub login: LoginOptions,
    pub audience: Audience,
    pub has_observers: bool,
    pub renew: Option<Renew>,
    pub forecast: Option<Forecast>,

    pub tally: Tally,
    pub origins: BoundedMap<Origin>,
    pub lanes: BoundedMap<Lane>,
    pub answer_times: BoundedMap<AnswerTimes>,
    pub live_jobs: usize,
    pub slots: Slots,
    /// What `navigator.onLine` last said.
    pub says_offline: bool,
    pub memory: Memory,
    pub claims: Claims,
    /// Each feature's private state.
    pub extensions: AnyMap,

    /// It comes with the first call, as a constructor may not ask for randomness on Workers.
    pub secret: Option<u64>,
    last_serial: u64,
}

impl Shared {
    pub fn new(options: ClientOptions, audience: Audience, host: Host) -> Shared {
        let ClientOptions { calls, protection, login, has_observers } = options;
        Shared {
            host,
            defaults: calls,
            protection,
            login,
            audience,
            has_observers,
            renew: None,
            forecast: None,
            tally: Tally::default(),
            origins: BoundedMap::default(),
            lanes: BoundedMap::default(),
            answer_times: BoundedMap::default(),
            live_jobs: 0,
            slots: Slots::default(),
            says_offline: false,
            memory: Memory::default(),
            claims: Claims::default(),
            extensions: AnyMap::new(),
            secret: None,
            last_serial: 0,
        }
    }

    pub fn extension<State: Default + 'static>(&mut self) -> &mut State {
        self.extensions.entry().or_default()
    }

    /// Higher than any before it.
    pub fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    pub fn next_attempt_id(&mut self) -> AttemptId {
        AttemptId(self.next_serial())
    }

    /// Changes the client's counts, and those of the target's endpoint.
    pub fn count(&mut self, target: Option<Target>, change: &dyn Fn(&mut Tally)) {
        change(&mut self.tally);
        if let Some(endpoint) = target.and_then(|target| self.protection.endpoints.of_mut(target)) {
            change(&mut endpoint.tally);
        }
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
        let running_owner = self.claims.get(&identity).and_then(|claim| claim.identity.stored_owner);
        self.memory.set_apart(identity, running_owner)
    }
}
