//! One key's life in the ledger. A claim is stored before the work starts, so work that vanishes leaves doubt behind.
//!
//! A store reads the key's row, calls [`step`], and makes the change, all as one transaction.

use super::order::{Command, Expiry, Finding, KeyState, Order, Receipt};
use super::retention::Retention;
pub use super::row::Row;
use super::row::{Fence, Fingerprints, Notes, Review, VERSION};
use crate::policy::base::clock::Instant;
use serde::Serialize;
use std::time::Duration;

/// No copy of a request is taken to be on its way for longer.
pub const FENCE_LIFE: Duration = Duration::from_secs(86_400);
const FIRST_REVIEW_GAP: Duration = Duration::from_secs(60);
const LONGEST_REVIEW_GAP: Duration = Duration::from_secs(86_400);
/// An expired row is never believed, so deleting it can wait for company.
const SWEEP_GAP: Duration = Duration::from_secs(60);
/// A store with no alarm sweeps beside a claim, and looking costs it one probe of an index.
const CLAIM_SWEEP_GAP: Duration = Duration::from_secs(1);
/// The most rows that one sweep deletes, so that a backlog holds nobody up.
pub const SWEEP_BATCH: u32 = 500;
const NO_REQUEST: Fingerprints = Fingerprints { exact: "", canonical: None };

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
    let key = Key { stored, order, now };
    match &order.command {
        Command::Claim { fingerprint, canonical, fence, resumes, .. } => {
            let request = Fingerprints { exact: fingerprint, canonical: canonical.as_deref() };
            key.claim(request, fence.as_deref(), *resumes)
        }
        Command::Renew => key.renew(),
        Command::Finish { state: Some(state), wait } => key.finish(*state, wait.unwrap_or_default()),
        Command::Finish { state: None, .. } => key.as_found(Change::None),
        Command::Fence => key.fence_off(),
        Command::Settle { applied } => key.settle(*applied),
        Command::Review => key.review(),
        Command::Retain => key.retain(),
        Command::Read => key.read(),
    }
}

/// As [`step`], while another run's transaction has the key's lock. What that run has written cannot be seen yet.
pub fn step_while_locked(stored: Option<&Row>, order: &Order, now: Instant) -> Step {
    let step = step(stored, order, now);
    match step.receipt.finding {
        // A key in doubt is not what a repeat's transaction is about to change.
        _ if matches!(order.command, Command::Settle { .. } | Command::Review) => step,
        Some(
            Finding::Absent | Finding::Granted | Finding::Resumed | Finding::TakenOver | Finding::Fenced,
        ) => Step {
            receipt: Receipt { finding: Some(Finding::Running), ..Receipt::default() },
            change: Change::None,
        },
        // The transaction is a repeat, which will find the same row and leave.
        _ => step,
    }
}

/// How long after its `count`th turn before a judge a key in doubt gets the next.
pub fn review_gap(count: u32) -> Duration {
    FIRST_REVIEW_GAP.saturating_mul(2u32.saturating_pow(count.saturating_sub(1))).min(LONGEST_REVIEW_GAP)
}

/// When an alarm is to delete expired rows next, after a sweep that left some.
pub fn next_sweep(first_expiry: Instant, now: Instant) -> Instant {
    if first_expiry <= now { now } else { first_expiry.max(now + SWEEP_GAP) }
}

/// How long claims go without a sweep, after one that deleted this many rows. A full batch means that more are due.
pub fn rest_after_sweep(deleted: u32, batch: u32) -> Duration {
    if deleted < batch { CLAIM_SWEEP_GAP } else { Duration::ZERO }
}

/// A key as one order finds it.
struct Key<'a> {
    stored: Option<&'a Row>,
    order: &'a Order,
    now: Instant,
}

impl Key<'_> {
    fn claim(&self, request: Fingerprints, token: Option<&str>, resumes: bool) -> Step {
        let finding = self.judge_claim(request, resumes);
        // Only a request can bring a token. `once` and a job engine have no copies on their way.
        let is_request = !resumes && !request.exact.is_empty();
        let barrier = self.fence().filter(|fence| is_request && token != Some(&fence.token));
        match (finding, barrier) {
            (Finding::Granted, Some(fence)) => {
                let mut step = self.answer(Finding::Fenced, Change::None);
                step.receipt.fence = Some(fence.token.clone());
                step
            }
            (Finding::Granted, None) => self.answer(finding, self.lease(request, Some(self.now))),
            (Finding::Resumed | Finding::TakenOver, _) => {
                let started_at = self.stored.and_then(|row| row.started_at).or(Some(self.now));
                self.answer(finding, self.lease(request, started_at))
            }
            _ => self.answer(finding, Change::None),
        }
    }

    fn judge_claim(&self, request: Fingerprints, resumes: bool) -> Finding {
        let Some(row) = self.remembered() else { return Finding::Granted };
        let (is_resting, is_own) = (self.now < row.busy_until, self.own().is_some());
        match (row.finding(self.now), row.known_state()) {
            (Finding::Absent, _) if is_resting => Finding::Resting,
            (Finding::Absent, _) => Finding::Granted,
            (found, None) => found,
            _ if !row.fingerprints().matches(request) => Finding::OtherPayload,
            // What the lost answer said is gone, so a claimant that resumes must assume the worst.
            _ if is_own && resumes => Finding::TakenOver,
            _ if is_own => Finding::Granted,
            (Finding::Doubtful, Some(KeyState::Running)) if resumes => Finding::TakenOver,
            (Finding::Doubtful, _) if resumes && is_resting => Finding::Running,
            (Finding::Doubtful, _) if resumes => Finding::Resumed,
            (found, _) => found,
        }
    }

    /// A run that was only slow is believed, however late.
    fn renew(&self) -> Step {
        self.as_found(self.own().map_or(Change::None, |own| self.lease(own.fingerprints(), own.started_at)))
    }

    fn finish(&self, state: KeyState, wait: Duration) -> Step {
        let Some(own) = self.own() else {
            let mut step = self.as_found(Change::None);
            step.receipt.overruled = self.stored.is_some_and(|row| row.token != self.order.token);
            return step;
        };
        // The work was refused, and there is nothing to remember but a fence.
        if state == KeyState::Released && self.order.content.is_none() {
            return self.as_found(self.fence().map_or(Change::Delete, |fence| self.fenced(fence.clone())));
        }
        let row = self.run_row(state, own.fingerprints(), self.now + wait, own.started_at);
        self.as_found(Change::Replace { row })
    }

    fn read(&self) -> Step {
        let mut step = self.as_found(Change::None);
        step.receipt.fingerprint = self.stored.and_then(|row| row.shown_fingerprint(self.now));
        step.receipt.remembers = self.retentions().iter().map(|it| it.remembers(self.now)).min();
        step
    }

    fn retain(&self) -> Step {
        let Expiry { ttl, keep_unknown, .. } = self.order.expiry;
        let life = ttl.min(keep_unknown.unwrap_or(ttl));
        let Some(added) = Retention::missing_from(self.retentions(), life, self.now) else {
            return self.as_found(Change::None);
        };
        let kept = self.retentions().iter().filter(|it| it.life < life && self.now < it.ends_at());
        let mut row = self.row(KeyState::Released, NO_REQUEST, self.now, added.ends_at().since(self.now));
        row.notes.retentions = kept.copied().chain([added]).collect();
        self.as_found(Change::Replace { row })
    }

    fn retentions(&self) -> &[Retention] {
        self.stored.map_or(&[], |row| &row.notes.retentions)
    }

    /// A key that has only expired may have been applied, so it gets no fence, which would prove that it was not.
    fn fence_off(&self) -> Step {
        if self.stored.is_some_and(|row| !row.is_free()) {
            return self.read();
        }
        let fence = self.new_fence();
        let mut step = self.as_found(self.fenced(fence.clone()));
        step.receipt.fence = Some(fence.token);
        step
    }

    fn settle(&self, applied: bool) -> Step {
        match self.stored {
            // It is a repeat of the order that settled it.
            Some(row) if row.token == self.order.token => self.answer(Finding::Granted, Change::None),
            Some(row) if row.is_in_doubt(self.now) => {
                let change = if applied { self.applied(row) } else { self.fenced(self.new_fence()) };
                self.answer(Finding::Granted, change)
            }
            _ => self.as_found(Change::None),
        }
    }

    fn review(&self) -> Step {
        let Some(row) = self.stored.filter(|row| row.is_in_doubt(self.now)) else {
            return self.as_found(Change::None);
        };
        match &row.notes.review {
            Some(last) if last.by == self.order.token => self.answer(Finding::Granted, Change::None),
            Some(last) if self.now < last.next_at => self.as_found(Change::None),
            last => {
                let count = last.as_ref().map_or(1, |last| last.count.saturating_add(1));
                let mut row = row.clone();
                row.notes.review = Some(Review {
                    by: self.order.token.clone(),
                    count,
                    next_at: self.now + review_gap(count),
                });
                self.answer(Finding::Granted, Change::Update { row })
            }
        }
    }

    fn remembered(&self) -> Option<&Row> {
        self.stored.filter(|row| self.now < row.forgotten_at())
    }

    /// The row, if the order's own run is the one that holds it.
    fn own(&self) -> Option<&Row> {
        self.stored
            .filter(|row| row.token == self.order.token && row.known_state() == Some(KeyState::Running))
    }

    fn fence(&self) -> Option<&Fence> {
        self.stored?.fence(self.now)
    }

    /// An order can land twice. With the time in it, the second landing cannot bring an earlier token back.
    fn new_fence(&self) -> Fence {
        let token = format!("{}-{}", self.order.token, self.now.as_millis() as u64);
        Fence { token, until: self.now + FENCE_LIFE }
    }

    fn lease(&self, request: Fingerprints, started_at: Option<Instant>) -> Change {
        let is_same_work = self.remembered().is_some_and(|row| row.fingerprint == request.exact);
        let row = self.run_row(KeyState::Running, request, self.now + self.order.expiry.lease, started_at);
        if is_same_work && self.order.content.is_none() {
            Change::Update { row }
        } else {
            Change::Replace { row }
        }
    }

    fn run_row(
        &self,
        state: KeyState,
        request: Fingerprints,
        busy_until: Instant,
        started_at: Option<Instant>,
    ) -> Row {
        let expiry = self.order.expiry;
        // A run can vanish at any moment, so its key is kept as one in doubt is.
        let is_open = matches!(state, KeyState::Running | KeyState::Doubtful);
        let keep_unknown = expiry.keep_unknown.filter(|_| is_open);
        let mut row = self.row(state, request, busy_until, keep_unknown.unwrap_or(expiry.ttl));
        row.started_at = started_at.filter(|_| is_open);
        row.notes.ttl = keep_unknown.map(|_| expiry.ttl);
        row.behind(self.fence())
    }

    /// Its caller may have given up long ago, so it is kept for no less long than it would have been in doubt.
    fn applied(&self, doubtful: &Row) -> Change {
        let life = doubtful.ttl().max(doubtful.forgotten_at().since(self.now));
        let row = self.row(KeyState::Applied, doubtful.fingerprints(), self.now, life);
        Change::Replace { row: row.behind(self.fence()) }
    }

    fn fenced(&self, fence: Fence) -> Change {
        // It never rests, even by a clock that is a little behind.
        let row = self.row(KeyState::Fenced, NO_REQUEST, Instant::ZERO, Duration::ZERO);
        Change::Replace { row: Row { expires_at: fence.until, ..row }.behind(Some(&fence)) }
    }

    fn row(&self, state: KeyState, request: Fingerprints, busy_until: Instant, life: Duration) -> Row {
        Row {
            version: VERSION,
            state: Some(state),
            fingerprint: request.exact.into(),
            token: self.order.token.clone(),
            busy_until,
            expires_at: busy_until + life,
            started_at: None,
            notes: Notes { canonical: request.canonical.map(Into::into), ..Notes::default() },
        }
    }

    fn as_found(&self, change: Change) -> Step {
        self.answer(self.stored.map_or(Finding::Absent, |row| row.finding(self.now)), change)
    }

    fn answer(&self, finding: Finding, change: Change) -> Step {
        let wait = self.remembered().map_or(Duration::ZERO, |row| row.busy_until.since(self.now));
        Step { receipt: Receipt { finding: Some(finding), wait, ..Receipt::default() }, change }
    }
}
