//! What one attempt teaches the whole client: its breaker, keys, fleet and counts.

use super::{reception::Reception, verdict::Ending};
use crate::policy::job::protocol::Action;
use crate::policy::job::state::place::{BreakerPass, FleetPlace};
use crate::policy::job::state::{attempt::Attempt, attempt::Stage};
use crate::policy::job::turn::Turn;
use crate::policy::protect::breaker::{BreakerState, Health};
use crate::policy::protect::{endpoints::Target, fleet_link::Report, tally::Tally};
use crate::policy::stats::BreakerStatus;
use crate::policy::vocabulary::{Reason, StoppedBy};
use std::time::Duration;

impl Turn<'_> {
    /// An attempt is on its way, so it is the one probe of a half-open breaker, or of a key that was set aside.
    pub fn take_probes(&mut self, target: Target) {
        let now = self.now.steady;
        if let Some(key) = self.shared.protection.endpoints.key_mut(target) {
            key.note_sent(now);
        }
        if let Some(rule) = self.shared.protection.breaker {
            let breaker = &mut self.origin(target).breaker;
            let (before, round) = (breaker.state(), breaker.enter(now + rule.lease()));
            self.job.place.breaker = Some(BreakerPass { target, round });
            self.report_change(target, before);
        }
    }

    pub fn note_sent(&mut self, attempt: &Attempt) {
        self.tally(Some(attempt.target), &|tally| tally.attempts += 1);
        if self.is_hedge(attempt) {
            self.tally(Some(attempt.target), &|tally| tally.hedges += 1);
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

        let (reception, hold) = self.note_reception(ending, health);
        if let Some(key) = self.shared.protection.endpoints.key_mut(attempt.target) {
            match reason {
                Some(reason) if ending.sets_key_aside() => key.note_refused(now, reason),
                Some(Reason::RateLimited) => {
                    key.rests_until = key.rests_until.max(now + hold.unwrap_or_default());
                }
                _ => {}
            }
        }
        if self.shared.protection.has_fleet {
            let report = Report {
                origin: self.origin_name(attempt.target).into(),
                lane: self.fleet_lane(attempt.target),
                ticket: if let FleetPlace::Granted { ticket } = self.job.place.fleet { ticket } else { 0.0 },
                is_retry: !attempt.is_first,
                health,
                // A coordinator would fail other calls unsent, and cannot tell whose allowance it was.
                hold: hold.filter(|wait| reason.is_some() || *wait < self.job.plan.limits.shortest()),
                refused: matches!(reception, Reception::Refused(_)),
                sent_ago: now.since(attempt.sent_at),
                ended_ago: Duration::ZERO,
            };
            self.shared.fleet.note(report, now);
        }
    }

    /// A stream reports at its first event, so that a long one holds nothing shut.
    pub fn note_stream_began(&mut self, attempt: &mut Attempt) {
        self.report_health(Health::Up);
        let is_news = std::mem::replace(&mut attempt.stage, Stage::Streaming) == Stage::Unanswered;
        if is_news && self.job.report.owned == Some(attempt.id) {
            self.note_accepted(attempt, true);
        }
    }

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

    fn report_change(&mut self, target: Target, before: BreakerState) {
        let origin = self.origin(target);
        let state = origin.breaker.state();
        let change =
            (state != before).then(|| BreakerStatus { origin: origin.name.clone(), state, retry_at: None });
        self.act(change.map(Action::BreakerChanged));
    }
}
