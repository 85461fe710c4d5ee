//! What a new job inherits, and how it meets one that is stored.

use crate::common::at;
use crate::stored::{new_job, plan, queued, reread};
use resilient_fetch::policy::base::vocabulary::{Effect, Next, State};
use resilient_fetch::policy::call::checkpoint::{Checkpoint, Recollection};
use resilient_fetch::policy::limits::endpoints::Target;
use resilient_fetch::policy::queue::*;

fn after(state: State, effect: Effect) -> NewJob {
    NewJob {
        earlier: Recollection { state: Some(state), ..Recollection::default() },
        ..new_job(plan(effect))
    }
}

fn over(stored: &Record, fingerprint: &str, job: NewJob) -> NewJob {
    NewJob { existing: Some(ExistingJob { job: stored.into(), fingerprint: fingerprint.into() }), ..job }
}

fn admit(job: &NewJob) -> Admission {
    Queue::new(Settings::default()).admit(job, at(0))
}

fn written(job: &NewJob) -> Option<Record> {
    match admit(job) {
        Admission::Store { change } | Admission::Duplicate { change: Some(change) } => {
            Some(reread(&change.job.into()))
        }
        _ => None,
    }
}

#[test]
fn a_job_is_in_doubt_where_a_repeat_of_the_direct_call_could_do_harm() {
    for (state, doubtful) in [
        (State::Unknown, [false, false, true, true]),
        (State::Pending, [false, false, true, true]),
        (State::Succeeded, [false, false, false, true]),
        (State::Failed, [false; 4]),
    ] {
        let effects = [Effect::Read, Effect::Generate, Effect::Idempotent, Effect::Write];
        assert_eq!(
            effects.map(|effect| written(&after(state, effect)).unwrap().checkpoint.doubtful),
            doubtful
        );
    }
}

#[test]
fn the_doubt_is_stored_with_its_endpoint_and_the_servers_wait() {
    let target = Some(Target { endpoint: Some(1), key: Some(7) });
    let checkpoint = Checkpoint { doubtful: true, accepted: true, target, ..Checkpoint::default() };
    let earlier =
        Recollection { state: Some(State::Unknown), retry_at: Some(at(9000)), checkpoint: Some(checkpoint) };
    let record = written(&NewJob { earlier, ..new_job(plan(Effect::Write)) }).unwrap();
    assert_eq!((record.checkpoint, record.not_before, record.key_since), (checkpoint, at(9000), Some(at(0))));
}

#[test]
fn a_waiting_job_that_is_added_again_takes_a_doubt_that_came_meanwhile() {
    let stored = queued(Effect::Write, 1);
    let again = |stored: &Record, state| written(&over(stored, "1 2", after(state, Effect::Write)));
    let record = again(&stored, State::Unknown).unwrap();
    assert!(record.checkpoint.doubtful && record.order == stored.order);
    assert_eq!((again(&stored, State::Failed), again(&stored, State::Pending)), (None, None));
    assert_eq!(again(&Record { forced: true, ..stored.clone() }, State::Unknown), None);
    assert_eq!(again(&Record { stage: Stage::Succeeded, ..stored }, State::Unknown), None);
}

#[test]
fn a_conflict_says_to_check_unless_the_stored_job_is_unsent() {
    for (stage, next) in [
        (Stage::Queued, Some(Next::FixRequest)),
        (Stage::Sending, Some(Next::CheckStatus)),
        (Stage::Unknown, Some(Next::CheckStatus)),
        (Stage::Succeeded, Some(Next::CheckStatus)),
        (Stage::Failed, None),
    ] {
        let stored = Record { stage, ..queued(Effect::Write, 1) };
        let advice = match admit(&over(&stored, "3 4", new_job(plan(Effect::Write)))) {
            Admission::Conflict { status } => Some(status.status.next),
            _ => None,
        };
        assert_eq!(advice, next, "{stage:?}");
    }
}
