//! Most events of a stream are mere deltas, and a quick look spares parsing them.

use super::splitter::RawEvent;

/// Whether its name, or the `type` that its JSON opens with, is that of a piece of text. Anthropic's `message_delta`
/// holds the finish word.
pub fn is_delta(event: &RawEvent) -> bool {
    let stated =
        event.data.strip_prefix(br#"{"type":""#).and_then(|rest| rest.split(|byte| *byte == b'"').next());
    let kind = stated.unwrap_or(event.kind);
    kind.ends_with(b"delta") && kind != b"message_delta"
}

/// Whether JSON may set a key that ends a stream or opens a choice: `error`, `finish_reason`, `finishReason`,
/// `blockReason`, a tool's `function` or `functionCall`, or an `index` above 0.
pub fn may_be_notable(json: &[u8]) -> bool {
    let mut rest = json;
    while let [first, second, third, after @ ..] = rest {
        if *third == b'"' && matches!(&[*first, *second], b"or" | b"on" | b"ll" | b"ex") && !is_unset(after) {
            return true;
        }
        rest = rest.get(1..).unwrap_or_default();
    }
    false
}

/// Whether what follows a string shows that it is no key, or a key set to `null` or 0.
fn is_unset(rest: &[u8]) -> bool {
    matches!(rest, [b',' | b'}', ..] | [b':', b'n' | b'0', ..] | [b':', b' ', b'n' | b'0', ..])
}
