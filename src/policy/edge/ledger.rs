//! One key's life in the ledger. A claim is stored before the work starts, so work that vanishes leaves doubt behind.
//!
//! A store reads the key's row, calls [`step`], and makes the change, all as one transaction.

use super::order::{Command, Finding, KeyState, Order, Receipt};
use super::word::if_known;
use crate::policy::clock::Instant;
use serde::{Deserialize, Serialize};
use std::time::Duration;

const VERSION: u32 = 1;
/// A client that sees another fingerprint sends its request, to have it judged. The key must still be there.
const TIME_TO_JUDGE: Duration = Duration::from_secs(60);
/// An expired row is never believed, so deleting it can wait for company.
const SWEEP_GAP: Duration = Duration::from_secs(60);
/// A store with no alarm sweeps beside a claim, and looking costs it one probe of an index.
const CLAIM_SWEEP_GAP: Duration = Duration::from_secs(1);
/// The most rows that one sweep deletes, so that a backlog holds nobody up.
pub const SWEEP_BATCH: u32 = 500;

/// Its fields have the names of the stored columns. Times are epoch milliseconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Row {
    pub version: u32,
    #[serde(rename = "standing", deserialize_with = "if_known")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string"))]
    pub state: Option<KeyState>,
    pub fingerprint: String,
    /// Names the run that holds or held the key.
    pub token: String,
    /// While running, the end of the lease. Afterwards, the end of the server's wait.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub busy_until: Instant,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub expires_at: Instant,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Change {
    None,
    /// Stores the row, with the order's content and body.
    Replace {
        row: Row,
    },
    /// Stores the row, and keeps the content and body that are there.
    Update {
        row: Row,
    },
    Delete,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Step {
    pub receipt: Receipt,
    pub change: Change,
}

pub fn step(stored: Option<&Row>, order: &Order, now: Instant) -> Step {
    let row = stored.filter(|row| now < row.expires_at);
    let own = stored.filter(|row| row.token == order.token && row.known_state() == Some(KeyState::Running));
    let found = row.map_or(Finding::Absent, |row| row.finding(now));
    let next_row = |state, fingerprint: &str, busy_until: Instant| Row {
        version: VERSION,
        state: Some(state),
        fingerprint: fingerprint.into(),
        token: order.token.clone(),
        busy_until,
        expires_at: busy_until + order.expiry.ttl,
    };
    let lease = |fingerprint: &str| {
        let keeps_content = order.content.is_none() && row.is_some_and(|row| row.fingerprint == fingerprint);
        let row = next_row(KeyState::Running, fingerprint, now + order.expiry.lease);
        if keeps_content { Change::Update { row } } else { Change::Replace { row } }
    };
    let (finding, change) = match (&order.command, own) {
        (Command::Claim { fingerprint, resumes }, _) => {
            match row.map_or(Finding::Granted, |row| row.claim(fingerprint, *resumes, own.is_some(), now)) {
                won @ (Finding::Granted | Finding::Resumed | Finding::TakenOver) => (won, lease(fingerprint)),
                lost => (lost, Change::None),
            }
        }
        // A run that was only slow is believed, however late.
        (Command::Renew, Some(own)) => (found, lease(&own.fingerprint)),
        // The work was refused, and there is nothing to remember.
        (Command::Finish { state: Some(KeyState::Released), .. }, Some(_)) if order.content.is_none() => {
            (found, Change::Delete)
        }
        (Command::Finish { state: Some(state), wait }, Some(own)) => (
            found,
            Change::Replace { row: next_row(*state, &own.fingerprint, now + wait.unwrap_or_default()) },
        ),
        _ => (found, Change::None),
    };
    let wait = row.map_or(Duration::ZERO, |row| row.busy_until.since(now));
    let fingerprint =
        row.filter(|_| order.command == Command::Read).and_then(|row| row.shown_fingerprint(now));
    Step { receipt: Receipt { finding: Some(finding), wait, fingerprint }, change }
}

/// As [`step`], while another run's transaction has the key's lock. What that run has written cannot be seen yet.
pub fn step_while_locked(stored: Option<&Row>, order: &Order, now: Instant) -> Step {
    let step = step(stored, order, now);
    match step.receipt.finding {
        Some(Finding::Absent | Finding::Granted | Finding::Resumed | Finding::TakenOver) => Step {
            receipt: Receipt { finding: Some(Finding::Running), ..Receipt::default() },
            change: Change::None,
        },
        // The transaction is a repeat, which will find the same row and leave.
        _ => step,
    }
}

/// When an alarm is to delete expired rows next, after a sweep that left some.
pub fn next_sweep(first_expiry: Instant, now: Instant) -> Instant {
    if first_expiry <= now { now } else { first_expiry.max(now + SWEEP_GAP) }
}

/// How long claims go without a sweep, after one that deleted this many rows. A full batch means that more are due.
pub fn rest_after_sweep(deleted: u32, batch: u32) -> Duration {
    if deleted < batch { CLAIM_SWEEP_GAP } else { Duration::ZERO }
}

impl Row {
    /// Nothing may be concluded from a later release's row.
    fn known_state(&self) -> Option<KeyState> {
        self.state.filter(|_| self.version == VERSION)
    }

    fn finding(&self, now: Instant) -> Finding {
        match self.known_state() {
            Some(KeyState::Running) if now < self.busy_until => Finding::Running,
            Some(KeyState::Applied) => Finding::Applied,
            Some(KeyState::Accepted) => Finding::Accepted,
            Some(KeyState::Released) => Finding::Absent,
            Some(KeyState::Running | KeyState::Doubtful) | None => Finding::Doubtful,
        }
    }

    fn claim(&self, fingerprint: &str, resumes: bool, is_own: bool, now: Instant) -> Finding {
        let is_resting = now < self.busy_until;
        match (self.finding(now), self.known_state()) {
            (Finding::Absent, _) if is_resting => Finding::Resting,
            (Finding::Absent, _) => Finding::Granted,
            (found, None) => found,
            _ if self.fingerprint != fingerprint => Finding::OtherPayload,
            // What the lost answer said is gone, so a claimant that resumes must assume the worst.
            _ if is_own && resumes => Finding::TakenOver,
            _ if is_own => Finding::Granted,
            (Finding::Doubtful, Some(KeyState::Running)) if resumes => Finding::TakenOver,
            (Finding::Doubtful, _) if resumes && is_resting => Finding::Running,
            (Finding::Doubtful, _) if resumes => Finding::Resumed,
            (found, _) => found,
        }
    }

    fn shown_fingerprint(&self, now: Instant) -> Option<String> {
        let least_life = match self.finding(now) {
            // The work may end at any moment, and then the rest of its lease is gone.
            Finding::Running => self.expires_at.since(self.busy_until),
            Finding::Applied | Finding::Accepted => self.expires_at.since(now),
            _ => return None,
        };
        (least_life >= TIME_TO_JUDGE).then(|| self.fingerprint.clone())
    }
}
