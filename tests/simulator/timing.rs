//! Exact times, for one call.

use crate::common::{at, ms};
use crate::crowds::origin;
use crate::world::{Answer, Chunk, Ending, Happening, Reply, Spec, World};
use resilient_fetch::policy::call::plan::Mode;
use resilient_fetch::policy::http::host::Runtime;
use serde_json::{Value as Json, json};
use std::rc::Rc;
use std::time::Duration;

const HOUR: Duration = Duration::from_secs(3600);

/// In milliseconds from the start.
struct Times {
    sends: Vec<f64>,
    end: f64,
}

/// `jump` comes after half a second.
fn play(init: Json, reply: Reply, jump: Option<Happening>, seed: u64) -> Times {
    play_spec(Spec::get(init), reply, jump, seed)
}

/// Each event comes this many seconds after the headers.
fn play_stream(mode: Mode, init: Json, events: impl IntoIterator<Item = (u32, &'static str)>) -> Times {
    let Reply::Answer(answer) = Reply::of(200, json!({ "content-type": "text/event-stream" })) else {
        unreachable!()
    };
    let chunks = events
        .into_iter()
        .map(|(second, text)| Chunk::new(ms(second * 1000), format!("{text}\n\n")))
        .collect();
    let spec = Spec { mode, ..Rc::into_inner(Spec::get(init)).unwrap() };
    play_spec(Rc::new(spec), Reply::Answer(Answer { chunks, ending: Ending::Whole, ..answer }), None, 0)
}

fn play_spec(spec: Rc<Spec>, reply: Reply, jump: Option<Happening>, seed: u64) -> Times {
    let mut sends = Vec::new();
    let recorder = origin(ms(0), |now, _| {
        sends.push(now.as_millis());
        reply.clone()
    });
    let mut world = World::new(json!({}), Runtime::Server, recorder, seed);
    world.at(at(0), Happening::Call(spec, 0));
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

#[test]
fn a_stream_outlives_only_a_deadline_that_nobody_chose() {
    let end = |mode, init| play_stream(mode, init, (0..=20).map(|tick| (tick * 30, "data: tick"))).end;
    assert_eq!(end(Mode::Fetch, json!({})), 600_000.0);
    assert_eq!(end(Mode::Stream, json!({})), 600_000.0);
    assert_eq!(end(Mode::Send, json!({})), 600_000.0);
    assert_eq!(end(Mode::Stream, json!({ "deadlineMs": 60_000 })), 60_000.0);
    assert_eq!(end(Mode::Stream, json!({ "effect": "generate" })), 600_000.0);
}

#[test]
fn a_finished_answer_ends_within_five_seconds_of_its_last_event_whatever_pings_come() {
    let text = r#"data: {"choices":[{"delta":{"content":"Pay"}}]}"#;
    let finish = r#"data: {"choices":[{"delta":{},"finish_reason":"stop"}]}"#;
    let usage = r#"data: {"choices":[],"usage":{}}"#;
    for ping in [": ping", r#"data: {"type":"ping"}"#, "data: ping", r#"data: {"choices":[{"delta":{}}]}"#] {
        let events =
            [(0, text), (0, finish), (3, usage)].into_iter().chain((4..100).map(|second| (second, ping)));
        assert_eq!(play_stream(Mode::Fetch, json!({}), events).end, 7500.0, "{ping}");
    }
}

#[test]
fn an_opening_event_is_held_for_five_seconds_and_then_bars_a_retry() {
    let (opening, error) =
        (r#"data: {"type":"message_start"}"#, r#"data: {"error":{"type":"overloaded_error"}}"#);
    let sends = |second| play_stream(Mode::Stream, json!({}), [(0, opening), (second, error)]).sends.len();
    assert_eq!([sends(4), sends(6)], [4, 1]);
}

#[test]
fn a_plain_error_that_calls_itself_a_stream_is_retried_and_bare_text_is_not() {
    let sends = |text| play_stream(Mode::Fetch, json!({ "effect": "generate" }), [(0, text)]).sends.len();
    assert_eq!([sends(r#"{"error":{"type":"overloaded_error"}}"#), sends("Pay 1000")], [4, 1]);
}
