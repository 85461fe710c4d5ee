//! Every byte of a stream passes through these searches, so they look at eight at a time.

const ONES: u64 = 0x0101_0101_0101_0101;

/// The top bit of each zero byte of `word`. Above the first it may also mark a byte that is 1.
#[inline(always)]
fn zeros(word: u64) -> u64 {
    word.wrapping_sub(ONES) & !word & (ONES * 0x80)
}

/// Eight bytes, with those that equal `byte` made zero.
#[inline(always)]
fn without(bytes: &[u8; 8], byte: u8) -> u64 {
    u64::from_le_bytes(*bytes) ^ (ONES * byte as u64)
}

/// The index of the first CR or LF.
pub fn line_end(bytes: &[u8]) -> Option<usize> {
    let mut rest = bytes;
    while let Some((word, tail)) = rest.split_first_chunk() {
        let found = zeros(without(word, b'\n')) | zeros(without(word, b'\r'));
        if found != 0 {
            return Some(bytes.len() - rest.len() + found.trailing_zeros() as usize / 8);
        }
        rest = tail;
    }
    let position = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r'))?;
    Some(bytes.len() - rest.len() + position)
}

/// Whether JSON may set a key that ends a stream or opens a choice: `error`, `finish_reason`, `finishReason`,
/// `blockReason`, or an `index` above 0. Most events are mere deltas, and this spares parsing them.
pub fn may_be_notable(json: &[u8]) -> bool {
    let mut rest = json;
    // Looks for `o?"` and `e?"`.
    while let (Some((word, tail)), [_, _, shifted @ ..]) = (rest.split_first_chunk(), rest)
        && let Some(two_on) = shifted.first_chunk()
    {
        let quotes = without(two_on, b'"');
        let mut found = zeros(quotes | without(word, b'o')) | zeros(quotes | without(word, b'e'));
        while found != 0 {
            if rest.get(found.trailing_zeros() as usize / 8..).is_some_and(sets_notable_key) {
                return true;
            }
            found &= found - 1;
        }
        rest = tail;
    }
    while let [_, tail @ ..] = rest {
        if sets_notable_key(rest) {
            return true;
        }
        rest = tail;
    }
    false
}

#[inline(always)]
fn sets_notable_key(from_key_ending: &[u8]) -> bool {
    let ([b'o', b'r' | b'n', b'"', rest @ ..] | [b'e', b'x', b'"', rest @ ..]) = from_key_ending else {
        return false;
    };
    !matches!(rest, [b',' | b'}', ..] | [b':', b'n' | b'0', ..] | [b':', b' ', b'n' | b'0', ..])
}
