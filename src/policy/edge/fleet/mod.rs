//! One rate limit, cool-down and breaker for many isolates. A call asks once, so it is given a time to go, not a place
//! in a line. Times are epoch milliseconds.

mod circuit;
mod lane;

use crate::policy::clock::Ms;
use crate::policy::options::field::{Checked, Field};
use crate::policy::options::protection::{read_breaker, read_rate};
use crate::policy::protect::breaker::{BreakerRule, Health};
use crate::policy::protect::fleet_link::{Question, Report};
use crate::policy::protect::pace::{Pace, Rate};
use crate::policy::table::Table;
use crate::policy::text::hash;
use crate::policy::value::Value;
use crate::policy::vocabulary::Reason;
use alloc::vec::Vec;
use circuit::Circuit;
use lane::Lane;

/// The most calls that may hold a time in the future.
const MOST_WAITING: usize = 10_000;
/// An idle Durable Object loses its memory after about ten seconds. A shorter pause than this is not worth a write.
const WORTH_SAVING: Ms = 5000.0;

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grant {
    /// Until the call may go; for a refusal, until it is worth asking again.
    pub wait: Ms,
    /// Above zero for a breaker's probe.
    pub ticket: f64,
    pub reason: Option<Reason>,
    pub refused: bool,
}

crate::words!(
    /// Stored, so these words never change.
    Gate {
        Rate = "rate",
        Lane = "lane",
        Circuit = "circuit",
    }
);

/// What must outlast the coordinator's memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pause {
    pub gate: Gate,
    pub key: u32,
    pub until: Ms,
}

#[derive(Default)]
pub struct Coordinator {
    pace: Pace,
    lanes: Table<Lane>,
    circuits: Table<Circuit>,
    /// How far the saved pace reaches.
    pace_saved: Ms,
    unsaved: bool,
}

impl Coordinator {
    pub fn ask(&mut self, question: &Question, limits: Limits, now: Ms) -> Grant {
        for report in &question.reports {
            self.hear(report, limits, now);
        }
        let refusal = |at: Ms, reason| Grant {
            wait: (at - now).max(0.0),
            ticket: 0.0,
            reason: Some(reason),
            refused: true,
        };
        let mut circuit = limits.breaker.zip(Circuit::of(&mut self.circuits, origin_key(&question.origin)));
        if let Some(until) = circuit.as_mut().and_then(|(rule, circuit)| circuit.shut_until(*rule, now)) {
            return refusal(until, Reason::CircuitOpen);
        }

        let paced_at = limits.rate.map_or(now, |rate| self.pace.ready_at(now, rate, 0, 0.0).max(now));
        let mut lane = if limits.cooldown { Lane::of(&mut self.lanes, question.lane) } else { None };
        let at = lane.as_mut().map_or(paced_at, |lane| lane.ready_at(now, paced_at, limits.rate));
        let reason =
            lane.as_ref().filter(|_| at > paced_at).map_or(Reason::RateLimited, |lane| lane.reason());
        // A write sent with no time left for its answer would only end in doubt.
        if at > now && at - now >= question.time_left - (question.time_left / 2.0).min(1000.0) {
            return refusal(at, reason);
        }
        let is_crowded = limits.rate.is_some_and(|rate| paced_at - now > MOST_WAITING as f64 * rate.interval);
        if is_crowded || lane.as_ref().is_some_and(|lane| lane.waiting() >= MOST_WAITING) {
            return refusal(at, Reason::QueueFull);
        }

        if let Some(lane) = lane {
            lane.book(now, at, limits.rate);
        }
        let ticket = circuit.map_or(0.0, |(_, circuit)| circuit.enter(now, at));
        self.charge(limits.rate, now);
        Grant { wait: at - now, ticket, reason: (at > now).then_some(reason), refused: false }
    }

    fn hear(&mut self, report: &Report, limits: Limits, now: Ms) {
        // A retry goes out unasked, and the calls after it make up for that.
        if report.is_retry {
            self.charge(limits.rate, report.sent_at);
        }
        if limits.cooldown
            && let Some(lane) = Lane::of(&mut self.lanes, report.lane)
        {
            let before = lane.hold_until();
            lane.hear(report, now);
            self.unsaved |= lane.hold_until() > before.max(now + WORTH_SAVING);
        }
        if let Some(rule) = limits.breaker.filter(|_| report.health != Health::Unclear || report.ticket > 0.0)
            && let Some(circuit) = Circuit::of(&mut self.circuits, origin_key(&report.origin))
        {
            self.unsaved |= circuit.hear(report, rule, now);
        }
    }

    fn charge(&mut self, rate: Option<Rate>, at: Ms) {
        let Some(rate) = rate else { return };
        self.pace.take(at, rate, 0.0);
        let next_at = self.pace.ready_at(at, rate, 0, 0.0);
        if next_at > (at + WORTH_SAVING).max(self.pace_saved + 1000.0) {
            (self.pace_saved, self.unsaved) = (next_at, true);
        }
    }

    /// Every pause in force, if that has changed since it was last asked for.
    pub fn take_unsaved(&mut self, now: Ms) -> Option<Vec<Pause>> {
        core::mem::take(&mut self.unsaved).then(|| {
            let pace = Pause { gate: Gate::Rate, key: 0, until: self.pace_saved };
            let holds = self.lanes.values().map(Lane::pause).chain([pace]).filter(|pause| pause.until > now);
            holds.chain(self.circuits.values().filter_map(Circuit::pause)).collect()
        })
    }

    pub fn restore(&mut self, Pause { gate, key, until }: Pause, now: Ms) {
        match gate {
            Gate::Circuit => {
                _ = Circuit::of(&mut self.circuits, key).map(|circuit| circuit.reopen(until, now))
            }
            _ if until <= now => {}
            Gate::Lane => _ = Lane::of(&mut self.lanes, key).map(|lane| lane.restore(until, now)),
            Gate::Rate => {
                self.pace.take(now, Rate { interval: until - now, burst: 1.0 }, 0.0);
                self.pace_saved = until;
            }
        }
    }
}

fn origin_key(origin: &str) -> u32 {
    hash(0, origin) as u32
}
