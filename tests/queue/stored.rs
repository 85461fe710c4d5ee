//! Records as a store holds them.

use crate::common::value;
use resilient_fetch::policy::queue::{Earlier, Record, Settings, Terms};
use resilient_fetch::policy::{value::Value, vocabulary::Effect};
use serde_json::json;

pub fn terms(effect: Effect) -> Terms {
    Terms {
        effect,
        has_lookup: false,
        deadline: 10_000.0,
        attempts_per_round: 2,
        regenerations: 1,
        settle: None,
    }
}

pub fn queued(effect: Effect, order: f64) -> Record {
    Record::new(terms(effect), Earlier::default(), order, &Settings::default(), 0.0)
}

pub fn with_job(fields: Vec<(&str, Value)>) -> Value {
    let request = json!({ "url": "/", "method": "POST", "fingerprint": "", "headers": {}, "options": {} });
    let rest = json!({ "version": 1, "jobId": "a", "owner": "ann", "history": [], "request": request });
    let job = Value::Map(fields.into_iter().map(|(name, part)| (name.into(), part)).collect());
    Value::Map([value(rest).entries(), &[("job".into(), job)]].concat())
}

/// What is left of `record` after it has been written and read.
pub fn reread(record: &Record) -> Record {
    Record::read(&with_job(record.fields())).unwrap()
}
