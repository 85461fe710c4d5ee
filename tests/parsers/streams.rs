use crate::common::parse_json;
use proptest::prelude::*;
use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::http::headers::Headers;
use resilient_fetch::policy::http::stream::{EventStream, Framing, Rules, Stop};
use serde_json::json;

const RULES: Rules = Rules {
    framing: Framing::Events,
    max_event_bytes: 1 << 20,
    effect: Effect::Generate,
    caller_ends_it: false,
    takes_plain: false,
    parse_json,
};

/// The events, and whether the stream is whole at a clean end of file.
fn read<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> (Vec<u8>, bool) {
    read_under(RULES, chunks)
}

fn read_under<'a>(rules: Rules, chunks: impl IntoIterator<Item = &'a [u8]>) -> (Vec<u8>, bool) {
    let mut stream = EventStream::new(rules, &Headers::default());
    let mut events: Vec<u8> = chunks.into_iter().flat_map(|chunk| stream.feed(chunk)).collect();
    events.extend(stream.close(Stop::EndOfFile));
    (events, stream.finish(Stop::EndOfFile).is_some_and(|finish| !finish.is_failure()))
}

/// The standard's algorithm, on a whole text.
fn reference(text: &str) -> Vec<u8> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n");
    let (mut kind, mut id, mut data, mut events) = ("", "", Vec::new(), String::new());
    for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let (name, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match name {
            "event" => kind = value,
            "data" => data.push(value),
            "id" if !value.contains('\0') => id = value,
            _ if line.is_empty() => {
                if !data.is_empty() {
                    events += &format!("{kind}\r{id}\r{}\r", data.join("\n"));
                }
                (kind, data) = ("", Vec::new());
            }
            _ => {}
        }
    }
    events.into_bytes()
}

/// Each dialect's stream, up to and including its end.
fn dialects(texts: &[String], spaced: bool) -> Vec<String> {
    let data = |json: serde_json::Value| {
        let line = if spaced { format!("{json:#}").replace('\n', "") } else { json.to_string() };
        format!("data: {line}\n\n")
    };
    let deltas = |delta: &dyn Fn(&String) -> String| texts.iter().map(delta).collect::<String>();
    let named =
        |kind: &str, text: &str| format!("event: {kind}\n{}", data(json!({ "type": kind, "delta": text })));
    let unnamed = |kind: &str, text: &str| data(json!({ "type": kind, "delta": text }));
    let choice = |index: u32, text: &str, finish: Option<&str>| {
        data(
            json!({ "choices": [{ "index": index, "delta": { "content": text }, "finish_reason": finish }] }),
        )
    };
    let candidate =
        |text: &str| data(json!({ "candidates": [{ "content": { "parts": [{ "text": text }] } }] }));
    let chat = deltas(&|text| choice(0, text, None));
    vec![
        format!(": OPENROUTER PROCESSING\n\n{chat}data: [DONE]\n\n"),
        chat.clone() + &choice(0, "", Some("stop")),
        chat + &choice(1, "", None) + &choice(0, "", Some("stop")) + &choice(1, "", Some("length")),
        named("ping", "")
            + &named("message_start", "")
            + &deltas(&|text| named("content_block_delta", text))
            + &named("message_stop", ""),
        named("response.created", "")
            + &deltas(&|text| named("response.output_text.delta", text))
            + &named("response.completed", ""),
        deltas(&|text| unnamed("response.output_text.delta", text)) + &unnamed("response.completed", ""),
        deltas(&|text| candidate(text)) + &data(json!({ "candidates": [{ "finishReason": "STOP" }] })),
    ]
}

fn texts() -> impl Strategy<Value = Vec<String>> {
    let misleading = r#"[a-zé🙂 ]{0,9}|\[DONE\]|"finish_reason":"stop"|"error":\{\}|\n\nevent: message_stop"#;
    prop::collection::vec(misleading, 1..12)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_split_of_the_same_bytes_gives_the_standards_events(
        text in "\u{feff}?((data|event|id|retry|datum|):? {0,2}[a-cé🙂:\0\u{feff}]{0,12}(\r|\n|\r\n){0,2}){0,20}",
        sizes in prop::collection::vec(0..20usize, 0..60),
    ) {
        let mut rest = text.as_bytes();
        let mut chunks: Vec<&[u8]> = sizes.iter().map(|size| rest.split_off(..(*size).min(rest.len())).unwrap()).collect();
        chunks.push(rest);
        let whole = read([text.as_bytes()]);
        prop_assert_eq!(&whole.0, &reference(&text));
        prop_assert_eq!(read(chunks), whole);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..crate::seeded() })]

    #[test]
    fn no_proper_prefix_of_a_dialect_is_whole(texts in texts(), spaced: bool) {
        for stream in dialects(&texts, spaced) {
            prop_assert!(read([stream.as_bytes()]).1, "{stream}");
            for length in 0..stream.trim_end().len() {
                prop_assert!(!read([&stream.as_bytes()[..length]]).1, "whole after {length} bytes of {stream}");
            }
        }
    }
}

#[test]
fn text_beside_events_is_no_proof_of_an_answer() {
    for (body, is_whole) in [
        ("<?x\ndata:\n\n?>\ntext\n", false),
        ("Warning: no session\ndata:\n\n", false),
        ("<br>Warning: no session\nevent: ping\ndata: 1\n\n", false),
        ("Warning: no session\ndata: Hello\n\n", true),
        ("Hello, with no event\n", true),
    ] {
        for size in 1..=body.len() {
            let found = read_under(Rules { takes_plain: true, ..RULES }, body.as_bytes().chunks(size));
            assert_eq!(found.1, is_whole, "{body:?} in chunks of {size}");
        }
    }
}
