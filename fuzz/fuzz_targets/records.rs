//! The recovery queue's stored records, and the first steps that a queue takes with one that it could read.

#![no_main]

#[path = "../../tests/common/mod.rs"]
mod common;

use resilient_fetch::policy::queue::{Event, Moment, Record, Schedule, Settings};

const NOW: f64 = 1_800_000_000_000.0;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(record) = Record::read(&common::parse_json(bytes)) else { return };
    assert!(record.expires_at.is_finite() && record.due_at.is_finite() && record.not_before.is_finite());

    let mut schedule = Schedule::new(Settings::default());
    schedule.note(0, Some(record.clone()), None, NOW);
    schedule.next(NOW, NOW);
    assert!(!schedule.wake_at(true, NOW).is_nan());

    let moment = Moment { settings: &schedule.settings, now: NOW, held: false, seed: 1 };
    let retry = Event::Retry { force: true, order: 1.0 };
    for event in [Event::Take { hurried: false }, retry, Event::Cancel, Event::Dismiss] {
        let mut record = record.clone();
        record.apply(event, moment);
        assert!(record.status(true, false, NOW).retry_at.is_none_or(f64::is_finite));
    }
});
