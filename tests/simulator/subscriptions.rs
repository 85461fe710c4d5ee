//! A read's event stream has no end of its own, so only a deadline that someone asked for cuts it.

use crate::common::{at, headers, ms};
use crate::crowds::origin;
use crate::world::{Answer, Chunk, Ending, Happening, Reply, Spec, World};
use resilient_fetch::policy::call::plan::Mode;
use resilient_fetch::policy::http::classify::Head;
use resilient_fetch::policy::http::host::Runtime;
use serde_json::{Value as Json, json};
use std::rc::Rc;

/// `text` comes every 10 s for ten minutes.
fn stream_of(text: &str, ending: Ending) -> Reply {
    let headers = headers(json!({ "content-type": "text/event-stream" }));
    let chunks = (1..=60).map(|count| Chunk::new(ms(10_000) * count, text.into())).collect();
    Reply::Answer(Answer {
        head: Head { status: 200, has_body: true, headers, ..Head::default() },
        chunks,
        ending,
    })
}

/// In seconds. A second request gets no answer.
fn end_of(mode: Mode, init: Json, parent: Json, reply: Reply) -> f64 {
    let mut first = Some(reply);
    let server = origin(ms(0), |_, _| first.take().unwrap_or(Reply::Silence));
    let mut world = World::new(json!({}), Runtime::Server, server, 0);
    let spec = Spec { mode, parent_headers: headers(parent), ..Rc::into_inner(Spec::get(init)).unwrap() };
    world.at(at(0), Happening::Call(Rc::new(spec), 0));
    world.finish();
    world.model.last_end.as_millis() / 1000.0
}

#[test]
fn only_a_default_deadline_stands_still_while_a_stream_is_arriving() {
    for (mode, init, parent, end) in [
        (Mode::Fetch, json!({}), json!({}), 600.0),
        (Mode::Stream, json!({}), json!({}), 600.0),
        (Mode::Sdk, json!({}), json!({}), 600.0),
        (Mode::Send, json!({}), json!({}), 600.0),
        (Mode::Stream, json!({ "deadlineMs": 60_000 }), json!({}), 60.0),
        (Mode::Stream, json!({ "effect": "generate" }), json!({}), 600.0),
        (Mode::Stream, json!({}), json!({ "x-deadline-ms": "30500" }), 30.0),
    ] {
        assert_eq!(end_of(mode, init, parent, stream_of("data: 1\n\n", Ending::Whole)), end, "{mode:?}");
    }
}

#[test]
fn the_deadline_runs_again_for_the_retry_of_a_stream_that_was_cut() {
    assert_eq!(end_of(Mode::Stream, json!({}), json!({}), stream_of(": ping\n\n", Ending::Cut)), 660.0);
}
