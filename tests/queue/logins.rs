//! What a 401, a new owner and a failing `headers` do to a job and its queue.

use crate::common::{at, ms};
use crate::one_job::{OneJob, ending};
use crate::stored::queued;
use resilient_fetch::policy::base::vocabulary::{Effect, Next, Reason, State, StoppedBy};
use resilient_fetch::policy::call::checkpoint::Snapshot;
use resilient_fetch::policy::queue::*;

fn in_round(record: Record) -> OneJob {
    let mut job = OneJob::new(Settings::default(), record);
    job.take(Purpose::Round).unwrap();
    job
}

fn unauthorized(state: State) -> RoundStatus {
    ending(state, Reason::Auth, Some(401), StoppedBy::NotRetryable)
}

#[test]
fn a_401_to_a_look_up_keeps_the_job_and_its_doubt_and_pauses_the_queue() {
    // The status may be the send's, or none after a crash.
    for http_status in [Some(401), Some(502), None] {
        let mut record = queued(Effect::Write, 1);
        (record.options.has_lookup, record.checkpoint.doubtful) = (true, true);
        let mut job = in_round(record);
        assert!(job.gate(RequestKind::Lookup, true));
        assert_eq!(job.end(RoundStatus { http_status, ..unauthorized(State::Unknown) }), Decision::Pause);
        let status = job.note().status.unwrap().status;
        assert_eq!((status.state, status.next), (State::Pending, Next::SignIn));

        job.now = at(60_000);
        assert_eq!(job.take(Purpose::ImmediateRound), None);
        job.queue.schedule.resume();
        assert!(job.take(Purpose::Round).unwrap().checkpoint.doubtful);
    }
}

#[test]
fn a_pool_with_no_key_left_fails_the_job_and_pauses_nothing() {
    let mut job = in_round(queued(Effect::Write, 1));
    assert_eq!(job.end(RoundStatus { http_status: None, ..unauthorized(State::Failed) }), Decision::Nothing);
    assert_eq!(job.record.stage, Stage::Failed);
}

#[test]
fn a_round_that_is_cut_short_before_it_has_tried_the_new_token_does_not_pause() {
    for interruption in [Progress::Stop, Progress::Fault] {
        let mut job = in_round(queued(Effect::Write, 1));
        assert!(job.gate(RequestKind::Send, true));
        job.tell(Progress::AskingHeaders);
        assert_eq!(job.tell(interruption), Reaction::Abort);
        assert_eq!(job.end(unauthorized(State::Failed)), Decision::Nothing);
        assert_eq!((job.record.stage, job.queue.schedule.is_paused()), (Stage::Queued, false));
    }
}

#[test]
fn a_request_that_is_held_back_for_its_owner_costs_no_attempt_and_no_backoff() {
    let mut job = in_round(queued(Effect::Write, 1));
    assert!(!job.gate(RequestKind::Send, false));
    job.end(ending(State::Failed, Reason::Network, None, StoppedBy::NotRetryable));
    assert_eq!(
        (job.record.stage, job.record.checkpoint.attempts, job.record.due_at),
        (Stage::Queued, 0, at(1))
    );
}

#[test]
fn headers_that_outlast_the_deadline_are_reported_and_the_job_backs_off() {
    let late = ending(State::Failed, Reason::Timeout, None, StoppedBy::Deadline);
    for (progress, reaction) in
        [(Progress::AskingHeaders, Reaction::ReportLateHeaders), (Progress::GotHeaders, Reaction::Nothing)]
    {
        let mut job = in_round(queued(Effect::Write, 1));
        job.tell(Progress::AskingHeaders);
        job.tell(progress);
        assert_eq!(job.tell(Progress::Ended(late.clone())), reaction);
        job.end(late.clone());
        assert!(job.record.stage == Stage::Queued && job.record.due_at.since(job.now) >= ms(1000));
    }
}

#[test]
fn a_round_that_waits_for_a_refresh_keeps_its_place() {
    for (http_status, task) in [(401, None), (429, Some(Task::Abort { job: 0 }))] {
        let mut job =
            OneJob::new(Settings { concurrency: 1, ..Settings::default() }, queued(Effect::Write, 1));
        job.note();
        job.queue.schedule.note(1, Some(queued(Effect::Write, 2)), None, job.now);
        job.queue.schedule.next(Some(job.now), job.now).unwrap();
        job.take(Purpose::Round).unwrap();
        job.tell(Progress::Attempt { http_status: Some(http_status), server_wait: None });
        job.tell(Progress::Resting { snapshot: Snapshot::default(), rest: ms(5000) });
        assert_eq!(job.queue.schedule.next(Some(job.now), job.now), task);
    }
}
