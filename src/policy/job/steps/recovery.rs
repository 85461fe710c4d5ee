//! What a job does when it has no success yet: look the write up, try again, or stop.

use crate::policy::clock::Instant;
use crate::policy::job::protocol::Errand;
use crate::policy::job::state::{phase::Phase, progress::Outlook, timers::Timer, upload::Upload};
use crate::policy::job::turn::Turn;
use crate::policy::vocabulary::{Reason, StatusPhase, StoppedBy};

enum Recovery {
    /// The other attempt of a hedged job is still under way.
    Await,
    /// Another call may be doing it.
    Claim,
    /// The call that met a 401 has left.
    Resend,
    LookUp,
    Retry,
    Stop(StoppedBy),
}

impl Turn<'_> {
    /// The job holds its id, and has what it inherits.
    pub fn begin(&mut self) {
        self.adopt_operation();
        let progress = &mut self.job.progress;
        if progress.has_tried() || progress.evidence.doubt().is_some() || self.job.interrupted.is_some() {
            self.recover();
        } else if progress.attempts >= self.job.plan.options.max_attempts {
            // Only an SDK's own retry has no attempts, and it retries after its timeout.
            progress.cause.reason.get_or_insert(Reason::Timeout);
            self.stop(StoppedBy::Attempts);
        } else {
            self.admit();
        }
    }

    pub fn recover(&mut self) {
        match self.choose_recovery() {
            Recovery::Await => self.leave_it_to_rival(),
            Recovery::Claim => self.claim_id(),
            Recovery::Resend => self.resend(Errand::Send),
            Recovery::LookUp => self.look_up(),
            Recovery::Retry => self.retry_or_stop(),
            Recovery::Stop(why) => self.stop(why),
        }
    }

    fn choose_recovery(&self) -> Recovery {
        let is_in_doubt = self.job.progress.evidence.doubt().is_some();
        let is_hopeless = self.job.progress.outlook == Outlook::Hopeless;
        match self.job.interrupted {
            Some(why) => Recovery::Stop(why),
            None if self.has_rival() => Recovery::Await,
            None if self.has_given_content() => Recovery::Stop(StoppedBy::UnsafeToRepeat),
            None if !self.holds_id() && (is_in_doubt || !is_hopeless) => Recovery::Claim,
            None if self.job.progress.outlook == Outlook::Renewable => Recovery::Resend,
            None if self.job.progress.operation.is_some() => Recovery::LookUp,
            None if is_in_doubt && self.job.plan.options.lookup.is_some() => Recovery::LookUp,
            None => Recovery::Retry,
        }
    }

    pub fn retry_or_stop(&mut self) {
        if let Err(why) = self.try_again() {
            self.stop(why);
        }
    }

    /// Schedules the next attempt, or says what stands in its way.
    pub fn try_again(&mut self) -> Result<(), StoppedBy> {
        if !self.job.progress.evidence.is_safe_to_repeat(self.job.plan.effect) {
            return Err(StoppedBy::UnsafeToRepeat);
        } else if self.job.progress.outlook == Outlook::Hopeless {
            return Err(StoppedBy::NotRetryable);
        }
        let (now, left, backoff) = (self.now.steady, self.time_left(), self.job.plan.options.backoff);
        let backed_off = now + self.job.progress.delays.next(&backoff, &mut self.job.rng);
        let choice = self.choose(backed_off);
        let progress = &self.job.progress;
        if choice.refusal == Some(StoppedBy::NotRetryable) {
            return Err(StoppedBy::NotRetryable);
        } else if progress.attempts >= self.job.plan.options.max_attempts
            || progress.outlook == Outlook::TooCostly
        {
            return Err(StoppedBy::Attempts);
        } else if self.job.upload == Upload::Spent {
            return Err(StoppedBy::BodyNotReplayable);
        }

        let barred_until = progress.routing.barred_until(choice.target);
        let at = match barred_until {
            // Nothing has failed there, so there is nothing to back off from.
            None => now,
            Some(until) if until > now => now + backoff.pad(until.since(now), left, &mut self.job.rng),
            Some(_) => backed_off,
        };
        let at = if self.choose(at).refusal.is_some() { backed_off.max(at) } else { at }.max(choice.ready_at);
        if choice.refusal.is_some() || at >= self.deadline() {
            self.job.progress.retry_at = Some(choice.ready_at).filter(|at| *at < Instant::NEVER);
            return Err(choice.refusal.unwrap_or(StoppedBy::Deadline));
        }
        self.job.progress.outlook = if barred_until.is_some() { Outlook::Unpaid } else { Outlook::Open };

        self.abandon_last_answer();
        self.release_slot();
        if at > now || barred_until.is_some() {
            self.enter_until(Phase::Backoff, Timer::Wait, at);
            self.publish(StatusPhase::Backoff, Some(at));
        } else {
            self.admit();
        }
        Ok(())
    }
}
