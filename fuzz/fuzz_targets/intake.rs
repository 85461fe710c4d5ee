//! A request at the edge: a key means the same quoted or doubled, and a proxy keeps the caller's login back.

#![no_main]

mod input;

use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::server::forward::{Forwarding, Incoming, Upstream, forward};
use resilient_fetch::policy::server::intake::{Intake, intake, key};
use resilient_fetch::policy::server::settings::HandlerSettings;
use resilient_fetch::policy::server::{fence, throw};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = input!(
        bytes,
        ["server/forward.rs", "server/fence.rs", "http/fence_token.rs", "http/credentials.rs"],
        &[", ", "\\\"", "18446744073709551616"]
    );
    let mut headers = input.headers("idempotency-key content-length connection authorization");
    let settings = HandlerSettings::read(&input::common::parse_json(br#"{"scope":"a"}"#)).unwrap();
    if let Intake::Guard { key: found, .. } = intake("POST", &headers, &settings) {
        let quoted = format!("\"{}\"", found.replace('\\', "\\\\").replace('"', "\\\""));
        assert_eq!(key(&quoted).as_ref(), Some(&found));
        assert_eq!(key(&format!("{quoted}, {quoted}")), Some(found));
    }

    let presented = fence::presented(&input.text(), &input.text());
    assert_eq!(fence::presented("", &presented.search).search, presented.search);
    assert!(fence::lookup(&input.text()).is_none_or(|asked| asked.key.is_ascii()));
    throw::ends_in_error("text/event-stream", input.text().as_bytes());

    headers.set(&input.text().to_ascii_lowercase(), input.text());
    let incoming = Incoming { headers, query: input.text() };
    let upstream = Upstream {
        method: input.pick(&["POST", "GET"]).into(),
        effect: Effect::Write,
        query: input.text(),
        header_names: vec![input.text()],
        signs_in: input.flag(),
        has_scope: input.flag(),
        credential_names: vec![input.text()],
    };
    if let Ok(Forwarding::Send { names }) = forward(&incoming, &upstream) {
        for name in names {
            assert!(name != "cookie" && !(upstream.signs_in && name == "authorization"));
            assert!(!incoming.headers.get(&name).unwrap().contains(['\r', '\n', '\0']));
        }
    }
});
