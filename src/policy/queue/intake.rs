//! How a new job begins.

use super::record::{Order, Record, RoundOptions, Stage};
use super::settings::Settings;
use super::stored::{Change, StoredJob};
use super::view::JobStatus;
use crate::policy::carry::{Carry, PlanPreview, Recollection};
use crate::policy::clock::Instant;
use crate::policy::status::Cause;
use crate::policy::vocabulary::{Effect, State};
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct NewJob {
    pub plan: PlanPreview,
    /// What the client remembers of direct calls for the same action.
    pub earlier: Recollection,
    /// The caller's `resume`.
    pub resumed: bool,
    /// The job that is already stored under its id.
    pub stored: Option<StoredJob>,
    /// That job has the same fingerprint.
    pub is_same_request: bool,
    /// How many other jobs are on their way to the store.
    pub adding: u32,
}

#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Admission {
    Store {
        change: Change,
    },
    /// The stored job stands for it.
    Duplicate,
    /// Its id is another request's.
    Conflict {
        status: JobStatus,
    },
    Full,
}

impl NewJob {
    /// What to answer if a stored job keeps the id.
    pub(super) fn against_stored(&self, now: Instant) -> Option<Admission> {
        let stored = Record::from(self.stored.clone()?);
        match stored.stage {
            Stage::Failed | Stage::Cancelled => None,
            _ if self.is_same_request => Some(Admission::Duplicate),
            _ => Some(Admission::Conflict { status: JobStatus::in_conflict_with(&stored, now) }),
        }
    }

    pub fn record(&self, order: Order, settings: &Settings, now: Instant) -> Record {
        let NewJob { plan, earlier, .. } = self;
        let may_be_applied = match earlier.state {
            Some(State::Pending | State::Unknown) => true,
            // The client answers for it from memory, but a reload must not lead to a repeat.
            Some(State::Succeeded) => plan.effect == Effect::Write,
            _ => false,
        };
        let doubtful = plan.effect.changes_state() && (self.resumed || may_be_applied);
        let Carry { accepted, target, .. } = earlier.carry.filter(|_| doubtful).unwrap_or_default();
        Record {
            options: RoundOptions {
                effect: plan.effect,
                has_lookup: plan.has_lookup,
                deadline: plan.deadline,
                attempts_per_round: plan.max_attempts,
                regenerations: plan.max_regenerations,
                settle: plan.settle,
            },
            order,
            added_at: now,
            expires_at: now + settings.max_age,
            stage: Stage::Queued,
            phase: None,
            decided_at: now,
            rounds: 0,
            due_at: Instant::ZERO,
            not_before: earlier.retry_at.unwrap_or_default(),
            key_since: doubtful.then_some(now),
            sent_at: now,
            carry: Carry { doubtful, accepted, target, ..Carry::default() },
            billed_before: 0,
            cause: Cause::default(),
            stopped_by: None,
            outdated: false,
            cancel_wanted: false,
            forced: false,
        }
    }
}
