//! Keeps a lane's calls within the allowances that its server describes.
//!
//! An answer's headers say what was left when its call was sent. What is left now is that, plus the refill, less the calls
//! sent since. Their tokens are estimates, scaled by how earlier estimates compared with what the allowance really lost.

pub mod bucket;
pub mod demand;
mod pause;

use super::{JobKey, Line};
use crate::policy::base::Instant;
use crate::policy::http::Unit;
use crate::policy::http::wait::allowance::Reading;
use bucket::Bucket;
use demand::Demand;
use pause::Pause;
use std::time::Duration;

/// The share of a limit that is kept back, for rounding and for calls that overtake each other.
const MARGIN: f64 = 0.05;
/// A day's allowance keeps back no more than it refills in this time.
const LONGEST_MARGIN_MS: f64 = 3000.0;
/// What each reading leaves of the weight of those before it.
const DECAY: f64 = 0.95;
const LEAST_SCALE: f64 = 0.001;
const GREATEST_SCALE: f64 = 4.0;
const MOST_UNREAD: usize = 1024;

/// One attempt of one job.
#[derive(Clone, Copy, PartialEq)]
pub struct CallId {
    pub job: JobKey,
    pub attempt: u32,
}

#[derive(Clone, Copy)]
pub struct Sent {
    pub id: CallId,
    pub at: Instant,
    pub demand: Demand,
}

#[derive(Clone, Copy)]
struct Meter {
    unit: Unit,
    /// As it was last read.
    bucket: Bucket,
    lost: f64,
    estimated: f64,
}

impl Meter {
    fn scale(&self) -> f64 {
        if self.estimated > 0.0 {
            (self.lost / self.estimated).clamp(LEAST_SCALE, GREATEST_SCALE)
        } else {
            1.0
        }
    }

    fn after(&self, calls: &[Sent]) -> Bucket {
        let (mut bucket, scale) = (self.bucket, self.scale());
        for call in calls {
            bucket.take(call.at, call.demand.of(self.unit, scale));
        }
        bucket
    }

    /// The allowance has `lost` this much to `calls`, and to whoever else shares it.
    fn learn(&mut self, calls: &[Sent], lost: f64, is_first: bool) {
        let total = |scale| calls.iter().map(|call| call.demand.of(self.unit, scale)).sum::<f64>();
        let (known, estimated) = (total(0.0), total(1.0) - total(0.0));
        // Output is charged as it is written, so a loss may be that of earlier calls.
        if estimated > 0.0 || calls.is_empty() {
            // What a first reading lacks may have gone long before these calls.
            let lost = if is_first { estimated.min(lost - known) } else { lost - known };
            (self.lost, self.estimated) = (DECAY * self.lost + lost, DECAY * self.estimated + estimated);
        }
    }
}

#[derive(Default)]
pub struct Meters {
    pub line: Line,
    pause: Pause,
    meters: Vec<Meter>,
    /// The calls since the one that was last read, oldest first, less those that were refused.
    unread: Vec<Sent>,
}

impl Meters {
    /// Whether the lane's calls are let go in turn.
    pub fn is_pacing(&self, now: Instant) -> bool {
        !self.meters.is_empty() || self.pause.is_believed(now)
    }

    /// A job that has had several `refusals` waits for a wider margin: answers still being written may be taking the refill.
    pub fn ready_at(&self, demand: Demand, refusals: u32) -> Instant {
        let (mut ready_at, caution) = (self.pause.ready_at(), f64::from(refusals.clamp(1, 3).pow(2)));
        for meter in &self.meters {
            let bucket = meter.after(&self.unread);
            let margin = caution * (MARGIN * bucket.limit).min(LONGEST_MARGIN_MS * bucket.per_ms);
            ready_at = ready_at.max(bucket.ready_at(demand.of(meter.unit, meter.scale()), margin));
        }
        ready_at
    }

    /// For a call that follows those that are `booked` to leave later.
    pub fn ready_behind(&self, booked: &[Sent], demand: Demand) -> Instant {
        let as_now = |meter: &Meter| Meter { bucket: meter.after(&self.unread), ..*meter };
        let (meters, unread) = (self.meters.iter().map(as_now).collect(), booked.into());
        let mut later = Meters { pause: self.pause, meters, unread, ..Meters::default() };
        if let Some(last) = booked.last() {
            later.pause.note_sent(last.at);
        }
        later.ready_at(demand, 0)
    }

    /// What the server charges for each token of an estimate.
    pub fn token_scale(&self) -> f64 {
        self.meters.iter().find(|meter| meter.unit == Unit::Tokens).map_or(1.0, Meter::scale)
    }

    pub fn allowances(&self) -> impl Iterator<Item = (Unit, Bucket)> {
        self.meters.iter().map(|meter| (meter.unit, meter.after(&self.unread)))
    }

    pub fn note_sent(&mut self, id: CallId, at: Instant, demand: Demand) {
        if self.unread.len() >= MOST_UNREAD {
            self.unread.remove(0);
        }
        self.unread.push(Sent { id, at, demand });
        self.pause.note_sent(at);
    }

    /// A call that is heard of late. It may be known already, or a later call's reading may have counted it.
    pub fn note_sent_earlier(&mut self, call: Sent) {
        if self.unread.len() < MOST_UNREAD
            && self.unread.iter().all(|other| other.id != call.id)
            && self.meters.iter().all(|meter| meter.bucket.as_of() < call.at)
        {
            self.unread.insert(self.unread.partition_point(|other| other.at <= call.at), call);
        }
    }

    /// A 429. Calls that are slow anyway can spare a moment to find out whether its `wait` is for all of them.
    pub fn note_limited(&mut self, now: Instant, sent_at: Instant, wait: Duration, is_slow: bool) {
        // With an allowance in sight, a wait is likely to be only what that one call lacked.
        self.pause.note_refused(now, sent_at, wait, is_slow && self.meters.is_empty());
    }

    /// The answer to a call from before the one that was last read is out of date, and is ignored.
    pub fn note_answer(&mut self, id: CallId, sent_at: Instant, is_accepted: bool, readings: &[Reading]) {
        if is_accepted {
            self.pause.note_accepted(sent_at);
        }
        let Some((index, call)) = self.unread.iter().enumerate().find(|(_, call)| call.id == id) else {
            return;
        };
        if readings.is_empty() {
            if !is_accepted || self.meters.is_empty() {
                self.unread.remove(index);
            }
            return;
        }
        let (at, calls) = (call.at, self.unread.get(..index + usize::from(is_accepted)).unwrap_or_default());
        let mut meters = Vec::new();
        for reading in readings {
            let (unit, bucket) = (reading.unit, Bucket::read(*reading, at));
            let before = self.meters.iter().find(|meter| meter.unit == unit);
            let mut meter =
                Meter { bucket, ..*before.unwrap_or(&Meter { unit, bucket, lost: 0.0, estimated: 0.0 }) };
            let lost = before.map_or(bucket.limit, |before| before.bucket.level(at)) - bucket.level(at);
            // The calls just before a refused one may be about to be refused too, so only a clear loss counts there.
            if is_accepted || before.is_some() && lost > MARGIN * bucket.limit {
                meter.learn(calls, lost, before.is_none());
            }
            meters.push(meter);
        }
        self.meters = meters;
        self.unread.drain(..=index);
    }
}
