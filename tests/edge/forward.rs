use crate::common::headers;
use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::server::forward::{Forwarding, Incoming, Upstream, forward};
use serde_json::json;

const ALL: [&str; 4] = ["accept", "private-token", "stripe-account", "x-badge"];

fn incoming(query: &str) -> Incoming {
    Incoming { headers: ALL.into_iter().map(|name| (name, "1")).collect(), query: query.into() }
}

fn write() -> Upstream {
    Upstream {
        method: "POST".into(),
        effect: Effect::Write,
        query: String::new(),
        header_names: vec!["accept-language".into()],
        signs_in: false,
        has_scope: false,
        credential_names: vec!["X-Badge".into()],
    }
}

fn sends(names: &[&str]) -> Forwarding {
    Forwarding::Send { names: names.iter().map(|name| name.to_string()).collect() }
}

#[test]
fn replacing_credentials_drops_the_callers_with_their_account_and_needs_a_scope() {
    for upstream in [
        Upstream { header_names: vec!["x-vault-token".into()], ..write() },
        Upstream { header_names: vec!["x-badge".into()], ..write() },
        Upstream { query: "?page=2&access%54oken=worker".into(), ..write() },
        Upstream { query: "?key=worker".into(), ..write() },
        Upstream { signs_in: true, ..write() },
    ] {
        let caller = incoming("?key=caller");
        assert!(forward(&caller, &upstream).is_err(), "{upstream:?}");
        assert_eq!(
            forward(&caller, &Upstream { has_scope: true, ..upstream.clone() }),
            Ok(sends(&["accept"]))
        );
        assert_eq!(
            forward(&caller, &Upstream { effect: Effect::Generate, ..upstream }),
            Ok(sends(&["accept"]))
        );
    }
}

#[test]
fn otherwise_the_callers_go_on() {
    for query in ["", "?pageToken=2", "?accessToken=caller"] {
        let upstream = Upstream { query: query.into(), ..write() };
        assert_eq!(forward(&incoming("?accessToken=caller"), &upstream), Ok(sends(&ALL)), "{query}");
    }
}

#[test]
fn only_a_header_that_goes_on_has_to_be_sendable() {
    let status = |given| match forward(&Incoming { headers: headers(given), ..Incoming::default() }, &write())
    {
        Ok(Forwarding::Refuse { answer }) => Some(answer.status),
        _ => None,
    };
    assert_eq!(status(json!({ "x-guest": "สมชาย" })), Some(400));
    assert_eq!(status(json!({ "x-guest": "Hà", "cookie": "สมชาย" })), None);
}
