//! A call takes its job's id, and inherits what earlier calls with that id found out.

use super::{attempt, judge};
use crate::policy::base::{Cause, Effect, Reason, StatusPhase, StoppedBy};
use crate::policy::call::{IdSource, Identity, Mode, WaitCause};
use crate::policy::features;
#[cfg(feature = "single-flight")]
use crate::policy::features::single_flight::Handover;
use crate::policy::http::KeyUse;
use crate::policy::job::evidence::{Question, ServersWord, Version};
use crate::policy::job::memory::Known;
use crate::policy::job::progress::Start;
use crate::policy::job::task::POLL;
use crate::policy::job::{Doubt, End, Job, Learned, Reporter, Step, Success, Task, claims, report, route};

pub async fn claim(task: &mut Task) -> Step<Learned> {
    if task.plan.mode == Mode::Check {
        inherit_for_check(task);
    }
    while let Some(identity) = task.caller.identity.filter(|_| !claims::may_send(task)) {
        #[cfg(feature = "lookup")]
        if task.plan.effect == Effect::Idempotent && task.shared.memory.has_applied_another(&identity) {
            features::lookup::set_aside(task);
        }
        match claims::claim_of(task) {
            Some(claim) if claim.identity.request != identity.request => {
                return Err(yield_to_other_request(task, &identity));
            }
            #[cfg(feature = "single-flight")]
            Some(_) => match Box::pin(features::single_flight::share(task)).await? {
                Handover::Answer(attempt, answer) => {
                    return Box::pin(judge::judge(task, attempt, answer)).await;
                }
                Handover::Request(attempt) => return Box::pin(attempt::exchange(task, attempt, None)).await,
                Handover::Progress => break,
                Handover::Vacancy => continue,
                Handover::Nothing => {}
            },
            None if !(task.plan.effect.changes_state() && task.shared.claims.has_same_write(&identity)) => {
                return take(task, identity);
            }
            _ => {}
        }
        go_apart(task).await?;
    }
    Ok(Learned::Nothing)
}

/// A write waits for its turn. Anything else is harmless to make twice.
async fn go_apart(task: &mut Task) -> Step<()> {
    if let Some(why) = task.interrupted {
        return Err(End::Left(why));
    }
    task.report.reporter = Reporter::Separate;
    if !task.plan.effect.changes_state() {
        task.caller.identity = None;
        return Ok(());
    }
    report::publish(task, StatusPhase::Waiting, None);
    let until = task.now.steady + POLL;
    task.wait_for_turn(WaitCause::SameId, until).await.map(drop).map_err(End::as_leaving)
}

fn take(job: &mut Job, identity: Identity) -> Step<Learned> {
    let (effect, is_over) = (job.plan.effect, job.interrupted.is_some());
    job.report.reporter = match job.report.reporter {
        _ if is_over => Reporter::Separate,
        Reporter::Successor => Reporter::Successor,
        _ => Reporter::Leader,
    };
    let is_new = job.plan.id_source == IdSource::Generated && !job.progress.has_tried();
    let known =
        if effect.changes_state() && !is_new { job.shared.memory.recall(&identity) } else { Known::Nothing };
    job.progress.start = known.start_of_job(job.progress.start);
    // A later `check` cannot see that the write went without its key.
    if job.plan.options.resume && job.context(route::target_now(job)).key == KeyUse::Unsent {
        job.progress.start = Start::Keyless;
    }
    match known {
        Known::Applied(ending, _) if effect == Effect::Write => {
            job.progress.cause = Cause { reason: None, ..ending.cause() };
            job.last_answer = None;
            return Ok(Learned::Applied(Success::Remembered));
        }
        Known::OtherApplied if effect == Effect::Write => {
            job.progress.evidence.note_never_sent();
            return Err(end_for_key_conflict(job));
        }
        Known::Applied(_, target) => job.progress.evidence.note_applied_earlier(target),
        // Whoever made the other request, this one may follow it.
        Known::InDoubt(Doubt { question: Question::SameUser, about: Version::Earlier, .. }, _)
            if effect == Effect::Idempotent => {}
        Known::InDoubt(doubt, ending) => inherit_doubt(job, doubt, ending.reason),
        Known::OtherApplied | Known::Failed(_) | Known::Nothing => {}
    }
    if !is_over {
        claims::take(job, identity);
    }
    Ok(Learned::Nothing)
}

/// A request with other content holds the id. This one may still have gone through before it.
fn yield_to_other_request(job: &mut Job, identity: &Identity) -> End {
    let (memory, evidence) = (&job.shared.memory, &mut job.progress.evidence);
    match memory.recall(identity) {
        _ if !job.plan.effect.changes_state() => evidence.note_never_sent(),
        Known::InDoubt(doubt, _)
            if doubt.about != Version::Earlier || memory.has_applied_another(identity) =>
        {
            evidence.cast_doubt(doubt)
        }
        Known::Applied(_, target) => evidence.note_applied_earlier(target),
        _ => {}
    }
    end_for_key_conflict(job)
}

fn end_for_key_conflict(job: &mut Job) -> End {
    job.report.reporter = Reporter::Separate;
    job.progress.cause = Cause::of(Reason::KeyConflict);
    End::Stopped(StoppedBy::NotRetryable)
}

fn inherit_for_check(job: &mut Job) {
    let known =
        job.caller.identity.map(|identity| job.shared.memory.recall_id(&identity)).unwrap_or_default();
    if claims::claim_of(job).is_some() || matches!(known, Known::Applied(..) | Known::OtherApplied) {
        job.report.reporter = Reporter::Separate;
    }
    job.progress.start = known.start_of_job(job.progress.start);
    if let Known::InDoubt(doubt, ending) = known {
        inherit_doubt(job, doubt, ending.reason);
    }
}

fn inherit_doubt(job: &mut Job, mut doubt: Doubt, reason: Option<Reason>) {
    match &job.plan.round {
        Some(round) if round.checkpoint.overruled => return,
        // Another tab may have sent a stored job since.
        Some(_) => doubt.since = job.now.steady,
        None => {}
    }
    // Only the call that had the refusal can vouch for it.
    if doubt.question == Question::UnseenCopy {
        doubt.question = Question::Applied;
    }
    let progress = &mut job.progress;
    progress.evidence.cast_doubt(Doubt { word: doubt.word.min(ServersWord::Accepted), ..doubt });
    progress.cause.reason = match doubt.about {
        _ if doubt.question == Question::SameUser => {
            progress.cause.provider_code = Some("owner_needed".into());
            Some(Reason::KeyConflict)
        }
        Version::Earlier | Version::Uncompared => Some(Reason::KeyConflict),
        // The person may have signed in since.
        _ => reason.filter(|reason| *reason != Reason::Auth),
    };
}
