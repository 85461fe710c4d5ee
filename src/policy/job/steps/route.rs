//! Chooses the endpoint and key for the next request.

use crate::policy::clock::Instant;
use crate::policy::job::{state::upload::Upload, turn::Turn};
use crate::policy::outgoing::Composer;
use crate::policy::protect::endpoints::Target;
use crate::policy::protect::{Origin, cooldown::LaneState, lane::Width};
use crate::policy::stable_hash::stable_hash;
use crate::policy::vocabulary::{Reason, StoppedBy};
use std::time::Duration;

/// A wait shorter than this is no reason to go elsewhere.
const TOLERANCE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct Choice {
    pub target: Target,
    /// It cannot go sooner.
    pub ready_at: Instant,
    /// What holds it back until then.
    pub reason: Reason,
    /// It cannot be waited for.
    pub refusal: Option<StoppedBy>,
}

impl Turn<'_> {
    /// The first target that is ready, else the one that is ready soonest. Breakers are judged as they will be `at`.
    pub fn choose(&self, at: Instant) -> Choice {
        let pinned = self.job.progress.evidence.pinned().filter(|_| self.job.plan.run_request.is_none());
        let (Some(preferred), None) = (self.job.progress.routing.preferred(), pinned) else {
            return self.weigh(pinned.unwrap_or_default(), at);
        };
        let endpoints = &self.shared.protection.endpoints;
        let choices = endpoints.targets_from(preferred).map(|target| self.weigh(target, at));
        let has_failed = |choice: &Choice| self.job.progress.routing.barred_until(choice.target).is_some();
        let best = choices
            .min_by_key(|choice| (choice.refusal.is_some(), self.expected_at(choice), has_failed(choice)));
        best.unwrap_or_else(|| self.weigh(Target::default(), at))
    }

    pub fn is_ready(&self, target: Target) -> bool {
        let choice = self.weigh(target, self.now.steady);
        choice.refusal.is_none() && self.expected_at(&choice) <= self.now.steady
    }

    fn weigh(&self, target: Target, at: Instant) -> Choice {
        let mut ready_at = self.job.progress.routing.barred_until(target).unwrap_or(Instant::LONG_AGO);
        if let Some(lane) = self.shared.lanes.get(self.lane_key(Width::Resource, target)) {
            ready_at = ready_at.max(lane.cooldown.exhausted_until());
        }
        let refuse = |reason, ready_at, why| Choice { target, ready_at, reason, refusal: Some(why) };
        let endpoint = self.shared.protection.endpoints.of(target);
        if endpoint.is_some_and(|endpoint| !endpoint.model.serves(self.job.caller.model.as_deref())) {
            return refuse(Reason::InvalidRequest, Instant::NEVER, StoppedBy::NotRetryable);
        }
        match self.shared.protection.endpoints.key(target).map(|key| key.set_aside) {
            // The key of a doubtful attempt has left the pool.
            None if target.key.is_some() => {
                return refuse(Reason::Auth, Instant::NEVER, StoppedBy::NotRetryable);
            }
            Some(Some(aside)) if self.now.steady < aside.until || ready_at == Instant::NEVER => {
                return refuse(aside.reason, ready_at.max(aside.until), StoppedBy::NotRetryable);
            }
            _ if ready_at == Instant::NEVER => {
                return refuse(Reason::QuotaExhausted, ready_at, StoppedBy::NotRetryable);
            }
            _ => {}
        }
        let origin =
            self.shared.protection.breaker.and_then(|_| self.shared.origins.get(self.origin_key(target)));
        match origin.filter(|origin| !origin.breaker.admits(at)) {
            Some(Origin { breaker, .. }) => {
                let ready_at = breaker.open_until(at).map_or(ready_at, |until| until.max(ready_at));
                refuse(Reason::CircuitOpen, ready_at, StoppedBy::CircuitOpen)
            }
            None => Choice { target, ready_at, reason: Reason::RateLimited, refusal: None },
        }
    }

    /// When a call there is likely to get through. It only ranks targets.
    fn expected_at(&self, Choice { target, ready_at, refusal, .. }: &Choice) -> Instant {
        let now = self.now.steady;
        let key = self.shared.protection.endpoints.key(*target).filter(|_| refusal.is_none());
        let is_last_chance = self.next_attempt_number() >= self.job.plan.options.max_attempts
            || self.job.upload == Upload::Once;
        let rests_until = match key {
            Some(key) if key.set_aside.is_some() && is_last_chance => self.deadline(),
            Some(key) => key.rests_until,
            None => now,
        };
        let turn_at = self.governor(*target).map_or(now, |(_, lane)| {
            let at = lane.cooldown.ready_at(now, self.applicant(lane));
            match lane.cooldown.state(now) {
                Some(LaneState::Pacing) => at - TOLERANCE,
                // The job may lose its place as the next probe.
                Some(LaneState::Probing) if at > now => self.deadline(),
                _ => at,
            }
        });
        now.max(*ready_at).max(rests_until).max(turn_at)
    }

    pub fn composer(&self, target: Target) -> Composer<'_> {
        let shared = &*self.shared;
        Composer {
            plan: &self.job.plan,
            target,
            model: self.job.caller.model.as_deref(),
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

    /// That of the job's next request: a poll, once it has been accepted.
    pub fn lane_key(&self, width: Width, target: Target) -> u64 {
        let seed = self.job.caller.lane;
        match &self.job.progress.operation {
            Some(polled) => {
                let url = &polled.location.url;
                seed.with_path(url.path()).at(width, url.origin(), target)
            }
            None => seed.at(width, self.origin_name(target), target),
        }
    }

    pub fn origin_key(&self, target: Target) -> u64 {
        stable_hash(0, self.origin_name(target))
    }
}
