use crate::common::parse_json;
use proptest::prelude::*;
use resilient_fetch::policy::http::body::{Interest, Shape, Watch};
use resilient_fetch::policy::http::dialect::Finish;
use resilient_fetch::policy::http::stream::Framing;
use serde_json::json;

fn watch(bytes: &[u8], interest: Interest, chunk_size: usize) -> Watch {
    let mut watch = Watch::new(interest, parse_json);
    bytes.chunks(chunk_size).for_each(|chunk| watch.feed(chunk));
    watch.note_end();
    watch
}

#[test]
fn a_body_is_known_by_its_first_bytes_however_they_are_padded_or_split() {
    let (events, lines) = (Shape::Stream(Framing::Events), Shape::Stream(Framing::Lines));
    // What it is where it may be any text, and where it should be JSON or events.
    for (text, as_text, as_structure) in [
        ("", Shape::Blank, Shape::Blank),
        ("data: {}\n\n", events, events),
        (": hello\r\n\r\nevent: a\r\nid: 1\r\ndata:[DONE]", events, events),
        ("data: the figures", Shape::Text, events),
        ("id: 7\nname: Hà", Shape::Text, events),
        ("dates and figs", Shape::Text, Shape::Text),
        ("{\"a\":1}\n", Shape::Json, Shape::Json),
        ("{\n\"a\":1\n}", Shape::Json, Shape::Json),
        ("{\"a\":1}\n{\"a\":2}\n", Shape::Json, lines),
        ("{\"model\":\"m\",\"done\":false}", lines, lines),
        ("{\"model\":\"m\",\"done\":true}\n", Shape::Json, Shape::Json),
        ("<!DOCTYPE HTML PUBLIC>", Shape::Page, Shape::Page),
        ("<?xml version=\"1.0\"?>\n<!-- portal -->\n<HTML\nlang=vi>", Shape::Page, Shape::Page),
        ("<header>Saved</header>", Shape::Markup, Shape::Markup),
    ] {
        for padded in ["", "\u{feff}", "\r\n \n"].map(|pad| format!("{pad}{text}")) {
            for size in [1, 2, 3, 1000] {
                let shapes = [Interest::Text, Interest::Structure]
                    .map(|interest| watch(padded.as_bytes(), interest, size).shape());
                assert_eq!(shapes, [as_text, as_structure], "{padded:?} in chunks of {size}");
            }
        }
    }
}

#[test]
fn blanks_count_the_same_in_a_chunk_of_their_own() {
    for size in [1, 1000] {
        // An indented line is no field, so the stream's reader must be given the indent.
        assert_eq!(watch(b" data: a", Interest::Structure, size).take_bytes(), b" data: a");
        assert_eq!(watch("\n\u{feff}data: a".as_bytes(), Interest::Structure, size).shape(), Shape::Text);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, ..crate::seeded() })]

    #[test]
    fn the_outline_of_a_long_answer_keeps_its_finish_word(text in r#"[a-cé🙂"\\{}\[\]\n\x01]{0,400}"#, pretty: bool, size in 1..99usize) {
        let choice = json!({ "a": text, "b": { "content": [[{ "text": text }]] }, "finish_reason": "length" });
        let json = json!({ "choices": [choice], "id": text });
        let body = if pretty { format!("{json:#}") } else { json.to_string() };
        let whole = watch(body.as_bytes(), Interest::Structure, size);
        prop_assert_eq!(Finish::of_plain(&whole.json()), Finish::Limited("length".into()));
        prop_assert!(!whole.is_unclosed());
        prop_assert!(watch(&body.as_bytes()[..body.len() * size / 100 + 1], Interest::Structure, size).is_unclosed());
    }
}
