//! Asks for the rest of a body that was cut or has stalled. It is a GET, so it can start nothing, and it is no attempt.

mod blocks;
pub mod download;
mod protocol;
pub mod range;
mod replay;
pub mod splice;
pub mod stream;

use crate::policy::base::probe::PROBE_EVERY;
use crate::policy::base::{Delays, StatusPhase, StoppedBy, Value};
use crate::policy::call::{Sequel, WaitCause};
use crate::policy::http::Assessment;
use crate::policy::job::request::{Inquiry, Reply};
use crate::policy::job::{Action, Answer, End, Job, Step, Task, report, request, stop};
use std::time::Duration;

/// Reconnects in a row that have brought nothing.
#[derive(Default)]
struct Fruitless {
    count: u32,
    delays: Delays,
}

/// A body that has broken off.
struct Broken<'a> {
    answer: &'a mut Answer,
    sequel: Sequel,
    /// The connection that has ended brought something new.
    has_advanced: bool,
    /// The server has asked for this much between connections.
    shortest_wait: Duration,
}

fn may_reconnect(job: &Job) -> bool {
    job.interrupted.is_none() && !job.branches.is_racing() && job.plan.round.is_none()
}

/// The answer that may have the rest. `None` if the body is to end as it would have with no reconnect.
async fn reconnect(task: &mut Task, broken: Broken<'_>) -> Step<Option<Answer>> {
    match try_to_reconnect(task, broken).await {
        Err(End::Stopped(_)) => Ok(None),
        result => result.map(Some),
    }
}

async fn try_to_reconnect(task: &mut Task, broken: Broken<'_>) -> Step<Answer> {
    let Broken { answer, sequel, has_advanced, shortest_wait } = broken;
    let (is_stream, target, now) =
        (answer.is_stream(), task.progress.last_target.unwrap_or_default(), task.now.steady);
    task.act(answer.abandon());
    if task.deadline.is_paused() {
        task.deadline.renew(now);
    }
    let mut wait = if answer.was_reopened() && !has_advanced {
        wait_after_failure(task, is_stream, None)?
    } else {
        task.extensions.remove::<Fruitless>();
        Duration::ZERO
    };
    loop {
        let at = task.now.steady + wait.max(shortest_wait);
        if task.plan.may_subscribe && is_stream {
            task.deadline.renew(at);
        }
        if at >= task.deadline.at() {
            return stop(StoppedBy::Deadline);
        } else if !task.report.is_settled {
            report::publish(task, StatusPhase::Reconnecting, Some(at));
        }
        task.sleep(WaitCause::Resume, at).await?;

        let reply = request::ask(task, Inquiry::Resume(&sequel), target, sequel.url.clone()).await?;
        let servers_wait = match reply {
            Some(Reply { answer, .. }) if answer.head.status < 400 || answer.head.status == 416 => {
                return Ok(answer);
            }
            Some(Reply { answer, .. }) => {
                task.act(Action::Abandon(answer.id));
                let found = Assessment::of_answer(&answer.head, &Value::Absent, false, task.context(target));
                found.cause.reason.filter(|reason| reason.is_transient()).ok_or(StoppedBy::NotRetryable)?;
                found.wait
            }
            None => None,
        };
        wait = wait_after_failure(task, is_stream, servers_wait)?;
    }
}

fn wait_after_failure(job: &mut Job, is_stream: bool, servers_wait: Option<Duration>) -> Step<Duration> {
    if job.shared.says_offline && servers_wait.is_none() {
        return Ok(PROBE_EVERY);
    }
    let (left, options, progress) = (job.time_left(), &job.plan.options, &mut job.progress);
    let Fruitless { count, delays } = job.extensions.entry().or_default();
    *count += 1;
    // A download may start again instead, and the two must not multiply.
    if !is_stream {
        progress.attempts = progress.attempts.saturating_add(1).min(options.max_attempts);
    }
    if let Some(wait) = servers_wait {
        progress.routing.note_failure(progress.last_target.unwrap_or_default(), job.now.steady + wait);
    }
    let tries = if is_stream { *count } else { progress.attempts };
    match servers_wait {
        _ if tries >= options.max_attempts => stop(StoppedBy::Attempts),
        Some(wait) => Ok(options.backoff.pad(wait, left, &mut job.rng)),
        None => Ok(delays.next(&options.backoff, &mut job.rng)),
    }
}
