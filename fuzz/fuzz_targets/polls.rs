//! Where a server says to poll, and what its reports say: progress is a share, and a provider's word is safe to log.

#![no_main]

mod input;

use resilient_fetch::policy::classify::Head;
use resilient_fetch::policy::poll::{Subject, conventions, report::Report};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = input!(bytes, ["poll/report.rs", "poll/conventions.rs"], &["/operations/", "v1/"]);
    let (json, status) = (input.object(2), input.pick(&[200, 202]));
    let report =
        Report::read(status, &json, input.pick(&[Subject::Monitor, Subject::Result, Subject::Either]));
    assert!(report.progress.is_none_or(|share| (0.0..=1.0).contains(&share)));
    assert!(report.code.is_none_or(|code| !code.contains(char::is_control)));

    let Some(request) = input::parse_url(&format!("https://a.test/{}", input.text()), None) else { return };
    let headers = input.headers("operation-location azure-asyncoperation location");
    let head = Head { status, headers, ..Head::default() };
    let Some(lead) = conventions::find(&request, &head, &json) else { return };
    // A URL that is made from an id or a name stays at the request's origin.
    if lead.is_in_report && !json.has("urls") && !json.has("status_url") {
        assert_eq!(input::parse_url(&lead.location, None).unwrap().origin(), request.origin());
    }
});
