//! What a job says of itself: its statuses, the record of each attempt, and its outcome.

use super::protocol::Loaded;
use super::{Action, Answer, AttemptEnd, AttemptId, Delivery, Job, RequestEvent, observers};
use crate::policy::base::status::advice;
use crate::policy::base::vocabulary::{Effect, Next, Reason, State, StatusPhase, StoppedBy, Verdict};
use crate::policy::base::{AttemptRecord, Cause, Instant, Outcome, Polling, Status};
use crate::policy::call::{IdSource, Mode};
use std::time::Duration;

/// The two clocks tick apart, so one instant can round to neighbouring milliseconds.
const ROUNDING: Duration = Duration::from_millis(2);

/// Who hears a call's statuses beside its own caller: `client.job()` shows one call for each id, and `stats()` counts
/// one outcome for each job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reporter {
    /// It is shown, and counted.
    #[default]
    Leader,
    /// It is counted, but another call is shown for the id.
    Separate,
    /// It shares the job of another call, which is shown and counted.
    Follower,
    /// It is shown, for a shared job that has been counted.
    Successor,
}

#[derive(Default)]
pub struct Reported {
    pub reporter: Reporter,
    pub is_settled: bool,
    /// Its history, less a success of its own.
    pub logged: Vec<Logged>,
    /// The most of a body that `onProgress` has been told of.
    loaded: u64,
    shown: Option<Status>,
    last_logged: AttemptId,
}

pub struct Logged {
    pub request: AttemptId,
    pub number: u32,
    pub endpoint: Option<usize>,
    pub cause: Cause,
    pub is_own: bool,
}

impl Reported {
    pub fn phase(&self) -> Option<StatusPhase> {
        self.shown.as_ref()?.phase
    }

    pub fn has_logged(&self, request: AttemptId) -> bool {
        request <= self.last_logged
    }

    fn is_counted(&self) -> bool {
        matches!(self.reporter, Reporter::Leader | Reporter::Separate)
    }
}

pub fn publish(job: &mut Job, phase: StatusPhase, retry_at: Option<Instant>) {
    let mut status = status(job, State::Pending, Some(phase), retry_at);
    if phase == StatusPhase::Backoff {
        status.retry_at = retry_at.map(|at| job.now.wall_time_of(at));
    }
    show(job, status);
}

/// The last failure stays the job's cause until the request has really left.
pub fn publish_sending(job: &mut Job) {
    let status = Status {
        state: State::Pending,
        phase: Some(StatusPhase::Sending),
        next: Next::Wait,
        attempts: job.progress.next_attempt_number(),
        possibly_billed: job.progress.possibly_billed,
        retry_at: None,
        cause: Cause::default(),
        polling: Polling::default(),
    };
    show(job, status);
}

/// Gives a status to the caller, unless it says nothing new.
pub fn show(job: &mut Job, mut status: Status) {
    let (plan, report) = (&job.plan, &mut job.report);
    if let (Some(at), Some(shown)) =
        (&mut status.retry_at, report.shown.as_ref().and_then(|shown| shown.retry_at))
        && at.since(shown).max(shown.since(*at)) <= ROUNDING
    {
        *at = shown;
    }
    if report.shown.as_ref() == Some(&status) {
        return;
    }
    report.shown = Some(status.clone());
    // A queue speaks for its stored jobs, and a read must not hide what became of a write with its id.
    let hides_a_write = || {
        !plan.effect.changes_state()
            && plan.id_source != IdSource::Generated
            && job.shared.memory.is_a_write(&plan.job_id)
    };
    let on_board = matches!(report.reporter, Reporter::Leader | Reporter::Successor)
        && plan.round.is_none()
        && !hides_a_write();
    job.act(Action::Publish { status, on_board });
}

/// `answer` has not yet been told of the `update`. A body that starts again is silent until it has caught up.
pub fn progress(job: &mut Job, answer: &Answer, update: &RequestEvent) {
    let (true, RequestEvent::Chunk { length, .. }) = (job.plan.options.has_progress, update) else { return };
    let loaded = answer.received().saturating_add(*length);
    if answer.head.is_ok() && answer.is_open() && loaded > job.report.loaded {
        // Across origins a coding is hidden, and shows only when the body outgrows its length.
        let total = answer.head.length().filter(|total| loaded <= *total).map(|total| total as f64);
        job.report.loaded = loaded;
        job.act(Action::Progress(Loaded { loaded: loaded as f64, total }));
    }
}

pub fn record(job: &mut Job, end: &AttemptEnd) {
    let AttemptEnd { attempt, found, error_code, .. } = end;
    let duration = job.now.steady.since(attempt.sent_at);
    let record = AttemptRecord {
        attempt: attempt.number,
        hedge: attempt.is_hedge,
        result: found.verdict,
        cause: found.cause.clone(),
        started_at: (job.now.wall - duration).rounded_up(),
        duration,
        server_wait: found.wait,
        error_code: error_code.clone(),
        endpoint: attempt.target.endpoint,
        key_index: attempt.key_index,
        key_set_aside: end.sets_key_aside(),
        fleet_unreachable: job.place.is_under_local_limits,
        job_id: job.plan.job_id.clone(),
        method: job.plan.method.clone(),
        url: (*attempt.url).into(),
    };
    job.branches.current.in_flight = None;
    observers::record(job, attempt.id, &record);
    log(job, attempt.id, record);
}

/// Adds to the history. A shared attempt may be reported twice, and a hedge may end before an earlier attempt.
pub fn log(job: &mut Job, request: AttemptId, record: AttemptRecord) {
    let (is_own, report) =
        (job.branches.current.owned.take_if(|owned| *owned == request).is_some(), &mut job.report);
    if report.has_logged(request) && !is_own {
        return;
    }
    report.last_logged = report.last_logged.max(request);
    if !is_own || record.result != Verdict::Succeeded {
        let (number, endpoint, cause) = (record.attempt, record.endpoint, record.cause.clone());
        report.logged.push(Logged { request, number, endpoint, cause, is_own });
    }
    job.act(Action::Log { request, record, is_own });
}

pub fn announce(job: &mut Job, outcome: Outcome) {
    if job.report.is_counted() {
        job.shared.count(job.progress.last_target, &|tally| tally.count(&outcome.status));
    }
    job.report.is_settled = true;
    show(job, outcome.status.clone());
    // A queue learns where to poll from a rest, and this round may have taken none.
    if job.plan.round.is_some() && job.progress.operation.is_some() && job.progress.evidence.is_accepted() {
        job.act(Action::Rest(job.snapshot(), Duration::ZERO));
    }
    let gave_up =
        matches!(outcome.status.state, State::Failed | State::Unknown) && job.plan.mode != Mode::Check;
    let checkpoint = job.plan.round.as_ref().map(|_| job.progress.checkpoint());
    job.act(Action::Settle { outcome, checkpoint, gave_up });
}

/// The end of a body has overturned the outcome that was `announced`.
pub fn correct(job: &mut Job, announced: &Outcome, state: State, stopped_by: Option<StoppedBy>) {
    if job.report.is_counted() {
        job.shared.count(job.progress.last_target, &|tally| tally.uncount(&announced.status));
    }
    announce(job, outcome(job, state, None, stopped_by));
}

pub fn outcome(
    job: &Job,
    state: State,
    phase: Option<StatusPhase>,
    stopped_by: Option<StoppedBy>,
) -> Outcome {
    Outcome {
        status: status(job, state, phase, job.progress.retry_at),
        stopped_by,
        endpoint: job.progress.last_target.and_then(|target| target.endpoint),
        retried_above: job.plan.numbering.is_some_and(|parent| !parent.by_sdk),
        fallback: false,
    }
}

fn status(job: &Job, state: State, phase: Option<StatusPhase>, retry_at: Option<Instant>) -> Status {
    let cause = &job.progress.cause;
    let is_generated = job.plan.effect == Effect::Generate
        || job.wants_events() && job.last_answer.as_ref().is_some_and(Answer::is_stream);
    // A refusal that will come again has its own remedy, however much of the answer came first.
    let is_lasting = matches!(cause.reason, Some(Reason::QuotaExhausted | Reason::InvalidRequest))
        || cause.http_status >= Some(400) && cause.reason.is_some_and(|reason| !reason.is_transient());
    let is_cut_short = job.delivery == Delivery::Content && !is_lasting
        || is_generated && cause.reason == Some(Reason::Incomplete);
    let may_regenerate = state == State::Failed && is_cut_short;
    Status {
        state,
        phase,
        next: if may_regenerate { Next::Regenerate } else { advice(state, cause.reason) },
        attempts: job.progress.attempts,
        possibly_billed: job.progress.possibly_billed,
        retry_at: retry_at.filter(|at| *at > job.now.steady).map(|at| job.now.wall_time_of(at)),
        cause: cause.clone(),
        polling: job.progress.operation.as_ref().map(|operation| operation.polling()).unwrap_or_default(),
    }
}
