use crate::common::{ms, value};
use resilient_fetch::policy::base::vocabulary::State;
use resilient_fetch::policy::server::once::{AfterClaim, CallState, Deed, StoredValue, after_claim};
use resilient_fetch::policy::server::order::{Command, Finding, KeyState, Receipt};
use resilient_fetch::policy::server::settings::OnceSettings;
use serde_json::json;
use std::time::Duration;

fn settings(effect: &str, transaction: bool) -> OnceSettings {
    OnceSettings::read(&value(json!({ "scope": "ann", "effect": effect, "transaction": transaction })))
        .unwrap()
}

/// From its job id, effect, state and reason.
fn call(words: &str) -> CallState {
    let word = |index| words.split(' ').nth(index).unwrap_or_default().into();
    CallState { job_id: word(0), effect: word(1), state: word(2), reason: word(3) }
}

const FREE: (KeyState, State) = (KeyState::Released, State::Failed);
const SPENT: (KeyState, State) = (KeyState::Doubtful, State::Unknown);

fn assert_concludes(deed: &Deed, grant: Finding, settings: &OnceSettings, (kept, told): (KeyState, State)) {
    let conclusion = deed.conclude("key", grant, settings);
    assert_eq!(
        (conclusion.command, conclusion.report.state),
        (Command::finish(kept, None), told),
        "{deed:?}"
    );
}

#[test]
fn a_failure_frees_the_key_only_if_nothing_can_have_been_done() {
    for (cause, other, expected) in [
        ("key write failed", "key write failed", FREE),
        ("key idempotent failed", "key write cancelled", FREE),
        ("key write failed", "key read succeeded", FREE),
        ("key write failed", "key write succeeded", SPENT),
        ("key write failed", "key idempotent pending", SPENT),
        ("key write failed", "key write", SPENT),
        ("key write failed", "key a-later-word succeeded", SPENT),
        ("key write failed key_conflict", "key write failed", SPENT),
        ("key read failed", "key write failed", SPENT),
        ("key write unknown", "key write failed", SPENT),
        ("another write failed", "key write failed", SPENT),
    ] {
        let deed = Deed::Failed { cause: Some(call(cause)), calls: vec![call(other)] };
        assert_concludes(&deed, Finding::Granted, &settings("write", false), expected);
    }
}

#[test]
fn a_plain_throw_is_judged_by_the_works_effect() {
    let deed = Deed::Failed { cause: None, calls: Vec::new() };
    for (effect, transaction, expected) in [
        ("write", false, SPENT),
        ("idempotent", false, SPENT),
        ("generate", false, FREE),
        ("write", true, FREE),
    ] {
        assert_concludes(&deed, Finding::Granted, &settings(effect, transaction), expected);
    }
}

#[test]
fn a_refusal_does_not_settle_an_earlier_run() {
    let deed = Deed::Failed { cause: Some(call("key write failed")), calls: Vec::new() };
    for grant in [Finding::Resumed, Finding::TakenOver] {
        assert_concludes(&deed, grant, &settings("idempotent", false), SPENT);
    }
}

#[test]
fn a_value_that_cannot_be_kept_is_still_a_success() {
    for (size, value_lost) in [(Some(1_048_576.0), false), (Some(1_048_577.0), true), (None, true)] {
        let conclusion = Deed::Returned { size }.conclude("key", Finding::Granted, &settings("write", false));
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
