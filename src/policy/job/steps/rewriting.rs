//! An endpoint's `rewrite` has the last word on each request to it. If it fails, nothing is sent there.

use super::verdict::Ending;
use crate::policy::classify::Assessment;
use crate::policy::clock::Instant;
use crate::policy::job::protocol::{Action, AttemptId, News};
use crate::policy::job::state::phase::{Phase, Rewriting, Source};
use crate::policy::job::{state::timers::Timer, turn::Turn};
use crate::policy::outgoing::{Baggage, Outgoing};
use crate::policy::protect::endpoints::Target;
use crate::policy::url::Url;
use crate::policy::vocabulary::{Reason, Verdict};
use std::time::Duration;

/// Nor may it take over half of the time left, so that another endpoint has a chance.
const REWRITE_TIME: Duration = Duration::from_secs(10);

crate::words!(RewriteFault { Failed, LeftOrigin, TimedOut });

impl Turn<'_> {
    /// Sends a request, once it has been rewritten if it must be.
    pub fn dispatch(&mut self, source: Source, outgoing: Outgoing) {
        let announcement = self.announce_request(&source, &outgoing);
        let Some(endpoint) = self.rewriter_of(source.target(), &outgoing.url) else {
            return self.transmit(source, Outgoing { announcement, ..outgoing });
        };
        let limit = self.now.steady + REWRITE_TIME.min(self.time_left() / 2);
        let until = source.attempt().map_or(limit, |attempt| attempt.times_out_at.min(limit));
        let announced = Outgoing { announcement, ..outgoing.clone() };
        self.act(Action::Rewrite { request: source.id(), endpoint, outgoing: announced });
        self.enter_until(Phase::Rewriting(Box::new(Rewriting { source, outgoing })), Timer::Attempt, until);
    }

    pub fn on_rewriting_news(&mut self, Rewriting { source, outgoing }: Rewriting, news: News) {
        let News::Rewritten(href) = news else {
            return self.on_rewrite_fault(source, RewriteFault::Failed);
        };
        let url = Url::from_href(href);
        if url.origin() == outgoing.url.origin() {
            self.transmit(source, Outgoing { url, baggage: Baggage::Rewritten, ..outgoing });
        } else {
            self.on_rewrite_fault(source, RewriteFault::LeftOrigin);
        }
    }

    pub fn on_rewrite_fault(&mut self, source: Source, fault: RewriteFault) {
        let attempt = match source {
            Source::Attempt(attempt) => attempt,
            Source::Lookup(inquiry) => return self.on_finding(inquiry.series, None, None),
        };
        let verdict = if attempt.redirects.has_hopped() { Verdict::Doubtful } else { Verdict::Unsent };
        let reason = if fault == RewriteFault::TimedOut { Reason::Timeout } else { Reason::InvalidRequest };
        let mut found = Assessment { retryable: false, ..Assessment::unanswered(verdict, Some(reason)) };
        found.cause.provider_code = Some(format!("rewrite_{}", fault.word()));
        self.conclude_unheard(Ending::unanswered(attempt, found));
    }

    fn rewriter_of(&self, target: Target, url: &Url) -> Option<usize> {
        let endpoint = self.shared.protection.endpoints.of(target)?;
        target.endpoint.filter(|_| endpoint.has_rewrite && endpoint.origin == url.origin())
    }

    fn transmit(&mut self, source: Source, outgoing: Outgoing) {
        let (phase, until): (Phase, Instant) = match source {
            Source::Attempt(attempt) => {
                self.act(self.rivals_request().map(Action::Spare));
                self.act(Action::Send(attempt.id, outgoing));
                let until = attempt.times_out_at;
                (Phase::Sending(attempt), until)
            }
            Source::Lookup(inquiry) => {
                self.act(Action::Ask(inquiry.id, outgoing));
                (Phase::LookingUp(inquiry), self.lookup_ends_at())
            }
        };
        self.enter_until(phase, Timer::Attempt, until);
    }

    fn rivals_request(&self) -> Option<AttemptId> {
        Some(self.job.race.rival.as_ref()?.phase.attempt()?.id)
    }
}
