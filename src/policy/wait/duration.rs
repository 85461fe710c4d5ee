//! Spans of time as servers write them.

use crate::policy::clock::Ms;
use crate::policy::text::take_while;

/// The unsigned decimal that starts `text`, and what follows it.
pub fn leading_decimal(text: &str) -> Option<(f64, &str)> {
    let (numeral, rest) = take_while(text, |byte| byte.is_ascii_digit() || byte == b'.');
    let (mut value, mut divisor, mut in_fraction, mut seen_digit) = (0.0, 1.0, false, false);
    for byte in numeral.bytes() {
        if byte == b'.' {
            if in_fraction {
                return None;
            }
            in_fraction = true;
        } else if divisor < 1e12 {
            // The cap keeps an endless numeral finite.
            value = (value * 10.0 + f64::from(byte - b'0')).min(1e30);
            divisor *= if in_fraction { 10.0 } else { 1.0 };
            seen_digit = true;
        }
    }
    seen_digit.then_some((value / divisor, rest))
}

pub fn decimal(text: &str) -> Option<f64> {
    leading_decimal(text).filter(|(_, rest)| rest.is_empty()).map(|(value, _)| value)
}

/// Plain seconds (`1.5`), or a Go or protobuf duration (`12ms`, `6m0s`, `34.07s`).
pub fn duration(mut text: &str) -> Option<Ms> {
    if let Some(seconds) = decimal(text) {
        return Some(seconds * 1000.0);
    }
    let mut total = 0.0;
    loop {
        let (amount, rest) = leading_decimal(text)?;
        let (unit, rest) = take_while(rest.trim_ascii(), |byte| !byte.is_ascii_digit() && byte != b'.');
        total += amount
            * match unit.trim_ascii() {
                "h" => 3_600_000.0,
                "m" => 60_000.0,
                "s" => 1000.0,
                "ms" => 1.0,
                "us" => 1e-3,
                "ns" => 1e-6,
                _ => return None,
            };
        if rest.is_empty() {
            return Some(total);
        }
        text = rest;
    }
}
