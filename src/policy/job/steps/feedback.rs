//! What one attempt teaches the whole client: its budget, breaker, cool-down, keys and counts.

use super::verdict::Ending;
use crate::policy::job::protocol::Action;
use crate::policy::job::state::place::{BreakerPass, FleetPlace};
use crate::policy::job::state::{answer::Answer, attempt::Attempt, progress::Outlook};
use crate::policy::job::turn::Turn;
use crate::policy::protect::breaker::{BreakerState, Health};
use crate::policy::protect::{endpoints::Target, fleet_link::Report, tally::Tally};
use crate::policy::stats::BreakerStatus;
use crate::policy::vocabulary::{Reason, StoppedBy};
use crate::policy::wait::{rate_limit::until_reset, server_now};
use std::time::Duration;

impl Turn<'_> {
    pub fn enter_breaker(&mut self, target: Target) {
        if self.shared.protection.breaker.is_some() {
            let breaker = &mut self.origin(target).breaker;
            let (before, round) = (breaker.state(), breaker.enter());
            self.job.place.breaker = Some(BreakerPass { target, round });
            self.report_change(target, before);
        }
    }

    pub fn note_sent(&mut self, attempt: &Attempt) {
        self.tally(Some(attempt.target), &|tally| tally.attempts += 1);
        if attempt.is_first {
            let now = self.now.steady;
            self.origin(attempt.target).budget.deposit(now);
        }
    }

    pub fn note_result(&mut self, ending: &Ending) {
        let (now, Ending { attempt, found, .. }) = (self.now.steady, ending);
        let reason = found.cause.reason.filter(|_| found.is_failure());
        let is_aborted = self.job.interrupted == Some(StoppedBy::Abort);
        let health = match reason {
            _ if is_aborted && found.is_failure() => Health::Unclear,
            Some(Reason::RateLimited) => Health::Unclear,
            Some(reason) if reason.is_transient() => Health::Down,
            _ => Health::Up,
        };
        self.report_health(health);
        if reason.is_some() && !is_aborted {
            self.tally(Some(attempt.target), &|tally| tally.failed_attempts += 1);
        }
        if health == Health::Down && attempt.is_first {
            self.origin(attempt.target).budget.forfeit(now);
        }

        // A wait about one job, such as a 409's or a 202's, is not for the others.
        let asked = found.wait.filter(|_| reason.is_some_and(Reason::is_transient) && !found.running);
        let hold = asked
            .or_else(|| self.until_allowance_returns(ending.answer.as_ref().filter(|_| reason.is_none())?));
        if let Some(wait) = hold
            && let Some(lane) = self.lane(self.lane_key(attempt.target))
        {
            lane.cooldown.hold(
                now,
                wait,
                attempt.sent_at,
                asked.is_some(),
                reason.unwrap_or(Reason::RateLimited),
            );
            self.job.progress.outlook = Outlook::Paced;
        }
        if let Some(key) = self.shared.protection.endpoints.key_mut(attempt.target) {
            if ending.sets_key_aside() {
                key.set_aside = reason;
            } else if reason == Some(Reason::RateLimited) {
                key.rests_until = key.rests_until.max(now + hold.unwrap_or_default());
            }
        }
        if self.shared.protection.has_fleet {
            let report = Report {
                origin: self.origin_name(attempt.target).into(),
                lane: self.lane_key(attempt.target) as u32,
                ticket: if let FleetPlace::Granted { ticket } = self.job.place.fleet { ticket } else { 0.0 },
                is_retry: !attempt.is_first,
                health,
                hold,
                refused: asked.is_some(),
                sent_ago: now.since(attempt.sent_at),
                ended_ago: Duration::ZERO,
            };
            self.shared.fleet.note(report, now);
        }
    }

    /// A stream reports at its first event, so that a long one does not hold a half-open breaker shut.
    pub fn report_health(&mut self, health: Health) {
        if let (Some(BreakerPass { target, round }), Some(rule)) =
            (self.job.place.breaker.take(), self.shared.protection.breaker)
        {
            let now = self.now.steady;
            let breaker = &mut self.origin(target).breaker;
            let before = breaker.state();
            breaker.report(round, health, rule, now);
            self.report_change(target, before);
        }
    }

    /// Changes the client's counts, and those of the target's endpoint.
    pub fn tally(&mut self, target: Option<Target>, change: &dyn Fn(&mut Tally)) {
        change(&mut self.shared.tally);
        if let Some(endpoint) = target.and_then(|target| self.shared.protection.endpoints.of_mut(target)) {
            change(&mut endpoint.tally);
        }
    }

    /// The time until a limit resets, if a success said that nothing is left of it. A stream said so at its start.
    fn until_allowance_returns(&self, answer: &Answer) -> Option<Duration> {
        let (headers, since_headers) = (&answer.head.headers, self.now.steady.since(answer.received_at));
        let wait = until_reset(headers, server_now(headers, self.now.wall - since_headers), false)?;
        Some(wait.saturating_sub(since_headers)).filter(|wait| !wait.is_zero())
    }

    fn report_change(&mut self, target: Target, before: BreakerState) {
        let origin = self.origin(target);
        let state = origin.breaker.state();
        let change =
            (state != before).then(|| BreakerStatus { origin: origin.name.clone(), state, retry_at: None });
        self.act(change.map(Action::BreakerChanged));
    }
}
