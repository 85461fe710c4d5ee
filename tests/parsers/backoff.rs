use proptest::prelude::*;
use resilient_fetch::policy::backoff::{Backoff, Delays, Jitter};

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
        let (backoff, mut delays) = (Backoff { base, factor, max, jitter }, Delays::default());
        let (mut rng, mut step, mut previous) = (fastrand::Rng::with_seed(seed), base.min(max), base);
        for _ in 0..100 {
            let delay = delays.next(&backoff, &mut rng);
            let bounds = match jitter {
                Jitter::None => step..=step,
                Jitter::Equal => step / 2.0..=step,
                Jitter::Full => 0.0..=step,
                Jitter::Decorrelated => base.min(max)..=(previous * 3.0).min(max),
            };
            prop_assert!(bounds.contains(&delay), "{delay} is outside {bounds:?}");
            (step, previous) = ((step * factor).min(max), delay);
        }
    }
}
