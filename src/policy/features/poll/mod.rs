//! Jobs that a server accepts now and finishes later. One is never sent again, and a failed poll is no verdict.

pub mod acceptance;
mod answers;
pub mod conventions;
mod items;
mod joining;
mod looked_up;
mod operation;
pub mod report;
mod unfinished;

use crate::policy::base::{Cause, Instant, Reason, StatusPhase, StoppedBy};
use crate::policy::call::{Subject, WaitCause};
use crate::policy::http::retry_after;
use crate::policy::job::{Answer, Job, Learned, Step, Success, Task, stop};
use crate::policy::job::{permits, report as status, route, throttle};
use crate::policy::limits::Target;
use answers::PollEnd;
pub use joining::{adopt, find_job};
pub use operation::Operation;
use std::time::Duration;
pub use unfinished::remember;

pub enum When {
    Now,
    /// A look-up has found the request applied, and may have given an answer.
    LookedUp(Option<Answer>),
    /// The server has just accepted the job, and may have said when to ask.
    Accepted {
        wait: Option<Duration>,
    },
}

/// The time between two polls.
#[derive(Clone, Copy, Default)]
struct Gap {
    servers_wait: Option<Duration>,
    at_least: Duration,
}

/// Polls the job until it has ended, or there is no point in going on.
pub async fn follow(task: &mut Task, mut when: When) -> Step<Learned> {
    if let When::LookedUp(answer) = &mut when
        && let Some(success) = looked_up::find_job(task, answer.take()).await?
    {
        return Ok(Learned::Applied(success));
    }
    let Some(mut operation) = operation::of(task).cloned() else { return Ok(Learned::Nothing) };
    let mut gap = match when {
        When::Accepted { wait } => Some(Gap { servers_wait: wait, ..Gap::default() }),
        // The server may have named its wait to an earlier call.
        _ if operation.not_before > task.now.steady => {
            Some(Gap { servers_wait: Some(operation.not_before.since(task.now.steady)), ..Gap::default() })
        }
        _ => None,
    };
    loop {
        if let Some(gap) = gap {
            rest(task, &mut operation, gap).await?;
        }
        let target = admit(task).await?;
        let heard = answers::poll(task, &mut operation, target).await?;
        let next = weigh(task, &mut operation, heard);
        operation::set(task, operation.clone());
        match next? {
            Ok(success) => return Ok(Learned::Applied(success)),
            Err(next) => gap = Some(next),
        }
    }
}

async fn rest(task: &mut Task, operation: &mut Operation, Gap { servers_wait, at_least }: Gap) -> Step<()> {
    let (now, deadline) = (task.now.steady, task.deadline.at());
    let at = match servers_wait.filter(|wait| !wait.is_zero()) {
        Some(wait) => now + wait,
        None => task.pacing.before_deadline(now + operation.gap(now).max(at_least), now, deadline),
    };
    operation.not_before = now + servers_wait.unwrap_or_default();
    operation::set(task, operation.clone());
    if servers_wait.is_some() && at >= deadline {
        task.progress.retry_at = Some(at);
        return stop(StoppedBy::Deadline);
    }
    status::publish(task, StatusPhase::Accepted, None);
    task.sleep(WaitCause::Poll, at).await.map(drop)
}

/// A poll takes no slot, but waits in line for its lane's cool-down.
async fn admit(task: &mut Task) -> Step<Target> {
    permits::release_slot(task);
    task.place.poll_ticket = Some(task.shared.next_serial());
    while !task.time_left().is_zero() {
        let target = route::target_now(task);
        let held_until = throttle::wait_at(task, target);
        status::publish(task, StatusPhase::Accepted, None);
        let Some(until) = held_until else {
            throttle::pass(task, target);
            throttle::leave(task);
            task.place.poll_ticket = None;
            return Ok(target);
        };
        task.wait_for_turn(WaitCause::Cooldown, until).await?;
    }
    stop(StoppedBy::Deadline)
}

/// The job's success, or else the gap before the next poll.
fn weigh(job: &mut Job, operation: &mut Operation, heard: PollEnd) -> Step<Result<Success, Gap>> {
    let progress = &mut job.progress;
    let servers_wait = match heard {
        PollEnd::Done(answer, success) => {
            progress.cause = answer.as_ref().map(|answer| answer.head.cause()).unwrap_or_default();
            progress.cause.provider_code = operation.limit.take();
            progress.cause.reason = progress.cause.provider_code.as_ref().map(|_| Reason::Incomplete);
            (operation.progress, job.last_answer) = (operation.progress.and(Some(1.0)), answer);
            return Ok(Ok(success));
        }
        PollEnd::Failed(cause, answer) => return fail(job, cause, answer),
        PollEnd::Running { head, done, cause } => {
            (operation.progress, operation.dead_ends, progress.cause) =
                (done.or(operation.progress), 0, cause);
            // What says "not yet" with a 202 may say no more when it is done.
            if head.status == 202 && operation.subject == Subject::Monitor {
                operation.subject = Subject::Either;
            }
            progress.evidence.note_working(true);
            job.pacing.start_afresh();
            let servers_wait = retry_after(&head.headers, job.calendar());
            return Ok(Err(Gap { servers_wait, ..Gap::default() }));
        }
        PollEnd::Nothing(cause, wait) => {
            progress.cause = cause;
            wait
        }
        // A new job may be unknown to a replica for a moment, so it takes several to give up.
        PollEnd::DeadEnd(cause) => {
            progress.evidence.note_working(false);
            (progress.cause, operation.dead_ends) = (cause, operation.dead_ends + 1);
            if operation.dead_ends >= job.plan.options.max_attempts {
                return stop(StoppedBy::NotRetryable);
            }
            None
        }
    };
    job.pacing.note(None);
    if job.deadline.at() == Instant::NEVER && job.pacing.leads_nowhere() {
        job.progress.evidence.note_working(false);
        return stop(StoppedBy::UnsafeToRepeat);
    }
    Ok(Err(Gap { servers_wait, at_least: job.pacing.next_delay(&job.plan.options.backoff, &mut job.rng) }))
}

/// The server says that the job has failed.
fn fail<T>(job: &mut Job, cause: Cause, answer: Answer) -> Step<T> {
    let progress = &mut job.progress;
    progress.evidence.note_working(false);
    // A write may have been applied in part.
    if !job.plan.effect.changes_state() {
        progress.evidence.rule_out();
    }
    (progress.cause, progress.retry_at, job.last_answer) = (cause, None, Some(answer));
    stop(StoppedBy::NotRetryable)
}

crate::words!(PollFault { PollLocationMissing, PollReadFailed, PollStatusMissing });
