//! Event streams: no panic, and the same events and verdict however the bytes are split.

#![no_main]

#[path = "../../tests/common/mod.rs"]
mod common;

use resilient_fetch::policy::stream::{EventStream, Rules, Stop};

fn read(bytes: &[u8], chunk_size: usize) -> (Vec<u8>, bool) {
    let parse_json = common::parse_json;
    let rules = Rules { max_event_bytes: 1 << 24, generates: true, caller_ends_it: false, parse_json };
    let mut stream = EventStream::new(rules);
    let events = bytes.chunks(chunk_size).flat_map(|chunk| stream.feed(chunk)).collect();
    (events, stream.is_whole(Stop::EndOfFile))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert_eq!(read(bytes, usize::MAX), read(bytes, 1 + bytes.len() % 13));
});
