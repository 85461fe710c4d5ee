//! Chooses the endpoint and key for the next request.

use crate::policy::clock::Instant;
use crate::policy::job::turn::Turn;
use crate::policy::outgoing::Composer;
use crate::policy::protect::endpoints::Target;
use crate::policy::protect::{Lane, Origin};
use crate::policy::stable_hash::stable_hash;
use crate::policy::vocabulary::{Reason, StoppedBy};

#[derive(Clone, Copy)]
pub struct Choice {
    pub target: Target,
    pub ready_at: Instant,
    /// What holds it back until then.
    pub reason: Reason,
    /// It cannot be waited for.
    pub refusal: Option<StoppedBy>,
}

impl Turn<'_> {
    /// The first target that is ready, else the one that is ready soonest. Breakers are judged as they will be `at`.
    pub fn choose(&self, at: Instant) -> Choice {
        let pinned = self.job.progress.evidence.pinned();
        let (Some(preferred), None) = (self.job.progress.routing.preferred(), pinned) else {
            return self.weigh(pinned.unwrap_or_default(), at);
        };
        let endpoints = &self.shared.protection.endpoints;
        let choices = endpoints.targets_from(preferred).map(|target| self.weigh(target, at));
        let best =
            choices.min_by_key(|choice| (choice.refusal.is_some(), choice.ready_at.max(self.now.steady)));
        best.unwrap_or_else(|| self.weigh(Target::default(), at))
    }

    fn weigh(&self, target: Target, at: Instant) -> Choice {
        let mut ready_at = self.job.progress.routing.barred_until(target).unwrap_or(Instant::LONG_AGO);
        let mut reason = Reason::RateLimited;
        if let Some(Lane { cooldown, .. }) = self.shared.lanes.get(self.lane_key(target)) {
            (ready_at, reason) = (ready_at.max(cooldown.hold_until()), cooldown.reason);
        }
        let set_aside = match self.shared.protection.endpoints.key(target) {
            Some(key) => {
                ready_at = ready_at.max(key.rests_until);
                key.set_aside
            }
            // The key of a doubtful attempt has left the pool.
            None => target.key.map(|_| Reason::Auth),
        };
        if set_aside.is_some() || ready_at == Instant::NEVER {
            let reason = set_aside.unwrap_or(Reason::QuotaExhausted);
            return Choice {
                target,
                ready_at: Instant::NEVER,
                reason,
                refusal: Some(StoppedBy::NotRetryable),
            };
        }
        let origin =
            self.shared.protection.breaker.and_then(|_| self.shared.origins.get(self.origin_key(target)));
        match origin.filter(|origin| !origin.breaker.admits(at)) {
            Some(Origin { breaker, .. }) => Choice {
                target,
                ready_at: breaker.open_until(at).map_or(ready_at, |until| until.max(ready_at)),
                reason: Reason::CircuitOpen,
                refusal: Some(StoppedBy::CircuitOpen),
            },
            None => Choice { target, ready_at, reason, refusal: None },
        }
    }

    pub fn composer(&self, target: Target) -> Composer<'_> {
        let shared = &*self.shared;
        Composer {
            plan: &self.job.plan,
            target,
            endpoints: &shared.protection.endpoints,
            rule: &shared.login.rule,
            host: &shared.host,
        }
    }

    pub fn origin_name(&self, target: Target) -> &str {
        let endpoint = self.shared.protection.endpoints.of(target);
        endpoint.map_or(self.job.plan.destination.url.origin(), |endpoint| &endpoint.origin)
    }

    pub fn origin(&mut self, target: Target) -> &mut Origin {
        let key = self.origin_key(target);
        if self.shared.origins.get(key).is_none() {
            self.shared.origins.entry(key).name = self.origin_name(target).into();
        }
        self.shared.origins.entry(key)
    }

    pub fn lane_key(&self, target: Target) -> u64 {
        self.job.caller.lane.at(self.origin_name(target), target)
    }

    /// `None` with `cooldown` off.
    pub fn lane(&mut self, key: u64) -> Option<&mut Lane> {
        self.shared.protection.cooldown.then(|| self.shared.lanes.entry(key))
    }

    fn origin_key(&self, target: Target) -> u64 {
        stable_hash(0, self.origin_name(target))
    }
}
