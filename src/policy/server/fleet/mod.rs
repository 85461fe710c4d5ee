//! One rate limit, cool-down, breaker and set of meters for many isolates. A call asks once, so it is given a time to go,
//! not a place in a line. Times are on the wall clock.

mod allowances;
mod circuit;
mod declared;
mod lane;

use crate::policy::base::bounded_map::BoundedMap;
use crate::policy::base::clock::{FOREVER, Instant};
use crate::policy::base::field::{Checked, Field};
use crate::policy::base::stable_hash::stable_hash;
use crate::policy::base::value::Value;
use crate::policy::base::vocabulary::Reason;
use crate::policy::call::options::protection::{Protection, read_breaker};
use crate::policy::http::wait::allowance::Unit;
use crate::policy::limits::breaker::{BreakerRule, Health};
use crate::policy::limits::fleet_link::{Charge, Grant, Question, Report};
use crate::policy::limits::pace::{Pace, Rate};
use allowances::Allowances;
use circuit::Circuit;
use declared::Declared;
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
    pub per_minute: Option<f64>,
    pub tokens_per_minute: Option<f64>,
    pub breaker: Option<BreakerRule>,
    pub cooldown: bool,
}

impl Limits {
    pub const DEFAULT: Limits =
        Limits { rate: None, per_minute: None, tokens_per_minute: None, breaker: None, cooldown: true };

    pub fn read(options: &Value) -> Checked<Limits> {
        let mut limits = Limits::DEFAULT;
        Field { owner: "", name: "options", value: options }.require(options.is_map(), "an object")?;
        Field::each("", options, &mut |field| match field.name {
            "name" => field.require(!field.text().is_empty(), "a string that is not empty"),
            "rateLimit" => limits.read_rate_limit(field),
            "breaker" => read_breaker(field).map(|rule| limits.breaker = rule),
            "cooldown" => field.flag().map(|on| limits.cooldown = on),
            _ => field.unknown(),
        })?;
        Ok(limits)
    }

    fn read_rate_limit(&mut self, field: Field) -> Checked {
        let mut read = Protection::default();
        read.read_rate_limit(field)?;
        let limit = |unit| read.per_minute.iter().find(|(of, _)| *of == unit).map(|(_, bucket)| bucket.limit);
        (self.rate, self.per_minute, self.tokens_per_minute) =
            (read.rate, limit(Unit::Requests), limit(Unit::Tokens));
        Ok(())
    }
}

crate::words!(
    /// Stored, so these words never change.
    Gate {
        Rate,
        Lane,
        Circuit,
        /// A lane's hold that no refusal has borne out.
        Allowance,
        /// A declared limit, until it is full again.
        Requests,
        Tokens,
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

/// Of `perMinute` and of `tokensPerMinute`, where they are set.
type Shares = [Option<f64>; 2];

#[derive(Default)]
pub struct Coordinator {
    pace: Pace,
    /// In the order of `Shares`.
    declared: [Declared; 2],
    allowances: BoundedMap<Allowances>,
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
            reason: Some(reason),
            refused: true,
            ..Grant::default()
        };
        let (charge, time_left) = (question.charge, question.time_left.unwrap_or(FOREVER));
        if limits.tokens_per_minute.is_some_and(|limit| charge.and_then(|it| it.demand.cost) > Some(limit)) {
            return refusal(now, Reason::TooLarge);
        }
        let shares = self.shares(charge, limits);
        let circuit = limits.breaker.map(|_| self.circuits.entry(origin_key(&question.origin)));
        if let Some(until) = circuit.as_ref().and_then(|circuit| circuit.shut_until(now)) {
            return refusal(until, Reason::CircuitOpen);
        }
        // A write sent with no time left for its answer would only end in doubt.
        let can_wait_until =
            |at: Instant| at <= now || at.since(now) < time_left - (time_left / 2).min(SECOND);

        let declared = self.declared.iter().zip(shares);
        let affordable_at =
            declared.filter_map(|(it, share)| Some(it.ready_at(share?))).fold(now, Instant::max);
        let paced_at = limits.rate.map_or(affordable_at, |rate| {
            self.pace.ready_at(affordable_at, rate, 0, Duration::ZERO).max(affordable_at)
        });
        let mut metered =
            charge.filter(|_| limits.cooldown).map(|it| (self.allowances.entry(it.lane.into()), it));
        let earliest =
            metered.as_mut().map_or(now, |(it, charge)| it.ready_at(now, *charge, time_left)).max(paced_at);
        let mut lane = limits.cooldown.then(|| self.lanes.entry(question.lane.into()));
        let at = lane.as_mut().map_or(earliest, |lane| {
            lane.test_exhaustion(now, can_wait_until);
            lane.ready_at(now, earliest, limits.rate)
        });
        let reason =
            lane.as_ref().filter(|_| at > earliest).map_or(Reason::RateLimited, |lane| lane.reason());
        if !can_wait_until(at) {
            return refusal(at, reason);
        }
        let is_crowded =
            limits.rate.is_some_and(|rate| paced_at.since(affordable_at) > rate.time_for(MOST_WAITING));
        if is_crowded || lane.as_ref().is_some_and(|lane| lane.waiting() >= MOST_WAITING) {
            return refusal(at, Reason::QueueFull);
        }

        let mut grant =
            Grant { wait: at.since(now), reason: (at > now).then_some(reason), ..Grant::default() };
        if let Some(lane) = lane {
            lane.book(now, at, limits.rate);
        }
        if let Some((allowances, charge)) = metered {
            allowances.book(now, at, charge);
            (grant.booked_at, grant.metered) = (Some(at), allowances.are_all_booked());
        }
        grant.ticket = circuit.map_or(0.0, |circuit| circuit.enter(now, at));
        self.take_turn(limits.rate, affordable_at);
        self.take_shares(shares, now, paced_at);
        grant
    }

    fn hear(&mut self, report: &Report, limits: Limits, now: Instant) {
        // A retry goes out unasked, and the calls after it make up for that.
        if report.is_retry {
            let shares = self.shares(report.metering.as_ref().map(|it| it.charge), limits);
            self.take_turn(limits.rate, now - report.sent_ago);
            self.take_shares(shares, now, now - report.sent_ago);
        }
        if limits.cooldown {
            let lane = self.lanes.entry(report.lane.into());
            let before = lane.pause(now);
            lane.hear(report, now);
            let after = lane.pause(now);
            self.unsaved |= after != before && after.1.max(before.1) > now + WORTH_SAVING;
            if let Some(metering) = &report.metering {
                self.allowances.entry(metering.charge.lane.into()).hear(report, metering, now);
            }
        }
        if let Some(rule) = limits.breaker.filter(|_| report.health != Health::Unclear || report.ticket > 0.0)
        {
            self.unsaved |= self.circuits.entry(origin_key(&report.origin)).hear(report, rule, now);
        }
    }

    /// What a call takes of each declared limit.
    fn shares(&self, charge: Option<Charge>, limits: Limits) -> Shares {
        let tokens = charge.map_or(0.0, |Charge { lane, demand, .. }| {
            demand.of(Unit::Tokens, self.allowances.get(lane.into()).map_or(1.0, Allowances::token_scale))
        });
        [limits.per_minute.map(f64::recip), limits.tokens_per_minute.map(|limit| tokens / limit)]
    }

    fn take_shares(&mut self, shares: Shares, now: Instant, at: Instant) {
        for (declared, share) in self.declared.iter_mut().zip(shares) {
            self.unsaved |= share.is_some_and(|share| declared.take(now, at, share));
        }
    }

    fn take_turn(&mut self, rate: Option<Rate>, at: Instant) {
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
            let holds = self.lanes.iter().map(|(key, lane)| {
                let (gate, until) = lane.pause(now);
                pause(gate, key, until)
            });
            let [requests, tokens] = &self.declared;
            let rates = [
                (Gate::Rate, self.pace_saved),
                (Gate::Requests, requests.saved),
                (Gate::Tokens, tokens.saved),
            ];
            let holds = holds
                .chain(rates.map(|(gate, until)| pause(gate, 0, until)))
                .filter(|pause| pause.until > now);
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
            Gate::Lane | Gate::Allowance => self.lanes.entry(key.into()).restore(gate, until, now),
            Gate::Requests => self.declared[0].restore(until),
            Gate::Tokens => self.declared[1].restore(until),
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
