//! Neither host clock can be trusted alone: the wall clock jumps, and the steady one stops while a device sleeps.
//!
//! Servers and callers choose most of the times here, so all arithmetic saturates.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::ops::{Add, Sub};
use std::time::Duration;

/// No limit. Added to any instant, it gives [`Instant::NEVER`].
pub const FOREVER: Duration = Duration::MAX;

/// The latest instant that a JS `Date` can hold.
const LAST_DATE: Instant = Instant(8_640_000_000_000_000_000);

/// A point on one clock, in microseconds. It crosses to JavaScript as milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(i64);

impl Instant {
    pub const NEVER: Instant = Instant(i64::MAX);
    pub const LONG_AGO: Instant = Instant(i64::MIN);
    /// On the wall clock, the Unix epoch.
    pub const ZERO: Instant = Instant(0);

    pub const fn from_millis(millis: f64) -> Instant {
        Instant((millis * 1000.0 + 0.5) as i64)
    }

    pub fn as_millis(self) -> f64 {
        match self {
            Instant::NEVER => f64::INFINITY,
            Instant::LONG_AGO => f64::NEG_INFINITY,
            Instant(micros) => (micros / 1000) as f64 + (micros % 1000) as f64 / 1000.0,
        }
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Instant) -> Duration {
        match self {
            _ if self <= earlier => Duration::ZERO,
            _ if self == Instant::NEVER || earlier == Instant::LONG_AGO => FOREVER,
            _ => Duration::from_micros(self.0.abs_diff(earlier.0)),
        }
    }

    /// Rounded up to a whole millisecond.
    pub fn rounded_up(self) -> Instant {
        self.shifted(self.0.wrapping_neg().rem_euclid(1000))
    }

    fn shifted(self, micros: i64) -> Instant {
        match self {
            Instant::NEVER | Instant::LONG_AGO => self,
            Instant(at) => Instant(at.saturating_add(micros)),
        }
    }
}

fn whole_micros(span: Duration) -> Option<i64> {
    span.saturating_add(Duration::from_nanos(999)).as_micros().try_into().ok()
}

impl Add<Duration> for Instant {
    type Output = Instant;

    fn add(self, span: Duration) -> Instant {
        whole_micros(span).map_or(Instant::NEVER, |micros| self.shifted(micros))
    }
}

impl Sub<Duration> for Instant {
    type Output = Instant;

    fn sub(self, span: Duration) -> Instant {
        whole_micros(span).map_or(Instant::LONG_AGO, |micros| self.shifted(-micros))
    }
}

impl Serialize for Instant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.as_millis())
    }
}

impl<'de> Deserialize<'de> for Instant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Instant, D::Error> {
        f64::deserialize(deserializer).map(Instant::from_millis)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Now {
    /// `performance.now()`. Waits use it alone, so that no jump makes a retry early.
    pub steady: Instant,
    /// `Date.now()`.
    pub wall: Instant,
}

impl Now {
    /// A steady instant on the wall clock, rounded up.
    pub fn wall_time_of(self, instant: Instant) -> Instant {
        (self.wall + instant.since(self.steady) - self.steady.since(instant)).min(LAST_DATE).rounded_up()
    }

    /// How much further the wall clock has moved than the steady one: the device slept, or its clock was set forward.
    pub fn slept_since(self, earlier: Now) -> Duration {
        self.wall.since(earlier.wall).saturating_sub(self.steady.since(earlier.steady))
    }
}

/// A span as JavaScript gives it. `Infinity` is [`FOREVER`], and what is below zero or no number is zero.
pub fn from_millis(millis: f64) -> Duration {
    let out_of_range = if millis > 0.0 { FOREVER } else { Duration::ZERO };
    Duration::try_from_secs_f64(millis / 1000.0).unwrap_or(out_of_range)
}

pub fn as_millis(span: Duration) -> f64 {
    if Instant::ZERO + span == Instant::NEVER {
        return f64::INFINITY;
    }
    span.as_secs() as f64 * 1000.0 + f64::from(span.subsec_nanos()) / 1e6
}

/// `Duration::mul_f64`, which would panic on overflow.
pub fn scale(span: Duration, factor: f64) -> Duration {
    from_millis(as_millis(span) * factor)
}

/// For `#[serde(with)]`: a `Duration` as milliseconds.
pub mod millis {
    use super::*;

    pub fn serialize<S: Serializer>(span: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(as_millis(*span))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        f64::deserialize(deserializer).map(from_millis)
    }
}

/// For `#[serde(with)]`: an `Option<Duration>` as milliseconds.
pub mod optional_millis {
    use super::*;

    pub fn serialize<S: Serializer>(span: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
        span.map(as_millis).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(from_millis))
    }
}
