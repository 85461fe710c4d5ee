//! The lines in which a job waits for the server's sake: a lane's cool-down, or else the retry budget.

use super::{Job, Outlook};
use crate::policy::base::Instant;
use crate::policy::base::stable_hash::stable_hash;
use crate::policy::http::Host;
use crate::policy::limits::budget::HANDFUL;
use crate::policy::limits::cooldown::{Applicant, LaneState};
use crate::policy::limits::line::Waiter;
use crate::policy::limits::{Lane, LanePass, Line, Origin, Target, Width};
use std::time::Duration;

/// Each holds the key of its lane or origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Throttle {
    Lane(Width, u64),
    Budget(u64),
}

/// That of the job's next request: a poll, once it has been accepted.
pub fn lane_key(job: &Job, width: Width, target: Target) -> u64 {
    let seed = job.caller.lane;
    match job.progress.operation.as_ref().map(|operation| operation.url()) {
        Some(url) => seed.with_path(url.path()).at(width, url.origin(), target),
        None => seed.at(width, job.origin_name(target), target),
    }
}

pub fn origin_key(job: &Job, target: Target) -> u64 {
    stable_hash(0, job.origin_name(target))
}

/// Names the calls that take about as long as this one.
pub fn peers_key(job: &Job, target: Target) -> u64 {
    job.caller.lane.for_answer_times(job.origin_name(target))
}

pub fn origin(job: &mut Job, target: Target) -> &mut Origin {
    let key = origin_key(job, target);
    if job.shared.origins.get(key).is_none() {
        job.shared.origins.entry(key).name = job.origin_name(target).into();
    }
    job.shared.origins.entry(key)
}

/// The narrowest of the job's lanes that holds calls back.
pub fn governor(job: &Job, target: Target) -> Option<(Throttle, &Lane)> {
    let now = job.now.steady;
    for width in Width::NARROWEST_FIRST {
        let key = lane_key(job, width, target);
        match job.shared.lanes.get(key) {
            Some(lane) if lane.cooldown.governs(now, is_retry(job)) => {
                return Some((Throttle::Lane(width, key), lane));
            }
            Some(lane) if lane.cooldown.is_in_the_clear(now) => break,
            _ => {}
        }
    }
    None
}

pub fn waiter(job: &Job, ticket: u64) -> Waiter {
    Waiter { ticket, job: job.key, deadline: job.deadline.at(), attempts: job.progress.attempts }
}

pub fn applicant(job: &Job, lane: &Lane) -> Applicant {
    Applicant {
        ahead: lane.ahead_of(waiter(job, ticket(job))),
        is_retry: is_retry(job),
        time_allowed: job.plan.limits.shortest(),
    }
}

/// Puts the job in the line of its throttle, if it has one. Gives when to look again, if it may not go yet.
pub fn wait_at(job: &mut Job, target: Target) -> Option<Instant> {
    let (now, ticket) = (job.now.steady, ticket(job));
    for width in Width::NARROWEST_FIRST {
        change_lane(job, lane_key(job, width, target), &|lane| lane.cooldown.refresh(now, lane.line.len()));
    }
    let throttle = governor(job, target).map(|(throttle, _)| throttle).or_else(|| budget_of(job, target));
    if throttle != job.place.throttle {
        leave(job);
    }
    let (ready_at, ahead) = match throttle? {
        Throttle::Lane(_, key) => {
            let lane = job.shared.lanes.get(key)?;
            let (applicant, reason) = (applicant(job, lane), lane.cooldown.reason);
            let ready_at = lane.cooldown.ready_at(now, applicant);
            let is_held = lane.cooldown.state(now) == Some(LaneState::Holding);
            if ready_at > now || applicant.ahead > 0 {
                job.progress.cause.reason.get_or_insert(reason);
            }
            job.progress.retry_at = Some(ready_at).filter(|at| is_held && *at > now);
            (ready_at, applicant.ahead)
        }
        Throttle::Budget(_) => {
            let origin = origin(job, target);
            let ahead = origin.line.position(ticket);
            (origin.budget.ready_at(now, ahead), ahead)
        }
    };
    let waiter = waiter(job, ticket);
    job.place.throttle = throttle;
    line(job)?.join(waiter);
    next_look(now, ready_at, ahead, &job.shared.host)
}

/// The job leaves. It counts in its governor's lane and in the narrower ones, or in all if it has none.
pub fn pass(job: &mut Job, target: Target) {
    let now = job.now.steady;
    let widest = match job.place.throttle {
        Some(Throttle::Lane(width, _)) => width,
        Some(Throttle::Budget(_)) => {
            origin(job, target).budget.withdraw(now);
            Width::Account
        }
        None => Width::Account,
    };
    job.place.passes = Width::NARROWEST_FIRST.map(|width| {
        let key = lane_key(job, width, target);
        let lane = job.shared.protection.cooldown.then(|| job.shared.lanes.entry(key))?;
        // A job that is in the clear passes a wider lane's pace by.
        let counts = width == widest && job.place.throttle == Some(Throttle::Lane(width, key))
            || width <= widest && !lane.cooldown.governs(now, true);
        counts.then(|| LanePass { width, key, serial: lane.cooldown.note_sent(now) })
    });
}

pub fn leave(job: &mut Job) {
    let ticket = ticket(job);
    if let Some(line) = line(job) {
        line.leave(ticket);
    }
    let front = job.place.throttle.take().and_then(|throttle| match throttle {
        Throttle::Lane(_, key) => job.shared.lanes.get(key)?.front(),
        Throttle::Budget(key) => job.shared.origins.get(key)?.line.head(),
    });
    job.wake(front);
}

pub fn line(job: &mut Job) -> Option<&mut Line> {
    Some(match job.place.throttle? {
        Throttle::Lane(_, key) => &mut job.shared.lanes.get_mut(key)?.line,
        Throttle::Budget(key) => &mut job.shared.origins.get_mut(key)?.line,
    })
}

/// Changes a lane, and wakes the job at its front if that is news to it.
pub fn change_lane(job: &mut Job, key: u64, change: &dyn Fn(&mut Lane)) {
    let now = job.now.steady;
    let Some(lane) = job.shared.lanes.get_mut(key) else { return };
    let outlook = |lane: &Lane| Some((lane.front()?, lane.cooldown.ready_at(now, Applicant::NEXT)));
    let before = outlook(lane);
    change(lane);
    let front = outlook(lane).filter(|after| Some(*after) != before).map(|(front, _)| front);
    job.wake(front.filter(|front| *front != job.key));
}

/// Whether the request repeats one that failed.
pub fn is_retry(job: &Job) -> bool {
    if job.progress.operation.is_some() { job.pacing.last_told_nothing() } else { job.progress.has_tried() }
}

/// When a waiter should look again, or `None` if it may go. Only the head of a line has a timer, and it wakes the next
/// as it leaves. Where no call may wake another each polls, the nearest most often.
pub fn next_look(now: Instant, ready_at: Instant, ahead: usize, host: &Host) -> Option<Instant> {
    if host.is_workers() {
        (ready_at > now).then(|| ready_at.min(now + Duration::from_millis(5 + 2 * ahead as u64)))
    } else if ahead > 0 {
        Some(Instant::NEVER)
    } else {
        (ready_at > now).then_some(ready_at)
    }
}

fn ticket(job: &Job) -> u64 {
    job.place.poll_ticket.unwrap_or(job.key.0)
}

fn budget_of(job: &Job, target: Target) -> Option<Throttle> {
    let must_pay = job.shared.protection.retry_budget
        && job.progress.operation.is_none()
        && job.progress.outlook == Outlook::Unpaid
        && job.shared.live_jobs > HANDFUL;
    must_pay.then(|| Throttle::Budget(origin_key(job, target)))
}
