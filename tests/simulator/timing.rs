//! Exact times, for one call.

use crate::common::{at, ms};
use crate::crowds::origin;
use crate::world::{Happening, Reply, Spec, World};
use resilient_fetch::policy::host::Runtime;
use serde_json::{Value as Json, json};
use std::time::Duration;

const HOUR: Duration = Duration::from_secs(3600);

/// In milliseconds from the start.
struct Times {
    sends: Vec<f64>,
    end: f64,
}

/// `jump` comes after half a second.
fn play(init: Json, reply: Reply, jump: Option<Happening>, seed: u64) -> Times {
    let mut sends = Vec::new();
    let recorder = origin(ms(0), |now, _| {
        sends.push(now.as_millis());
        reply.clone()
    });
    let mut world = World::new(json!({}), Runtime::Server, recorder, seed);
    world.at(at(0), Happening::Call(Spec::get(init), 0));
    if let Some(jump) = jump {
        world.at(at(500), jump);
    }
    world.finish();
    let end = world.model.last_end.as_millis();
    Times { sends, end }
}

#[test]
fn with_no_jitter_the_waits_double_to_the_cap() {
    let init = json!({ "deadlineMs": 1e6, "maxAttempts": 7, "backoff": { "baseMs": 2000, "maxMs": 32_000, "jitter": "none" } });
    let sends = play(init, Reply::status(500), None, 0).sends;
    let waits: Vec<f64> = sends.windows(2).map(|pair| (pair[1] - pair[0]) / 1000.0).collect();
    assert_eq!(waits, [2.0, 4.0, 8.0, 16.0, 32.0, 32.0]);
}

#[test]
fn jitter_adds_at_most_half_to_the_servers_wait_and_never_pushes_it_past_the_deadline() {
    for (seed, deadline) in (0..200).zip([60_000, 10_100].into_iter().cycle()) {
        let init = json!({ "maxAttempts": 2, "deadlineMs": deadline });
        let sends = play(init, Reply::of(429, json!({ "retry-after": "10" })), None, seed).sends;
        assert!((10_000.0..=15_000.0).contains(&sends[1]), "{sends:?}");
    }
}

#[test]
fn a_refusal_with_no_visible_wait_is_followed_by_half_a_second_to_a_second() {
    for seed in 0..200 {
        assert!((500.0..=1000.0).contains(&play(json!({}), Reply::status(429), None, seed).sends[1]));
    }
}

#[test]
fn a_wait_that_does_not_fit_ends_the_job_at_once() {
    assert_eq!(play(json!({}), Reply::of(429, json!({ "retry-after": "2200000" })), None, 0).end, 0.0);
}

#[test]
fn nothing_is_sent_after_a_device_sleeps_through_the_deadline() {
    let init = json!({ "backoff": { "jitter": "none" } });
    assert_eq!(play(init.clone(), Reply::status(500), Some(Happening::ClockForward(HOUR)), 0).sends.len(), 1);
    assert_eq!(
        play(init, Reply::status(500), Some(Happening::ClockBack(HOUR)), 0).sends,
        [0.0, 1000.0, 3000.0, 7000.0]
    );
}
