//! How a new job begins.

use super::record::{Order, Record, RoundOptions, Stage};
use super::settings::Settings;
use super::status::JobStatus;
use super::stored::{Change, StoredJob};
use crate::policy::base::clock::Instant;
use crate::policy::base::status::Cause;
use crate::policy::base::vocabulary::{Effect, State};
use crate::policy::call::checkpoint::{Checkpoint, PlanPreview, Recollection};
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct NewJob {
    pub plan: PlanPreview,
    pub fingerprint: String,
    /// What the client remembers of direct calls for the same action.
    pub earlier: Recollection,
    /// The caller's `resume`.
    pub resumed: bool,
    /// The job that is already stored under its id.
    pub existing: Option<ExistingJob>,
    /// How many other jobs are on their way to the store.
    pub adding: u32,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct ExistingJob {
    pub job: StoredJob,
    pub fingerprint: String,
}

#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Admission {
    Store {
        change: Change,
    },
    /// The stored job stands for it. It changes if the client has learnt something of it since.
    Duplicate {
        change: Option<Change>,
    },
    /// Its id is another request's.
    Conflict {
        status: JobStatus,
    },
    Full,
}

impl NewJob {
    /// What to answer if a stored job keeps the id.
    pub(super) fn against_stored(&self, now: Instant) -> Option<Admission> {
        let existing = self.existing.as_ref()?;
        let stored = Record::from(existing.job.clone());
        if matches!(stored.stage, Stage::Failed | Stage::Cancelled) {
            return None;
        }
        if existing.fingerprint != self.fingerprint {
            return Some(Admission::Conflict { status: JobStatus::in_conflict_with(&stored, now) });
        }
        let mut record = stored.clone();
        // A call that is running may be the job's own round. A person who forced a retry has weighed the doubt.
        if record.stage == Stage::Queued && self.earlier.state != Some(State::Pending) && !record.forced {
            record.inherit(&self.earlier, now);
        }
        Some(Admission::Duplicate { change: (record != stored).then(|| Change::new(stored.stage, &record)) })
    }

    pub fn record(&self, order: Order, settings: &Settings, now: Instant) -> Record {
        let plan = &self.plan;
        let doubtful = self.resumed && plan.effect.changes_state();
        let mut record = Record {
            options: RoundOptions {
                effect: plan.effect,
                has_lookup: plan.has_lookup,
                deadline: plan.deadline,
                deadline_is_default: plan.deadline_is_default,
                attempts_per_round: plan.max_attempts,
                regenerations: plan.max_regenerations,
                settle: plan.settle,
            },
            order,
            first_order: None,
            added_at: now,
            expires_at: now + settings.max_age,
            stage: Stage::Queued,
            phase: None,
            decided_at: now,
            rounds: 0,
            due_at: Instant::ZERO,
            not_before: Instant::ZERO,
            key_since: doubtful.then_some(now),
            sent_at: now,
            checkpoint: Checkpoint { doubtful, ..Checkpoint::default() },
            polled: None,
            billed_before: 0,
            cause: Cause::default(),
            stopped_by: None,
            superseded: false,
            cancel_requested: false,
            forced: false,
        };
        record.inherit(&self.earlier, now);
        record
    }
}

impl Record {
    /// The client's memory ends with the page, so what it knows of direct calls is stored with the job.
    fn inherit(&mut self, earlier: &Recollection, now: Instant) {
        self.not_before = self.not_before.max(earlier.retry_at.unwrap_or_default());
        let may_be_applied = match earlier.state {
            Some(State::Pending | State::Unknown) => self.options.effect.changes_state(),
            // The client answers for it from memory, but a reload must not lead to a repeat.
            Some(State::Succeeded) => self.options.effect == Effect::Write,
            _ => false,
        };
        if !may_be_applied {
            return;
        }
        let Checkpoint { accepted, target, .. } = earlier.checkpoint.unwrap_or_default();
        self.checkpoint.doubtful = true;
        self.checkpoint.accepted |= accepted;
        self.checkpoint.target = self.checkpoint.target.or(target);
        self.key_since.get_or_insert(now);
    }
}
