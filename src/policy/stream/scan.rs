//! Every byte of a stream passes through these searches, so they look at eight at a time.

const ONES: u64 = 0x0101_0101_0101_0101;
const LOW_BITS: u64 = ONES * 0x7f;

/// The top bit of each byte of `word` that equals `byte`.
#[inline(always)]
fn lanes(word: u64, byte: u8) -> u64 {
    let difference = word ^ (ONES * byte as u64);
    !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS)
}

/// The index of the first CR or LF.
pub fn line_end(bytes: &[u8]) -> Option<usize> {
    let mut rest = bytes;
    while let [a, b, c, d, e, f, g, h, tail @ ..] = rest {
        let word = u64::from_le_bytes([*a, *b, *c, *d, *e, *f, *g, *h]);
        let found = lanes(word, b'\n') | lanes(word, b'\r');
        if found != 0 {
            return Some(bytes.len() - rest.len() + found.trailing_zeros() as usize / 8);
        }
        rest = tail;
    }
    while let [byte, tail @ ..] = rest {
        if matches!(byte, b'\n' | b'\r') {
            return Some(bytes.len() - rest.len());
        }
        rest = tail;
    }
    None
}

/// Whether JSON may set a key that ends a stream or opens a choice: `error`, `finish_reason`, `finishReason`,
/// `blockReason`, or an `index` above 0. Most events are mere deltas, and this spares parsing them.
pub fn may_be_notable(json: &[u8]) -> bool {
    let mut rest = json;
    // Windows overlap by two bytes, so that `or"`, `on"` and `ex"` always fall inside one.
    while let [a, b, c, d, e, f, tail @ ..] = rest
        && let [g, h, ..] = tail
    {
        let word = u64::from_le_bytes([*a, *b, *c, *d, *e, *f, *g, *h]);
        let mut found = (lanes(word, b'"') >> 16) & (lanes(word, b'o') | lanes(word, b'x') >> 8);
        while found != 0 {
            if rest.get(found.trailing_zeros() as usize / 8..).is_some_and(sets_notable_key) {
                return true;
            }
            found &= found - 1;
        }
        rest = tail;
    }
    false
}

fn sets_notable_key(from_key_ending: &[u8]) -> bool {
    let ([b'o', b'r' | b'n', b'"', rest @ ..] | [b'e', b'x', b'"', rest @ ..]) = from_key_ending else {
        return false;
    };
    !matches!(rest, [b',' | b'}', ..] | [b':', b'n' | b'0', ..] | [b':', b' ', b'n' | b'0', ..])
}
