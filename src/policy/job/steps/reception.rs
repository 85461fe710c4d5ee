//! What the end of an attempt or a poll says about the server's room for calls, as its lanes and the budget need to hear it.

use super::verdict::Ending;
use crate::policy::clock::Instant;
use crate::policy::job::state::answer::Answer;
use crate::policy::job::state::attempt::{Attempt, Inquiry, Stage};
use crate::policy::job::turn::Turn;
use crate::policy::protect::lane::{LaneName, LanePass, LanePasses, Width};
use crate::policy::protect::{breaker::Health, cooldown::Refusal, endpoints::Target};
use crate::policy::url::Url;
use crate::policy::vocabulary::{Reason, State, StoppedBy, Verdict};
use crate::policy::wait::rate_limit::until_reset;
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Reception {
    Accepted,
    Refused(Reason),
    TooSlow,
    Unclear,
}

/// An attempt or a poll, as its lanes know it.
#[derive(Clone, Copy)]
struct Passage<'a> {
    passes: LanePasses,
    is_retry: bool,
    sent_at: Instant,
    url: &'a str,
}

impl Passage<'_> {
    fn of(attempt: &Attempt) -> Passage<'_> {
        let &Attempt { passes, is_first, sent_at, ref url, .. } = attempt;
        Passage { passes, is_retry: !is_first, sent_at, url }
    }
}

impl Turn<'_> {
    /// Also gives the wait that the server stated for other calls.
    pub fn note_reception(&mut self, ending: &Ending, health: Health) -> (Reception, Option<Duration>) {
        let (now, Ending { attempt, found, .. }) = (self.now.steady, ending);
        let reason = found.cause.reason.filter(|_| found.is_failure());
        let is_aborted = self.job.interrupted == Some(StoppedBy::Abort);
        let reception = match reason {
            _ if attempt.stage == Stage::Streaming => Reception::Unclear,
            // A wait about one job, such as a 409's, is not for the others.
            _ if health == Health::Up || found.running => Reception::Accepted,
            Some(Reason::Timeout) if !is_aborted => Reception::TooSlow,
            Some(Reason::Timeout | Reason::Incomplete) | None => Reception::Unclear,
            // The server may well have done the work.
            Some(Reason::Network) if found.verdict == Verdict::Doubtful => Reception::Unclear,
            _ if ending.answer.as_ref().is_some_and(|it| it.head.job_state() == Some(State::Unknown)) => {
                Reception::Unclear
            }
            Some(reason) => Reception::Refused(reason),
        };
        let wait = match reception {
            Reception::Refused(_) => found.wait,
            _ => ending
                .answer
                .as_ref()
                .filter(|_| reason.is_none())
                .and_then(|answer| self.until_allowance_returns(answer)),
        };
        match reception {
            Reception::Accepted => self.note_accepted(attempt, reason.is_none()),
            Reception::Refused(reason) => {
                self.origin(attempt.target).refused_at = Some(now);
                self.count_refused(Passage::of(attempt), reason, wait);
            }
            Reception::TooSlow => self.note_answer_time(attempt),
            Reception::Unclear => {}
        }
        if let (Some(wait), None, [Some(pass), ..]) = (wait, reason, attempt.passes) {
            self.change_lane(pass.key, |lane| lane.cooldown.note_exhausted(now, wait));
            self.name_lane(pass, &attempt.url);
        }
        (reception, wait)
    }

    pub fn note_poll_reception(&mut self, poll: &Inquiry, refusal: Option<Reason>, wait: Option<Duration>) {
        let passage = Passage {
            passes: std::mem::take(&mut self.job.place.passes),
            is_retry: self.is_retry(),
            sent_at: poll.series.began_at,
            url: poll.url.as_ref().map_or("", Url::href),
        };
        match refusal {
            Some(reason) => self.count_refused(passage, reason, wait),
            None => self.count_accepted(passage),
        }
    }

    pub fn answer_times_key(&self, target: Target) -> u64 {
        self.job.caller.lane.for_answer_times(self.origin_name(target))
    }

    pub fn note_accepted(&mut self, attempt: &Attempt, has_succeeded: bool) {
        let now = self.now.steady;
        self.count_accepted(Passage::of(attempt));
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

    fn count_accepted(&mut self, Passage { passes, is_retry, .. }: Passage) {
        let now = self.now.steady;
        for LanePass { key, serial, .. } in passes.into_iter().flatten() {
            self.change_lane(key, |lane| lane.cooldown.note_accepted(now, serial, is_retry, lane.line.len()));
        }
    }

    fn count_refused(&mut self, passage: Passage, reason: Reason, wait: Option<Duration>) {
        let Passage { passes, is_retry, sent_at, url } = passage;
        let (now, job, mut within) = (self.now.steady, self.job.key.0, None);
        for pass in passes.into_iter().flatten() {
            if !is_retry
                && self.shared.lanes.get(pass.key).is_some_and(|lane| lane.cooldown.refuses_newcomers())
            {
                break;
            }
            let refusal = Refusal { serial: pass.serial, job, is_retry, within, sent_at, wait, reason };
            self.change_lane(pass.key, |lane| {
                if let (Some(wait), Width::Resource) = (wait, pass.width) {
                    lane.cooldown.note_wait(now, wait);
                }
                lane.cooldown.note_refused(now, refusal);
            });
            self.name_lane(pass, url);
            within = Some(pass.key);
        }
    }

    /// An attempt that timed out counts too, or only the quick ones would be seen.
    fn note_answer_time(&mut self, attempt: &Attempt) {
        let key = self.answer_times_key(attempt.target);
        self.shared.answer_times.entry(key).add(self.now.steady.since(attempt.sent_at));
    }

    fn name_lane(&mut self, LanePass { width, key, .. }: LanePass, url: &str) {
        let lanes = &mut self.shared.lanes;
        if let Some(lane) = lanes.get_mut(key).filter(|lane| lane.name.is_none() && lane.cooldown.is_active())
        {
            let model = self.job.caller.model.as_deref().filter(|_| self.job.progress.operation.is_none());
            lane.name = Some(Box::new(LaneName::of(width, &Url::from_href(url.into()), model)));
        }
    }

    /// The time until a limit resets, if a success said that nothing is left of it. A stream said so at its start.
    fn until_allowance_returns(&self, answer: &Answer) -> Option<Duration> {
        let (headers, since_headers) = (&answer.head.headers, self.now.steady.since(answer.received_at));
        let at_headers = self.shared.host.calendar(self.now.wall - since_headers);
        let wait = until_reset(headers, at_headers, false)?;
        Some(wait.saturating_sub(since_headers)).filter(|wait| !wait.is_zero())
    }
}
