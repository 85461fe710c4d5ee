//! A body's shape, outline and dialect: the shape is the same however it is split, and an outline is JSON.

#![no_main]

mod input;

use input::common::parse_json;
use resilient_fetch::policy::base::value::Value;
use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::http::body::{Interest, Watch};
use resilient_fetch::policy::http::dialect::Finish;
use resilient_fetch::policy::http::stream::{EventStream, Framing, Rules, Stop};
use serde_json::Value as Json;

fn watch(bytes: &[u8], interest: Interest, chunk_size: usize) -> Watch {
    let mut watch = Watch::new(interest, parse_json);
    bytes.chunks(chunk_size).for_each(|chunk| watch.feed(chunk));
    watch.note_end();
    watch
}

fn json_of(value: &Value) -> Json {
    value.read().unwrap()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input =
        input!(bytes, ["http/body/shape.rs", "http/dialect/table.rs", "http/dialect/sign.rs"], &["\u{feff}"]);
    let (interest, size) =
        (input.pick(&[Interest::Page, Interest::Text, Interest::Structure]), input.pick(&[1, 2, 7]));
    let body = input.raw();
    let (whole, split) = (watch(&body, interest, usize::MAX), watch(&body, interest, size));
    assert_eq!(whole.shape(), split.shape(), "{:?}", String::from_utf8_lossy(&body));
    if parse_json(&body) != Value::Absent {
        assert_eq!(whole.json(), split.json());
    }

    let events: Vec<Value> = (0..input.byte() % 4).map(|_| input.object(4)).collect();
    let (framing, effect) = (Framing::Events, Effect::Generate);
    let rules = Rules {
        framing,
        max_event_bytes: 1 << 24,
        effect,
        caller_ends_it: false,
        takes_plain: true,
        parse_json,
    };
    let mut stream = EventStream::new(rules, &input.headers("mcp-session-id x-vercel-ai-ui-message-stream"));
    for event in &events {
        Finish::of_plain(event);
        let json = json_of(event);
        stream.feed(format!("data: {json}\n\n").as_bytes());
        let plain = watch(format!("{json:#}").as_bytes(), Interest::Structure, size);
        assert!(plain.json().is_map() && !plain.is_unclosed());
    }
    stream.finish(Stop::EndOfFile);
});
