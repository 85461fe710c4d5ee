//! The sends that a stored job lists.

use super::record::Record;
use crate::policy::base::clock::Instant;
use crate::policy::base::status::{AttemptRecord, Cause};
use crate::policy::base::vocabulary::{Reason, Verdict};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const ATTEMPTS_KEPT: u32 = 20;

/// The numbers of the attempts that the history keeps. Any later one never left.
#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct KeptAttempts {
    pub first: u32,
    pub last: u32,
}

/// A send that is about to leave.
#[derive(Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct NextSend {
    pub attempt: u32,
    pub job_id: String,
    pub method: String,
    pub url: String,
}

impl KeptAttempts {
    pub(super) fn of(record: &Record) -> KeptAttempts {
        let last = record.checkpoint.attempts;
        KeptAttempts { first: last.saturating_sub(ATTEMPTS_KEPT - 1), last }
    }
}

impl NextSend {
    /// What the history will say of it if its sender dies.
    pub fn if_lost(self, now: Instant) -> AttemptRecord {
        let NextSend { attempt, job_id, method, mut url } = self;
        url.truncate(url.find(['?', '#']).unwrap_or(url.len()));
        AttemptRecord {
            hedge: false,
            attempt,
            result: Verdict::Doubtful,
            cause: Cause::of(Reason::Network),
            started_at: now,
            duration: Duration::ZERO,
            server_wait: None,
            error_code: None,
            endpoint: None,
            key_index: None,
            key_set_aside: false,
            fleet_unreachable: false,
            job_id,
            method,
            url,
        }
    }
}
