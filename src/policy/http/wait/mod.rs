//! The server's wait, in every form that servers give it.

pub mod allowance;
pub mod date;
pub mod rate_limit;
pub mod span;

use super::Headers;
use crate::policy::base::Instant;
use date::Calendar;
use span::{duration, in_units};
use std::time::Duration;

/// The server's own idea of the time where it is visible, since the local clock may be wrong.
pub fn server_now(headers: &Headers, calendar: Calendar) -> Instant {
    calendar.http_date(headers.text("date")).unwrap_or(calendar.now)
}

/// The wait that the `Retry-After` family asks for. Zero for a date that has passed; `None` for junk.
pub fn retry_after(headers: &Headers, calendar: Calendar) -> Option<Duration> {
    let longest =
        |name, read: fn(&str) -> Option<Duration>| headers.values(name).map(read).fold(None, Option::max);
    let millis = |name| longest(name, |text| in_units(text, Duration::from_millis(1)));
    let text = headers.text("retry-after");
    let precise = millis("retry-after-ms").or_else(|| millis("x-ms-retry-after-ms"));
    let standard = || match calendar.http_date(text).or_else(|| calendar.timestamp(text)) {
        Some(date) => Some(date.since(server_now(headers, calendar))),
        None => longest("retry-after", duration),
    };
    precise.filter(|wait| !wait.is_zero()).or_else(standard).or(precise)
}
