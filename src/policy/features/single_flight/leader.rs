//! What the call that leads a job tells the others, and what becomes of the job when that call leaves or ends.

use super::flight::{Member, Notice, Offer, SharedAnswer, outlasts, tell};
use super::{can_share, flight};
use crate::policy::base::{StatusPhase, StoppedBy, Verdict};
use crate::policy::job::claims::Limits;
use crate::policy::job::protocol::{Action, AttemptId, Loan};
use crate::policy::job::{Answer, Attempt, End, InFlight, Job, Progress, Reporter, Stage, Standing, Success};
use crate::policy::job::{claims, permits, report};
use crate::policy::limits::JobKey;
use std::rc::Rc;

/// Passes on what the job has reported since this was last called.
pub fn broadcast(job: &mut Job) {
    let unheard = std::mem::replace(&mut job.actions_shared, job.actions.len())..job.actions.len();
    if unheard.is_empty() || !claims::is_holder(job) {
        return;
    }
    let followers = flight::of(job).map(|flight| flight.followers()).unwrap_or_default();
    for index in unheard {
        match job.actions.get(index) {
            Some(Action::Publish { status, .. }) => {
                let status = status.clone();
                // A later call with the id could not follow the body to another connection.
                if status.phase == Some(StatusPhase::Reconnecting) {
                    close_offer(job);
                }
                for follower in &followers {
                    tell(job, *follower, Notice::Status(Box::new(status.clone())));
                }
                if let Some(claim) = claims::claim_mut(job) {
                    claim.status = Some(status);
                }
            }
            Some(Action::Log { request, record, .. }) if record.result != Verdict::Succeeded => {
                let (id, record) = (*request, record.clone());
                for follower in &followers {
                    tell(job, *follower, Notice::Record(id, Box::new(record.clone())));
                }
                if let Some(flight) = flight::open(job) {
                    flight.history.push((id, record));
                }
            }
            Some(&Action::Release(id)) => {
                flight::open(job).into_iter().for_each(|flight| flight.offer = Offer::Streaming(id))
            }
            _ => {}
        }
    }
}

/// What is reported here came from the flight, and must not go back to it.
pub(super) fn quietly(job: &mut Job, report: impl FnOnce(&mut Job)) {
    broadcast(job);
    report(job);
    job.actions_shared = job.actions.len();
}

/// The leader's answer may be a success. Each follower now judges it for itself.
pub fn offer(job: &mut Job, attempt: &Attempt, answer: &Answer) {
    if answer.head.status >= 400 || !claims::is_holder(job) || !can_share(job) {
        return;
    }
    broadcast(job);
    let (progress, attempt) = (job.progress.clone(), attempt.clone());
    let shared = Rc::new(SharedAnswer { progress, attempt, answer: answer.unread() });
    let Some(flight) = flight::open(job) else { return };
    let followers = flight.followers();
    flight.members.iter_mut().for_each(|member| member.reading = member.reading.or(Some(answer.id)));
    flight.offer = Offer::Open(shared.clone());
    for follower in followers {
        job.act(Action::Lend(Loan { request: answer.id, from: job.key, to: follower }));
        tell(job, follower, Notice::Answer(shared.clone()));
    }
}

/// The attempt has been judged.
pub fn withdraw_offer(job: &mut Job) {
    inherit_later_attempts(job);
    flight::led(job).into_iter().for_each(|flight| flight.offer = Offer::NotYet);
}

/// Leaves a request that is under way to another call, if one will wait for it.
pub fn leave_request(job: &mut Job, end: End) -> End {
    let (End::Stopped(why), Some(claim)) = (end, claims::claim_of(job)) else { return end };
    let Some(InFlight { attempt, stage, .. }) = job.branches.current.sent() else { return end };
    if claim.holder != job.key {
        let is_outlasted = flight::of(job).is_some_and(|flight| flight.has(job.key))
            && outlasts(claim.limits, Limits::of(job), why, &job.progress);
        return if is_outlasted { End::Left(why) } else { end };
    }
    let (attempt, reading) = (attempt.clone(), (*stage > Stage::Sent).then_some(attempt.id));
    let Some(successor) = successor_for(job, reading, why) else { return end };
    hand_over(job, successor, job.report.reporter);
    if reading.is_none() {
        job.act(Action::Lend(Loan { request: attempt.id, from: job.key, to: successor.job }));
        tell(job, successor.job, Notice::Resume(Box::new(job.progress.clone()), Some(Box::new(attempt))));
    }
    End::Left(why)
}

/// Hands a job over between requests, where the reason to stop is only this call's.
pub fn leave_job(job: &mut Job, end: End) -> End {
    broadcast(job);
    let why = match end {
        End::Stopped(why) => why,
        End::Left(_) => {
            flight::remove_member(job, job.key);
            return end;
        }
        _ => return end,
    };
    let Some(successor) = successor_for(job, None, why).filter(|_| !job.has_given_content()) else {
        doubt_if_overtaken(job);
        return end;
    };
    permits::give_back(job);
    permits::release_slot(job);
    hand_over(job, successor, job.report.reporter);
    tell(job, successor.job, Notice::Resume(Box::new(job.progress.clone()), None));
    End::Left(why)
}

/// The job has its verdict.
pub fn disband(job: &mut Job, end: End) {
    broadcast(job);
    let Some(flight) = flight::led(job) else { return flight::remove_member(job, job.key) };
    let is_shared_success =
        matches!(end, End::Succeeded(Success::Answered | Success::Found | Success::Read) | End::Uncommitted);
    if let Some(&successor) =
        flight.members.iter().find(|member| member.reading.is_some() && !is_shared_success)
    {
        let progress = Box::new(job.progress.clone());
        if let Some(flight) = flight::open(job) {
            flight.left_off = Some(progress);
        }
        return hand_over(job, successor, Reporter::Successor);
    }
    for follower in flight::close(job).map(|flight| flight.followers()).unwrap_or_default() {
        let progress = Box::new(job.progress.clone());
        let notice = match end {
            // That this caller has gone, or has seen part of a stream, is no verdict for another.
            End::Stopped(why) if why != StoppedBy::Abort && !job.has_given_content() => {
                Notice::Ended(progress, lend_last_answer(job, follower), end)
            }
            End::Succeeded(Success::Found | Success::Read) => {
                Notice::Ended(progress, lend_last_answer(job, follower), End::Succeeded(Success::Remembered))
            }
            _ => Notice::Vacant(progress),
        };
        tell(job, follower, notice);
    }
}

/// A successor inherits the attempts that were made while it read its answer, and any doubt about them.
pub fn inherit_later_attempts(job: &mut Job) {
    broadcast(job);
    let Some(left_off) = flight::led(job).and_then(|flight| flight.left_off.take()) else { return };
    if left_off.attempts <= job.progress.attempts || job.progress.evidence.is_applied() {
        return;
    }
    log_history(job);
    if !job.has_given_content() {
        (job.progress.cause, job.progress.last_target) = (left_off.cause.clone(), left_off.last_target);
    }
    if let Some(doubt) = left_off.evidence.doubt().filter(|_| job.plan.effect.changes_state()) {
        job.progress.evidence.cast_doubt(doubt);
    }
    catch_up(&mut job.progress, *left_off);
}

/// Adds the shared job's attempts to this call's history.
pub(super) fn log_history(job: &mut Job) {
    quietly(job, |job| {
        for (id, record) in flight::of(job).map(|flight| flight.history.clone()).unwrap_or_default() {
            report::log(job, id, record);
        }
    });
}

/// Takes what a leader that has gone spent, and the waits that it was given.
pub(super) fn catch_up(progress: &mut Progress, leader: Progress) {
    progress.attempts = progress.attempts.max(leader.attempts);
    progress.possibly_billed = progress.possibly_billed.max(leader.possibly_billed);
    (progress.retry_at, progress.routing, progress.delays) = (leader.retry_at, leader.routing, leader.delays);
}

/// The refusal that a call has read may be old news: its job may have sent the write again since.
fn doubt_if_overtaken(job: &mut Job) {
    let progress = &job.progress;
    let may_be_behind = progress.has_tried() && !claims::may_send(job);
    let Some(identity) = job.caller.identity.filter(|_| may_be_behind) else { return };
    let has_gone_on = claims::claim_of(job).is_some_and(|claim| {
        flight::of(job).is_none_or(|flight| !flight.has(job.key))
            || claim.status.as_ref().is_some_and(|status| status.attempts > progress.attempts)
    });
    if job.plan.effect.changes_state()
        && progress.evidence.standing() == Standing::NotApplied
        && (has_gone_on || !job.shared.memory.recall(&identity).is_clear())
    {
        job.cast_doubt(None);
    }
}

fn successor_for(job: &Job, reading: Option<AttemptId>, why: StoppedBy) -> Option<Member> {
    let members = &flight::of(job).filter(|_| claims::is_holder(job))?.members;
    let can_go_on = |other: &Member| outlasts(other.limits, Limits::of(job), why, &job.progress);
    members.iter().copied().find(|other| other.reading == reading && can_go_on(other))
}

fn hand_over(job: &mut Job, successor: Member, reporter: Reporter) {
    broadcast(job);
    // The successor may already have given part of the answer to its caller.
    close_offer(job);
    flight::remove_member(job, successor.job);
    if let Some(claim) = claims::claim_mut(job) {
        (claim.holder, claim.limits) = (successor.job, successor.limits);
    }
    job.shared.slots.pass_on(job.key, successor.job);
    let (owned, breaker) = (job.branches.current.owned.take(), job.branches.current.breaker.take());
    tell(job, successor.job, Notice::Lead { reporter, owned, breaker });
}

fn close_offer(job: &mut Job) {
    if let Some(flight) = flight::led(job)
        && let Offer::Open(shared) = &flight.offer
    {
        flight.offer = Offer::Taken(shared.answer.id);
    }
}

fn lend_last_answer(job: &mut Job, to: JobKey) -> Option<Answer> {
    let answer = job.last_answer.as_ref().filter(|answer| !answer.is_stream())?.unread();
    job.act(Action::Lend(Loan { request: answer.id, from: job.key, to }));
    Some(answer)
}
