//! Nothing that protection shuts stays shut.

use super::trial::seconds;
use crate::common::{at, ms};
use crate::crowds::origin;
use crate::world::{Call, Happening, Reply, Spec, World};
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::http::host::Runtime;
use serde_json::{Value as Json, json};
use std::rc::Rc;

/// One job a second for two minutes. Gives when each call was sent.
fn sends(options: Json, spec: &Rc<Spec>, mut reply: impl FnMut(usize) -> Reply) -> Vec<f64> {
    let mut times = Vec::new();
    let server = origin(ms(40), |now: Instant, _: &Call| {
        times.push(seconds(now));
        reply(times.len())
    });
    let mut world = World::new(options, Runtime::Server, server, 1);
    for number in 0..120 {
        world.at(at(1000 * number as u32), Happening::Call(spec.clone(), number));
    }
    world.finish();
    times
}

fn one_key() -> (Json, Rc<Spec>) {
    let spec = Spec { url: "/items".into(), ..Rc::into_inner(Spec::get(json!({}))).unwrap() };
    (json!({ "endpoints": [{ "baseUrl": "http://home.test", "keys": ["only"] }] }), Rc::new(spec))
}

#[test]
fn a_key_comes_back_after_a_stray_401() {
    let (options, spec) = one_key();
    let times = sends(options, &spec, |count| Reply::status(if count == 3 { 401 } else { 200 }));
    assert_eq!((times[3], times.len()), (8.0, 115));
}

#[test]
fn a_revoked_key_is_tried_ever_less_often_down_to_once_a_minute() {
    let (options, spec) = one_key();
    assert_eq!(sends(options, &spec, |_| Reply::status(401)), [0.0, 6.0, 16.0, 36.0, 76.0]);
}

#[test]
fn a_probe_that_hangs_holds_the_breaker_for_one_pause() {
    let options = json!({ "breaker": { "failures": 2, "openMs": 5000 }, "maxAttempts": 1 });
    let times = sends(options, &Spec::get(json!({ "effect": "generate" })), |count| match count {
        1 | 2 => Reply::status(500),
        3 => Reply::Silence,
        _ => Reply::status(200),
    });
    assert_eq!((&times[..6], times.len()), (&[0.0, 1.0, 7.0, 12.0, 13.0, 14.0][..], 111));
}

#[test]
fn a_learned_pace_is_forgotten() {
    let mut late = Vec::new();
    let mut limit = super::servers::bucket(5.0, 5.0);
    let server = origin(ms(40), |now: Instant, _: &Call| {
        late.extend((now >= at(60_000)).then_some(now));
        Reply::status(if now >= at(60_000) || limit(seconds(now)).is_ok() { 200 } else { 429 })
    });
    let mut world = World::new(json!({}), Runtime::Server, server, 1);
    for number in 0..200 {
        world.at(at(if number < 100 { 0 } else { 60_000 }), Happening::Call(Spec::get(json!({})), number));
    }
    world.finish();
    assert_eq!(late, [at(60_000); 100]);
}
