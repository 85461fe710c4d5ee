//! The recovery queue's stored records, and the first steps that a queue takes with one that it could read.

#![no_main]

#[path = "../../tests/common/mod.rs"]
mod common;

use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::queue::{
    Address, Found, Order, Purpose, Queue, Record, Settings, Step, StoredJob,
};

const NOW: Instant = Instant::from_millis(1_800_000_000_000.0);

const STEPS: [Step; 5] = [
    Step::Take { purpose: Purpose::Round, stopped: false, left: None },
    Step::Retry { force: true },
    Step::Newest(Order(u64::MAX)),
    Step::Cancel,
    Step::Dismiss,
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(record) = Record::read(&common::parse_json(bytes)) else { return };

    let mut queue = Queue::new(Settings::default());
    let noted = queue.note(
        0,
        Found::Own {
            job: Box::new((&record).into()),
            slot: None,
            address: Address { waits_for_nothing: true, ..Address::default() },
        },
        NOW,
    );
    let retry_at = noted.status.and_then(|status| status.status.retry_at);
    assert!(retry_at.is_none_or(|at| at.as_millis().is_finite()));
    queue.schedule.next(Some(NOW), NOW);
    assert!(queue.drain_result(NOW).wake_at.is_none_or(|at| at >= NOW && at.as_millis().is_finite()));

    for change in STEPS.into_iter().filter_map(|step| queue.apply(0, &record, step, NOW, 1).change) {
        let written = serde_json::to_vec(&change.job).unwrap_or_default();
        assert!(common::parse_json(&written).read::<StoredJob>().is_ok());
    }
});
