//! Event streams: no panic, and the same events and verdict however the bytes are split.

#![no_main]

#[path = "../../tests/common/mod.rs"]
mod common;

use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::http::body::{Interest, Watch};
use resilient_fetch::policy::http::headers::Headers;
use resilient_fetch::policy::http::stream::{EventStream, Framing, Rules, Stop};

fn read(bytes: &[u8], framing: Framing, chunk_size: usize) -> (Vec<u8>, bool) {
    let (parse_json, effect) = (common::parse_json, Effect::Generate);
    let rules = Rules {
        framing,
        max_event_bytes: 1 << 24,
        effect,
        caller_ends_it: false,
        takes_plain: true,
        parse_json,
    };
    let mut stream = EventStream::new(rules, &Headers::default());
    let mut events: Vec<u8> = bytes.chunks(chunk_size).flat_map(|chunk| stream.feed(chunk)).collect();
    events.extend(stream.close(Stop::EndOfFile));
    (events, stream.finish(Stop::EndOfFile).is_some())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let chunk_size = 1 + bytes.len() % 13;
    for framing in [Framing::Events, Framing::Lines] {
        assert_eq!(read(bytes, framing, usize::MAX), read(bytes, framing, chunk_size));
    }
    let mut watch = Watch::new(Interest::Structure, common::parse_json);
    bytes.chunks(chunk_size).for_each(|chunk| watch.feed(chunk));
    watch.note_end();
    watch.json();
});
