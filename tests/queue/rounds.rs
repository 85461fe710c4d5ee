//! What a stored job does in and between its rounds.

use crate::common::{at, ms};
use crate::one_job::{OneJob, ending};
use crate::stored::queued;
use resilient_fetch::policy::base::backoff::Jitter;
use resilient_fetch::policy::base::vocabulary::{Effect, Reason, State, StoppedBy};
use resilient_fetch::policy::queue::*;
use std::time::Duration;

fn write() -> OneJob {
    OneJob::new(Settings::default(), queued(Effect::Write, 1))
}

/// Runs a round that is refused for now, and returns the delay until the next.
fn refuse(job: &mut OneJob, wait: Duration) -> Duration {
    job.now = job.record.due_at;
    job.take(Purpose::Round).unwrap();
    let refusal = ending(State::Failed, Reason::RateLimited, Some(429), StoppedBy::Attempts);
    job.end(RoundStatus { retry_at: Some(job.now + wait), ..refusal });
    job.record.due_at.since(job.now)
}

#[test]
fn rounds_back_off_from_two_seconds_to_five_minutes() {
    let (mut plain, mut jittered) = (write(), write());
    plain.queue.schedule.settings.backoff.jitter = Jitter::None;
    let mut shares = Vec::new();
    for delay in [2, 4, 8, 16, 32, 64, 128, 256, 300, 300].map(Duration::from_secs) {
        assert_eq!(refuse(&mut plain, ms(0)), delay);
        shares.push(refuse(&mut jittered, ms(0)).div_duration_f64(delay));
    }
    assert!(shares.iter().all(|share| (0.5..=1.0).contains(share)) && shares[8] != shares[9], "{shares:?}");
}

#[test]
fn the_servers_wait_is_a_floor_even_for_a_round_that_skips_the_backoff() {
    let mut job = write();
    assert!((ms(600_000)..=ms(900_000)).contains(&refuse(&mut job, ms(600_000))));
    for (now, begins) in [(599_999, false), (600_000, true)] {
        job.now = at(now);
        assert_eq!(job.take(Purpose::ImmediateRound).is_some(), begins);
    }
}

#[test]
fn a_round_cannot_send_for_a_later_job_with_its_id() {
    for (order, is_its_own) in [(1, true), (2, false)] {
        let mut job = write();
        job.take(Purpose::Round).unwrap();
        job.record = queued(Effect::Write, order);
        assert_eq!(job.note().aborts_round, !is_its_own);
        assert_eq!(job.gate(RequestKind::Send, true), is_its_own);
    }
}

#[test]
fn a_key_or_job_that_gets_too_old_in_mid_round_shuts_the_gate() {
    let mut doubtful = queued(Effect::Idempotent, 1);
    (doubtful.checkpoint.doubtful, doubtful.key_since) = (true, Some(at(0)));
    let unsent = Record { expires_at: at(5000), ..queued(Effect::Write, 1) };
    for record in [doubtful, unsent] {
        for (now, is_open) in [(4999, true), (5000, false)] {
            let mut job = OneJob::new(Settings { key_life: ms(5000), ..Settings::default() }, record.clone());
            job.now = at(4000);
            job.take(Purpose::Round).unwrap();
            job.now = at(now);
            assert_eq!(job.gate(RequestKind::Send, true), is_open);
        }
    }
}

#[test]
fn a_clock_set_back_does_not_stretch_a_backoff() {
    let mut job = write();
    (job.record.decided_at, job.record.due_at) = (at(3_600_000), at(3_602_000));
    for (now, begins) in [(3_601_000, false), (1000, true)] {
        job.now = at(now);
        assert_eq!(job.take(Purpose::Round).is_some(), begins);
    }
}

#[test]
fn stop_aborts_a_round_only_while_nothing_is_in_flight() {
    let mut job = write();
    job.take(Purpose::Round).unwrap();
    assert!(job.gate(RequestKind::Send, true));
    assert_eq!(job.tell(Progress::Stop), Reaction::Nothing);
    assert_eq!(job.tell(Progress::AskingHeaders), Reaction::Abort);
}

#[test]
fn a_round_that_a_send_waits_for_leaves_time_to_store_its_outcome() {
    let plan = write().take(Purpose::Round).unwrap();
    let deadlines = [20_000, 10_000, 5000, 4999].map(|left| plan.within(ms(left)).overrides.deadline);
    assert_eq!(deadlines, [10_000, 9750, 4750, 10_000].map(ms));
}
