//! How a job ends: its verdict, what the client keeps of it, and what its caller gets.

use super::{prepare, relay};
use crate::policy::base::{Cause, Instant, Now, Outcome, Reason, State, StatusPhase, StoppedBy};
use crate::policy::call::Mode;
use crate::policy::features;
use crate::policy::job::answer::{Answer, Delivery};
use crate::policy::job::protocol::{Action, CallerResponse, Event};
use crate::policy::job::{End, InFlight, Job, Reporter, Stage, Standing, Success, Task, Wanted};
use crate::policy::job::{claims, observers, permits, report};
use std::time::Duration;

/// Even with no time left, a `fallback` that answers at once is heard.
const SHORTEST_FALLBACK: Duration = Duration::from_millis(1);

pub async fn finish(task: &mut Task, end: End) {
    task.inbox.interruption = None;
    let end = weigh(task, end);
    let mut outcome = judge(task, end);
    permits::give_back(task);
    #[cfg(feature = "refresh")]
    features::refresh::leave(task);

    let mut response = match end {
        End::Succeeded(Success::Read) => CallerResponse::PollResult,
        End::Succeeded(_) => CallerResponse::Empty,
        End::Mistake => CallerResponse::Mistake { message: task.mistake },
        _ => CallerResponse::Nothing,
    };
    if matches!(end, End::Stopped(_)) && outcome.status.state == State::Failed && may_fall_back(task) {
        outcome = Box::pin(fall_back(task, outcome)).await;
        response = if outcome.fallback { CallerResponse::Fallback } else { response };
    }
    observers::close_requests(task);
    report::announce(task, outcome.clone());

    // Behind a stream that the caller already holds, any other kind of answer is of no use.
    let mut answer =
        task.last_answer.take().filter(|answer| answer.is_stream() || task.delivery == Delivery::Nothing);
    let response = answer.as_ref().map_or(response, Answer::response);
    task.act(answer.as_mut().map(Answer::release));
    let whole = match answer {
        Some(answer) if answer.is_open() && task.interrupted.is_none() => {
            relay::relay(task, answer, outcome).await
        }
        answer => answer.is_some_and(|answer| answer.is_whole()),
    };
    permits::release_slot(task);
    observers::close_requests(task);
    task.act(Action::Close { whole });
    task.deliver(response);
}

/// Takes back all that a vanished job holds. If it was only slow, it can still go on.
pub fn let_go(job: &mut Job, now: Now) {
    job.now = now;
    permits::give_back(job);
    permits::release_slot(job);
    #[cfg(feature = "refresh")]
    features::refresh::note_vanished(job);
    if claims::is_holder(job) {
        let evidence = job.progress.evidence;
        doubt_unjudged_send(job);
        release_id(job, End::Fault);
        job.progress.evidence = evidence;
    }
}

/// The end that the job really has.
fn weigh(job: &mut Job, end: End) -> End {
    #[cfg(feature = "single-flight")]
    let end = features::single_flight::leave_job(job, end);
    let progress = &mut job.progress;
    let repeats_a_success =
        matches!(progress.evidence.standing(), Standing::AppliedEarlier(_)) && !progress.has_tried();
    if repeats_a_success && matches!(end, End::Stopped(StoppedBy::Abort | StoppedBy::Deadline)) {
        progress.cause = Cause::default();
        return End::Succeeded(Success::Remembered);
    }
    end
}

fn judge(job: &mut Job, end: End) -> Outcome {
    let (state, phase, stopped_by) = match end {
        End::Succeeded(_) => {
            job.progress.evidence.note_applied();
            job.progress.retry_at = None;
            (State::Succeeded, None, None)
        }
        End::Accepted => (State::Pending, Some(StatusPhase::Accepted), None),
        End::Uncommitted => (State::Pending, Some(StatusPhase::Streaming), None),
        End::Stopped(why) => {
            let state = judge_stop(job, why);
            (state, (state == State::Pending).then_some(StatusPhase::Accepted), Some(why))
        }
        End::Mistake | End::Fault => (judge_breakdown(job, end), None, Some(StoppedBy::NotRetryable)),
        End::Left(why) => return leave(job, why),
        End::StreamIsTaken => {
            (job.report.reporter, job.last_answer) = (Reporter::Separate, None);
            return report::outcome(job, State::Pending, Some(StatusPhase::Streaming), None);
        }
    };
    release_id(job, end);
    report::outcome(job, state, phase, stopped_by)
}

fn judge_stop(job: &mut Job, why: StoppedBy) -> State {
    let state = job.progress.evidence.verdict(why);
    if why == StoppedBy::Deadline && state != State::Pending {
        job.progress.cause.reason.get_or_insert(Reason::Timeout);
    }
    if state == State::Failed {
        #[cfg(feature = "failover")]
        features::failover::recall_first_failure(job);
        #[cfg(feature = "sdk")]
        features::sdk::note_refusal(job);
    }
    state
}

fn judge_breakdown(job: &mut Job, end: End) -> State {
    if end == End::Fault {
        if job.caller.identity.is_none() {
            prepare::doubt_if_id_is_known(job);
        }
        doubt_unjudged_send(job);
    }
    job.progress.cause = Cause::of(if end == End::Fault { Reason::Network } else { Reason::InvalidRequest });
    job.progress.evidence.note_working(false);
    job.last_answer = None;
    job.progress.evidence.verdict(StoppedBy::NotRetryable)
}

/// The caller has had enough of a job that goes on for another.
fn leave(job: &mut Job, why: StoppedBy) -> Outcome {
    (job.report.reporter, job.last_answer) = (Reporter::Follower, None);
    if job.plan.effect.changes_state() && job.progress.evidence.doubt().is_none() {
        job.cast_doubt(None);
    }
    let phase = job.report.phase().or_else(|| claims::claim_of(job)?.status.as_ref()?.phase);
    report::outcome(job, State::Pending, phase.or(Some(StatusPhase::Waiting)), Some(why))
}

fn release_id(job: &mut Job, end: End) {
    #[cfg(feature = "single-flight")]
    features::single_flight::inherit_later_attempts(job);
    #[cfg(feature = "poll")]
    features::poll::remember(job);
    claims::remember(job);
    #[cfg(feature = "single-flight")]
    features::single_flight::disband(job, end);
    claims::release(job);
}

fn doubt_unjudged_send(job: &mut Job) {
    let in_flight = job.branches.current.in_flight.as_ref();
    if let Some(InFlight { attempt, .. }) =
        in_flight.filter(|it| it.stage >= Stage::Sent || it.attempt.redirects.has_hopped())
        && job.plan.effect.changes_state()
        && !job.progress.evidence.is_applied()
    {
        job.cast_doubt(Some(attempt.target));
    }
}

fn may_fall_back(job: &Job) -> bool {
    job.shared.protection.has_fallback
        && job.plan.round.is_none()
        && job.plan.mode != Mode::Check
        && job.delivery == Delivery::Nothing
}

async fn fall_back(task: &mut Task, failure: Outcome) -> Outcome {
    let (stopped_by, soonest) = (failure.stopped_by, task.now.steady + SHORTEST_FALLBACK);
    permits::release_slot(task);
    task.abandon_last_answer();
    task.deadline.spend_reserve();
    task.deadline.extend_to(soonest);
    task.act(Action::FallBack(failure));
    let has_answered =
        matches!(task.wait(Wanted::Fallback, Instant::NEVER).await, Ok(Some(Event::FellBack(true))));

    // A later call with the id may have begun, or ended, meanwhile.
    let is_remembered =
        task.caller.identity.is_some_and(|identity| !task.shared.memory.recall_id(&identity).is_clear());
    if task.report.reporter == Reporter::Leader && (claims::claim_of(task).is_some() || is_remembered) {
        task.report.reporter = Reporter::Separate;
    }
    let outcome =
        Outcome { fallback: has_answered, ..report::outcome(task, State::Failed, None, stopped_by) };
    task.last_answer.take_if(|_| has_answered);
    outcome
}
