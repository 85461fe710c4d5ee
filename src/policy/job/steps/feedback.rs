//! What one attempt teaches the whole client: its budget, breaker, cool-down, keys and counts.

use super::verdict::Ending;
use crate::policy::job::protocol::Action;
use crate::policy::job::state::place::{BreakerPass, FleetPlace};
use crate::policy::job::state::{answer::Answer, attempt::Attempt, attempt::Stage};
use crate::policy::job::turn::Turn;
use crate::policy::protect::breaker::{BreakerState, Health};
use crate::policy::protect::lane::{LaneName, LanePass, Width};
use crate::policy::url::Url;
use crate::policy::protect::{cooldown::Refusal, endpoints::Target, fleet_link::Report, tally::Tally};
use crate::policy::stats::BreakerStatus;
use crate::policy::vocabulary::{Reason, StoppedBy};
use crate::policy::wait::{rate_limit::until_reset, server_now};
use std::time::Duration;

/// What the end of an attempt says about the server's room for calls.
#[derive(Clone, Copy)]
enum Reception {
    Accepted,
    Refused(Reason),
    TooSlow,
    Unclear,
}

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

        let reception = match reason {
            _ if attempt.stage == Stage::Streaming => Reception::Unclear,
            // A wait about one job, such as a 409's, is not for the others.
            _ if health == Health::Up || found.running => Reception::Accepted,
            Some(Reason::Timeout) if !is_aborted => Reception::TooSlow,
            Some(Reason::Timeout | Reason::Incomplete) | None => Reception::Unclear,
            Some(reason) => Reception::Refused(reason),
        };
        let hold = match reception {
            Reception::Refused(_) => found.wait,
            _ => ending.answer.as_ref().filter(|_| reason.is_none()).and_then(|answer| self.until_allowance_returns(answer)),
        };
        match reception {
            Reception::Accepted => self.note_accepted(attempt, reason.is_none()),
            Reception::Refused(reason) => self.note_refused(attempt, reason, hold),
            Reception::TooSlow => self.note_answer_time(attempt),
            Reception::Unclear => {}
        }
        if let (Some(wait), None, [Some(pass), ..]) = (hold, reason, attempt.passes) {
            self.change_lane(pass.key, |lane| lane.cooldown.note_exhausted(now, wait));
            self.name_lane(pass, attempt);
        }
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
                hold,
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

    pub fn answer_times_key(&self, target: Target) -> u64 {
        self.job.caller.lane.for_answer_times(self.origin_name(target))
    }

    fn note_accepted(&mut self, attempt: &Attempt, has_succeeded: bool) {
        let now = self.now.steady;
        for LanePass { key, serial, .. } in attempt.passes.into_iter().flatten() {
            self.change_lane(key, |lane| lane.cooldown.note_accepted(now, serial, lane.line.len()));
        }
        let origin = self.origin(attempt.target);
        origin.budget.deposit(now);
        let next_retry = origin.line.head();
        self.wake(next_retry);
        if has_succeeded {
            self.note_answer_time(attempt);
            if let Some(key) = self.shared.protection.endpoints.key_mut(attempt.target) {
                key.note_accepted(attempt.sent_at);
            }
        }
    }

    fn note_refused(&mut self, attempt: &Attempt, reason: Reason, wait: Option<Duration>) {
        let (now, job, mut within) = (self.now.steady, self.job.key.0, None);
        for pass in attempt.passes.into_iter().flatten() {
            let refusal = Refusal { serial: pass.serial, job, within, sent_at: attempt.sent_at, wait, reason };
            self.change_lane(pass.key, |lane| {
                if let (Some(wait), Width::Resource) = (wait, pass.width) {
                    lane.cooldown.note_wait(now, wait);
                }
                lane.cooldown.note_refused(now, refusal);
            });
            self.name_lane(pass, attempt);
            within = Some(pass.key);
        }
    }

    /// An attempt that timed out counts too, or only the quick ones would be seen.
    fn note_answer_time(&mut self, attempt: &Attempt) {
        let key = self.answer_times_key(attempt.target);
        self.shared.answer_times.entry(key).add(self.now.steady.since(attempt.sent_at));
    }

    fn name_lane(&mut self, LanePass { width, key, .. }: LanePass, attempt: &Attempt) {
        let lanes = &mut self.shared.lanes;
        if let Some(lane) = lanes.get_mut(key).filter(|lane| lane.name.is_none() && lane.cooldown.is_active()) {
            let url = Url::from_href(attempt.url.clone());
            lane.name = Some(Box::new(LaneName::of(width, &url, self.job.caller.model.as_deref())));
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
