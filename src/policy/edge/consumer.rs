//! What becomes of a Queues message. Delivery is at least once, so the ledger says what earlier deliveries did.

use super::ledger::{Finding, Standing};
use super::settings::ConsumerSettings;
use crate::policy::backoff::Delays;
use crate::policy::clock::{Ms, round_up};
use crate::policy::job::Carry;
use crate::policy::vocabulary::{Effect, Reason, State, StoppedBy};
use fastrand::Rng;

/// The longest delay that Queues takes. The ledger holds a message back for the rest of a longer wait.
const LONGEST_DELAY: Ms = 43_200_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disposal {
    Ack,
    Retry { delay_seconds: f64 },
    DeadLetter { state: State, reason: Option<Reason> },
}

pub struct Delivery<'a> {
    pub settings: &'a ConsumerSettings,
    /// From 1.
    pub number: u32,
    pub seed: u64,
}

#[derive(Clone, Copy)]
pub struct Task {
    pub effect: Effect,
    pub has_lookup: bool,
    pub max_regenerations: u32,
}

#[derive(Debug, PartialEq)]
pub enum Opening {
    Send(Carry),
    Dispose(Disposal),
}

/// How a delivery's call ended.
#[derive(Clone, Copy)]
pub struct Ending {
    pub state: State,
    pub reason: Option<Reason>,
    pub stopped_by: Option<StoppedBy>,
    /// What is left of the server's wait.
    pub wait: Ms,
    pub possibly_billed: u32,
}

impl Delivery<'_> {
    /// `finding` is `None` if the request could not be made or the ledger could not be reached.
    pub fn open(&self, finding: Option<Finding>, wait: Ms, stored: Carry, task: Task) -> Opening {
        // Each delivery has its own attempts: the queue's redeliveries are the retries.
        let carry = Carry { attempts: 0, ..stored };
        Opening::Dispose(match finding {
            Some(Finding::Granted) => return Opening::Send(carry),
            Some(Finding::Resumed) => return Opening::Send(Carry { doubtful: true, ..carry }),
            Some(Finding::TakenOver) => {
                let possibly_billed =
                    carry.possibly_billed.saturating_add((task.effect == Effect::Generate).into());
                return Opening::Send(Carry { doubtful: true, possibly_billed, ..carry });
            }
            Some(Finding::Applied | Finding::Accepted) => Disposal::Ack,
            Some(Finding::Running) => self.retry(wait, State::Unknown, None),
            Some(Finding::Resting) => self.retry(wait, State::Failed, Some(Reason::RateLimited)),
            Some(Finding::OtherPayload) => {
                Disposal::DeadLetter { state: State::Failed, reason: Some(Reason::KeyConflict) }
            }
            _ => self.retry(0.0, State::Unknown, None),
        })
    }

    /// What to record, and then what to do with the message.
    pub fn close(&self, ending: Ending, task: Task) -> (Standing, Disposal) {
        let Ending { state, reason, wait, .. } = ending;
        let is_lasting = ending.stopped_by == Some(StoppedBy::NotRetryable);
        let (standing, may_go_on) = match state {
            State::Succeeded => return (Standing::Applied, Disposal::Ack),
            // A 202 ends a call with nothing stopping it: the job is the server's now.
            State::Pending if ending.stopped_by.is_none() => return (Standing::Accepted, Disposal::Ack),
            State::Pending | State::Unknown => {
                (Standing::Doubtful, task.has_lookup || task.effect != Effect::Write && !is_lasting)
            }
            State::Failed | State::Cancelled => {
                (Standing::Released, !is_lasting && !task.is_too_costly(ending.possibly_billed))
            }
        };
        let give_up = Disposal::DeadLetter { state, reason };
        (standing, if may_go_on { self.retry(wait, state, reason) } else { give_up })
    }

    /// Queues deletes a message after its last delivery, so that one goes to the dead letters instead.
    fn retry(&self, wait: Ms, state: State, reason: Option<Reason>) -> Disposal {
        if self.number >= self.settings.max_deliveries {
            return Disposal::DeadLetter { state, reason };
        }
        Disposal::Retry { delay_seconds: self.delay_seconds(wait) }
    }

    pub fn delay_seconds(&self, wait: Ms) -> f64 {
        let (backoff, mut rng, mut delays) =
            (&self.settings.backoff, Rng::with_seed(self.seed), Delays::default());
        let backed_off = (0..self.number.clamp(1, 100)).fold(0.0, |_, _| delays.next(backoff, &mut rng));
        let delay = if wait > 0.0 { backoff.pad(wait, f64::INFINITY, &mut rng) } else { backed_off };
        round_up(round_up(delay.max(backed_off).min(LONGEST_DELAY)) / 1000.0)
    }
}

impl Task {
    /// A `generate` has used up its repeats of attempts that may be billed.
    fn is_too_costly(self, possibly_billed: u32) -> bool {
        possibly_billed > self.max_regenerations
    }
}
