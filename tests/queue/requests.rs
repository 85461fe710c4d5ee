//! What may be stored.

use crate::common::value;
use resilient_fetch::policy::queue::{Settings, check_request};
use serde_json::{Value as Json, json};

fn complaint(url: &str, header: &str, init: Json) -> Option<String> {
    let own = value(json!({ "owner": "fn", "credentialNames": ["X-Door-Code"] }));
    let rule = Settings::read(&own, &value(json!(["pin"]))).unwrap().credentials;
    check_request(&rule, url, &[header.into()], &value(init)).err().map(|mistake| *mistake.0)
}

#[test]
fn a_credential_is_refused_wherever_a_url_holds_it_and_is_not_quoted() {
    for url in [
        "/book?accessToken=hunter2",
        "/book?room=1&access%5Ftoken=hunter2",
        "/book?key=theme&key=AIzahunter2",
        "/book?X-Amz-Signature=hunter2",
        "/book?PIN=hunter2",
        "/book?x_door_code=hunter2",
        "/book#access_token=hunter2",
        "/book#/rooms?token=hunter2",
        "https://ann:hunter2@origin/book",
        "//hunter2@origin/book",
    ] {
        for (url, init) in
            [(url, json!({})), ("/", json!({ "lookup": url })), ("/", json!({ "referrer": url }))]
        {
            let complaint = complaint(url, "accept", init).unwrap_or_default();
            assert!(complaint.contains("is a credential") && !complaint.contains("hunter2"), "{url}");
        }
    }
}

#[test]
fn other_urls_are_stored() {
    for url in [
        "/book?key=theme&pageToken=2&accountId=7",
        "/status?token={jobId}",
        "/docs#authentication",
        "https://origin/@ann?to=ann@example.com",
        "/mirror//ann@example.com",
    ] {
        assert_eq!(complaint(url, "accept", json!({ "lookup": url })), None);
    }
}

#[test]
fn a_credential_header_is_refused_and_an_account_is_stored() {
    for name in ["authorization", "private-token", "x-door-code", "pin"] {
        assert!(complaint("/", name, json!({})).unwrap().contains(name));
    }
    for name in ["stripe-account", "idempotency-key"] {
        assert_eq!(complaint("/", name, json!({})), None);
    }
}
