//! A client's side of fleet-wide limits. A call has one round trip to the coordinator, before its first attempt, so
//! what its attempts learn travels with a later call's question.

use crate::policy::base::{Cause, Instant, Reason, StatusPhase, StoppedBy};
use crate::policy::call::WaitCause;
use crate::policy::http::wait::allowance;
use crate::policy::job::feedback::Feedback;
use crate::policy::job::{Action, AttemptEnd, Event, Job, Step, Task, Wanted, permits, report, route, stop};
use crate::policy::limits::fleet_link::{Charge, Grant, Metering, Question, Report};
use crate::policy::limits::{Demand, Target, Width};
use std::collections::VecDeque;
use std::time::Duration;

/// How long a call waits for the coordinator before it goes on under local limits.
const GRANT_TIMEOUT: Duration = Duration::from_secs(1);
const MOST_REPORTS: usize = 256;
/// An attempt that leaves this long after its time is not where the coordinator's meters have it.
const LATE: Duration = Duration::from_secs(1);

/// What a call asked for, and what it was given, which is nothing if the coordinator was out of reach.
#[derive(Clone, Copy)]
struct Consulted {
    target: Target,
    charge: Option<Charge>,
    grant: Grant,
    goes_at: Instant,
}

/// The reports that no question has carried yet, each with the instant that its ages count from.
#[derive(Default)]
struct Unsent(VecDeque<(Instant, Report)>);

pub fn must_consult(job: &Job) -> bool {
    job.shared.protection.has_fleet && !job.extensions.contains::<Consulted>()
}

/// Whether the coordinator, which hears of every isolate's calls, has found room for this one in the server's allowances.
#[cfg(feature = "meter")]
pub fn is_booked(job: &Job, target: Target) -> bool {
    let is_booked = |it: &Consulted| it.grant.metered && it.target == target && !job.progress.has_tried();
    job.extensions.get().is_some_and(is_booked)
}

/// `demand` is `None` for a call that no allowance is known or likely to cover.
pub async fn consult(task: &mut Task, target: Target, demand: Option<Demand>) -> Step<()> {
    permits::leave_lines(task);
    let (now, left) = (task.now.steady, task.time_left());
    let aged = |(noted_at, report): (Instant, Report)| Report {
        sent_ago: report.sent_ago.saturating_add(now.since(noted_at)),
        ended_ago: now.since(noted_at),
        ..report
    };
    let reports = task.shared.extension::<Unsent>().0.drain(..).map(aged).collect();
    let charge = demand.map(|demand| charge(task, target, demand));
    let (origin, lane) = (task.origin_name(target).into(), lane(task, target));
    task.act(Action::Consult(Question { origin, lane, time_left: Some(left), reports, charge }));
    let until = now + GRANT_TIMEOUT.min(left / 2);
    let Some(Event::Granted(Some(grant))) = task.wait(Wanted::Grant, until).await? else {
        task.extensions.insert(Consulted { target, charge, grant: Grant::default(), goes_at: now });
        task.place.is_under_local_limits = true;
        return Ok(());
    };
    let Grant { wait, reason, refused, .. } = grant;
    let at = task.now.steady + wait;
    task.extensions.insert(Consulted { target, charge, grant, goes_at: at });
    task.progress.cause.reason = task.progress.cause.reason.or(reason);
    if reason == Some(Reason::TooLarge) {
        task.progress.cause = Cause::of(Reason::TooLarge);
        return stop(StoppedBy::NotRetryable);
    } else if refused || at >= task.deadline.at() {
        if reason == Some(Reason::CircuitOpen) && has_standby(task, target, at) {
            return Ok(());
        }
        task.progress.retry_at = Some(at);
        return stop(match reason {
            Some(Reason::CircuitOpen) => StoppedBy::CircuitOpen,
            Some(Reason::QueueFull) => StoppedBy::QueueFull,
            _ => StoppedBy::Deadline,
        });
    } else if !wait.is_zero() {
        report::publish(task, StatusPhase::Waiting, Some(at));
        task.sleep(WaitCause::Limit, at).await?;
    }
    Ok(())
}

pub fn report(job: &mut Job, end: &AttemptEnd, feedback: Feedback, demand: Option<Demand>) {
    if !job.shared.protection.has_fleet {
        return;
    }
    let (now, attempt) = (job.now.steady, &end.attempt);
    let report = Report {
        origin: job.origin_name(attempt.target).into(),
        lane: lane(job, attempt.target),
        ticket: job.extensions.get::<Consulted>().map_or(0.0, |it| it.grant.ticket),
        is_retry: !attempt.is_first,
        health: feedback.health,
        hold: feedback.hold,
        refused: feedback.was_refused,
        sent_ago: now.since(attempt.sent_at),
        ended_ago: Duration::ZERO,
        metering: demand.map(|demand| metering(job, end, demand)),
    };
    let Unsent(reports) = job.shared.extension();
    if reports.len() >= MOST_REPORTS {
        reports.pop_front();
    }
    reports.push_back((now, report));
}

fn metering(job: &mut Job, end: &AttemptEnd, demand: Demand) -> Metering {
    let AttemptEnd { attempt, found, answer, .. } = end;
    let booked = job.extensions.get::<Consulted>().copied().filter(|it| {
        attempt.is_first
            && !attempt.is_hedge
            && it.target == attempt.target
            && attempt.sent_at < it.goes_at + LATE
    });
    let is_limited = found.is_failure() && found.cause.reason == Some(Reason::RateLimited);
    let readings =
        answer.as_ref().map(|it| allowance::readings(&it.head.headers, job.calendar_at(it.received_at)));
    Metering {
        charge: booked.and_then(|it| it.charge).unwrap_or_else(|| charge(job, attempt.target, demand)),
        booked_at: booked.and_then(|it| it.grant.booked_at),
        accepted: answer.as_ref().map(|it| it.head.status < 400),
        readings: readings.unwrap_or_default(),
        limited_for: is_limited.then(|| found.wait.unwrap_or_default()),
        is_slow: job.asks_a_model(),
    }
}

fn charge(job: &mut Job, target: Target, demand: Demand) -> Charge {
    let lane = job.caller.lane.at(Width::Resource, job.origin_name(target), target) as u32;
    Charge { lane, id: job.rng.u32(..), demand }
}

fn lane(job: &Job, target: Target) -> u32 {
    job.caller.lane.for_fleet(job.origin_name(target), target) as u32
}

/// Whether another endpoint can take a job whose own is shut `until` then.
fn has_standby(job: &mut Job, shut: Target, until: Instant) -> bool {
    job.progress.routing.note_failure(Target { key: None, ..shut }, until);
    let choice = route::choose(job, job.now.steady);
    choice.target.endpoint != shut.endpoint && choice.refusal.is_none()
}
