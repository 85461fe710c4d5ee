use crate::common::{headers, value};
use resilient_fetch::policy::base::value::Value;
use resilient_fetch::policy::server::handler::{HandlerResponse, answer_claim, answer_lookup};
use resilient_fetch::policy::server::order::{Command, Finding, KeyState, Receipt};
use resilient_fetch::policy::server::settings::HandlerSettings;
use resilient_fetch::policy::server::throw::{Guard, ThrowKind, ends_in_error};
use serde_json::json;
use std::time::Duration;

fn response(status: u16, given: serde_json::Value) -> HandlerResponse {
    HandlerResponse { status, headers: headers(given), body_lost: false }
}

fn settings(transaction: bool) -> HandlerSettings {
    HandlerSettings::read(&value(json!({ "scope": "ann", "transaction": transaction }))).unwrap()
}

fn every_receipt() -> impl Iterator<Item = Receipt> {
    let findings = Finding::ALL.iter().copied().map(Some).chain([None]);
    findings.map(|finding| Receipt { finding, fingerprint: Some("a".into()), ..Receipt::default() })
}

#[test]
fn no_credential_is_stored_with_an_answer() {
    let settings =
        HandlerSettings::read(&value(json!({ "scope": "ann", "credentialNames": ["X-Badge"] }))).unwrap();
    let given = json!({
        "access-control-allow-credentials": "true", "location": "/1", "x-next-page-token": "2",
        "set-cookie": "1", "x-refresh-token": "1", "x-badge": "1", "x-job-fingerprint": "1",
    });
    let stored = response(201, given).conclude(&Value::Absent, &settings).content.unwrap();
    let names: Vec<&str> = stored.headers.names().collect();
    assert_eq!(names, ["access-control-allow-credentials", "location", "x-next-page-token"]);
}

#[test]
fn only_a_refusal_leaves_nothing_behind() {
    use KeyState::*;
    for (status, state) in
        [(201, Applied), (202, Accepted), (302, Doubtful), (307, Released), (409, Released), (500, Doubtful)]
    {
        let conclusion = response(status, json!({})).conclude(&Value::Absent, &settings(false));
        assert_eq!(conclusion.command, Command::finish(state, None));
        assert_eq!(conclusion.content.is_none(), state == Released);
    }
}

#[test]
fn a_transaction_leaves_no_doubt_but_the_handlers_own() {
    use KeyState::*;
    for (status, told, state, added) in [
        (201, "", Applied, None),
        (202, "", Accepted, None),
        (302, "", Applied, None),
        (308, "", Released, None),
        (200, "failed", Released, None),
        (409, "", Released, None),
        (500, "", Released, Some("failed")),
        (503, "", Released, Some("failed")),
        (500, "succeeded", Released, Some("failed")),
        (502, "unknown", Released, None),
    ] {
        let given = response(status, json!({ "x-job-state": told }));
        let conclusion = given.conclude(&Value::Absent, &settings(true));
        assert_eq!(conclusion.command, Command::finish(state, None), "{status} {told}");
        assert_eq!(conclusion.headers.get("x-job-state"), added, "{status} {told}");
    }
}

#[test]
fn the_handler_runs_only_on_a_clean_grant() {
    for receipt in every_receipt() {
        assert_eq!(answer_claim(&receipt, None).is_none(), receipt.finding == Some(Finding::Granted));
    }
}

#[test]
fn a_lookup_names_the_fingerprint_with_a_200_or_202_alone() {
    for receipt in every_receipt() {
        let answer = answer_lookup(&receipt, Some(response(201, json!({}))), Duration::MAX);
        let expected = matches!(answer.status, 200 | 202).then_some("a");
        assert_eq!(answer.headers.get("x-job-fingerprint"), expected, "{receipt:?}");
    }
}

#[test]
fn under_a_lease_only_a_refusal_with_a_4xx_can_free_the_key() {
    for kind in ThrowKind::ALL {
        for status in 200..600 {
            let answer = response(status, json!({ "retry-after": "1" }));
            let is_allowed = kind.allows(&answer, &Value::Absent, Guard::Lease);
            let command = answer.conclude(&Value::Absent, &settings(false)).command;
            let is_refusal = *kind == ThrowKind::Refusal && (400..500).contains(&status);
            assert!(
                is_refusal || !is_allowed || command == Command::finish(KeyState::Doubtful, None),
                "{status}"
            );
            assert!(is_allowed || !is_refusal, "{status}");
        }
    }
}

#[test]
fn only_a_last_event_named_error_stands_for_a_throw() {
    for (chunk, expected) in [
        ("event: error\ndata: it broke\n\n", true),
        ("data: 1\n\ndata: it broke\nevent:error\n\n", true),
        ("event: error\ndata: 1\n\ndata: recovered\n\n", false),
        ("data: event: error\n\n", false),
        ("", false),
    ] {
        assert_eq!(ends_in_error("text/event-stream", chunk.as_bytes()), expected, "{chunk}");
        assert!(!ends_in_error("text/plain", chunk.as_bytes()));
    }
}
