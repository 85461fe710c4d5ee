//! One rate limit, cool-down and breaker for many isolates. A call asks once, so it is given a time to go, not a place
//! in a line. Times are on the wall clock.

mod circuit;
mod lane;

use crate::policy::base::bounded_map::BoundedMap;
use crate::policy::base::clock::{FOREVER, Instant};
use crate::policy::base::field::{Checked, Field};
use crate::policy::base::stable_hash::stable_hash;
use crate::policy::base::value::Value;
use crate::policy::base::vocabulary::Reason;
use crate::policy::call::options::protection::{read_breaker, read_rate};
use crate::policy::limits::breaker::{BreakerRule, Health};
use crate::policy::limits::fleet_link::{Grant, Question, Report};
use crate::policy::limits::pace::{Pace, Rate};
use circuit::Circuit;
use lane::Lane;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The most calls that may hold a time in the future.
const MOST_WAITING: usize = 10_000;
/// An idle Durable Object loses its memory after about ten seconds. A shorter pause than this is not worth a write.
const WORTH_SAVING: Duration = Duration::from_secs(5);
const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Limits {
    pub rate: Option<Rate>,
    pub breaker: Option<BreakerRule>,
    pub cooldown: bool,
}

impl Limits {
    pub fn read(options: &Value) -> Checked<Limits> {
        let mut limits = Limits { rate: None, breaker: None, cooldown: true };
        Field { owner: "", name: "options", value: options }.require(options.is_map(), "an object")?;
        Field::each("", options, &mut |field| match field.name {
            "name" => field.require(!field.text().is_empty(), "a string that is not empty"),
            "rateLimit" => read_rate(field).map(|rate| limits.rate = Some(rate)),
            "breaker" => read_breaker(field).map(|rule| limits.breaker = rule),
            "cooldown" => field.flag().map(|on| limits.cooldown = on),
            _ => field.unknown(),
        })?;
        Ok(limits)
    }
}

crate::words!(
    /// Stored, so these words never change.
    Gate {
        Rate,
        Lane,
        Circuit,
    }
);

/// What must outlast the coordinator's memory.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "SavedPause", into = "SavedPause")]
pub struct Pause {
    pub gate: Gate,
    pub key: u32,
    pub until: Instant,
}

/// The stored form of a pause.
type SavedPause = (Gate, u32, Instant);

impl From<SavedPause> for Pause {
    fn from((gate, key, until): SavedPause) -> Pause {
        Pause { gate, key, until }
    }
}

impl From<Pause> for SavedPause {
    fn from(Pause { gate, key, until }: Pause) -> SavedPause {
        (gate, key, until)
    }
}

#[derive(Default)]
pub struct Coordinator {
    pace: Pace,
    lanes: BoundedMap<Lane>,
    circuits: BoundedMap<Circuit>,
    /// How far the saved pace reaches.
    pace_saved: Instant,
    unsaved: bool,
}

impl Coordinator {
    pub fn ask(&mut self, question: &Question, limits: Limits, now: Instant) -> Grant {
        for report in &question.reports {
            self.hear(report, limits, now);
        }
        let refusal = |at: Instant, reason| Grant {
            wait: at.since(now),
            ticket: 0.0,
            reason: Some(reason),
            refused: true,
        };
        let circuit = limits.breaker.map(|_| self.circuits.entry(origin_key(&question.origin)));
        if let Some(until) = circuit.as_ref().and_then(|circuit| circuit.shut_until(now)) {
            return refusal(until, Reason::CircuitOpen);
        }

        let paced_at =
            limits.rate.map_or(now, |rate| self.pace.ready_at(now, rate, 0, Duration::ZERO).max(now));
        let mut lane = limits.cooldown.then(|| self.lanes.entry(question.lane.into()));
        let at = lane.as_mut().map_or(paced_at, |lane| lane.ready_at(now, paced_at, limits.rate));
        let reason =
            lane.as_ref().filter(|_| at > paced_at).map_or(Reason::RateLimited, |lane| lane.reason());
        let (wait, time_left) = (at.since(now), question.time_left.unwrap_or(FOREVER));
        // A write sent with no time left for its answer would only end in doubt.
        if at > now && wait >= time_left - (time_left / 2).min(SECOND) {
            return refusal(at, reason);
        }
        let is_crowded = limits.rate.is_some_and(|rate| paced_at.since(now) > rate.time_for(MOST_WAITING));
        if is_crowded || lane.as_ref().is_some_and(|lane| lane.waiting() >= MOST_WAITING) {
            return refusal(at, Reason::QueueFull);
        }

        if let Some(lane) = lane {
            lane.book(now, at, limits.rate);
        }
        let ticket = circuit.map_or(0.0, |circuit| circuit.enter(now, at));
        self.charge(limits.rate, now);
        Grant { wait, ticket, reason: (at > now).then_some(reason), refused: false }
    }

    fn hear(&mut self, report: &Report, limits: Limits, now: Instant) {
        // A retry goes out unasked, and the calls after it make up for that.
        if report.is_retry {
            self.charge(limits.rate, now - report.sent_ago);
        }
        if limits.cooldown {
            let lane = self.lanes.entry(report.lane.into());
            let before = lane.hold_until();
            lane.hear(report, now);
            self.unsaved |= lane.hold_until() > before.max(now + WORTH_SAVING);
        }
        if let Some(rule) = limits.breaker.filter(|_| report.health != Health::Unclear || report.ticket > 0.0)
        {
            self.unsaved |= self.circuits.entry(origin_key(&report.origin)).hear(report, rule, now);
        }
    }

    fn charge(&mut self, rate: Option<Rate>, at: Instant) {
        let Some(rate) = rate else { return };
        self.pace.take(at, rate, Duration::ZERO);
        let next_at = self.pace.ready_at(at, rate, 0, Duration::ZERO);
        if next_at > (at + WORTH_SAVING).max(self.pace_saved + SECOND) {
            (self.pace_saved, self.unsaved) = (next_at, true);
        }
    }

    /// Every pause in force, if that has changed since it was last asked for.
    pub fn take_unsaved(&mut self, now: Instant) -> Option<Vec<Pause>> {
        std::mem::take(&mut self.unsaved).then(|| {
            let pause = |gate, key: u64, until| Pause { gate, key: key as u32, until };
            let holds = self.lanes.iter().map(|(key, lane)| pause(Gate::Lane, key, lane.hold_until()));
            let holds =
                holds.chain([pause(Gate::Rate, 0, self.pace_saved)]).filter(|pause| pause.until > now);
            let circuits = self
                .circuits
                .iter()
                .filter_map(|(key, circuit)| Some(pause(Gate::Circuit, key, circuit.paused_until()?)));
            holds.chain(circuits).collect()
        })
    }

    pub fn restore(&mut self, Pause { gate, key, until }: Pause, now: Instant) {
        match gate {
            Gate::Circuit => self.circuits.entry(key.into()).reopen(until, now),
            _ if until <= now => {}
            Gate::Lane => self.lanes.entry(key.into()).restore(until, now),
            Gate::Rate => {
                self.pace.take(now, Rate { interval: until.since(now), burst: 1 }, Duration::ZERO);
                self.pace_saved = until;
            }
        }
    }
}

/// Saved pauses hold 32 bits of it.
fn origin_key(origin: &str) -> u64 {
    (stable_hash(0, origin) as u32).into()
}
