//! Chooses the endpoint and key for the next attempt.

use super::{Route, Turn};
use crate::policy::clock::{LONG_AGO, Ms, NEVER};
use crate::policy::plan::Plan;
use crate::policy::protect::endpoints::{Endpoints, Target};
use crate::policy::protect::{Lane, Origin};
use crate::policy::text::hash;
use crate::policy::vocabulary::{Reason, StoppedBy};
use alloc::{string::String, vec::Vec};

pub struct Routing {
    /// The endpoint to try first; `None` for a job with its own origin.
    preferred: Option<usize>,
    /// Where attempts have failed, and until when the server barred each. With no key it is the whole endpoint.
    tried: Vec<(Target, Ms)>,
}

impl Routing {
    pub fn new(plan: &Plan, endpoints: &Endpoints) -> Routing {
        Routing { preferred: plan.origin.is_empty().then(|| endpoints.pick(&plan.job_id)), tried: Vec::new() }
    }

    /// Notes a failure. Unless it was only the key's, the next attempt prefers the next endpoint.
    pub fn note_failure(&mut self, target: Target, barred_until: Ms) {
        match self.tried.iter_mut().find(|(other, _)| *other == target) {
            Some((_, until)) => *until = until.max(barred_until),
            None => self.tried.push((target, barred_until)),
        }
        self.preferred = target.endpoint.map(|index| index + usize::from(target.key.is_none()));
    }

    /// `None` if the job has not failed there.
    pub fn barred_until(&self, target: Target) -> Option<Ms> {
        let covers = |other: Target| other == target || other == Target { key: None, ..target };
        self.tried.iter().filter(|(other, _)| covers(*other)).map(|(_, until)| *until).reduce(f64::max)
    }
}

#[derive(Clone, Copy)]
pub struct Choice {
    pub target: Target,
    pub ready_at: Ms,
    /// What holds it back until then.
    pub reason: Reason,
    /// It cannot be waited for.
    pub refusal: Option<StoppedBy>,
}

impl Turn<'_> {
    /// The first target that is ready, else the one that is ready soonest. Breakers are judged as they will be `at`.
    pub(super) fn choose(&mut self, at: Ms) -> Choice {
        let (Some(preferred), None) = (self.job.routing.preferred, self.job.pinned) else {
            return self.weigh(self.job.pinned.unwrap_or_default(), at);
        };
        let count = self.client.protection.endpoints.0.len().max(1);
        let mut best: Option<Choice> = None;
        for offset in 0..count {
            let endpoint = Target { endpoint: Some((preferred + offset) % count), key: None };
            for key_index in 0.. {
                let pool = self.client.protection.endpoints.of(endpoint);
                let key = pool.and_then(|pool| pool.keys.get(key_index)).map(|key| key.id);
                if key.is_none() && key_index > 0 {
                    break;
                }
                let choice = self.weigh(Target { key, ..endpoint }, at);
                let is_better = |best: Choice| match (choice.refusal.is_some(), best.refusal.is_some()) {
                    (refused, best_refused) if refused != best_refused => best_refused,
                    _ => choice.ready_at < best.ready_at,
                };
                if choice.refusal.is_none() && choice.ready_at <= self.now.steady {
                    return choice;
                } else if best.is_none_or(is_better) {
                    best = Some(choice);
                }
            }
        }
        best.unwrap_or_else(|| self.weigh(Target::default(), at))
    }

    fn weigh(&mut self, target: Target, at: Ms) -> Choice {
        let ready_at = self.job.routing.barred_until(target).unwrap_or(LONG_AGO);
        let mut choice = Choice { target, ready_at, reason: Reason::RateLimited, refusal: None };
        let lane = self.lane_key(target);
        if let Some(lane) = self.client.lanes.get(lane) {
            (choice.ready_at, choice.reason) =
                (ready_at.max(lane.cooldown.hold_until()), lane.cooldown.reason);
        }
        let set_aside = match self.client.protection.endpoints.key(target) {
            Some(key) => {
                choice.ready_at = choice.ready_at.max(key.rests_until);
                key.set_aside
            }
            // The key of a doubtful attempt has left the pool.
            None => target.key.map(|_| Reason::Auth),
        };
        if set_aside.is_some() || choice.ready_at == NEVER {
            let reason = set_aside.unwrap_or(Reason::QuotaExhausted);
            return Choice { target, ready_at: NEVER, reason, refusal: Some(StoppedBy::NotRetryable) };
        }
        if self.client.protection.breaker.is_some()
            && let Some(origin) = self.origin(target)
            && !origin.breaker.admits(at)
        {
            let ready_at = origin.breaker.open_until(at).unwrap_or(LONG_AGO).max(choice.ready_at);
            return Choice {
                target,
                ready_at,
                reason: Reason::CircuitOpen,
                refusal: Some(StoppedBy::CircuitOpen),
            };
        }
        choice
    }

    pub(super) fn route(&mut self, target: Target) -> Route {
        let endpoints = &mut self.client.protection.endpoints;
        Route {
            endpoint: target.endpoint,
            key_index: endpoints.key_index(target),
            with_credentials: endpoints.takes_credentials(target),
            holds_redirects: endpoints.of(target).is_some_and(|endpoint| endpoint.has_private_headers),
        }
    }

    pub(super) fn origin_name(&self, target: Target) -> &String {
        let endpoint = target.endpoint.and_then(|index| self.client.protection.endpoints.0.get(index));
        endpoint.map_or(&self.job.plan.origin, |endpoint| &endpoint.origin)
    }

    pub(super) fn origin(&mut self, target: Target) -> Option<&mut Origin> {
        let key = hash(0, self.origin_name(target));
        if self.client.origins.get(key).is_none() {
            self.client.origins.entry(key)?.name = self.origin_name(target).clone();
        }
        self.client.origins.get(key)
    }

    pub(super) fn lane_key(&self, target: Target) -> u64 {
        let place = (target.endpoint.unwrap_or(0) as u64) << 32 | u64::from(target.key.unwrap_or(0));
        hash(self.job.plan.path ^ self.job.plan.credential.rotate_left(1) ^ place, self.origin_name(target))
    }

    /// `None` with `cooldown` off.
    pub(super) fn lane(&mut self, target: Target) -> Option<&mut Lane> {
        let key = self.lane_key(target);
        if self.client.protection.cooldown { self.client.lanes.entry(key) } else { None }
    }
}
