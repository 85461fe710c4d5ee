//! Whether a failed attempt may be followed by another, and when.

use super::{Stage, Turn};
use crate::policy::classify::{Assessment, retry_header};
use crate::policy::clock::{LONG_AGO, NEVER};
use crate::policy::protect::endpoints::Target;
use crate::policy::vocabulary::{Effect, Phase, Reason, StoppedBy};

#[derive(Default)]
pub struct Retries {
    /// The last failure will not pass.
    hopeless: bool,
    /// A `generate` has used up its repeats of attempts that may be billed.
    too_costly: bool,
    /// The cool-down paces the next attempt, so the budget need not pay for it.
    pub paced: bool,
}

impl Turn<'_> {
    pub(super) fn after_failure(&mut self, found: &Assessment, billed: bool) {
        let (target, reason) = (self.job.attempt.target, found.cause.reason);
        // Another key or endpoint may have the quota or the access that this one lacks.
        let spent = target.endpoint.is_some() && reason == Some(Reason::QuotaExhausted)
            || self.job.attempt.key_set_aside;
        let key = target.key.filter(|_| spent || reason == Some(Reason::RateLimited));
        let barred_until = if spent { NEVER } else { self.job.retry_at.unwrap_or(LONG_AGO) };
        self.job.routing.note_failure(Target { key, ..target }, barred_until);
        self.job.retries.hopeless = !found.passing && !spent;
        self.job.retries.too_costly =
            billed && self.job.possibly_billed > self.job.plan.options.max_regenerations;

        if let Some(stopped_by) = self.job.interrupted {
            self.stop(stopped_by);
        } else if self.job.attempt.body.committed {
            self.stop(StoppedBy::UnsafeToRepeat);
        } else if self.job.doubt.is_some() {
            self.resolve_doubt();
        } else {
            self.retry_or_stop();
        }
    }

    /// The write may have been applied. Find out if there is a way to; repeat it only if that is harmless.
    pub(super) fn resolve_doubt(&mut self) {
        if self.job.plan.options.has_lookup {
            self.look_up();
        } else if self.is_safe_to_repeat() {
            self.retry_or_stop();
        } else {
            self.stop(StoppedBy::UnsafeToRepeat);
        }
    }

    pub(super) fn is_safe_to_repeat(&self) -> bool {
        self.job.doubt.is_none_or(|doubt| self.job.plan.effect == Effect::Idempotent && !doubt.altered)
    }

    pub(super) fn retry_or_stop(&mut self) {
        if let Err(stopped_by) = self.try_again() {
            self.stop(stopped_by);
        }
    }

    /// Schedules the next attempt, which the caller knows to be safe, or says what stands in its way.
    pub(super) fn try_again(&mut self) -> Result<(), StoppedBy> {
        let (now, left) = (self.now.steady, self.time_left());
        let job = &mut *self.job;
        let backoff = job.plan.options.backoff;
        if job.retries.hopeless {
            return Err(StoppedBy::NotRetryable);
        }
        let backed_off = now + job.delays.next(&backoff, &mut job.rng);
        let choice = self.choose(backed_off);
        let job = &mut *self.job;
        if choice.refusal == Some(StoppedBy::NotRetryable) {
            return Err(StoppedBy::NotRetryable);
        } else if job.attempts >= job.plan.options.max_attempts || job.retries.too_costly {
            return Err(StoppedBy::Attempts);
        } else if !job.replayable && job.attempt.number > 0 {
            return Err(StoppedBy::BodyNotReplayable);
        }

        let barred_until = job.routing.barred_until(choice.target);
        let at = match barred_until {
            // Nothing has failed there, so there is nothing to back off from.
            None => now,
            Some(until) if until > now => now + backoff.pad(until - now, left, &mut job.rng),
            Some(_) => backed_off,
        };
        let at = if self.choose(at).refusal.is_some() { backed_off.max(at) } else { at }.max(choice.ready_at);
        if choice.refusal.is_some() || at >= self.deadline() {
            self.job.retry_at = Some(choice.ready_at);
            return Err(choice.refusal.unwrap_or(StoppedBy::Deadline));
        }
        let is_free =
            barred_until.is_none() || self.job.retries.paced || !self.client.protection.retry_budget;
        if !is_free && self.origin(choice.target).is_some_and(|origin| !origin.budget.withdraw(now)) {
            return Err(StoppedBy::RetryBudget);
        }

        self.abandon_body();
        self.release_slot();
        if at > now || barred_until.is_some() {
            self.enter(Stage::Sleeping, at);
            self.publish(Phase::Backoff, Some(at));
        } else {
            self.admit();
        }
        Ok(())
    }

    pub(super) fn server_allows_retry(&self) -> bool {
        self.job.attempt.head.as_ref().and_then(|head| retry_header(&head.headers)) != Some(false)
    }
}
