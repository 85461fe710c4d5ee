//! What a stored job does between its rounds.

use crate::stored::queued;
use resilient_fetch::policy::backoff::{Backoff, Jitter};
use resilient_fetch::policy::queue::*;
use resilient_fetch::policy::status::Cause;
use resilient_fetch::policy::vocabulary::{Effect, Reason, State, StoppedBy};

fn at(settings: &Settings, now: f64) -> Moment<'_> {
    Moment { settings, now, held: false, seed: now as u64 }
}

fn begin(record: &mut Record, moment: Moment) -> Option<RoundPlan> {
    if let Ruling::Begin(round) = record.apply(Event::Take { hurried: false }, moment) {
        Some(round)
    } else {
        None
    }
}

/// Runs a round that is refused for now, and returns the delay until the next.
fn refuse(record: &mut Record, settings: &Settings, wait: f64) -> f64 {
    let moment = at(settings, record.due_at);
    let round = begin(record, moment).unwrap();
    let report =
        Report { cause: Cause::of(Reason::RateLimited), retry_at: moment.now + wait, ..Report::default() };
    let ending = Ending { state: State::Failed, stopped_by: Some(StoppedBy::Attempts) };
    record.apply(Event::End { round, report, ending }, moment);
    record.due_at - moment.now
}

#[test]
fn rounds_back_off_from_two_seconds_to_five_minutes() {
    let jittered = Settings::default();
    let plain = Settings { backoff: Backoff { jitter: Jitter::None, ..jittered.backoff }, ..jittered };
    let (mut first, mut second) = (queued(Effect::Write, 1.0), queued(Effect::Write, 1.0));
    let mut shares = Vec::new();
    for seconds in [2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 300.0, 300.0] {
        assert_eq!(refuse(&mut first, &plain, 0.0), seconds * 1000.0);
        shares.push(refuse(&mut second, &jittered, 0.0) / (seconds * 1000.0));
    }
    assert!(shares.iter().all(|share| (0.5..=1.0).contains(share)) && shares[8] != shares[9], "{shares:?}");
}

#[test]
fn the_servers_wait_is_a_floor_that_no_hurry_cuts_short() {
    let (settings, mut record) = (Settings::default(), queued(Effect::Write, 1.0));
    assert!((600_000.0..=900_000.0).contains(&refuse(&mut record, &settings, 600_000.0)));
    assert_eq!(record.apply(Event::Take { hurried: true }, at(&settings, 599_999.0)), Ruling::Nothing);
    assert!(matches!(
        record.apply(Event::Take { hurried: true }, at(&settings, 600_000.0)),
        Ruling::Begin(_)
    ));
}

#[test]
fn a_round_cannot_send_for_a_later_job_with_its_id() {
    let settings = Settings::default();
    let round = begin(&mut queued(Effect::Write, 1.0), at(&settings, 0.0)).unwrap();
    for (order, ruling) in [(1.0, Ruling::Open), (2.0, Ruling::Nothing)] {
        let gate = Event::Gate { round, report: Report::default(), is_send: true };
        assert_eq!(queued(Effect::Write, order).apply(gate, at(&settings, 0.0)), ruling);
    }
}

#[test]
fn a_key_or_job_that_gets_too_old_in_mid_round_shuts_the_gate() {
    let short_key = Settings { key_life: 5000.0, ..Settings::default() };
    let mut doubtful = queued(Effect::Idempotent, 1.0);
    (doubtful.carry.doubtful, doubtful.key_since) = (true, Some(0.0));
    let unsent = Record { expires_at: 5000.0, ..queued(Effect::Write, 1.0) };
    for mut record in [doubtful, unsent] {
        let round = begin(&mut record, at(&short_key, 4000.0)).unwrap();
        for (now, ruling) in [(4999.0, Ruling::Open), (5000.0, Ruling::Nothing)] {
            let gate = Event::Gate { round, report: Report::default(), is_send: true };
            assert_eq!(record.clone().apply(gate, at(&short_key, now)), ruling);
        }
    }
}

#[test]
fn a_clock_set_back_does_not_stretch_a_backoff() {
    let mut record = Record { decided_at: 3_600_000.0, due_at: 3_602_000.0, ..queued(Effect::Write, 1.0) };
    let settings = Settings::default();
    assert!(begin(&mut record, at(&settings, 3_601_000.0)).is_none());
    assert!(begin(&mut record, at(&settings, 1000.0)).is_some());
}
