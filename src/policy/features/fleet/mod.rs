//! A client's side of fleet-wide limits. A call has one round trip to the coordinator, before its first attempt, so
//! what its attempts learn travels with a later call's question.

use crate::policy::base::clock::Instant;
use crate::policy::base::vocabulary::{Reason, StatusPhase, StoppedBy};
use crate::policy::call::observation::WaitCause;
use crate::policy::job::attempt::AttemptEnd;
use crate::policy::job::feedback::Feedback;
use crate::policy::job::protocol::{Action, Event};
use crate::policy::job::report;
use crate::policy::job::step::{Step, stop};
use crate::policy::job::task::{Task, Wanted};
use crate::policy::job::{Job, permits, route};
use crate::policy::limits::endpoints::Target;
use crate::policy::limits::fleet_link::{Grant, Question, Report};
use std::collections::VecDeque;
use std::time::Duration;

/// How long a call waits for the coordinator before it goes on under local limits.
const GRANT_TIMEOUT: Duration = Duration::from_secs(1);
const MOST_REPORTS: usize = 256;

/// What the coordinator gave this call. It is 0 if it gave nothing.
struct Ticket(f64);

/// The reports that no question has carried yet, each with the instant that its ages count from.
#[derive(Default)]
struct Unsent(VecDeque<(Instant, Report)>);

pub fn must_consult(job: &Job) -> bool {
    job.shared.protection.has_fleet && !job.extensions.contains::<Ticket>()
}

pub async fn consult(task: &mut Task, target: Target) -> Step<()> {
    permits::leave_lines(task);
    let (now, left) = (task.now.steady, task.time_left());
    let aged = |(noted_at, report): (Instant, Report)| Report {
        sent_ago: report.sent_ago.saturating_add(now.since(noted_at)),
        ended_ago: now.since(noted_at),
        ..report
    };
    let reports = task.shared.extension::<Unsent>().0.drain(..).map(aged).collect();
    let question = Question {
        origin: task.origin_name(target).into(),
        lane: lane(task, target),
        time_left: Some(left),
        reports,
    };
    task.act(Action::Consult(question));
    let Some(Event::Granted(Some(grant))) =
        task.wait(Wanted::Grant, now + GRANT_TIMEOUT.min(left / 2)).await?
    else {
        task.extensions.insert(Ticket(0.0));
        task.place.is_under_local_limits = true;
        return Ok(());
    };
    let Grant { wait, ticket, reason, refused } = grant;
    task.extensions.insert(Ticket(ticket));
    task.progress.cause.reason = task.progress.cause.reason.or(reason);
    let at = task.now.steady + wait;
    if refused || at >= task.deadline.at() {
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

pub fn report(job: &mut Job, AttemptEnd { attempt, .. }: &AttemptEnd, feedback: Feedback) {
    if !job.shared.protection.has_fleet {
        return;
    }
    let now = job.now.steady;
    let report = Report {
        origin: job.origin_name(attempt.target).into(),
        lane: lane(job, attempt.target),
        ticket: job.extensions.get::<Ticket>().map_or(0.0, |ticket| ticket.0),
        is_retry: !attempt.is_first,
        health: feedback.health,
        hold: feedback.hold,
        refused: feedback.was_refused,
        sent_ago: now.since(attempt.sent_at),
        ended_ago: Duration::ZERO,
    };
    let Unsent(reports) = job.shared.extension();
    if reports.len() >= MOST_REPORTS {
        reports.pop_front();
    }
    reports.push_back((now, report));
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
