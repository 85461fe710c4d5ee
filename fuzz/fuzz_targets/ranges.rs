//! A cut download's `Range` and `Content-Range`: what is taken for the rest is of the same file, and adds to it.

#![no_main]

mod input;

use input::Input;
use resilient_fetch::policy::features::resume::range::{Download, Rest};
use resilient_fetch::policy::http::classify::Head;
use resilient_fetch::policy::http::wait::date::Calendar;

const COUNTS: &[u64] = &[0, 1, 2, 9, 10, u64::MAX - 1, u64::MAX];
const DATES: &[&str] = &["Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:39 GMT"];

fn head(input: &mut Input) -> Head {
    let mut headers = input.headers("etag content-range content-length content-encoding date last-modified");
    if input.flag() {
        let total = if input.flag() { input.pick(COUNTS).to_string() } else { "*".into() };
        headers.set("content-range", format!("bytes {}-{}/{total}", input.pick(COUNTS), input.pick(COUNTS)));
    }
    Head { status: input.pick(&[206, 200, 416]), headers, ..Head::default() }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = input!(bytes, ["features/resume/range.rs"], DATES);
    let (first, rest, received) = (head(&mut input), head(&mut input), input.pick(COUNTS));
    first.length();
    let Some(download) = Download::of(&first, Calendar::at(input::NOW)) else { return };
    download.range_after(received);
    let url = input::parse_url("https://a.test/file", None).unwrap();
    if let Rest::Follows { length } = download.judge(&url, received, &rest) {
        assert!(
            first.headers.get("etag").zip(rest.headers.get("etag")).is_none_or(|(own, other)| own == other)
        );
        assert!(length.is_some_and(|length| length >= received.min(u64::MAX - 1)) || first.status == 206);
    }
});
