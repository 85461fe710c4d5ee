//! The options of a client, a call, a queue and the edge: any value is taken or refused, and a client's can be used.

#![no_main]

mod input;

use resilient_fetch::policy::base::value::Value;
use resilient_fetch::policy::call::destination::locate_endpoints;
use resilient_fetch::policy::call::options::{ClientOptions, Options};
use resilient_fetch::policy::queue::Settings;
use resilient_fetch::policy::server::admin::Listing;
use resilient_fetch::policy::server::fleet::Limits;
use resilient_fetch::policy::server::resumable::settings::{Pace, StreamSettings};
use resilient_fetch::policy::server::settings::{ConsumerSettings, HandlerSettings, OnceSettings};

const CLIENT: &str = r#"{"backoff":{"baseMs":1,"factor":2,"maxMs":9,"jitter":"full"},"rateLimit":{"perSecond":1,"burst":1},
    "breaker":{"failures":1,"openMs":1},"poll":{"url":"/a","read":"fn"},"hedge":{"afterMs":1},"credentialNames":["a"],
    "endpoints":[{"baseUrl":"https://a.test/v1","weight":1,"keys":["a"],"model":{"a":"b"},"headers":{"a":"b"}},
    {"baseUrl":"https://b.test","weight":0,"keyHeader":"a"}]}"#;

/// `given`, with the entries of `sample` that it lacks.
fn beside(given: &Value, sample: &Value) -> Value {
    let others = sample.entries().iter().filter(|(name, _)| *given.get(name) == Value::Absent);
    Value::Map(given.entries().iter().chain(others).cloned().collect())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = input!(
        bytes,
        [
            "call/options/mod.rs",
            "call/options/login.rs",
            "call/options/protection.rs",
            "limits/endpoints.rs",
            "queue/settings.rs",
            "server/admin.rs",
            "server/settings.rs",
            "server/resumable/settings.rs",
            "server/fleet/mod.rs"
        ],
        &[]
    );
    let given = input.object(2);
    match input.byte() % 8 {
        0 => _ = Options::default().for_call(&given),
        1 => _ = Options::default().with(&Value::Map(vec![(input.text(), input.value(1))])),
        2 => {
            _ = Settings::read(&beside(&given, &input.like(r#"{"owner":null}"#)), &input.value(1))
                .map(|settings| settings.limits())
        }
        3 => _ = (Limits::read(&given), Listing::read(&given)),
        4 => {
            _ = ConsumerSettings::read(&beside(&given, &input.like(r#"{"request":"fn","deadLetter":"fn"}"#)))
        }
        5 => {
            let given = beside(&given, &input.like(r#"{"scope":"a"}"#));
            _ = (HandlerSettings::read(&given), OnceSettings::read(&given));
            _ = StreamSettings::read(&given, Pace::Brisk).map(|settings| settings.watch());
        }
        _ => {
            let Ok(client) = ClientOptions::read(&beside(&given, &input.like(CLIENT))) else { return };
            let mut endpoints = client.protection.endpoints;
            _ = locate_endpoints(&mut endpoints, &input::host());
            _ = endpoints.set_weights(&input.like("[1,0]"));
            // A weight of zero takes an endpoint out of service.
            assert!(endpoints.0.get(endpoints.pick(&input.text())).is_none_or(|it| it.weight > 0.0));
        }
    }
});
