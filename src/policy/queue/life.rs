//! The life of a stored job between its rounds: taken up, put off, finished, retried and pruned.

use super::{Ending, Record, Report, RoundPlan, Settings, Stage};
use crate::policy::backoff::Delays;
use crate::policy::clock::{LONG_AGO, Ms, NEVER, round_up};
use crate::policy::status::Cause;
use crate::policy::vocabulary::{Effect, Reason, StoppedBy};
use fastrand::Rng;

/// A `backoff` of zero must not turn rounds into a busy loop.
const SHORTEST_BACKOFF: Ms = 10.0;
/// Any series of delays has reached its cap, or is as good as flat, by then.
const LONGEST_SERIES: u32 = 64;
/// A smaller step back of the wall clock is not worth noticing.
const CLOCK_SLACK: Ms = 1000.0;

/// How things stand for the queue that applies an event.
#[derive(Clone, Copy, Debug)]
pub struct Moment<'a> {
    pub settings: &'a Settings,
    pub now: Ms,
    /// No request may leave: the queue is offline, paused or stopping, or the owner has changed.
    pub held: bool,
    pub seed: u64,
}

pub enum Event {
    /// The job's lock has been taken, so any round that the record speaks of has died. `hurried` skips the backoff.
    Take {
        hurried: bool,
    },
    /// A request of the round is about to leave.
    Gate {
        round: RoundPlan,
        report: Report,
        is_send: bool,
    },
    /// The round is waiting.
    Rest {
        round: RoundPlan,
        report: Report,
    },
    End {
        round: RoundPlan,
        report: Report,
        ending: Ending,
    },
    /// The newest job in the slot has this order.
    Newest(f64),
    Cancel,
    /// A finished job starts again with this order.
    Retry {
        force: bool,
        order: f64,
    },
    Dismiss,
}

/// What the driver is to do, once it has stored any change to the record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ruling {
    Nothing,
    Begin(RoundPlan),
    /// The request may leave.
    Open,
    /// The server wants a new login.
    Pause,
    Delete,
    /// A code for the caller's error, and its message.
    Refuse(&'static str, &'static str),
}

impl Record {
    pub fn apply(&mut self, event: Event, moment: Moment) -> Ruling {
        match event {
            Event::Take { hurried } => return self.take(hurried, moment),
            Event::Gate { round, report, is_send } if self.is_in(&round) => {
                return self.gate(&round, report, is_send, moment);
            }
            Event::Rest { round, report } if self.is_in(&round) => self.rest(report),
            Event::End { round, report, ending } if self.is_in(&round) => {
                return self.end(&round, report, ending, moment);
            }
            Event::Newest(order) => self.outdated |= order > self.order,
            Event::Cancel => self.cancel_wanted |= !self.stage.is_finished(),
            Event::Retry { force, order } => return self.retry(force, order, moment),
            Event::Dismiss if self.stage.is_finished() => return Ruling::Delete,
            Event::Dismiss => {
                return Ruling::Refuse("unfinished", "the job is still pending; cancel it first");
            }
            _ => {}
        }
        self.review(moment.now);
        Ruling::Nothing
    }

    /// When a round may next begin.
    pub fn ready_at(&self, hurried: bool, now: Ms) -> Ms {
        let clock_went_back = now + CLOCK_SLACK < self.decided_at;
        if hurried || clock_went_back { self.not_before } else { self.due_at.max(self.not_before) }
    }

    /// When `Event::Take` has something to do that needs no network.
    pub fn chore_at(&self, settings: &Settings) -> Ms {
        match self.stage {
            Stage::Running | Stage::Sending => LONG_AGO,
            Stage::Queued if self.awaits_lookup() => NEVER,
            Stage::Queued => self.expires_at,
            Stage::Failed | Stage::Unknown => self.decided_at + settings.keep_failed,
            _ => self.decided_at + settings.keep,
        }
    }

    pub fn needs_body(&self) -> bool {
        !self.stage.is_finished() || self.stage.gave_up()
    }

    /// Whether a newer job in its slot still has to wait for it, or to mark it as outdated.
    pub fn holds_slot(&self) -> bool {
        !self.stage.is_finished() || self.stage.gave_up() && !self.outdated
    }

    fn take(&mut self, hurried: bool, moment: Moment) -> Ruling {
        let now = moment.now;
        if self.stage.is_finished() {
            return if now >= self.chore_at(moment.settings) { Ruling::Delete } else { Ruling::Nothing };
        }
        if self.stage == Stage::Sending {
            self.lose_send();
        }
        (self.stage, self.phase) = (Stage::Queued, None);
        self.review(now);
        if self.stage != Stage::Queued || moment.held || now < self.ready_at(hurried, now) {
            return Ruling::Nothing;
        }
        Ruling::Begin(self.plan_round(moment))
    }

    /// The sender died, so the send may or may not have been acted on.
    pub(super) fn lose_send(&mut self) {
        let effect = self.terms.effect;
        self.carry.doubtful = effect.changes_state();
        self.carry.target = self.carry.target.filter(|_| effect.changes_state());
        self.carry.possibly_billed =
            self.carry.possibly_billed.saturating_add((effect == Effect::Generate).into());
        self.cause = Cause::of(Reason::Network);
    }

    /// Finishes a queued job that has no round left to run.
    pub(super) fn review(&mut self, now: Ms) {
        if self.stage != Stage::Queued {
            return;
        }
        if self.cancel_wanted {
            self.cause.reason = self.cause.reason.filter(|_| self.carry.doubtful);
            self.give_up(Stage::Cancelled, Some(StoppedBy::Abort), now);
        } else if self.outdated && !self.is_in_doubt() {
            self.cause = Cause::of(Reason::Superseded);
            self.give_up(Stage::Cancelled, None, now);
        } else if self.carry.accepted && !self.terms.effect.changes_state() {
            // Another round would send it again, and pay again.
            self.finish(Stage::Accepted, None, now);
        } else if self.carry.possibly_billed > self.most_billed() {
            self.give_up(Stage::Failed, Some(StoppedBy::Attempts), now);
        } else if now >= self.expires_at && !self.awaits_lookup() {
            self.expire(now);
        }
    }

    pub(super) fn expire(&mut self, now: Ms) {
        self.cause.reason = Some(Reason::Expired);
        self.give_up(Stage::Failed, Some(StoppedBy::Deadline), now);
    }

    /// Doubt outranks every other verdict.
    pub(super) fn give_up(&mut self, verdict: Stage, stopped_by: Option<StoppedBy>, now: Ms) {
        self.finish(
            if self.is_in_doubt() || self.forced { Stage::Unknown } else { verdict },
            stopped_by,
            now,
        );
    }

    pub(super) fn finish(&mut self, stage: Stage, stopped_by: Option<StoppedBy>, now: Ms) {
        (self.stage, self.phase, self.stopped_by, self.decided_at) = (stage, None, stopped_by, now);
    }

    pub(super) fn back_off(&mut self, Moment { settings, now, seed, .. }: Moment) {
        let (mut delays, mut rng, mut delay) = (Delays::default(), Rng::with_seed(seed), 0.0);
        for _ in 0..=self.rounds.min(LONGEST_SERIES) {
            delay = delays.next(&settings.backoff, &mut rng);
        }
        let wait = (self.not_before - now).max(0.0);
        let padded = settings.backoff.pad(wait, self.expires_at - now, &mut rng);
        self.rounds = self.rounds.saturating_add(1);
        self.due_at = round_up(now + delay.max(padded).max(SHORTEST_BACKOFF));
        if self.awaits_lookup() {
            self.due_at = self.due_at.min(self.expires_at);
        }
    }

    fn retry(&mut self, force: bool, order: f64, moment: Moment) -> Ruling {
        let now = moment.now;
        if self.stage == Stage::Queued {
            self.due_at = 0.0;
        }
        if !self.stage.gave_up() {
            return Ruling::Nothing;
        }
        if self.outdated {
            return Ruling::Refuse("superseded", "a newer job has taken this one's slot");
        }
        let may_duplicate = self.terms.effect == Effect::Write || self.key_is_dead(moment);
        if self.stage == Stage::Unknown && may_duplicate {
            if !force {
                let message = "the job may have been applied; to send it again anyway, pass { force: true }";
                return Ruling::Refuse("unsafe_to_repeat", message);
            }
            (self.carry.doubtful, self.carry.accepted, self.carry.overruled) = (false, false, true);
            (self.forced, self.key_since) = (true, None);
        }
        (self.order, self.expires_at) = (order, now + moment.settings.max_age);
        (self.rounds, self.due_at, self.cancel_wanted) = (0, 0.0, false);
        self.billed_before = self.carry.possibly_billed;
        self.cause = Cause::default();
        self.finish(Stage::Queued, None, now);
        Ruling::Nothing
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        self.carry.doubtful && self.terms.effect.changes_state()
    }

    /// Such a job outlives its age by one round, in which it is only looked up.
    pub(super) fn awaits_lookup(&self) -> bool {
        self.is_in_doubt() && self.terms.has_lookup
    }

    pub(super) fn key_is_dead(&self, moment: Moment) -> bool {
        self.key_since.is_some_and(|since| moment.now >= since + moment.settings.key_life)
    }

    pub(super) fn most_billed(&self) -> u32 {
        self.billed_before.saturating_add(self.terms.regenerations)
    }
}
