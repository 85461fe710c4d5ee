use proptest::prelude::*;
use resilient_fetch::policy::edge::intake::{Intake, intake, key};
use resilient_fetch::policy::parent::Parent;
use resilient_fetch::policy::value::Value;

fn headers(pairs: &[(&str, &str)]) -> Value {
    Value::Map(pairs.iter().map(|(name, value)| (name.to_string(), Value::Text(value.to_string()))).collect())
}

#[test]
fn a_boundary_is_found_however_it_is_written() {
    for (content_type, expected) in [
        ("multipart/form-data; boundary=aB1", Some("aB1")),
        ("Multipart/Mixed;charset=utf-8; BOUNDARY=\"a b\" ;x=1", Some("a b")),
        ("multipart/form-data; xboundary=a", None),
        ("multipart/form-data; boundary=", None),
        ("text/plain; boundary=a", None),
    ] {
        let given = headers(&[("idempotency-key", "k"), ("content-type", content_type)]);
        assert_eq!(intake("POST", &given, 1.0), Intake::Guard { key: "k".into(), boundary: expected });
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
    fn any_parent_leaves_sane_limits(values in prop::array::uniform4("[-0-9.e, ]{0,25}")) {
        let names = ["x-deadline-ms", "x-attempt", "x-max-attempts", "x-stainless-retry-count"];
        let given = headers(&names.into_iter().zip(values.iter().map(String::as_str)).collect::<Vec<_>>());
        let parent = Parent::read(&given, "idempotency-key");
        prop_assert!(parent.time_left >= 0.0);
        prop_assert!(parent.numbering.is_none_or(|told| (1..=told.max_attempts).contains(&told.attempt)));
    }
}
