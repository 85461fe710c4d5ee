//! Counts and spans of time as servers write them.

use std::time::Duration;

/// Unsigned digits with an optional fraction: no sign, exponent or `inf`, all of which a float parser would take.
fn decimal(text: &str) -> Option<(u64, &str)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_numeral = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    (is_numeral && whole.len() + fraction.len() > 0)
        .then(|| (if whole.is_empty() { 0 } else { whole.parse().unwrap_or(u64::MAX) }, fraction))
}

/// A count. Some servers write `0.0`.
pub fn count(text: &str) -> Option<u64> {
    decimal(text).map(|(whole, _)| whole)
}

/// A decimal number of `unit`s.
pub fn in_units(text: &str, unit: Duration) -> Option<Duration> {
    let (whole, fraction) = decimal(text)?;
    let part = unit.checked_mul(format!("{fraction:0<9.9}").parse().ok()?)? / 1_000_000_000;
    // A `Duration` multiplies only by 32 bits.
    let billions = unit
        .saturating_mul(1_000_000_000)
        .saturating_mul((whole / 1_000_000_000).try_into().unwrap_or(u32::MAX));
    let total =
        billions.saturating_add(unit.saturating_mul((whole % 1_000_000_000) as u32)).saturating_add(part);
    // Longer than any deadline, and still short of "never", which would say that the wait has no end.
    Some(total.min(Duration::from_secs(8_000_000_000_000)))
}

/// Plain seconds (`1.5`), or a Go or protobuf duration (`12ms`, `6m0s`, `34.07s`).
pub fn duration(text: &str) -> Option<Duration> {
    in_units(text, Duration::from_secs(1)).or_else(|| with_units(text))
}

fn with_units(mut text: &str) -> Option<Duration> {
    let is_numeric = |letter: char| letter.is_ascii_digit() || letter == '.';
    let mut total = Duration::ZERO;
    loop {
        let (amount, rest) = text.split_at_checked(text.find(|letter| !is_numeric(letter))?)?;
        let (unit, rest) = rest.split_at_checked(rest.find(is_numeric).unwrap_or(rest.len()))?;
        let unit = match unit.trim_ascii() {
            "h" => Duration::from_secs(3600),
            "m" => Duration::from_secs(60),
            "s" => Duration::from_secs(1),
            "ms" => Duration::from_millis(1),
            "us" | "µs" => Duration::from_micros(1),
            "ns" => Duration::from_nanos(1),
            _ => return None,
        };
        total = total.saturating_add(in_units(amount, unit)?);
        if rest.is_empty() {
            return Some(total);
        }
        text = rest;
    }
}
