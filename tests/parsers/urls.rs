use resilient_fetch::policy::http::credentials::CredentialRule;
use resilient_fetch::policy::queue::check_request;
use serde_json::json;

fn complaint(referrer: &str) -> Option<String> {
    let init = crate::common::value(json!({ "referrer": referrer }));
    check_request(&CredentialRule::default(), "/", &[], &init).err().map(|mistake| *mistake.0)
}

#[test]
fn a_credential_is_found_in_every_spelling_that_a_url_parser_takes() {
    for (url, named) in [
        (r"\\ann:hunter2@origin", "user:password@"),
        (r"https:/\ann:hunter2@origin", "user:password@"),
        ("HTTP:ann:hunter2@origin", "user:password@"),
        ("https:///ann:hunter2@origin", "user:password@"),
        ("\u{1}/\t/ann:hunter2@origin", "user:password@"),
        ("app://ann:hunter2@origin", "user:password@"),
        ("/book?key=AI\nzahunter2", "key"),
        ("/book?%7\t4oken=hunter2", "token"),
    ] {
        let complaint = complaint(url).unwrap_or_default();
        assert!(complaint.contains(&format!("\"{named}\" is a credential")), "{url:?}");
    }
}

#[test]
fn an_at_sign_outside_the_authority_is_no_credential() {
    for url in [r"https://origin\@ann", "/@ann", "ann@example.com", "mailto:ann@example.com", "a/b://c@d"] {
        assert_eq!(complaint(url), None, "{url}");
    }
}
