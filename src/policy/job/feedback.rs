//! What one attempt teaches the whole client: its budget, breaker, cool-down, keys and counts.

use super::{Action, Turn};
use crate::policy::classify::Assessment;
use crate::policy::clock::Ms;
use crate::policy::protect::breaker::{Breaker, Health};
use crate::policy::protect::fleet_link::Report;
use crate::policy::vocabulary::{Reason, StoppedBy, Verdict};
use crate::policy::wait::{rate_limit::until_reset, server_now};

impl Turn<'_> {
    pub(super) fn note_sent(&mut self) {
        let (now, target, is_first) =
            (self.now.steady, self.job.attempt.target, self.job.attempt.number == 1);
        self.client.tally.attempts += 1.0;
        if let Some(endpoint) = self.client.protection.endpoints.of(target) {
            endpoint.tally.attempts += 1.0;
        }
        if is_first && let Some(origin) = self.origin(target) {
            origin.budget.deposit(now);
        }
        self.job.attempt.round = self.with_breaker(&mut Breaker::enter);
    }

    pub(super) fn note_result(&mut self, found: &Assessment) {
        let (now, target, sent_at) = (self.now.steady, self.job.attempt.target, self.job.attempt.sent_at);
        let reason = found.cause.reason.filter(|_| found.is_failure());
        let aborted = self.job.interrupted == Some(StoppedBy::Abort);
        let health = match reason {
            _ if aborted && found.is_failure() => Health::Unclear,
            Some(Reason::RateLimited) => Health::Unclear,
            Some(reason) if reason.is_passing() => Health::Down,
            _ => Health::Up,
        };
        self.report_health(health);
        if reason.is_some() && !aborted {
            self.client.tally.failed_attempts += 1.0;
            if let Some(endpoint) = self.client.protection.endpoints.of(target) {
                endpoint.tally.failed_attempts += 1.0;
            }
        }
        if health == Health::Down
            && self.job.attempt.number == 1
            && let Some(origin) = self.origin(target)
        {
            origin.budget.forfeit(now);
        }

        // A wait about one job, such as a 409's or a 202's, is not for the others.
        let asked = found.wait.filter(|_| reason.is_some_and(Reason::is_passing) && !found.running);
        let hold = asked.or_else(|| self.until_allowance_returns().filter(|_| reason.is_none()));
        self.job.retries.paced = false;
        if let Some(wait) = hold
            && let Some(lane) = self.lane(target)
        {
            lane.cooldown.hold(now, wait, sent_at, asked.is_some(), reason.unwrap_or(Reason::RateLimited));
            self.job.retries.paced = true;
        }
        if let Some(key) = self.client.protection.endpoints.key(target) {
            match reason {
                Some(Reason::Auth | Reason::QuotaExhausted) if found.verdict == Verdict::Refused => {
                    (key.set_aside, self.job.attempt.key_set_aside) = (reason, true);
                }
                Some(Reason::RateLimited) => key.rests_until = key.rests_until.max(now + hold.unwrap_or(0.0)),
                _ => {}
            }
        }
        if self.client.protection.has_fleet {
            self.client.fleet.note(Report {
                origin: self.origin_name(target).clone(),
                lane: self.lane_key(target) as u32,
                ticket: self.job.fleet.ticket,
                is_retry: self.job.attempt.number > 1,
                health,
                hold,
                refused: asked.is_some(),
                sent_at,
                ended_at: now,
            });
        }
    }

    /// A stream reports at its first event, so that a long one does not hold a half-open breaker shut.
    pub(super) fn report_health(&mut self, health: Health) {
        if let (Some(round), Some(rule)) = (self.job.attempt.round.take(), self.client.protection.breaker) {
            let now = self.now.steady;
            self.with_breaker(&mut |breaker| {
                breaker.report(round, health, rule, now);
                round
            });
        }
    }

    /// The time until a limit resets, if a success said that nothing is left of it. A stream said so at its start.
    fn until_allowance_returns(&self) -> Option<Ms> {
        let attempt = &self.job.attempt;
        let headers = &attempt.head.as_ref()?.headers;
        let since_headers = self.now.steady - attempt.body.began_at;
        let wait = until_reset(headers, server_now(headers, self.now.wall - since_headers), false)?;
        Some(wait - since_headers).filter(|wait| *wait > 0.0)
    }

    fn with_breaker(&mut self, change: &mut dyn FnMut(&mut Breaker) -> u32) -> Option<u32> {
        self.client.protection.breaker?;
        let origin = self.origin(self.job.attempt.target)?;
        let before = origin.breaker.state();
        let round = change(&mut origin.breaker);
        if origin.breaker.state() != before {
            let changed = Action::BreakerChanged(origin.name.clone(), origin.breaker.state());
            self.act(changed);
        }
        Some(round)
    }
}
