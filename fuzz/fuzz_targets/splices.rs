//! An event stream over several connections: the caller gets the same bytes however each is split.

#![no_main]

mod input;

use resilient_fetch::policy::features::resume::splice::{Close, Splicer};

const PIECES: &[&str] = &[
    "\n\n",
    "\r\n",
    "\u{feff}",
    "data: ",
    "retry: ",
    "id: ",
    "id: 1\ndata: {\"id\":\"a\"}\n\n",
    "id: 2\ndata: {\"id\":\"a\"}\n\n",
    "id: 3\ndata: {\"id\":\"b\"}\n\n",
    ": resumable a\n\n",
    "id: a.1\n",
    "id: a.2\n",
    ": end succeeded",
    ": end cancelled",
    ": end failed ",
    "data: {\"response\":{\"id\":\"a\",\"background\":true},\"sequence_number\":0}\n\n",
    "data: {\"interaction\":{\"id\":\"a\"},\"event_id\":\"a\"}\n\n",
    "data: {\"sequence_number\":",
    "data: {\"event_id\":\"",
    "}\n\n",
    "[DONE]",
];

/// The bytes that were passed on, how it closed, and what was asked for after each cut.
fn splice(connections: &[Vec<u8>], chunk_size: usize) -> (Vec<u8>, Option<Close>, Vec<String>) {
    let url = input::parse_url("https://a.test/v1/responses?stream=false&a=b", None).unwrap();
    let mut splicer = Splicer::new(input::common::parse_json, 1 << 24);
    let (mut passed, mut asked) = (Vec::new(), Vec::new());
    for (index, bytes) in connections.iter().enumerate() {
        if index > 0 {
            let Some(sequel) = splicer.sequel(url.clone()) else { break };
            assert!(sequel.header.as_ref().is_none_or(|(_, id)| !id.contains(['\r', '\n', '\0'])));
            asked.push(format!("{} {:?}", sequel.url.href(), sequel.header));
            splicer.note_reconnect();
        }
        passed.extend(bytes.chunks(chunk_size).flat_map(|chunk| splicer.feed(chunk)));
        splicer.expects_more(true);
    }
    passed.extend(splicer.flush());
    // Nothing is read after a close, not even the second half of its line end.
    if splicer.close.is_some() && passed.ends_with(b"\r\n") {
        passed.pop();
    }
    (passed, splicer.close, asked)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = input!(bytes, [], PIECES);
    let (size, count) = (input.pick(&[1, 2, 3, 7]), input.pick(&[1, 2, 3]));
    let connections: Vec<_> = (0..count).map(|_| input.raw()).collect();
    assert_eq!(splice(&connections, usize::MAX), splice(&connections, size));
});
