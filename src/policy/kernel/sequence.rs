//! A job, from top to bottom: do something, learn from it, and decide what to do next.

use super::{admission, attempt, claim, finish, prepare, retry};
use crate::policy::base::{Instant, Reason, StatusPhase, StoppedBy};
use crate::policy::call::{Mode, WaitCause};
use crate::policy::features;
use crate::policy::job::step::{End, Learned, Rest, Step, Success, Unauthorized, stop};
use crate::policy::job::{Answer, Job, Outlook, Task, Upload};
use crate::policy::job::{claims, permits, report};
use std::convert::Infallible;
use std::time::Duration;

enum Next {
    /// Take the job's id, or share the job of the call that has it.
    Claim,
    /// After a backoff until then, if there is one.
    Send(Option<Instant>),
    #[cfg(feature = "refresh")]
    Renew(Unauthorized),
    #[cfg(feature = "lookup")]
    LookUp(features::lookup::When),
    #[cfg(feature = "poll")]
    Poll(features::poll::When),
}

pub async fn run(task: &mut Task) {
    let Err(end) = pursue(task).await;
    finish::finish(task, end).await;
}

async fn pursue(task: &mut Task) -> Step<Infallible> {
    prepare::prepare(task).await?;
    let mut next = Next::Claim;
    loop {
        let learned = match next {
            Next::Claim => claim::claim(task).await?,
            Next::Send(backoff) => send(task, backoff).await?,
            #[cfg(feature = "refresh")]
            Next::Renew(refused) => {
                features::refresh::renew(task, refused).await.map(|()| Learned::Mended)?
            }
            #[cfg(feature = "lookup")]
            Next::LookUp(when) => Box::pin(features::lookup::look_up(task, when)).await?,
            #[cfg(feature = "poll")]
            Next::Poll(when) => Box::pin(features::poll::follow(task, when)).await?,
        };
        next = decide(task, learned)?;
    }
}

async fn send(task: &mut Task, backoff: Option<Instant>) -> Step<Learned> {
    task.abandon_last_answer();
    permits::release_slot(task);
    if let Some(until) = backoff {
        report::publish(task, StatusPhase::Backoff, Some(until));
        task.sleep(WaitCause::Backoff, until).await?;
    }
    let target = admission::admit(task).await?;
    #[cfg(feature = "hedge")]
    if task.plan.may_hedge() {
        return Box::pin(features::hedge::race(task, target, attempt::make)).await;
    }
    attempt::make(task, target).await
}

fn decide(job: &mut Job, learned: Learned) -> Step<Next> {
    match (learned, job.interrupted) {
        (Learned::Applied(success), _) => Err(End::Succeeded(success)),
        (Learned::Uncommitted, _) => Err(End::Uncommitted),
        (Learned::Accepted { wait }, _) => follow(job, wait),
        (Learned::Found(answer), _) => take_found(job, answer),
        (_, Some(why)) => stop(why),
        #[cfg(feature = "refresh")]
        (Learned::Unauthorized(refused), _) => Ok(Next::Renew(refused)),
        (Learned::Mended, _) => repeat(job),
        (Learned::LookedUp, _) => Ok(Next::Send(retry::plan(job)?)),
        #[cfg(feature = "lookup")]
        (Learned::Absent(rest), _) => match retry::plan(job) {
            Ok(backoff) => Ok(Next::Send(backoff)),
            Err(_) if rest.can_fence => Ok(Next::LookUp(features::lookup::When::Fence)),
            // One more look, once it has settled, can still turn `unknown` into `failed`.
            Err(why) if why == StoppedBy::UnsafeToRepeat || rest.settled_at < job.deadline.at() => {
                Ok(Next::LookUp(features::lookup::When::After(rest)))
            }
            Err(why) => stop(why),
        },
        _ => recover(job),
    }
}

/// The job has no success yet.
fn recover(job: &mut Job) -> Step<Next> {
    #[cfg(feature = "poll")]
    features::poll::adopt(job);
    let (is_in_doubt, outlook) = (job.progress.evidence.doubt().is_some(), job.progress.outlook);
    if job.has_given_content() {
        return stop(StoppedBy::UnsafeToRepeat);
    } else if !claims::may_send(job) && (is_in_doubt || outlook != Outlook::Hopeless) {
        return Ok(Next::Claim);
    } else if outlook == Outlook::FreeRepeat {
        return repeat(job);
    }
    #[cfg(feature = "poll")]
    if job.progress.operation.is_some() {
        return Ok(Next::Poll(features::poll::When::Now));
    }
    #[cfg(feature = "lookup")]
    if is_in_doubt && job.plan.options.lookup.is_some() {
        return Ok(Next::LookUp(features::lookup::When::Now));
    }
    if is_in_doubt || job.progress.has_tried() {
        match retry::plan(job) {
            #[cfg(feature = "lookup")]
            Err(why) if is_in_doubt && why != StoppedBy::Deadline && features::lookup::take_up_again(job) => {
                Ok(Next::LookUp(features::lookup::When::Now))
            }
            backoff => Ok(Next::Send(backoff?)),
        }
    } else if job.has_attempts_left() {
        Ok(Next::Send(None))
    } else {
        // Only an SDK's own retry has no attempts, and it retries after its timeout.
        job.progress.cause.reason.get_or_insert(Reason::Timeout);
        stop(StoppedBy::Attempts)
    }
}

fn repeat(job: &Job) -> Step<Next> {
    if job.upload == Upload::Spent { stop(StoppedBy::BodyNotReplayable) } else { Ok(Next::Send(None)) }
}

/// A 202 is no failure, so nothing is resent. Its `Retry-After` says when to ask.
fn follow(job: &mut Job, wait: Option<Duration>) -> Step<Next> {
    let is_polled = job.progress.operation.is_some();
    if job.plan.mode != Mode::Send
        || job.interrupted.is_some()
        || !is_polled && job.plan.options.lookup.is_none()
    {
        return Err(End::Accepted);
    } else if !claims::may_send(job) {
        return Ok(Next::Claim);
    }
    job.abandon_last_answer();
    permits::release_slot(job);
    report::publish(job, StatusPhase::Accepted, None);
    match is_polled {
        #[cfg(feature = "poll")]
        true => Ok(Next::Poll(features::poll::When::Accepted { wait })),
        #[cfg(feature = "lookup")]
        false => Ok(Next::LookUp(features::lookup::When::After(Rest::until_asked(wait)))),
        #[cfg(not(all(feature = "poll", feature = "lookup")))]
        _ => Err(End::Accepted),
    }
}

/// For a job that is polled, a look-up has found only that it was accepted.
fn take_found(job: &mut Job, answer: Option<Answer>) -> Step<Next> {
    #[cfg(feature = "poll")]
    if job.plan.poll().is_some() {
        return Ok(Next::Poll(features::poll::When::LookedUp(answer)));
    }
    job.progress.cause = answer.as_ref().map(|answer| answer.head.cause()).unwrap_or_default();
    job.last_answer = answer;
    Err(End::Succeeded(Success::Found))
}
