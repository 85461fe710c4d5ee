//! A resumable stream: it is stored alike however it is split, and a reader and a client get all that was stored.

#![no_main]

mod input;

use input::common::parse_json;
use resilient_fetch::policy::features::resume::splice::Splicer;
use resilient_fetch::policy::http::headers::Headers;
use resilient_fetch::policy::http::stream::Stop;
use resilient_fetch::policy::server::resumable::wire::{self, EventId};
use resilient_fetch::policy::server::resumable::{log::Log, record::StreamEnding, transcript::Transcript};

const PIECES: &[&str] = &[
    "\n\n",
    "\r\n",
    "\u{feff}",
    "data: ",
    "event: ",
    "id: a.1\n",
    "error",
    "[DONE]",
    r#"{"error":{"message":"a"}}"#,
    r#"{"choices":[{"delta":{"content":"a"}}]}"#,
    r#"{"choices":[{"finish_reason":"stop"}]}"#,
];

fn transcribe(body: &[u8], chunk_size: usize) -> (Vec<u8>, StreamEnding) {
    let (mut transcript, mut log) =
        (Transcript::new("a", &Headers::default(), 1 << 24, parse_json), Log::default());
    let ending = body.chunks(chunk_size).find_map(|chunk| transcript.feed(chunk, &mut log));
    let ending = ending.unwrap_or_else(|| transcript.close(Stop::EndOfFile, &mut log));
    (log.portion(0, u32::MAX).unwrap().0, ending)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = input!(bytes, [], PIECES);
    let (size, body) = (input.pick(&[1, 2, 3, 7]), input.raw());
    let (stored, ending) = transcribe(&body, usize::MAX);
    assert_eq!(transcribe(&body, size), (stored.clone(), ending));

    let mut copied = Vec::new();
    wire::copy_after(&mut EventId { run: "a".into(), number: 0 }, &stored, &mut copied);
    assert_eq!(copied, stored);

    let sent = [wire::greeting("a"), stored, wire::farewell(ending)].concat();
    let mut splicer = Splicer::new(parse_json, 1 << 24);
    assert_eq!(splicer.feed(&sent), sent);
    assert!(splicer.close.is_some());

    if let Some(mut id) = EventId::parse(&input.text()) {
        assert_eq!(EventId::parse(&format!("{}.{}", id.run, id.number)).as_ref(), Some(&id));
        wire::copy_after(&mut id, &body, &mut copied);
    }
});
