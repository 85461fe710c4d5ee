//! A lane's latest refusals, in the order in which their calls were sent.

use super::HERD;
use super::noise::Sample;
use crate::policy::base::{Instant, KeyMap, Reason};
use std::collections::VecDeque;
use std::time::Duration;

/// How many of the latest calls a lane is judged by.
pub const WINDOW: u64 = 20;
const KEPT: usize = 64;
/// Luck may spare a run of calls this many refusals.
const UNSEEN: f64 = 6.0;
/// A limit is taken to cover a wide lane once this many of the narrower ones in it have met it.
const SPREAD: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub serial: u64,
    pub job: u64,
    pub is_retry: bool,
    /// The narrower lane that the call was in, if there is one.
    pub within: Option<u64>,
    pub sent_at: Instant,
    pub wait: Option<Duration>,
    pub reason: Reason,
}

#[derive(Default)]
pub struct Refusals {
    latest: VecDeque<Refusal>,
    total: u64,
}

impl Refusals {
    pub fn add(&mut self, refusal: Refusal) {
        self.total += 1;
        self.latest.insert(self.latest.partition_point(|other| other.serial < refusal.serial), refusal);
        if self.latest.len() > KEPT {
            self.latest.pop_front();
        }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn latest_serial(&self) -> u64 {
        self.latest.back().map_or(0, |refusal| refusal.serial)
    }

    /// Those of the calls after this one, the latest first.
    pub fn after(&self, serial: u64) -> impl Iterator<Item = &Refusal> {
        self.latest.iter().rev().take_while(move |refusal| refusal.serial > serial)
    }

    /// How many calls in a row were refused, up to the latest that was.
    pub fn streak(&self) -> usize {
        let serials = (0..=self.latest_serial()).rev();
        self.after(0).zip(serials).take_while(|(refusal, serial)| refusal.serial == *serial).count()
    }

    /// Whether the window holds `count` of them, from many jobs and from all over the lane.
    pub fn are_a_herds(&self, count: usize) -> bool {
        let window = || self.after(self.latest_serial().saturating_sub(WINDOW));
        let places = distinct(window().filter_map(|refusal| refusal.within));
        window().count() >= count
            && distinct(window().map(|refusal| refusal.job)) >= HERD
            && (places == 0 || places >= SPREAD)
    }

    /// The most noise that the calls after `first` leave room for, without those that are being judged.
    pub fn noise_at_most(&self, first: u64) -> f64 {
        let last = self.latest_serial().saturating_sub(WINDOW);
        let refused = self.after(first).filter(|refusal| refusal.serial <= last).count();
        if self.after(first).count() == KEPT {
            return 1.0;
        }
        (refused as f64 + UNSEEN) / last.saturating_sub(first).max(1) as f64
    }

    /// Of the calls after `first`, up to `last`.
    pub fn sample(&self, first: u64, last: u64) -> Sample {
        let refused = self.after(first).count() as u64;
        let pairs = self.after(first).zip(self.after(first).skip(1));
        let repeats = pairs.filter(|(later, earlier)| later.serial == earlier.serial + 1).count() as u64;
        let calls = last.saturating_sub(first).saturating_sub(repeats);
        Sample { calls: calls as f64, refused: (refused - repeats) as f64 }
    }
}

fn distinct(values: impl Iterator<Item = u64>) -> usize {
    let mut seen = KeyMap::default();
    values.for_each(|value| seen.insert(value, ()));
    seen.len()
}
