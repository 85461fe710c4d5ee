use crate::common::ms;
use proptest::prelude::*;
use resilient_fetch::policy::base::backoff::{Backoff, Delays, Jitter};
use resilient_fetch::policy::base::clock::as_millis;

/// A `Duration` holds whole nanoseconds.
const ROUNDING_MS: f64 = 1e-5;

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_delay_is_within_its_jitters_bounds(
        base in 0.0..1e5f64,
        factor in prop_oneof![1.0..4.0f64, Just(f64::MAX)],
        max in 0.0..1e6f64,
        jitter in prop::sample::select(Jitter::ALL),
        seed: u64,
    ) {
        let (backoff, mut delays) = (Backoff { base: ms(base), factor, max: ms(max), jitter }, Delays::default());
        let (base, max) = (as_millis(backoff.base), as_millis(backoff.max));
        let (mut rng, mut step, mut previous) = (fastrand::Rng::with_seed(seed), base.min(max), base);
        for _ in 0..100 {
            let delay = as_millis(delays.next(&backoff, &mut rng));
            let bounds = match jitter {
                Jitter::None => step..=step,
                Jitter::Equal => step / 2.0..=step,
                Jitter::Full => 0.0..=step,
                Jitter::Decorrelated => base.min(max)..=(previous * 3.0).min(max),
            };
            let is_within = (bounds.start() - ROUNDING_MS..=bounds.end() + ROUNDING_MS).contains(&delay);
            prop_assert!(is_within, "{delay} is outside {bounds:?}");
            (step, previous) = (as_millis(ms(step * factor)).min(max), delay);
        }
    }
}
