//! Chooses the endpoint and key for the next request.

use super::{Job, Shared, Upload, throttle};
use crate::policy::base::{Instant, Reason, StoppedBy};
use crate::policy::limits::cooldown::LaneState;
use crate::policy::limits::{Origin, Target, Width};
use std::time::Duration;

/// A wait shorter than this is no reason to go elsewhere.
pub const TOLERANCE: Duration = Duration::from_millis(250);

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

/// The first target that is ready, else the one that is ready soonest. Breakers are judged as they will be `at`.
pub fn choose(job: &Job, at: Instant) -> Choice {
    let (routing, pinned) =
        (&job.progress.routing, job.progress.evidence.pinned().filter(|_| job.plan.run_request.is_none()));
    let (Some(preferred), None) = (routing.preferred(), pinned) else {
        return weigh(job, pinned.unwrap_or_default(), at);
    };
    let choices = job.endpoints().targets_from(preferred).map(|target| weigh(job, target, at));
    let has_failed = |choice: &Choice| routing.barred_until(choice.target).is_some();
    let mut best = None;
    for choice in choices {
        let rank = (choice.refusal.is_some(), expected_at(job, &choice), has_failed(&choice));
        if best.is_none_or(|(least, _)| rank < least) {
            best = Some((rank, choice));
        }
    }
    best.map_or_else(|| weigh(job, Target::default(), at), |(_, choice)| choice)
}

/// Where a request that only asks should go.
pub fn target_now(job: &Job) -> Target {
    choose(job, job.now.steady).target
}

pub fn is_ready(job: &Job, target: Target) -> bool {
    let choice = weigh(job, target, job.now.steady);
    choice.refusal.is_none() && expected_at(job, &choice) <= job.now.steady
}

fn weigh(job: &Job, target: Target, at: Instant) -> Choice {
    let Shared { protection, lanes, origins, .. } = &*job.shared;
    let mut ready_at = job.progress.routing.barred_until(target).unwrap_or(Instant::LONG_AGO);
    if let Some(lane) = lanes.get(throttle::lane_key(job, Width::Resource, target)) {
        ready_at = ready_at.max(lane.cooldown.exhausted_until());
    }
    let refuse = |reason, ready_at, why| Choice { target, ready_at, reason, refusal: Some(why) };
    if job.endpoints().of(target).is_some_and(|it| !it.model.serves(job.caller.model.as_deref())) {
        return refuse(Reason::InvalidRequest, Instant::NEVER, StoppedBy::NotRetryable);
    }
    match protection.endpoints.key(target).map(|key| key.set_aside) {
        // The key of a doubtful attempt has left the pool.
        None if target.key.is_some() => return refuse(Reason::Auth, Instant::NEVER, StoppedBy::NotRetryable),
        Some(Some(aside)) if job.now.steady < aside.until || ready_at == Instant::NEVER => {
            return refuse(aside.reason, ready_at.max(aside.until), StoppedBy::NotRetryable);
        }
        _ if ready_at == Instant::NEVER => {
            return refuse(Reason::QuotaExhausted, ready_at, StoppedBy::NotRetryable);
        }
        _ => {}
    }
    let origin = protection.breaker.and_then(|_| origins.get(throttle::origin_key(job, target)));
    match origin.filter(|origin| !origin.breaker.admits(at)) {
        Some(Origin { breaker, .. }) => {
            let ready_at = breaker.open_until(at).map_or(ready_at, |until| until.max(ready_at));
            refuse(Reason::CircuitOpen, ready_at, StoppedBy::CircuitOpen)
        }
        None => Choice { target, ready_at, reason: Reason::RateLimited, refusal: None },
    }
}

/// When a call there is likely to get through. It only ranks targets.
fn expected_at(job: &Job, Choice { target, ready_at, refusal, .. }: &Choice) -> Instant {
    let now = job.now.steady;
    let is_last_chance =
        job.progress.next_attempt_number() >= job.plan.options.max_attempts || job.upload == Upload::Once;
    let rests_until = match job.endpoints().key(*target).filter(|_| refusal.is_none()) {
        Some(key) if key.set_aside.is_some() && is_last_chance => job.deadline.at(),
        Some(key) => key.rests_until,
        None => now,
    };
    let turn_at = throttle::governor(job, *target).map_or(now, |(_, lane)| {
        let at = lane.cooldown.ready_at(now, throttle::applicant(job, lane));
        match lane.cooldown.state(now) {
            Some(LaneState::Pacing) => at - TOLERANCE,
            // The job may lose its place as the next probe.
            Some(LaneState::Probing) if at > now => job.deadline.at(),
            _ => at,
        }
    });
    let other_turn_at = job.shared.forecast.map_or(now, |forecast| forecast(job, *target));
    now.max(*ready_at).max(rests_until).max(turn_at).max(other_turn_at)
}
