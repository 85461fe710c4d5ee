//! While a server refuses everything, one call at a time finds out when it stops.

use super::Applicant;
use super::refusals::Refusal;
use super::round::Round;
use crate::policy::base::Instant;
use std::time::Duration;

const LONGEST_GAP: Duration = Duration::from_secs(2);
/// A probe is given at least this long to be refused.
const SHORTEST_TRIAL: Duration = Duration::from_millis(100);
/// Refusals that end sooner than this were a limit's. Longer ones say nothing about a rate.
const OUTAGE: Duration = Duration::from_secs(1);
/// Refusals that come back within this time, and end within it again, are a limit's too: its window opens and fills.
const LONGEST_WINDOW: Duration = Duration::from_secs(10);

pub struct Probe {
    /// The round that it broke off.
    pub before: Round,
    began_at: Instant,
    becomes_outage_at: Instant,
    turn: Turn,
}

#[derive(Clone, Copy)]
enum Turn {
    Resting { since: Instant, gap: Duration },
    Out { serial: u64, accepted_by: Instant },
}

impl Probe {
    /// With no pace before it, there is no rate to go back to, so a search follows however soon it ends.
    pub fn after_free(now: Instant, search: Round, wait: Option<Duration>) -> Probe {
        Probe { becomes_outage_at: now, ..Probe::after_pace(now, search, wait, Instant::LONG_AGO) }
    }

    pub fn after_pace(now: Instant, before: Round, wait: Option<Duration>, last_resumed: Instant) -> Probe {
        let outage = if now < last_resumed + LONGEST_WINDOW { LONGEST_WINDOW } else { OUTAGE };
        let rate = before.rate();
        let gap = rate.interval.min(wait.unwrap_or(LONGEST_GAP)).min(LONGEST_GAP);
        let becomes_outage_at = now + outage.max(rate.time_for(3));
        Probe { before, began_at: now, becomes_outage_at, turn: Turn::Resting { since: now, gap } }
    }

    pub fn ready_at(&self, Applicant { ahead, time_allowed, .. }: Applicant) -> Instant {
        match self.turn {
            _ if ahead > 0 => Instant::NEVER,
            // A job with little time must still get its chance.
            Turn::Resting { since, gap } => since + gap.min(time_allowed / 4),
            Turn::Out { accepted_by, .. } => accepted_by,
        }
    }

    pub fn note_sent(&mut self, now: Instant, serial: u64, lag: Duration) {
        self.turn = Turn::Out { serial, accepted_by: now + SHORTEST_TRIAL.max(2 * lag) };
    }

    pub fn note_refused(&mut self, now: Instant, refusal: Refusal) {
        if self.is_waiting_for(refusal.serial) {
            let gap =
                (now.since(self.began_at) / 2).min(refusal.wait.unwrap_or(LONGEST_GAP)).min(LONGEST_GAP);
            self.turn = Turn::Resting { since: now, gap };
        }
    }

    pub fn is_waiting_for(&self, call: u64) -> bool {
        matches!(self.turn, Turn::Out { serial, .. } if serial == call)
    }

    pub fn has_got_through(&self, now: Instant) -> bool {
        matches!(self.turn, Turn::Out { accepted_by, .. } if accepted_by <= now)
    }

    pub fn was_a_limit(&self, now: Instant) -> bool {
        now < self.becomes_outage_at
    }
}
