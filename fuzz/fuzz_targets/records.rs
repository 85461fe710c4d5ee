//! The recovery queue's stored records.

#![no_main]

#[path = "../../tests/common/mod.rs"]
mod common;

use resilient_fetch::policy::queue::Record;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(record) = Record::read(&common::parse_json(bytes)) {
        assert!(record.expires_at.is_finite() && record.due_at.is_finite() && record.not_before.is_finite());
    }
});
