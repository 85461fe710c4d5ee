//! The share of calls that a server refuses at any pace. Slowing down for those would only lose work.

use crate::policy::base::Instant;
use std::time::Duration;

const MEMORY: Duration = Duration::from_secs(60);
/// What is left of the earlier samples when a new one comes.
const FADE: f64 = 0.7;
/// Less noise than this may be a limit's last few refusals.
pub const AUDIBLE: f64 = 0.05;
/// Above this, an outage could no longer be told from noise.
const LOUDEST: f64 = 0.7;
/// A server is taken to be at least this noisy before a run of refusals is believed.
const ASSUMED: f64 = 0.15;
/// A run of refusals is no accident when its chance is below this.
const UNLIKELY: f64 = 0.002;

/// Calls that followed an accepted one. Leaving out the others keeps an outage from counting as noise.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub calls: f64,
    pub refused: f64,
}

#[derive(Default)]
pub struct Noise {
    sum: Sample,
    sampled_at: Instant,
}

impl Noise {
    pub fn add(&mut self, now: Instant, Sample { calls, refused }: Sample) {
        let kept = if now.since(self.sampled_at) > MEMORY { 0.0 } else { FADE };
        self.sum =
            Sample { calls: self.sum.calls * kept + calls, refused: self.sum.refused * kept + refused };
        self.sampled_at = now;
    }

    pub fn share(&self, now: Instant) -> f64 {
        if now.since(self.sampled_at) > MEMORY {
            return 0.0;
        }
        // One standard deviation high: too much noise costs some calls, and too little costs jobs.
        let Sample { calls, refused } = self.sum;
        ((refused + refused.sqrt().min(refused)) / (calls + 2.0)).min(LOUDEST)
    }
}

/// The fewest refusals among `calls` that noise does not explain: two standard deviations over its mean, and then some.
pub fn unlikely_count(noise: f64, calls: u64) -> usize {
    let mean = calls as f64 * noise;
    (mean + 2.0 * (mean * (1.0 - noise)).sqrt() + 1.5).ceil() as usize
}

/// The shortest run of refusals that noise does not explain.
pub fn unlikely_streak(noise: f64) -> usize {
    let chances = std::iter::successors(Some(1.0), |chance| Some(chance * noise.max(ASSUMED)));
    chances.take_while(|chance| *chance >= UNLIKELY).count()
}
