//! How long one request, and one silence in a body, may take.

use super::{Answer, Attempt, Job};
use crate::policy::base::{Effect, Instant};
use crate::policy::call::Mode;
use crate::policy::call::outgoing::Timeout;
use crate::policy::http::Framing;
use std::time::Duration;

const IDLE: Duration = Duration::from_secs(60);
/// For a body that is often silent, and is lost if it is given up.
const LONG_IDLE: Duration = Duration::from_secs(300);
/// One look-up that hangs must leave time for another.
const SHORTEST_INQUIRY: Duration = Duration::from_secs(2);
const LONGEST_INQUIRY: Duration = Duration::from_secs(30);

pub fn attempt_ends_at(job: &Job, sent_at: Instant) -> Instant {
    match job.plan.options.attempt_timeout {
        Some(timeout) => sent_at + timeout,
        None => leaving_time_to_look_up(job, job.deadline.at(), job.plan.limits.shortest()),
    }
}

/// Once its answer has begun, only limits that were given bound an attempt.
pub fn lift_default(job: &Job, attempt: &mut Attempt) {
    if job.plan.options.attempt_timeout.is_none() && job.deadline.is_default() {
        attempt.times_out_at = leaving_time_to_look_up(job, job.deadline.given(), job.plan.limits.given);
    }
}

/// What the next layer is told.
pub fn timeout_of(job: &Job, attempt: &Attempt) -> Timeout {
    let span = attempt.times_out_at.min(job.deadline.at()).since(attempt.sent_at);
    let bounds_body = job.plan.mode == Mode::Send && job.plan.options.attempt_timeout.is_some();
    if job.deadline.is_default() && !bounds_body { Timeout::Default(span) } else { Timeout::Given(span) }
}

/// When `firstContentMs` ends the attempt.
pub fn content_due_at(job: &Job, attempt: &Attempt) -> Instant {
    let limit = job.plan.options.first_content.filter(|_| !job.branches.current.has_content);
    limit.map_or(Instant::NEVER, |limit| attempt.sent_at + limit)
}

pub fn inquiry_ends_at(job: &Job) -> Instant {
    job.now.steady + (job.time_left() / 2).clamp(SHORTEST_INQUIRY, LONGEST_INQUIRY)
}

/// When a read that begins now has waited too long.
pub fn stalls_at(job: &Job, answer: &Answer) -> Instant {
    let plan = &job.plan;
    let default = if answer.is_resumable {
        IDLE
    } else if answer.is_stream() {
        LONG_IDLE
    } else if plan.limits.has_given() && !plan.guards_any_body {
        return Instant::NEVER;
    } else if plan.effect == Effect::Generate || Framing::of(&answer.head).is_some() {
        LONG_IDLE
    } else {
        IDLE
    };
    job.now.steady + plan.options.idle_timeout.unwrap_or(default)
}

/// A look-up gets a quarter of the time left, not counting what was added for an upload.
fn leaving_time_to_look_up(job: &Job, deadline: Instant, allowed: Duration) -> Instant {
    if !job.plan.can_look_up() || deadline == Instant::NEVER {
        return deadline;
    }
    deadline - deadline.since(job.now.steady).min(allowed) / 4
}
