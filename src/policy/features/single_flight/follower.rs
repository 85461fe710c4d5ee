//! A call that finds its id held by the same request.

use super::flight::{Member, Notice, Offer, SharedAnswer};
use super::{can_share, flight, leader};
use crate::policy::base::{Reason, Status};
use crate::policy::call::WaitCause;
use crate::policy::job::claims::{Limits, Sharing};
use crate::policy::job::protocol::{Action, AttemptId, Loan};
use crate::policy::job::task::Pause;
use crate::policy::job::{Answer, Attempt, End, Job, Progress, Reporter, Standing, Step, Task};
use crate::policy::job::{claims, report, timeouts};
use crate::policy::limits::JobKey;

/// What a call is to go on with.
pub enum Handover {
    /// The job cannot be shared.
    Nothing,
    /// It is to be judged.
    Answer(Attempt, Answer),
    /// It is on its way, and this call leads the job now.
    Request(Attempt),
    /// This call leads the job now.
    Progress,
    /// The id is free again.
    Vacancy,
}

/// The notices that a call has yet to read. It is there only while the call follows.
#[derive(Default)]
pub(super) struct Following(pub(super) Vec<Notice>);

pub async fn share(task: &mut Task) -> Step<Handover> {
    if let Some(handover) = join(task)? {
        return Ok(handover);
    }
    task.extensions.insert(Following::default());
    let handover = follow(task).await;
    task.extensions.remove::<Following>();
    handover
}

/// Takes what the leader has learned. A doubt that this call came with outlives the leader's refusals.
fn adopt(job: &mut Job, progress: Progress) {
    let own = std::mem::replace(&mut job.progress, progress);
    if job.progress.evidence.standing() == Standing::NotApplied && own.evidence.doubt().is_some() {
        job.progress.evidence = own.evidence;
    }
    job.progress.start = job.progress.start.earlier(own.start);
}

/// `None` if the call is now waiting for the leader.
fn join(job: &mut Job) -> Step<Option<Handover>> {
    let (key, identity) = (job.key, job.caller.identity);
    flight::remove_member(job, key);
    let Some(claim) = claims::claim_of(job) else { return Ok(Some(Handover::Vacancy)) };
    // To follow a job that was begun afresh would undo this call's own attempts, and their cause.
    let is_behind = claim.status.as_ref().map_or(0, |status| status.attempts) < job.progress.attempts;
    let is_alike = identity.is_some_and(|identity| identity.variant == claim.identity.variant);
    if claim.sharing == Sharing::RuledOut || is_behind || !is_alike || !can_share(job) {
        return Ok(Some(Handover::Nothing));
    }
    let (leader, is_new) = (claim.holder, |id: AttemptId| !job.report.has_logged(id));
    let shared = match flight::of(job).map(|flight| &flight.offer) {
        Some(Offer::Streaming(id)) if is_new(*id) => return Err(End::StreamIsTaken),
        Some(Offer::Taken(id)) if is_new(*id) => return Ok(Some(Handover::Nothing)),
        _ if job.interrupted.is_some() => return Ok(Some(Handover::Nothing)),
        Some(Offer::Open(shared)) if is_new(shared.answer.id) => Some(shared.clone()),
        _ => None,
    };
    take_seat(job, leader, shared.as_ref().map(|shared| shared.answer.id));
    Ok(shared.map(|shared| {
        job.act(Action::Lend(Loan { request: shared.answer.id, from: leader, to: job.key }));
        take_answer(job, &shared)
    }))
}

fn take_seat(job: &mut Job, leader: JobKey, reading: Option<AttemptId>) {
    let member = Member { job: job.key, reading, limits: Limits::of(job) };
    let Some(flight) = flight::open(job) else { return };
    flight.members.push(member);
    let judged = flight.history.last().map(|(_, record)| record.cause.clone());
    let status = claims::claim_mut(job).and_then(|claim| {
        claim.sharing = Sharing::Shared;
        claim.status.clone()
    });
    job.report.reporter = Reporter::Follower;
    job.abandon_last_answer();
    job.act(Action::Join(leader));
    leader::log_history(job);
    status.into_iter().for_each(|status| echo(job, status));
    // A leader that has left may have shown that answer last when it had only its headers.
    let shown = &job.progress.cause.request_id;
    if let Some(judged) = judged.filter(|judged| shown.is_some() && judged.request_id == *shown) {
        job.progress.cause = judged;
    }
}

async fn follow(task: &mut Task) -> Step<Handover> {
    loop {
        for notice in std::mem::take(&mut task.extension::<Following>().0) {
            if let Some(handover) = read(task, notice)? {
                return Ok(handover);
            }
        }
        if let Some(end) = task.inbox.interruption {
            return Err(end.as_leaving());
        }
        task.waiting.pause = Some(Pause { cause: WaitCause::SameId, is_timed: false });
        task.suspend().await;
    }
}

fn read(job: &mut Job, notice: Notice) -> Step<Option<Handover>> {
    match notice {
        Notice::Status(status) => echo(job, *status),
        Notice::Record(id, record) => {
            // No status follows the leader's last attempt. A 401 is no cause while a refresh may mend it.
            if record.cause.reason != Some(Reason::Auth) && !job.report.has_logged(id) {
                job.progress.cause = record.cause.clone();
            }
            leader::quietly(job, |job| report::log(job, id, *record));
        }
        Notice::Lead { .. } => {}
        Notice::Answer(shared) => return Ok(Some(take_answer(job, &shared))),
        Notice::Resume(progress, attempt) => {
            adopt(job, *progress);
            return Ok(Some(attempt.map_or(Handover::Progress, |attempt| take_request(job, *attempt))));
        }
        Notice::Ended(progress, answer, end) => {
            let was_refused = progress.evidence.standing() == Standing::NotApplied;
            adopt(job, *progress);
            job.last_answer = match (job.last_answer.take(), answer) {
                // A read that it gave up may still report, and would be taken for one of the new view's.
                (Some(own), Some(shared)) if own.id == shared.id && !own.is_whole() => Some(own),
                (own, shared) => shared.or(own.filter(Answer::is_stream)),
            };
            // The leader had no doubt to look up.
            if was_refused && job.progress.evidence.doubt().is_some() && job.plan.options.lookup.is_some() {
                return Ok(Some(Handover::Vacancy));
            }
            return Err(end);
        }
        Notice::Vacant(leader) => {
            fill_vacancy(job, *leader);
            return Ok(Some(Handover::Vacancy));
        }
    }
    Ok(None)
}

/// Shows the leader's status as this call's own.
fn echo(job: &mut Job, status: Status) {
    // The call may have its own cause for an attempt that is still under way for the leader.
    if status.attempts > job.progress.attempts || status.cause.reason.is_some() {
        job.progress.cause = status.cause.clone();
    }
    job.progress.attempts = status.attempts;
    leader::quietly(job, |job| report::show(job, status));
}

fn take_answer(job: &mut Job, SharedAnswer { progress, attempt, answer }: &SharedAnswer) -> Handover {
    adopt(job, progress.clone());
    Handover::Answer(take_attempt(job, attempt.clone()), answer.clone())
}

fn take_request(job: &mut Job, attempt: Attempt) -> Handover {
    job.upload.note_sent();
    job.act(Action::Await(attempt.id));
    Handover::Request(take_attempt(job, attempt))
}

fn take_attempt(job: &mut Job, attempt: Attempt) -> Attempt {
    (job.last_answer, job.branches.current.has_content) = (None, false);
    Attempt { times_out_at: timeouts::attempt_ends_at(job, attempt.sent_at), ..attempt }
}

fn fill_vacancy(job: &mut Job, leader: Progress) {
    // A leader that read on in an earlier answer has an older cause than this call's history.
    let has_latest_cause = job.progress.attempts >= leader.attempts && job.progress.cause.reason.is_some();
    // A 401 that the leader was mending is no reason to sign in.
    let last = job.report.logged.last().filter(|last| !last.is_own && last.number >= leader.attempts);
    if let Some(last) = last.filter(|last| last.cause.reason.is_some_and(|reason| reason != Reason::Auth)) {
        job.progress.cause = last.cause.clone();
        job.progress.last_target.iter_mut().for_each(|target| target.endpoint = last.endpoint);
    } else if !leader.evidence.is_applied() && !has_latest_cause {
        job.progress.cause = leader.cause.clone();
    }
    leader::catch_up(&mut job.progress, leader);
}
