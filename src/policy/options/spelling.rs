//! A call's `init` also holds the runtime's own fields, so an unknown name there is wrong only if it is nearly ours.

use crate::policy::text::split;
use alloc::vec::Vec;

/// The first of the `|`-separated `names` that `given` is a likely slip for.
pub fn near_miss(given: &str, names: &'static str) -> Option<&'static str> {
    let given = stem(given);
    split(names, b'|').find(|name| one_edit_apart(&given, &stem(name)))
}

/// Lower case, with no separators and no unit.
fn stem(name: &str) -> Vec<u8> {
    let mut letters = Vec::new();
    for byte in name.bytes().filter(u8::is_ascii_alphanumeric) {
        letters.push(byte.to_ascii_lowercase());
    }
    if letters.ends_with(b"ms") {
        letters.truncate(letters.len() - 2);
    }
    letters
}

/// Equal but for one letter added, dropped or changed, or two swapped.
fn one_edit_apart(mut a: &[u8], mut b: &[u8]) -> bool {
    while let ([x, a_rest @ ..], [y, b_rest @ ..]) = (a, b)
        && x == y
    {
        (a, b) = (a_rest, b_rest);
    }
    while let ([a_rest @ .., x], [b_rest @ .., y]) = (a, b)
        && x == y
    {
        (a, b) = (a_rest, b_rest);
    }
    match (a, b) {
        ([a0, a1], [b0, b1]) => a0 == b1 && a1 == b0,
        _ => a.len() <= 1 && b.len() <= 1,
    }
}
