//! What a job's look-ups have found, and when the next is due.

use crate::policy::backoff::{Backoff, Delays};
use crate::policy::classify::Head;
use crate::policy::clock::Instant;
use crate::policy::vocabulary::State;
use fastrand::Rng;
use std::time::Duration;

/// A `backoff` of zero must not turn polling into a busy loop.
const SHORTEST_REST: Duration = Duration::from_millis(10);
/// How long before the deadline the last look-up goes.
const LAST_CALL: Duration = Duration::from_secs(1);
/// With no deadline, this many look-ups in a row that tell nothing end the job.
const MOST_FRUITLESS: u32 = 30;

crate::words!(Finding { Applied, Rejected, Processing, Absent });

impl Finding {
    pub fn of(head: &Head) -> Option<Finding> {
        match (head.job_state(), head.status) {
            // A login page or a catch-all route answers 200 to anything.
            _ if head.redirected || head.is_page() => None,
            (Some(State::Failed), _) => Some(Finding::Rejected),
            (Some(State::Unknown | State::Cancelled), _) => None,
            (Some(State::Pending), _) | (_, 202) => Some(Finding::Processing),
            (_, 200) => Some(Finding::Applied),
            (None, 404) => Some(Finding::Absent),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Lookups {
    last: Option<Finding>,
    fruitless: u32,
    delays: Delays,
    made_last_call: bool,
    survey: Survey,
}

/// A write from before a reload may have failed over to any endpoint, so each is asked in turn.
#[derive(Default)]
struct Survey {
    asked: usize,
    began_at: Option<Instant>,
    has_gap: bool,
    has_rejection: bool,
}

impl Lookups {
    pub fn note(&mut self, finding: Option<Finding>) {
        self.last = finding;
        self.fruitless =
            if finding == Some(Finding::Processing) { 0 } else { self.fruitless.saturating_add(1) };
    }

    /// The server is answering again. There is still only one last call.
    pub fn start_afresh(&mut self) {
        *self = Lookups { made_last_call: self.made_last_call, ..Lookups::default() };
    }

    pub fn next_endpoint(&self) -> usize {
        self.survey.asked
    }

    /// Adds what an endpoint that does not have the write said. After the last, gives what they say together, and when
    /// the first was asked.
    pub fn survey(
        &mut self,
        finding: Option<Finding>,
        asked_at: Instant,
        endpoints: usize,
    ) -> Option<(Option<Finding>, Instant)> {
        let survey = &mut self.survey;
        survey.asked += 1;
        survey.began_at.get_or_insert(asked_at);
        survey.has_gap |= finding.is_none();
        survey.has_rejection |= finding == Some(Finding::Rejected);
        (survey.asked >= endpoints).then(|| {
            let Survey { began_at, has_gap, has_rejection, .. } = std::mem::take(survey);
            let finding = if has_rejection { Finding::Rejected } else { Finding::Absent };
            ((!has_gap).then_some(finding), began_at.unwrap_or(asked_at))
        })
    }

    pub fn said_absent(&self) -> bool {
        self.last == Some(Finding::Absent)
    }

    pub fn last_told_nothing(&self) -> bool {
        self.fruitless > 0
    }

    pub fn lead_nowhere(&self) -> bool {
        self.fruitless >= MOST_FRUITLESS
    }

    pub fn backed_off(&mut self, backoff: &Backoff, now: Instant, rng: &mut Rng) -> Instant {
        now + self.delays.next(backoff, rng).max(SHORTEST_REST)
    }

    /// Rather than sleep through the deadline, ask once more shortly before it.
    pub fn before_deadline(&mut self, at: Instant, now: Instant, deadline: Instant) -> Instant {
        let last_call = deadline - LAST_CALL.min(deadline.since(now) / 2);
        if at > last_call && !std::mem::replace(&mut self.made_last_call, true) { last_call } else { at }
    }
}
