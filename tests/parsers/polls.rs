//! What a report says of its job, and what a location's text keeps.

use crate::common::{parse_json, value};
use proptest::prelude::*;
use resilient_fetch::policy::call::checkpoint::Subject;
use resilient_fetch::policy::call::location::{Location, Withheld};
use resilient_fetch::policy::features::poll::report::{Report, Stand};
use resilient_fetch::policy::http::url::Url;
use serde_json::json;

#[test]
fn a_success_needs_every_sign_to_agree() {
    for (body, stand) in [
        (json!({ "status": "Ready" }), Stand::Done),
        (json!({ "status": "ok", "state": "queued" }), Stand::Running),
        (json!({ "status": "succeeded", "done": false }), Stand::Running),
        (json!({ "name": "operations/1", "metadata": { "state": "SUCCEEDED" } }), Stand::Running),
        (json!({ "status": "completed", "error": { "code": "x" } }), Stand::Failed),
        (json!({ "status": "completed", "error": { "code": null } }), Stand::Done),
        (json!({ "status": "completed", "request_counts": { "completed": 2, "failed": 1 } }), Stand::Limited),
        (json!({ "done": true, "response": { "raiMediaFilteredCount": 1 } }), Stand::Rejected),
    ] {
        for subject in Subject::ALL {
            assert_eq!(
                Report::read(200, &parse_json(body.to_string().as_bytes()), *subject).stand,
                stand,
                "{body}"
            );
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_word_that_is_not_known_is_no_verdict(word in "x[a-z_]{0,9}y", key in "status|state|processing_status") {
        for subject in Subject::ALL {
            prop_assert_eq!(Report::read(200, &value(json!({ &key: word })), *subject).stand, Stand::Unclear);
        }
    }

    #[test]
    fn a_server_cannot_set_or_clear_a_locations_marks(fragment in "(foreign|unlisted|operation=a|[&#=x]){0,4}", name in ".*") {
        let given = Location::at(&Url::from_href(format!("https://a.test/1?b=c#{fragment}")));
        prop_assert_eq!(given.text(), "https://a.test/1?b=c");
        for withheld in [Withheld::Nothing, Withheld::ClientHeaders, Withheld::Everything] {
            let location = Location { withheld, operation_name: Some(name.clone()), ..given.clone() };
            prop_assert_eq!(Location::read(&Url::from_href(location.text())), location);
        }
    }
}
