//! What the end of an attempt means for its job. All that an attempt adds to the evidence is added here.

#[cfg(feature = "fleet")]
use super::admission;
use crate::policy::base::{Effect, Instant, Reason, State, StoppedBy, Verdict};
use crate::policy::call::Mode;
use crate::policy::features;
use crate::policy::http::classify::retry_header;
use crate::policy::http::identifier;
use crate::policy::http::transport::{Fault, Rejection};
use crate::policy::job::evidence::ServersWord;
use crate::policy::job::{Answer, Attempt, AttemptEnd, Doubt, Heard, Job, Learned, Outlook, Step, Success};
use crate::policy::job::{body, feedback, permits, report};
use crate::policy::limits::{Health, Target};

pub fn conclude(job: &mut Job, mut end: Box<AttemptEnd>) -> Learned {
    job.progress.last_target = Some(end.attempt.target);
    if !end.is_apps_fault {
        weigh_in_context(job, &mut end);
        tell_client(job, &end);
    }
    permits::report_health(job, Health::Unclear);
    let billed = possibly_billed(job, &end);
    job.progress.add_billed(billed);
    job.progress.outlook = Outlook::Open;
    report::record(job, &end);
    end.attempt.credentials.explain(&mut end.found.cause);

    #[cfg(feature = "failover")]
    if features::failover::runs::has_more_to_stop(job, &mut end) {
        job.last_answer = end.answer;
        return Learned::Nothing;
    }
    // `fetch` gives its response at the headers, and the verdict has to wait for the end of the body.
    if end.found.verdict == Verdict::Succeeded && end.answer.as_ref().is_some_and(Answer::awaits_commit) {
        job.cast_doubt(Some(end.attempt.target));
        (job.progress.cause, job.last_answer) = (end.found.cause, end.answer);
        return Learned::Uncommitted;
    }
    note_evidence(job, &end);
    let learned = match end.found.verdict {
        Verdict::Succeeded => Learned::Applied(Success::Answered),
        Verdict::Accepted => Learned::Accepted { wait: end.found.wait },
        _ => note_failure(job, &end, billed > 0),
    };
    #[cfg(feature = "single-flight")]
    features::single_flight::withdraw_offer(job);
    if end.found.is_failure() || end.found.verdict == Verdict::Accepted && job.plan.mode == Mode::Send {
        job.take_parents_abort();
    }
    job.last_answer = end.answer;
    learned
}

/// `fetch` has thrown: whether the request left, and whether another could fare better.
pub fn conclude_rejection(job: &mut Job, attempt: Attempt, rejection: &Rejection) -> Step<Learned> {
    let (fault, was_redirected) = (rejection.fault(), attempt.redirects.were_followed(rejection.requests));
    // A POST that was saved and redirected to a dead host gives the same error as one that never left.
    let is_first_hop = was_redirected.map_or(job.plan.effect == Effect::Read, |was| !was);
    let (verdict, reason) = match fault {
        Fault::Mistake(_) if was_redirected != Some(true) => (Verdict::Unsent, Reason::InvalidRequest),
        Fault::Unreached | Fault::Untrusted if is_first_hop => (Verdict::Unsent, Reason::Network),
        Fault::Overloaded => (Verdict::Doubtful, Reason::Overloaded),
        _ => (Verdict::Doubtful, Reason::Network),
    };
    let may_go_without_headers =
        job.attempt_headers_may_fail(attempt.target) && job.has_attempts_left() && !job.branches.is_racing();
    let mut end = AttemptEnd::unanswered(attempt, verdict, reason);
    (end.found.retryable, end.error_code) =
        (matches!(fault, Fault::Unreached | Fault::Lost), identifier(&rejection.code));
    match fault {
        Fault::Mistake(message) if verdict == Verdict::Unsent => {
            report::record(job, &end);
            Err(job.refuse(message))
        }
        // The server may be well, so there is no backoff, and nothing is held against it.
        Fault::Lost if may_go_without_headers => {
            report::record(job, &end);
            permits::give_back(job);
            (job.progress.cause, job.progress.withholds_attempt_headers) = (end.found.cause, true);
            Ok(Learned::Mended)
        }
        _ => Ok(conclude(job, end)),
    }
}

/// What an answer means can depend on what the job has been through.
fn weigh_in_context(job: &mut Job, AttemptEnd { found, answer, .. }: &mut AttemptEnd) {
    if let Some(answer @ Answer { head, .. }) = answer.as_ref() {
        // A layer's 499 says only that its own caller left, unless it is passing on a run that was stopped before it began.
        if head.job_state() == Some(State::Cancelled) && (head.is_ok() || job.plan.options.resumable) {
            (found.verdict, found.cause.reason, job.interrupted) =
                (Verdict::Refused, None, Some(StoppedBy::Abort));
        }
        let is_uncommitted = head.is_uncommitted() && !answer.has_ended() && !answer.is_open();
        if is_uncommitted && !found.is_failure() && job.plan.effect.changes_state() {
            let reason = found.cause.reason.unwrap_or(Reason::Incomplete);
            found.fail(Verdict::Doubtful, reason, reason.is_transient());
        }
        // The conflict may be with the job's own earlier copy, unless a ledger has let the request through.
        let conflicts =
            head.status == 409 && found.cause.reason == Some(Reason::Conflict) && !head.is_from_ledger();
        if conflicts && found.verdict == Verdict::Refused && job.progress.evidence.was_doubted() {
            (found.verdict, found.retryable) =
                (Verdict::Doubtful, retry_header(&head.headers) != Some(false));
        }
    }
    let is_cut_by_caller = job.interrupted == Some(StoppedBy::Abort)
        && found.cause.http_status.is_none_or(|status| status < 400);
    if is_cut_by_caller && found.verdict == Verdict::Doubtful {
        found.cause.reason.take_if(|reason| matches!(reason, Reason::Timeout | Reason::Incomplete));
    }
}

fn tell_client(job: &mut Job, end: &AttemptEnd) {
    if !end.found.is_failure() {
        body::note_content(job, &end.attempt);
        job.branches.win();
    }
    #[cfg(feature = "hedge")]
    features::hedge::dismiss_loser(job);
    if job.branches.current.owned == Some(end.attempt.id) {
        #[cfg_attr(not(feature = "fleet"), expect(unused_variables))]
        let feedback = feedback::note_attempt(job, end);
        #[cfg(feature = "fleet")]
        features::fleet::report(job, end, feedback, admission::demand_for_fleet(job, end.attempt.target));
        #[cfg(feature = "meter")]
        features::meter::note_end(job, end);
    }
}

fn possibly_billed(job: &Job, AttemptEnd { found, heard, .. }: &AttemptEnd) -> u32 {
    let own = u32::from(found.verdict == Verdict::Doubtful && *heard == Heard::Part);
    if job.plan.effect == Effect::Generate && found.is_failure() { own.max(found.billed_below) } else { 0 }
}

fn note_evidence(job: &mut Job, AttemptEnd { attempt, found, .. }: &AttemptEnd) {
    let (now, progress) = (job.now.steady, &mut job.progress);
    (progress.cause, progress.retry_at) = (found.cause.clone(), found.wait.map(|wait| now + wait));
    let is_working = found.verdict == Verdict::Accepted || found.running;
    let word = if is_working { ServersWord::Working } else { ServersWord::Nothing };
    let doubt = Doubt { word, ..Doubt::new(now, Some(attempt.target)) };
    match found.verdict {
        Verdict::Succeeded => progress.evidence.note_applied(),
        Verdict::Accepted => progress.evidence.cast_doubt(doubt),
        Verdict::Doubtful if job.plan.effect.changes_state() => progress.evidence.cast_doubt(doubt),
        Verdict::Refused => progress.evidence.note_refusal(found.cause.reason),
        Verdict::Doubtful | Verdict::Unsent => {}
    }
}

fn note_failure(job: &mut Job, end: &AttemptEnd, is_billed: bool) -> Learned {
    #[cfg(feature = "lookup")]
    if features::lookup::fence::weigh_refusal(job, end) {
        job.progress.outlook = Outlook::FreeRepeat;
        return Learned::Mended;
    }
    let refused = None;
    #[cfg(feature = "refresh")]
    let refused = refused.or_else(|| features::refresh::mendable(job, end));
    route_around(job, end, refused.is_some());
    let progress = &mut job.progress;
    let is_too_costly = is_billed && progress.possibly_billed > job.plan.options.max_regenerations;
    if is_too_costly && progress.outlook != Outlook::Hopeless {
        progress.outlook = Outlook::TooCostly;
    }
    let Some(refused) = refused.filter(|_| !job.branches.is_racing()) else { return Learned::Nothing };
    progress.outlook = Outlook::FreeRepeat;
    Learned::Unauthorized(refused)
}

fn route_around(job: &mut Job, end: &AttemptEnd, is_mendable: bool) {
    #[cfg(feature = "failover")]
    if features::failover::note_failure(job, end, is_mendable) {
        return;
    }
    let (AttemptEnd { attempt, found, .. }, progress) = (end, &mut job.progress);
    if found.retryable {
        let key = attempt.target.key.filter(|_| found.cause.reason == Some(Reason::RateLimited));
        let until = progress.retry_at.unwrap_or(Instant::LONG_AGO);
        progress.routing.note_failure(Target { key, ..attempt.target }, until);
    } else {
        progress.outlook = Outlook::Hopeless;
    }
}
