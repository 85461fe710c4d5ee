//! Paces calls by what they cost: against the allowances that a server's headers describe, and those that `rateLimit` declares.

pub mod declared;
pub mod stats;

use crate::policy::base::clock::Instant;
use crate::policy::base::vocabulary::{Effect, Reason};
use crate::policy::http::classify::Head;
use crate::policy::http::wait::allowance;
use crate::policy::job::attempt::{Attempt, AttemptEnd};
use crate::policy::job::{Job, feedback, throttle};
use crate::policy::limits::endpoints::Target;
use crate::policy::limits::lane::Width;
use crate::policy::limits::meter::{CallId, Meters};

/// Puts the job in its lane's line, and gives when to look again, if it may not go yet.
pub fn wait_at(job: &mut Job, target: Target) -> Option<Instant> {
    let (now, key) = (job.now.steady, throttle::lane_key(job, Width::Resource, target));
    if job.place.meter_line != Some(key) {
        throttle::leave_meter_line(job);
    }
    let meters = job.shared.lanes.get(key)?.meters.as_ref().filter(|_| job.plan.run_request.is_none())?;
    let ahead = meters.line.position(job.key.0);
    let refusals =
        if job.progress.cause.reason == Some(Reason::RateLimited) { job.progress.attempts } else { 0 };
    let ready_at = if ahead > 0 { Instant::NEVER } else { meters.ready_at(job.demand(), refusals) };
    let until = throttle::next_look(now, ready_at, ahead, &job.shared.host)?;
    // An estimate must not fail a call. If the wait alone would use up its time, the server judges it.
    let allowed = job.plan.limits.shortest();
    if ahead == 0 && job.deadline.at().since(ready_at) <= allowed / 4 && job.time_left() > allowed / 2 {
        return None;
    }
    let waiter = throttle::waiter(job, job.key.0);
    job.shared.lanes.get_mut(key)?.meters.as_mut()?.line.join(waiter);
    job.place.meter_line = Some(key);
    job.progress.cause.reason.get_or_insert(Reason::RateLimited);
    Some(until)
}

/// Whether a job that was refused there goes back to its place in a line, which spreads retries out as jitter would.
pub fn keeps_place(job: &Job, target: Target) -> bool {
    job.progress.cause.reason == Some(Reason::RateLimited)
        && throttle::meters(job, target).is_some_and(|meters| meters.is_pacing(job.now.steady))
}

/// The job's next attempt is about to leave.
pub fn charge(job: &mut Job, target: Target) {
    if job.plan.run_request.is_some() {
        return;
    }
    declared::charge(job, target);
    let (now, demand) = (job.now.steady, job.demand());
    let id = CallId { job: job.key, attempt: job.progress.next_attempt_number() };
    // A model's first answer may be long in coming, and the calls that leave before it count.
    if let Some(meters) = meters_mut(job, target, asks_a_model(job)) {
        meters.note_sent(id, now, demand);
    }
}

pub fn note_headers(job: &mut Job, attempt: &Attempt, head: &Head) {
    let (readings, demand) = (allowance::readings(&head.headers, job.calendar()), job.demand());
    let (id, is_accepted) = (CallId { job: job.key, attempt: attempt.number }, head.status < 400);
    let is_new = throttle::meters(job, attempt.target).is_none();
    if is_new && readings.is_empty() {
        return;
    }
    let Some(meters) = meters_mut(job, attempt.target, true) else { return };
    if is_new {
        meters.note_sent(id, attempt.sent_at, demand);
    }
    meters.note_answer(id, is_accepted, &readings);
    if is_accepted {
        meters.pause.note_accepted(attempt.sent_at);
    }
    let front = meters.line.head();
    job.wake(front);
    if !readings.is_empty() {
        let key = throttle::lane_key(job, Width::Resource, attempt.target);
        feedback::name_lane(job, Width::Resource, key, &attempt.url);
    }
}

pub fn note_end(job: &mut Job, AttemptEnd { attempt, found, .. }: &AttemptEnd) {
    let (now, is_slow) = (job.now.steady, asks_a_model(job));
    if found.is_failure()
        && found.cause.reason == Some(Reason::RateLimited)
        && let Some(meters) = meters_mut(job, attempt.target, found.wait.is_some())
    {
        // With an allowance in sight, a wait is likely to be only what that one call lacked.
        let can_spare = is_slow && meters.allowances().next().is_none();
        meters.pause.note_refused(now, attempt.sent_at, found.wait.unwrap_or_default(), can_spare);
    }
}

fn asks_a_model(job: &Job) -> bool {
    job.plan.effect == Effect::Generate || job.caller.model.is_some()
}

fn meters_mut(job: &mut Job, target: Target, may_make: bool) -> Option<&mut Meters> {
    let key = throttle::lane_key(job, Width::Resource, target);
    if may_make && job.shared.protection.cooldown {
        return Some(job.shared.lanes.entry(key).meters.get_or_insert_default());
    }
    job.shared.lanes.get_mut(key)?.meters.as_deref_mut()
}
