use proptest::prelude::*;
use resilient_fetch::policy::edge::consumer::{Delivery, Disposal, Ending, Opening, Task};
use resilient_fetch::policy::edge::ledger::{Finding, Standing};
use resilient_fetch::policy::edge::settings::ConsumerSettings;
use resilient_fetch::policy::job::Carry;
use resilient_fetch::policy::value::Value;
use resilient_fetch::policy::vocabulary::{Effect, State, StoppedBy};

const WRITE: Task = Task { effect: Effect::Write, has_lookup: false, max_regenerations: 1 };

fn defaults() -> ConsumerSettings {
    let options = ["request", "deadLetter"].map(|name| (name.into(), Value::Function));
    ConsumerSettings::read(&Value::Map(options.into())).unwrap()
}

#[test]
fn only_a_clean_grant_is_sent_without_doubt() {
    let delivery = Delivery { settings: &defaults(), number: 2, seed: 1 };
    for finding in Finding::ALL.iter().copied().map(Some).chain([None]) {
        let opening = delivery.open(finding, 0.0, Carry::default(), WRITE);
        let is_clean = matches!(opening, Opening::Send(carry) if !carry.doubtful);
        assert_eq!(is_clean, finding == Some(Finding::Granted), "{finding:?}");
    }
}

#[test]
fn a_doubtful_write_comes_back_only_if_it_can_be_looked_up() {
    let delivery = Delivery { settings: &defaults(), number: 1, seed: 1 };
    let stopped_by = Some(StoppedBy::Deadline);
    let ending = Ending { state: State::Unknown, reason: None, stopped_by, wait: 0.0, possibly_billed: 0 };
    assert!(matches!(delivery.close(ending, WRITE), (Standing::Doubtful, Disposal::DeadLetter { .. })));
    let checked = Task { has_lookup: true, ..WRITE };
    assert!(matches!(delivery.close(ending, checked), (Standing::Doubtful, Disposal::Retry { .. })));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_delay_is_whole_seconds_within_the_platforms_limit_and_never_early(
        number in any::<u32>(), seed in any::<u64>(), wait in 0.0..1e8f64,
    ) {
        let seconds = Delivery { settings: &defaults(), number, seed }.delay_seconds(wait);
        prop_assert!(seconds.fract() == 0.0 && seconds <= 43_200.0);
        prop_assert!(seconds * 1000.0 + 1.0 >= wait.min(43_200_000.0));
    }
}
