//! Where a server says to poll, and what its reports say: progress is a share, and a provider's word is safe to log.

#![no_main]

mod input;

use resilient_fetch::policy::call::{
    checkpoint::Subject,
    location::{Location, Withheld},
};
use resilient_fetch::policy::features::poll::{conventions::Exchange, report::Report};
use resilient_fetch::policy::http::classify::Head;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = input!(
        bytes,
        [
            "features/poll/report.rs",
            "features/poll/conventions.rs",
            "features/poll/items.rs",
            "call/location.rs"
        ],
        &["/operations/", "v1/", "#"]
    );
    let (json, status) = (input.object(2), input.pick(&[200, 202]));
    let report =
        Report::read(status, &json, input.pick(&[Subject::Monitor, Subject::Result, Subject::Either]));
    assert!(report.progress.is_none_or(|share| (0.0..=1.0).contains(&share)));
    assert!(report.word.iter().chain(&report.detail).all(|code| !code.contains(char::is_control)));

    let Some(url) = input::parse_url(&format!("https://a.test/{}", input.text()), None) else { return };
    let headers = input.headers("operation-location azure-asyncoperation location");
    let head = Head { status, headers, ..Head::default() };
    let host = input::host();
    let method = input.pick(&["POST", "PUT"]);
    let Some(lead) = (Exchange { method, url: &url, head: &head, json: &json, host: &host }).lead() else {
        return;
    };
    let Some(location) = lead.location else { return };
    // A URL that is made from an id or a name stays at the request's origin.
    if lead.is_in_report && !["urls", "status_url", "polling_url"].iter().any(|key| json.has(key)) {
        assert_eq!(location.url.origin(), url.origin());
    }
    // Its text says all of it.
    let location = Location {
        withheld: input.pick(&[Withheld::Nothing, Withheld::ClientHeaders, Withheld::Everything]),
        ..location
    };
    let read = Location::read(&input::parse_url(&location.text(), None).unwrap());
    assert_eq!((read.withheld, read.operation_name), (location.withheld, location.operation_name));
});
