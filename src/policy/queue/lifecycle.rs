//! The life of a stored job between its rounds: taken up, put off, finished, retried and pruned.

use super::record::{Order, Record, Stage};
use super::settings::Settings;
use crate::policy::base::backoff::Delays;
use crate::policy::base::clock::Instant;
use crate::policy::base::status::Cause;
use crate::policy::base::vocabulary::{Effect, Reason, StoppedBy};
use fastrand::Rng;
use std::time::Duration;

/// A `backoff` of zero must not turn rounds into a busy loop.
const SHORTEST_BACKOFF: Duration = Duration::from_millis(10);
/// Any series of delays has reached its cap, or is as good as flat, by then.
const LONGEST_SERIES: u32 = 64;
/// A smaller step back of the wall clock is not worth noticing.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

/// How things stand for the queue that changes a record.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub settings: &'a Settings,
    pub now: Instant,
    /// No request may leave: the queue is offline, paused or stopping, or the owner has changed.
    pub held: bool,
    pub seed: u64,
}

crate::words!(
    /// Why `retry` or `dismiss` rejects. It is the error's `code`.
    Refusal {
        Unfinished,
        Superseded,
        UnsafeToRepeat,
    }
);

impl Refusal {
    pub fn message(self) -> &'static str {
        match self {
            Refusal::Unfinished => "the job is still pending; cancel it first",
            Refusal::Superseded => "a newer job has taken this one's slot",
            Refusal::UnsafeToRepeat => {
                "the job may have been applied; to send it again anyway, pass { force: true }"
            }
        }
    }
}

impl Record {
    /// The newest job in its slot has this order.
    pub fn compare_with_newest(&mut self, newest: Order, now: Instant) {
        self.superseded |= newest > self.order;
        self.review(now);
    }

    pub fn cancel(&mut self, now: Instant) {
        self.cancel_requested |= !self.stage.is_finished();
        self.review(now);
    }

    /// When a round may next begin.
    pub fn ready_at(&self, skips_backoff: bool, now: Instant) -> Instant {
        let clock_went_back = now + CLOCK_SLACK < self.decided_at;
        if skips_backoff || clock_went_back { self.not_before } else { self.due_at.max(self.not_before) }
    }

    /// When `take` has something to do that needs no network.
    pub fn maintenance_at(&self, settings: &Settings) -> Instant {
        match self.stage {
            Stage::Running | Stage::Sending => Instant::LONG_AGO,
            Stage::Queued if self.awaits_lookup() => Instant::NEVER,
            Stage::Queued => self.expires_at,
            Stage::Failed | Stage::Unknown => self.decided_at + settings.keep_failed,
            _ => self.decided_at + settings.keep,
        }
    }

    pub fn is_due_for_pruning(&self, context: Context) -> bool {
        self.stage.is_finished() && context.now >= self.maintenance_at(context.settings)
    }

    /// The job's lock has been taken, so any round that the record speaks of has died. Returns whether another may
    /// begin.
    pub fn take(&mut self, skips_backoff: bool, Context { now, held, .. }: Context) -> bool {
        if self.stage.is_finished() {
            return false;
        }
        if self.stage == Stage::Sending {
            self.assume_send_lost();
        }
        (self.stage, self.phase) = (Stage::Queued, None);
        self.review(now);
        self.stage == Stage::Queued && !held && now >= self.ready_at(skips_backoff, now)
    }

    /// The sender died, so the send may or may not have been acted on.
    pub(super) fn assume_send_lost(&mut self) {
        let effect = self.options.effect;
        self.checkpoint.doubtful = effect.changes_state();
        self.checkpoint.target = self.checkpoint.target.filter(|_| effect.changes_state());
        self.checkpoint.possibly_billed =
            self.checkpoint.possibly_billed.saturating_add((effect == Effect::Generate).into());
        self.cause = Cause::of(Reason::Network);
    }

    /// Finishes a queued job that has no round left to run.
    pub(super) fn review(&mut self, now: Instant) {
        if self.stage != Stage::Queued {
            return;
        }
        let can_poll = self.location().is_some() && now < self.expires_at;
        if self.cancel_requested {
            self.cause.reason = self.cause.reason.filter(|_| self.checkpoint.doubtful);
            self.give_up(Stage::Cancelled, Some(StoppedBy::Abort), now);
        } else if self.superseded && !self.is_in_doubt() {
            self.cause = Cause::of(Reason::Superseded);
            self.give_up(Stage::Cancelled, None, now);
        } else if self.checkpoint.accepted && !self.options.effect.changes_state() && !can_poll {
            // Another round would send it again, and pay again.
            self.finish(Stage::Accepted, None, now);
        } else if self.checkpoint.possibly_billed > self.most_billed() {
            self.give_up(Stage::Failed, Some(StoppedBy::Attempts), now);
        } else if now >= self.expires_at && !self.awaits_lookup() {
            self.expire(now);
        }
    }

    pub(super) fn expire(&mut self, now: Instant) {
        self.cause.reason = Some(Reason::Expired);
        self.give_up(Stage::Failed, Some(StoppedBy::Deadline), now);
    }

    /// Doubt outranks every other verdict.
    pub(super) fn give_up(&mut self, verdict: Stage, stopped_by: Option<StoppedBy>, now: Instant) {
        self.finish(
            if self.is_in_doubt() || self.forced { Stage::Unknown } else { verdict },
            stopped_by,
            now,
        );
    }

    pub(super) fn finish(&mut self, stage: Stage, stopped_by: Option<StoppedBy>, now: Instant) {
        (self.stage, self.phase, self.stopped_by, self.decided_at) = (stage, None, stopped_by, now);
    }

    pub(super) fn back_off(&mut self, Context { settings, now, seed, .. }: Context) {
        let (mut delays, mut rng, mut delay) = (Delays::default(), Rng::with_seed(seed), Duration::ZERO);
        for _ in 0..=self.rounds.min(LONGEST_SERIES) {
            delay = delays.next(&settings.backoff, &mut rng);
        }
        let padded = settings.backoff.pad(self.not_before.since(now), self.expires_at.since(now), &mut rng);
        self.rounds = self.rounds.saturating_add(1);
        self.due_at = (now + delay.max(padded).max(SHORTEST_BACKOFF)).rounded_up();
        if self.awaits_lookup() {
            self.due_at = self.due_at.min(self.expires_at);
        }
    }

    /// A job that gave up starts again with this order, and a queued one loses its backoff.
    pub fn retry(&mut self, force: bool, order: Order, context: Context) -> Result<(), Refusal> {
        let now = context.now;
        if self.stage == Stage::Queued {
            self.due_at = Instant::ZERO;
        }
        if !self.stage.gave_up() {
            return Ok(());
        }
        if self.superseded {
            return Err(Refusal::Superseded);
        }
        let may_duplicate = self.options.effect == Effect::Write || self.key_has_expired(context);
        // Unless it is forced, a job that is polled is only polled again.
        let is_sent_again = if self.location().is_some() { force } else { may_duplicate };
        if self.stage == Stage::Unknown && is_sent_again {
            if !force {
                return Err(Refusal::UnsafeToRepeat);
            }
            (self.checkpoint.doubtful, self.checkpoint.accepted, self.checkpoint.overruled) =
                (false, false, true);
            (self.forced, self.key_since, self.polled) = (true, None, None);
        }
        self.first_order = Some(self.place());
        (self.order, self.expires_at) = (order, now + context.settings.max_age);
        (self.rounds, self.due_at, self.cancel_requested) = (0, Instant::ZERO, false);
        self.billed_before = self.checkpoint.possibly_billed;
        self.cause = Cause::default();
        self.finish(Stage::Queued, None, now);
        Ok(())
    }

    pub(super) fn key_has_expired(&self, context: Context) -> bool {
        self.key_since.is_some_and(|since| context.now >= since + context.settings.key_life)
    }
}
