use crate::common::{at, ms, value};
use proptest::prelude::*;
use resilient_fetch::policy::base::vocabulary::{Effect, Reason, State, StoppedBy};
use resilient_fetch::policy::call::checkpoint::Checkpoint;
use resilient_fetch::policy::limits::endpoints::Target;
use resilient_fetch::policy::server::consumer::{
    Action, Consumer, Delivery, Disposal, Ending, Opening, Task, is_new,
};
use resilient_fetch::policy::server::order::{Command, Finding, KeyState, Receipt};
use resilient_fetch::policy::server::settings::ConsumerSettings;
use serde_json::json;

const WRITE: Task = Task { effect: Effect::Write, has_lookup: false, max_regenerations: 1 };
const GENERATE: Task = Task { effect: Effect::Generate, ..WRITE };

fn consumer() -> Consumer {
    let options = value(json!({}));
    Consumer { settings: ConsumerSettings::read(&options).unwrap(), seed: 1 }
}

fn first(task: Task) -> Delivery {
    Delivery { number: 1, task: Some(task) }
}

fn ending(state: State) -> Option<Ending> {
    Some(Ending { state, reason: None, stopped_by: Some(StoppedBy::Deadline), retry_at: None })
}

fn close(delivery: Delivery, ending: Option<Ending>, checkpoint: Checkpoint) -> (KeyState, Disposal) {
    let closing = consumer().close(delivery, ending, checkpoint, at(0));
    let Command::Finish { state: Some(state), .. } = closing.command else { panic!("{closing:?}") };
    (state, closing.disposal)
}

#[test]
fn only_a_clean_grant_is_sent_without_doubt() {
    for finding in Finding::ALL.iter().copied().map(Some).chain([None]) {
        for doubtful in [false, true] {
            let stored = Checkpoint { doubtful, ..Checkpoint::default() };
            let opening = consumer().open(first(WRITE), &Receipt { finding, ..Receipt::default() }, stored);
            let is_clean = matches!(opening, Opening::Send { checkpoint } if !checkpoint.doubtful);
            assert_eq!(is_clean, finding == Some(Finding::Granted), "{finding:?}");
        }
    }
}

#[test]
fn a_delivery_that_takes_over_inherits_the_target_and_the_bill_but_not_the_attempts() {
    let target = Some(Target { endpoint: Some(1), key: None });
    let stored =
        Checkpoint { attempts: 3, possibly_billed: 1, accepted: true, target, ..Checkpoint::default() };
    let receipt = Receipt { finding: Some(Finding::TakenOver), ..Receipt::default() };
    let checkpoint = Checkpoint { attempts: 0, possibly_billed: 2, doubtful: true, ..stored };
    assert_eq!(consumer().open(first(GENERATE), &receipt, stored), Opening::Send { checkpoint });
}

#[test]
fn a_doubtful_write_comes_back_only_if_it_can_be_looked_up() {
    let closed = |task| close(first(task), ending(State::Unknown), Checkpoint::default());
    assert!(matches!(closed(WRITE), (KeyState::Doubtful, Disposal { action: Action::Dead, .. })));
    assert!(matches!(
        closed(Task { has_lookup: true, ..WRITE }),
        (KeyState::Doubtful, Disposal { action: Action::Retry, .. })
    ));
}

#[test]
fn a_failure_comes_back_until_the_last_delivery_or_regeneration() {
    for (number, possibly_billed, comes_back) in [(3, 1, true), (4, 0, false), (1, 2, false)] {
        let checkpoint = Checkpoint { possibly_billed, ..Checkpoint::default() };
        let (state, disposal) =
            close(Delivery { number, ..first(GENERATE) }, ending(State::Failed), checkpoint);
        assert_eq!((state, disposal.action == Action::Retry), (KeyState::Released, comes_back));
    }
}

#[test]
fn a_wrong_option_does_not_clear_an_earlier_doubt() {
    for (doubtful, recorded, told) in
        [(false, KeyState::Released, State::Failed), (true, KeyState::Doubtful, State::Unknown)]
    {
        let closed =
            close(Delivery { number: 1, task: None }, None, Checkpoint { doubtful, ..Checkpoint::default() });
        let (state, Disposal { action: Action::Dead, status, .. }) = closed else { panic!("{closed:?}") };
        assert_eq!((state, status.state, status.reason), (recorded, told, Some(Reason::InvalidRequest)));
    }
}

#[test]
fn only_an_endpoint_or_an_acceptance_is_worth_a_trip_to_the_ledger() {
    let sent = |endpoint| Checkpoint {
        attempts: 1,
        target: Some(Target { endpoint, key: None }),
        ..Checkpoint::default()
    };
    assert_eq!(
        [sent(None), sent(Some(0)), Checkpoint { accepted: true, ..sent(None) }].map(is_new),
        [false, true, true]
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_delay_is_within_the_platforms_limit_and_never_early(
        number in 0..u32::MAX, seed in any::<u64>(), wait in 0.0..1e8f64,
    ) {
        let mut consumer = Consumer { seed, ..consumer() };
        consumer.settings.max_deliveries = u32::MAX;
        let receipt = Receipt { finding: Some(Finding::Resting), wait: ms(wait), ..Receipt::default() };
        let opening = consumer.open(Delivery { number, task: None }, &receipt, Checkpoint::default());
        let Opening::Dispose { disposal: Disposal { action: Action::Retry, delay_seconds, delay_ms, .. } } = opening else { panic!("{opening:?}") };
        prop_assert!(delay_seconds <= 43_200 && delay_ms >= wait.floor());
        prop_assert!(f64::from(delay_seconds) * 1000.0 >= wait.min(43_200_000.0));
    }
}
