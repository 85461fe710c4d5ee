//! A trail of `Location` headers: it stays on HTTP, and a login does not leave its origin.

#![no_main]

mod input;

use resilient_fetch::policy::base::value::Value;
use resilient_fetch::policy::call::destination::Destination;
use resilient_fetch::policy::call::outgoing::{InitParts, Outgoing};
use resilient_fetch::policy::call::plan::{Entropy, Mode, Plan, Request};
use resilient_fetch::policy::call::trail::{Hop, Trail};
use resilient_fetch::policy::http::classify::Head;
use resilient_fetch::policy::http::headers::Headers;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input =
        input!(bytes, [], &["https://", "http://", "//", "a.test", "b.test", ":443", "..", "Ã©", "data:"]);
    let (host, url) = (input::host(), input::parse_url("https://a.test/a", None).unwrap());
    let call = Request {
        mode: Mode::Fetch,
        method: "POST".into(),
        destination: Destination { url: url.clone(), relative: None },
        headers: Headers::default(),
        layers: Value::Absent,
        init: Value::Absent,
        effect: Value::Absent,
        parent_headers: Headers::default(),
        redirect: None,
        binds_redirects: false,
        body_fields: None,
        has_unread_body: false,
        round: None,
        entropy: Entropy { id: [0; 16], seed: 0, secret: 0 },
    };
    let plan = Plan::new(call, &Default::default(), &Default::default(), &Default::default(), &host).unwrap();
    let login = Headers::from_iter([("x-api-key", "a")]);
    let mut request = Outgoing {
        url,
        method: "POST".into(),
        headers: login.clone(),
        redirect: None,
        parts: InitParts::Everything,
        model: None,
        body: None,
        announcement: None,
    };
    let mut trail = Trail::take_over(&mut request, &plan, &login, &host).unwrap();
    let mut has_left = false;
    for hops in 1.. {
        let head = Head {
            status: input.pick(&[301, 303, 307, 200]),
            headers: input.headers("location"),
            ..Head::default()
        };
        let Hop::Next(next) = trail.follow(&head, input.flag(), &host) else { return };
        let url = url::Url::parse(next.url.href()).unwrap();
        has_left |= url.origin().ascii_serialization() != "https://a.test";
        assert!(hops <= 20 && matches!(url.scheme(), "http" | "https"));
        assert_eq!(next.headers.has("x-api-key"), !has_left);
    }
});
