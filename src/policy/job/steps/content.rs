//! The wait for an attempt's first content. Pings, blanks and a stream's opening events are none.

use crate::policy::clock::Instant;
use crate::policy::job::state::attempt::{Attempt, Content};
use crate::policy::job::state::{phase::Phase, race::Start, timers::Timer};
use crate::policy::job::turn::Turn;
use crate::policy::options::Hedge;
use crate::policy::protect::endpoints::Target;

impl Turn<'_> {
    /// Whether anything hangs on when the first content comes.
    pub fn times_content(&self) -> bool {
        self.job.plan.options.first_content.is_some() || self.may_ever_hedge()
    }

    pub fn set_content_timers(&mut self) {
        if !self.times_content() {
            return;
        }
        let attempt = match &self.job.phase {
            Phase::Reading(reading) if !reading.answer.head.is_ok() => None,
            Phase::Inspecting(_) => None,
            phase => phase.attempt().filter(|attempt| attempt.content == Content::Awaited),
        };
        let too_late = attempt.zip(self.job.plan.options.first_content).map(|(it, limit)| it.sent_at + limit);
        let hedge_at = attempt.and_then(|attempt| self.hedge_due_at(attempt));
        self.job.timers.set(Timer::FirstContent, too_late.unwrap_or(Instant::NEVER));
        self.job.timers.set(Timer::Hedge, hedge_at.unwrap_or(Instant::NEVER));
    }

    pub fn note_first_attempt(&mut self, target: Target) {
        if self.may_ever_hedge() {
            self.shared.hedge_credit.earn();
        }
        if self.job.plan.options.hedge == Hedge::Learned {
            self.job.race.start = Some(Start { at: self.now.steady, peers: self.answer_times_key(target) });
        }
    }

    pub fn note_content(&mut self, attempt: &mut Attempt) {
        let is_news = std::mem::replace(&mut attempt.content, Content::Arrived) == Content::Awaited;
        if !is_news || self.job.report.owned != Some(attempt.id) {
            return;
        }
        let now = self.now.steady;
        if let Some(endpoint) = self.shared.protection.endpoints.of_mut(attempt.target) {
            endpoint.content_times.add(now.since(attempt.sent_at));
        }
        if let Some(Start { at, peers }) = self.job.race.start.take() {
            self.shared.content_times.entry(peers).add(now.since(at));
        }
    }
}
