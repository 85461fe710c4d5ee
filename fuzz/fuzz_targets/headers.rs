//! Multipart boundaries, content codings, SDKs' headers and routes, runtimes' errors, and the reply to a layer above.

#![no_main]

mod input;

use resilient_fetch::policy::http::classify::Head;
use resilient_fetch::policy::http::coding::{Decoder, is_coded};
use resilient_fetch::policy::http::multipart;
use resilient_fetch::policy::http::reply::reply;
use resilient_fetch::policy::http::sdk;
use resilient_fetch::policy::http::stream::Framing;
use resilient_fetch::policy::http::transport::Rejection;

const DECODERS: &[Decoder] =
    &[Decoder::Node, Decoder::NodeWithoutZstd, Decoder::Bun, Decoder::Deno, Decoder::Workers];
const NAMES: &str = "content-type content-encoding connection user-agent x-stainless-retry-count x-goog-api-client \
    ai-gateway-protocol-version x-stripe-client-user-agent accept-profile idempotency-key";
const OUTCOME: &str = r#"{"state":"failed","phase":"streaming","reason":"timeout","stoppedBy":"deadline",
    "providerCode":"a","requestId":"b","attempts":1,"possiblyBilled":1,"retryAt":1.9e12,"fallback":false}"#;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = input!(
        bytes,
        [
            "http/multipart.rs",
            "http/coding.rs",
            "http/sdk/mod.rs",
            "http/sdk/routes.rs",
            "http/framing.rs",
            "http/transport.rs"
        ],
        &["multipart/form-data; boundary=", "succeeded", "pending", "unknown"]
    );
    let head =
        Head { status: input.pick(&[200, 202, 429, 503]), headers: input.headers(NAMES), ..Head::default() };
    let (headers, decoder) = (&head.headers, input.pick(DECODERS));

    Framing::of(&head);
    if let Some(boundary) = multipart::boundary(headers.text("content-type")) {
        assert_eq!(multipart::boundary(&format!("multipart/mixed; boundary=\"{boundary}\"")), Some(boundary));
    }
    is_coded(headers.text("content-encoding"), &input.raw(), input.flag().then_some(decoder));

    let (url, fields) = (input.text(), [input.word().into(), input.word().into()]);
    sdk::effect_of_post(headers, &url, input.flag().then_some(&fields));
    sdk::is_own_retry(headers);
    let ending = input.like(r#"{"requestHeaders":{},"url":"","state":"failed","isFallback":false,"status":429,"sdkRetries":true}"#);
    if let Ok(ending) = ending.read() {
        sdk::handover(sdk::SdkEnding { request_headers: headers.clone(), url, ..ending });
    }

    Rejection { code: input.text(), syscall: input.text(), message: input.text(), requests: 0 }.fault();

    if let Ok(outcome) = input.like(OUTCOME).read() {
        // `new Response` would throw on a line break in a header.
        let reply = reply(&outcome, Some(&head), decoder, input::NOW);
        assert!(
            reply
                .headers
                .iter()
                .all(|(name, value)| headers.has(name) || !value.contains(['\r', '\n', '\0']))
        );
    }
});
