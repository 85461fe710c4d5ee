//! What is known of one stored job.

use crate::policy::base::clock::Instant;
use crate::policy::base::status::Cause;
use crate::policy::base::vocabulary::{Effect, StatusPhase, StoppedBy};
use crate::policy::call::checkpoint::{Checkpoint, Polled};
use serde::{Deserialize, Serialize};
use std::time::Duration;

crate::words!(Stage {
    Queued,
    /// In a round, with no send in flight.
    Running,
    /// Stored before a send leaves, and until its result is.
    Sending,
    /// The server has the job, and there is no way to ask it for more.
    Accepted,
    Succeeded,
    Failed,
    Unknown,
    Cancelled,
});

/// A job's place in line. It also tells the job from a later one under the same id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(from = "f64", into = "f64")]
pub struct Order(pub u64);

/// What the job's rounds run on, fixed when it is added.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RoundOptions {
    pub effect: Effect,
    pub has_lookup: bool,
    pub deadline: Duration,
    /// Nobody gave it, so it bounds only waiting.
    pub deadline_is_default: bool,
    pub attempts_per_round: u32,
    pub regenerations: u32,
    pub settle: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub options: RoundOptions,
    pub order: Order,
    /// Its order before any `retry`.
    pub first_order: Option<Order>,
    pub added_at: Instant,
    pub expires_at: Instant,
    pub stage: Stage,
    /// What a `Running` job is doing.
    pub phase: Option<StatusPhase>,
    /// When it was last put off, or finished.
    pub decided_at: Instant,
    /// Rounds that have failed, which set the backoff.
    pub rounds: u32,
    /// The end of the backoff, which a person or a returning network may cut short.
    pub due_at: Instant,
    /// The end of the server's wait, which nothing cuts short.
    pub not_before: Instant,
    /// When the server may first have seen the key.
    pub key_since: Option<Instant>,
    pub sent_at: Instant,
    pub checkpoint: Checkpoint,
    /// The server has the job, and a round has polled it.
    pub polled: Option<Polled>,
    /// Billed attempts before the last `retry`, which the cap no longer counts.
    pub billed_before: u32,
    pub cause: Cause,
    pub stopped_by: Option<StoppedBy>,
    /// A newer job is in its slot. One in doubt goes on until that is settled.
    pub superseded: bool,
    pub cancel_requested: bool,
    /// It was sent again by force while in doubt, so it can never be known to have failed.
    pub forced: bool,
}

impl Stage {
    pub fn is_in_round(self) -> bool {
        matches!(self, Stage::Running | Stage::Sending)
    }

    pub fn is_finished(self) -> bool {
        self != Stage::Queued && !self.is_in_round()
    }

    pub fn gave_up(self) -> bool {
        matches!(self, Stage::Failed | Stage::Unknown)
    }
}

impl Order {
    /// The time in microseconds, so that tabs agree; but after this order, whatever the clock has done.
    pub fn next(self, now: Instant) -> Order {
        Order(self.0.saturating_add(1)).max(Order::from(now.as_millis() * 1000.0))
    }
}

impl From<f64> for Order {
    fn from(number: f64) -> Order {
        Order(number as u64)
    }
}

impl From<Order> for f64 {
    fn from(order: Order) -> f64 {
        order.0 as f64
    }
}

impl Record {
    /// Where it stands among the jobs that must not overtake each other.
    pub fn place(&self) -> Order {
        self.first_order.unwrap_or(self.order)
    }

    pub fn needs_body(&self) -> bool {
        !self.stage.is_finished() || self.stage.gave_up()
    }

    /// Whether a newer job in its slot still has to wait for it, or to mark it as superseded.
    pub fn holds_slot(&self) -> bool {
        !self.stage.is_finished() || self.stage.gave_up() && !self.superseded
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        self.checkpoint.doubtful && self.options.effect.changes_state()
    }

    /// Such a job outlives its age by one round, in which it is only looked up.
    pub(super) fn awaits_lookup(&self) -> bool {
        self.is_in_doubt() && self.options.has_lookup
    }

    /// Where another round can go on polling.
    pub(super) fn location(&self) -> Option<&str> {
        self.polled.as_ref()?.location.as_deref()
    }

    pub(super) fn most_billed(&self) -> u32 {
        self.billed_before.saturating_add(self.options.regenerations)
    }
}
