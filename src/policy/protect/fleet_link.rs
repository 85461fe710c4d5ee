//! A client's side of fleet-wide limits. A call has one round trip to the coordinator, before its first attempt, so
//! what its attempts learn travels with a later call's question.

use super::breaker::Health;
use crate::policy::clock::Ms;
use alloc::{string::String, vec::Vec};

/// How long a call waits for the coordinator before it goes on under local limits.
pub const PATIENCE: Ms = 1000.0;
const MOST_REPORTS: usize = 256;

/// One finished attempt.
#[derive(Clone, Debug)]
pub struct Report {
    pub origin: String,
    pub lane: u32,
    /// What the coordinator gave with its grant.
    pub ticket: f64,
    /// It went out without a grant of its own.
    pub is_retry: bool,
    pub health: Health,
    /// The wait that the server asked of everyone.
    pub hold: Option<Ms>,
    pub refused: bool,
    pub sent_at: Ms,
    pub ended_at: Ms,
}

#[derive(Clone, Debug)]
pub struct Question {
    pub origin: String,
    pub lane: u32,
    /// A grant that starts later than this is of no use.
    pub time_left: Ms,
    pub reports: Vec<Report>,
}

#[derive(Default)]
pub struct FleetLink {
    reports: Vec<Report>,
}

impl FleetLink {
    pub fn note(&mut self, report: Report) {
        if self.reports.len() >= MOST_REPORTS {
            self.reports.remove(0);
        }
        self.reports.push(report);
    }

    pub fn ask(&mut self, origin: String, lane: u32, time_left: Ms) -> Question {
        Question { origin, lane, time_left, reports: core::mem::take(&mut self.reports) }
    }
}
