//! What a job has done and learned. When calls share a job, this is what one hands to the next.

use super::evidence::Evidence;
use crate::policy::base::{Cause, Delays, Instant, Now, Polling};
use crate::policy::call::{Checkpoint, Mode, Plan, Polled};
use crate::policy::http::Url;
use crate::policy::limits::{Endpoints, Target};
use std::any::Any;
use std::rc::Rc;

/// What the last failure means for another attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outlook {
    #[default]
    Open,
    /// It is to go where it has failed before, so the retry budget must pay.
    Unpaid,
    /// It is to go once more as no attempt, as after a 401, whichever call leads the job by then.
    FreeRepeat,
    /// A `generate` has used up its repeats of attempts that may be billed.
    TooCostly,
    Hopeless,
}

/// A job that the server has accepted, and that is asked about at a URL of its own.
pub trait RemoteJob: Any {
    fn url(&self) -> &Url;
    fn polling(&self) -> Polling;
    fn snapshot(&self) -> Polled;
}

/// When a write could first have reached a ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Start {
    At(Now),
    #[default]
    Unknown,
    /// It went without its key, so no ledger can speak for it.
    Keyless,
}

impl Start {
    /// That of a job which both are known of.
    pub fn earlier(self, other: Start) -> Start {
        match (self, other) {
            (Start::At(one), Start::At(other)) => {
                Start::At(Now { steady: one.steady.min(other.steady), wall: one.wall.min(other.wall) })
            }
            (Start::At(_), other) => other,
            _ => self,
        }
    }
}

#[derive(Clone, Default)]
pub struct Progress {
    /// Those of a stored job's earlier rounds count.
    pub attempts: u32,
    /// Where the last attempt went; `None` until this call, or one that it shares with, has made one.
    pub last_target: Option<Target>,
    pub possibly_billed: u32,
    pub evidence: Evidence,
    pub start: Start,
    /// A look-up has named the request that the server holds.
    pub is_fingerprinted: bool,
    pub cause: Cause,
    /// When the server said that it could be asked again.
    pub retry_at: Option<Instant>,
    pub outlook: Outlook,
    pub routing: Routing,
    pub delays: Delays,
    /// They may be why a read failed.
    pub withholds_attempt_headers: bool,
    pub operation: Option<Rc<dyn RemoteJob>>,
}

impl Progress {
    pub fn at_start(plan: &Plan, endpoints: &Endpoints, now: Now) -> Progress {
        let checkpoint = plan.round.as_ref().map(|round| round.checkpoint).unwrap_or_default();
        let is_resumed = plan.mode == Mode::Check
            || plan.round.as_ref().is_some_and(|round| round.polled.is_some())
            || plan.effect.changes_state() && (plan.options.resume || checkpoint.doubtful);
        let start = match plan.options.started_at {
            Some(wall) if wall <= now.wall => {
                Start::At(Now { steady: now.steady - now.wall.since(wall), wall })
            }
            _ if is_resumed => Start::Unknown,
            _ => Start::At(now),
        };
        let preferred = plan.destination.relative.as_ref().map(|_| endpoints.pick(&plan.job_id));
        Progress {
            attempts: checkpoint.attempts,
            possibly_billed: checkpoint.possibly_billed,
            evidence: Evidence::inherited(checkpoint, is_resumed, now.steady),
            start,
            routing: Routing { preferred, ..Routing::default() },
            ..Progress::default()
        }
    }

    pub fn has_tried(&self) -> bool {
        self.last_target.is_some()
    }

    pub fn next_attempt_number(&self) -> u32 {
        self.attempts.saturating_add((self.outlook != Outlook::FreeRepeat).into())
    }

    pub fn add_billed(&mut self, attempts: u32) {
        self.possibly_billed = self.possibly_billed.saturating_add(attempts);
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            attempts: self.attempts,
            possibly_billed: self.possibly_billed,
            doubtful: self.evidence.doubt().is_some(),
            accepted: self.evidence.is_accepted(),
            target: self.evidence.pinned(),
            overruled: false,
        }
    }
}

/// Where a job's attempts have failed, and where the next would rather go.
#[derive(Clone, Debug, Default)]
pub struct Routing {
    /// The endpoint to try first; `None` for a job with its own origin.
    preferred: Option<usize>,
    /// Where its first attempt went. Any other endpoint is a standby.
    first: Option<usize>,
    bars: Vec<Bar>,
}

#[derive(Clone, Copy, Debug)]
struct Bar {
    /// With no key it is the whole endpoint.
    target: Target,
    until: Instant,
}

impl Routing {
    pub fn preferred(&self) -> Option<usize> {
        self.preferred
    }

    pub fn note_sent(&mut self, target: Target) {
        self.first = self.first.or(target.endpoint);
    }

    pub fn is_standby(&self, target: Target) -> bool {
        self.first.is_some() && target.endpoint != self.first
    }

    /// The next attempt prefers the next endpoint. But a pool has one more chance, since a limit may be one key's.
    pub fn note_failure(&mut self, target: Target, barred_until: Instant) {
        let is_limited_again =
            |bar: &Bar| bar.target.endpoint == target.endpoint && bar.until < Instant::NEVER;
        let moves_on =
            target.key.is_none() || barred_until < Instant::NEVER && self.bars.iter().any(is_limited_again);
        match self.bars.iter_mut().find(|bar| bar.target == target) {
            Some(bar) => bar.until = bar.until.max(barred_until),
            None => self.bars.push(Bar { target, until: barred_until }),
        }
        self.preferred = target.endpoint.map(|index| index + usize::from(moves_on));
    }

    /// `None` if the job has not failed there.
    pub fn barred_until(&self, target: Target) -> Option<Instant> {
        let covers = |bar: &&Bar| bar.target == target || bar.target == Target { key: None, ..target };
        self.bars.iter().filter(covers).map(|bar| bar.until).max()
    }
}
