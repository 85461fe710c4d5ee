//! URLs: their parts are the standard's, a path stays under its endpoint, and no credential in one is stored.

#![no_main]

mod input;

use resilient_fetch::policy::base::value::Value;
use resilient_fetch::policy::call::destination::{Destination, locate_endpoints};
use resilient_fetch::policy::http::credentials::{CredentialRule, Role};
use resilient_fetch::policy::http::headers::Headers;
use resilient_fetch::policy::http::url::{Parameter, Url};
use resilient_fetch::policy::limits::endpoints::{Endpoint, Endpoints};
use resilient_fetch::policy::limits::lane_key::{LaneSeed, Traffic};
use resilient_fetch::policy::queue::check_request;

const BASE: &str = "https://a.test/v1";
const PIECES: &[&str] =
    &[BASE, "https:", "//", "data:", "a:b@", "..", "%2e", "%2f", "?token=", "&key=", "{jobId}"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = input!(bytes, ["http/credentials.rs"], PIECES);
    let (text, host, rule) = (input.text(), input::host(), CredentialRule::default());

    let mut endpoints = Endpoints(vec![Endpoint { base_url: BASE.into(), ..Endpoint::default() }]);
    locate_endpoints(&mut endpoints, &host).unwrap();
    if let Ok(found) = Destination::find(&text, input.flag(), &endpoints, &host) {
        assert!(
            found.relative.is_none() || format!("{}/", found.url.for_log()).starts_with("https://a.test/v1/")
        );
        _ = found.lookup_url(&input.text(), &input.text(), endpoints.0.first(), &host);
    }

    let Ok(standard) = url::Url::parse(BASE).unwrap().join(&text) else { return };
    let url = Url::from_href(standard.to_string());
    let has_userinfo = !standard.username().is_empty() || standard.password().is_some();
    assert_eq!(url.query(), standard.query().unwrap_or(""));
    assert!(url.parameters().map(|it| (it.name, it.value)).eq(standard.query_pairs()));
    if url.is_http() {
        assert_eq!((url.path(), url.has_userinfo()), (standard.path(), has_userinfo));
        assert!(has_userinfo || url.origin() == standard.origin().ascii_serialization());
    }
    LaneSeed::of(
        Traffic { method: "GET", url: &url, headers: &Headers::default(), scope: None, owner: None },
        &rule,
    );

    let is_plain =
        |it: &Parameter| it.value == "{jobId}" || rule.of_parameter(&it.name, &it.value) != Role::Credential;
    assert!(url.filtered(is_plain).parameters().all(|it| is_plain(&it)));
    if check_request(&rule, &text, &[], &Value::Absent).is_ok() && url.is_http() {
        assert!(!has_userinfo && url.parameters().all(|it| is_plain(&it)), "{text:?}");
    }
});
