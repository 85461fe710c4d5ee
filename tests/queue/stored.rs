//! New jobs, and records as a store holds them.

use crate::common::{at, ms, parse_json};
use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::call::checkpoint::{PlanPreview, Recollection};
use resilient_fetch::policy::queue::{NewJob, Order, Record, Settings, StoredJob, Unreadable};
use serde_json::{Value as Json, json};

pub fn plan(effect: Effect) -> PlanPreview {
    PlanPreview {
        job_id: "a".into(),
        url: "http://origin/".into(),
        relative: None,
        effect,
        insists_on_key: false,
        has_lookup: false,
        deadline: ms(10_000),
        deadline_is_default: false,
        max_attempts: 2,
        max_regenerations: 1,
        settle: None,
    }
}

pub fn new_job(plan: PlanPreview) -> NewJob {
    NewJob {
        plan,
        fingerprint: "1 2".into(),
        earlier: Recollection::default(),
        resumed: false,
        existing: None,
        adding: 0,
    }
}

pub fn queued(effect: Effect, order: u64) -> Record {
    new_job(plan(effect)).record(Order(order), &Settings::default(), at(0))
}

pub fn job_json(record: &Record) -> Json {
    serde_json::to_value(StoredJob::from(record)).unwrap()
}

/// Reads a record that is whole but for what `job` may lack.
pub fn read_with_job(job: &Json) -> Result<Record, Unreadable> {
    let request = json!({ "url": "/", "method": "POST", "fingerprint": "", "headers": {}, "options": {} });
    let record =
        json!({ "version": 1, "jobId": "a", "owner": "ann", "history": [], "request": request, "job": job });
    Record::read(&parse_json(record.to_string().as_bytes()))
}

/// What is left of `record` after it has been written and read.
pub fn reread(record: &Record) -> Record {
    read_with_job(&job_json(record)).unwrap()
}
