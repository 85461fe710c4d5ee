use crate::common::ms;
use resilient_fetch::policy::edge::once::{AfterClaim, Deed, StoredValue, after_claim};
use resilient_fetch::policy::edge::order::{Command, Finding, KeyState, Receipt};
use resilient_fetch::policy::edge::settings::Isolation;
use resilient_fetch::policy::vocabulary::State;
use std::time::Duration;

#[test]
fn a_throw_frees_the_key_only_if_nothing_can_have_been_done() {
    use Isolation::*;
    let (free, spent) = ((KeyState::Released, State::Failed), (KeyState::Doubtful, State::Unknown));
    for (state, job_id, isolation, (kept, told)) in [
        (None, None, Lease, spent),
        (Some("failed"), Some("another"), Lease, spent),
        (Some("unknown"), Some("key"), Lease, spent),
        (Some("failed"), Some("key"), Lease, free),
        (None, None, Transaction, free),
    ] {
        let deed = Deed::Threw { state: state.map(Into::into), job_id: job_id.map(Into::into) };
        let conclusion = deed.conclude("key", isolation);
        assert_eq!(
            (conclusion.command, conclusion.report.state),
            (Command::finish(kept, None), told),
            "{deed:?}"
        );
    }
}

#[test]
fn a_value_that_cannot_be_kept_is_still_a_success() {
    for (size, value_lost) in [(Some(1_048_576.0), false), (Some(1_048_577.0), true), (None, true)] {
        let conclusion = Deed::Returned { size }.conclude("key", Isolation::Lease);
        assert_eq!(conclusion.report.state, State::Succeeded);
        assert_eq!(conclusion.content, Some(StoredValue { value_lost }));
    }
}

#[test]
fn a_concurrent_call_asks_a_few_times_a_second_and_is_pending_at_its_limit() {
    let running = Receipt { finding: Some(Finding::Running), ..Receipt::default() };
    let (mut waited, mut questions) = (Duration::ZERO, 0);
    let report = loop {
        match after_claim(&running, None, waited, ms(30_000)) {
            AfterClaim::Wait { delay } => (waited, questions) = (waited + delay, questions + 1),
            AfterClaim::Report { report } => break report,
        }
    };
    assert_eq!((report.state, waited), (State::Pending, ms(30_000)));
    assert!((120..150).contains(&questions), "{questions}");
}

#[test]
fn a_call_that_ran_nothing_never_says_failed() {
    for finding in Finding::ALL.iter().copied().map(Some).chain([None]) {
        let receipt = Receipt { finding, ..Receipt::default() };
        let AfterClaim::Report { report } = after_claim(&receipt, Some(StoredValue::default()), ms(0), ms(0))
        else {
            panic!("waited on {finding:?} with no time left");
        };
        let expected = match finding {
            Some(Finding::Applied) => State::Succeeded,
            Some(Finding::Running) => State::Pending,
            _ => State::Unknown,
        };
        assert_eq!((report.state, report.replayed), (expected, expected == State::Succeeded));
    }
}
