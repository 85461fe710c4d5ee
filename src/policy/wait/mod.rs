//! The server's wait, in every form that servers give it.

pub mod date;
pub mod duration;
pub mod rate_limit;

use super::clock::Ms;
use super::text::split;
use super::value::Value;
use date::{http_date, timestamp};
use duration::{decimal, duration};

/// The server's own idea of the time where it is visible, since the local clock may be wrong.
pub fn server_now(headers: &Value, wall: Ms) -> Ms {
    http_date(headers.text_of("date"), wall).unwrap_or(wall)
}

/// The wait that the `Retry-After` family asks for. Zero for a date that has passed; `None` for junk.
pub fn retry_after(headers: &Value, wall: Ms) -> Option<Ms> {
    let longest = |name: &str, read: fn(&str) -> Option<Ms>| {
        split(headers.text_of(name), b',').fold(None, |longest, value| later(longest, read(value)))
    };
    let text = headers.text_of("retry-after");
    let precise = longest("retry-after-ms", decimal).or_else(|| longest("x-ms-retry-after-ms", decimal));
    let standard = || match http_date(text, wall).or_else(|| timestamp(text)) {
        Some(date) => Some((date - server_now(headers, wall)).max(0.0)),
        None => longest("retry-after", duration),
    };
    precise.filter(|wait| *wait > 0.0).or_else(standard).or(precise)
}

/// A header's value, or the first of them where a proxy has doubled it.
pub fn first_value<'a>(headers: &'a Value, name: &str) -> &'a str {
    split(headers.text_of(name), b',').next().unwrap_or("")
}

pub fn later(a: Option<Ms>, b: Option<Ms>) -> Option<Ms> {
    if b > a { b } else { a }
}
