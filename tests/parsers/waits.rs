use crate::common::{at, headers, ms};
use proptest::prelude::*;
use resilient_fetch::policy::base::clock::{FOREVER, Instant};
use resilient_fetch::policy::http::wait::date::{Calendar, parse_date};
use resilient_fetch::policy::http::wait::{rate_limit::until_reset, retry_after, span::duration};
use serde_json::json;
use std::time::{Duration, UNIX_EPOCH};

/// 2027-01-15.
const NOW: Instant = Instant::from_millis(1.8e12);
const TODAY: Calendar = Calendar { now: NOW, parse: parse_date };
const ROUNDING: Duration = Duration::from_micros(1);
const MONTHS: &str = "JanFebMarAprMayJunJulAugSepOctNovDec";

#[test]
fn a_two_digit_year_more_than_fifty_ahead_is_in_the_past() {
    assert!(TODAY.http_date("Monday, 01-Jan-77 00:00:00 GMT").unwrap() > NOW);
    assert!(TODAY.http_date("Sunday, 01-Jan-78 00:00:00 GMT").unwrap() < NOW);
}

#[test]
fn a_leap_second_a_fraction_and_an_offset_count() {
    let new_year = TODAY.timestamp("2017-01-01T00:00:00Z").unwrap();
    assert_eq!(TODAY.http_date("Sat, 31 Dec 2016 23:59:60 GMT"), Some(new_year));
    assert_eq!(TODAY.http_date("1 Jan 2017 07:00 +07:00"), Some(new_year));
    assert_eq!(TODAY.timestamp("2016-12-31 19:00:00.25-05:00"), Some(new_year + ms(250)));
}

#[test]
fn the_hosts_parser_is_not_asked_about_junk() {
    let credulous = Calendar { now: NOW, parse: |_| Some(NOW) };
    for junk in ["-1", "1", "2027", "2027-01-15", "2027-01-15T08:00:00", "Jan 5", "1 Foo 2027 08:00:00 GMT"] {
        assert_eq!((credulous.http_date(junk), credulous.timestamp(junk)), (None, None), "{junk}");
    }
}

#[test]
fn a_rate_limit_from_a_cache_or_with_any_flaw_is_ignored() {
    let wait = |fields| until_reset(&headers(fields), TODAY, false);
    for good in [r#""a";r=0;t=5"#, r#"a;r=0;t=5;pk=:YQ==:;x"#, "limit=9, remaining=0, reset=5"] {
        assert_eq!(wait(json!({ "ratelimit": good, "age": "0" })), Some(ms(5000)), "{good}");
        assert_eq!(wait(json!({ "ratelimit": good, "age": "120" })), None);
    }
    assert_eq!(wait(json!({ "x-ratelimit-remaining": "0", "x-ratelimit-reset": "5", "age": "1" })), None);
    for tail in [";", ",", ".5", "s", ", ???", r#", "b"#, r#", "b";r=x"#, " junk"] {
        assert_eq!(wait(json!({ "ratelimit": format!(r#""a";r=0;t=5{tail}"#) })), None, "{tail}");
    }
    for bad in ["r=0;t=5", ";r=0;t=5", r#""a;r=0;t=5"#, r#""a";r=0.0;t=5"#, r#""a";r=0;t=-5"#] {
        assert_eq!(wait(json!({ "ratelimit": bad })), None, "{bad}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_date_form_agrees_with_the_httpdate_crate(seconds in 400_000_000..3_300_000_000u64) {
        let standard = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(seconds));
        let [weekday, day, month, year, time, _] = standard.split(' ').collect::<Vec<_>>()[..] else { unreachable!() };
        let expected = Some(at(seconds as f64 * 1000.0));
        for form in [
            format!("Monday, {day}-{month}-{} {time} GMT", &year[2..]),
            format!("{} {month} {:>2} {time} {year}", &weekday[..3], day.trim_start_matches('0')),
            format!("{standard}, {standard}"),
            standard.to_lowercase(),
            standard.replace("GMT", "+0000"),
        ] {
            prop_assert_eq!(TODAY.http_date(&form), expected, "{}", form);
        }
        let local = format!("{year}-{:02}-{day}T{time}", MONTHS.find(month).unwrap() / 3 + 1);
        prop_assert_eq!(TODAY.timestamp(&format!("{local}Z")), expected);
        prop_assert_eq!(TODAY.timestamp(&format!("{local}.000+07:00")), expected.map(|at| at - Duration::from_secs(7 * 3600)));
    }

    #[test]
    fn seconds_are_read_however_they_are_padded_or_doubled(tenths in 1..10_000_000u32, pad in "[ \t]{0,2}", twice: bool) {
        let once = format!("{pad}{}{pad}", f64::from(tenths) / 10.0);
        let header = if twice { format!("{once},{once}") } else { once };
        let wait = retry_after(&headers(json!({ "retry-after": header })), TODAY).unwrap();
        prop_assert!(wait.abs_diff(ms(tenths * 100)) < ROUNDING);
    }

    #[test]
    fn go_durations_add_up(hours in 0..99u32, minutes in 0..60u32, seconds in 0..60u32, millis in 0..1000u32) {
        let expected = ms(((hours * 60 + minutes) * 60 + seconds) * 1000 + millis);
        for text in [format!("{hours}h{minutes}m{seconds}.{millis:03}s"), format!("{hours}h{minutes}m{seconds}s{millis}ms")] {
            prop_assert!(duration(&text).unwrap().abs_diff(expected) < ROUNDING);
        }
    }

    #[test]
    fn the_longest_spent_policy_sets_the_wait(policies in prop::collection::vec(("[a-z,;= ]{0,6}", 0..3u32, 1..999u32), 1..5)) {
        let items: Vec<_> = policies.iter().map(|(name, left, reset)| format!("\"{name}\";r={left}; t={reset}")).collect();
        let expected = policies.iter().filter(|policy| policy.1 == 0).map(|policy| policy.2 * 1000).max();
        prop_assert_eq!(until_reset(&headers(json!({ "ratelimit": items.join(", ") })), TODAY, false), expected.map(ms));
    }

    #[test]
    fn junk_gives_no_wait_or_a_finite_one(text in "([0-9]{1,400}|[-+:.,;=\" TZhms]|Jan|GMT|r=0|t=|\\PC){0,12}") {
        let headers = headers(json!({ "retry-after": text, "date": text, "ratelimit": text, "x-ratelimit-reset": text }));
        for wait in [retry_after(&headers, TODAY), until_reset(&headers, TODAY, true)].into_iter().flatten() {
            prop_assert!(wait < FOREVER);
        }
    }
}

#[test]
fn any_token_or_item_may_stand_beside_a_spent_allowance() {
    for other in ["a!a;r=5;t=9", "a;pk=x#$%&'+^`|~;r=1", "b;since=@1659578233", r#"c;name=%"caf%c3%a9""#] {
        let headers = headers(json!({ "ratelimit": format!(r#"{other}, "day";r=0;t=5"#) }));
        assert_eq!(until_reset(&headers, TODAY, false), Some(ms(5000)), "{other}");
    }
}
