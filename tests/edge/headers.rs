use proptest::prelude::*;
use resilient_fetch::policy::base::clock::{FOREVER, Instant};
use resilient_fetch::policy::call::parent::Parent;
use resilient_fetch::policy::http::headers::Headers;
use resilient_fetch::policy::http::multipart::boundary;
use resilient_fetch::policy::server::intake::key;
use std::time::Duration;

const NEARLY_A_NUMBER: &str = "[0-9]{1,8}|[-0-9.e, ]{0,25}";

#[test]
fn a_boundary_is_found_however_it_is_written() {
    for (content_type, expected) in [
        ("multipart/form-data; boundary=aB1", Some("aB1")),
        ("Multipart/Mixed;charset=utf-8; BOUNDARY=\"a b\" ;x=1", Some("a b")),
        ("multipart/form-data; xboundary=a", None),
        ("multipart/form-data; boundary=", None),
        ("text/plain; boundary=a", None),
    ] {
        assert_eq!(boundary(content_type), expected);
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_quoted_or_doubled_key_is_the_key(plain in "[!-~]{1,255}") {
        let quoted = format!("\"{}\"", plain.replace('\\', "\\\\").replace('"', "\\\""));
        prop_assert_eq!(key(&format!("{quoted}, {quoted}")), Some(plain.clone()));
        prop_assert_eq!(key(&quoted), Some(plain));
    }

    #[test]
    fn any_text_gives_a_valid_key_or_none(text in r#"["\\, aé\x00]{0,12}|\PC{0,300}"#) {
        prop_assert!(key(&text).is_none_or(|key| key.is_ascii() && (1..=255).contains(&key.len())));
    }

    #[test]
    fn a_call_ends_a_little_before_its_parent(millis in prop_oneof![0..100u64, 0..100_000u64]) {
        let given = Headers::from_iter([("x-deadline-ms", millis.to_string())]);
        let (allowed, time_left) = (Duration::from_millis(millis), Parent::read(&given, "idempotency-key").deadline);
        prop_assert!(time_left <= allowed.saturating_sub(Duration::from_millis(20)));
        prop_assert!(time_left >= allowed.saturating_sub(Duration::from_millis(500)));
    }

    #[test]
    fn a_deadline_that_is_no_plain_number_sets_no_limit(text in "-[0-9]{1,9}|[0-9]{1,3}e[0-9]|[a-zA-Z.]{0,8}") {
        let given = Headers::from_iter([("x-deadline-ms", text)]);
        let time_left = Parent::read(&given, "idempotency-key").deadline;
        prop_assert_eq!(Instant::ZERO + time_left, Instant::ZERO + FOREVER);
    }

    #[test]
    fn any_parent_leaves_an_attempt_within_its_budget(values in prop::array::uniform4(NEARLY_A_NUMBER)) {
        let names = ["x-deadline-ms", "x-attempt", "x-max-attempts", "x-stainless-retry-count"];
        let given: Headers = names.into_iter().zip(values).collect();
        // An SDK's header is always there, so there is always a numbering.
        let told = Parent::read(&given, "idempotency-key").numbering.unwrap();
        prop_assert!((1..=told.max_attempts).contains(&told.attempt));
    }
}
