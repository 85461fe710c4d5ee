//! What a round runs on.

use super::lifecycle::Context;
use super::record::{Order, Record};
use crate::policy::base::clock::{Instant, millis};
use crate::policy::base::vocabulary::Effect;
use crate::policy::call::checkpoint::Checkpoint;
use serde::Serialize;
use std::time::Duration;

/// The least time that the wall clock shows.
pub(super) const TICK: Duration = Duration::from_millis(1);
/// The most of a `send`'s time that is kept back for storing its outcome.
const TIME_TO_STORE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct RoundPlan {
    pub order: Order,
    #[serde(skip)]
    pub began_at: Instant,
    pub checkpoint: Checkpoint,
    pub overrides: Overrides,
    pub deadline_is_default: bool,
}

/// Call options that go over the stored ones and the client's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Overrides {
    #[serde(rename = "deadlineMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub deadline: Duration,
    /// Both count from the job's first round.
    pub max_attempts: u32,
    pub max_regenerations: u32,
    /// `write`, for an `idempotent` job that can no longer be repeated freely.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// Always off: the checkpoint says whether the job is in doubt.
    pub resume: bool,
    /// When the write that is in doubt first left, so that a ledger can rule it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub started_at: Option<Instant>,
}

impl RoundPlan {
    /// Fits the round into what is `left` of a `send`, less some time to store its outcome. With little left the
    /// round keeps its own deadline and outlasts the call, since cutting a write short would put it in doubt.
    pub fn within(mut self, left: Duration) -> RoundPlan {
        let deadline = &mut self.overrides.deadline;
        if left >= *deadline / 2 {
            let usable = left.saturating_sub((left / 10).min(TIME_TO_STORE));
            *deadline = usable.min(*deadline).max(TICK);
        }
        self
    }

    pub(super) fn is_as_write(&self) -> bool {
        self.overrides.effect == Some(Effect::Write)
    }
}

impl Record {
    /// Whether a resting round can end early at no loss. `settleMs` would start again, and a location that is not
    /// stored would be lost.
    pub fn can_yield(&self) -> bool {
        !self.is_settling() && (self.polled.is_none() || self.location().is_some())
    }

    /// A job may have been in doubt before it was added, but then a `write` is not sent until that is settled.
    fn is_in_doubt_by_own_send(&self) -> bool {
        self.options.effect == Effect::Write
            && self.checkpoint.doubtful
            && self.checkpoint.attempts > 0
            && !self.forced
    }

    fn is_settling(&self) -> bool {
        self.awaits_lookup() && self.options.settle.is_some() && !self.checkpoint.accepted
    }

    pub fn plan_round(&self, context: Context) -> RoundPlan {
        let is_late = self.key_has_expired(context) || context.now >= self.expires_at;
        let is_as_write = self.options.effect == Effect::Idempotent && self.checkpoint.doubtful && is_late;
        // `settleMs` counts from the start of the round, which must outlast it.
        let settle = self.options.settle.filter(|_| self.is_settling()).unwrap_or_default();
        RoundPlan {
            order: self.order,
            began_at: context.now,
            checkpoint: self.checkpoint,
            deadline_is_default: self.options.deadline_is_default,
            overrides: Overrides {
                deadline: self.options.deadline.saturating_add(settle).max(TICK),
                max_attempts: self.checkpoint.attempts.saturating_add(self.options.attempts_per_round),
                max_regenerations: self.most_billed(),
                effect: is_as_write.then_some(Effect::Write),
                resume: false,
                started_at: self.key_since.filter(|_| self.is_in_doubt_by_own_send()),
            },
        }
    }
}
