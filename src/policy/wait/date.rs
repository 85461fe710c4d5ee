//! Instants as servers write them. `Date.parse` will not do: it reads the asctime form as local time,
//! refuses a leap second, and finds dates in junk such as `-1`.

use crate::policy::clock::Instant;
use chrono::{DateTime, Datelike, FixedOffset};

/// Any of the three HTTP-date forms. Of a doubled header it reads the first. A wrong weekday does no harm.
pub fn http_date(text: &str, now: Instant) -> Option<Instant> {
    let mut words = text.split([' ', ',']).filter(|word| !word.is_empty()).peekable();
    words.next_if(|word| word.bytes().all(|byte| byte.is_ascii_alphabetic()));
    let first = words.next()?;
    let (day, month, year, time) = if let [day, month, year] = first.split('-').collect::<Vec<_>>()[..] {
        (day, month, year, words.next()?)
    } else if first.starts_with(|letter: char| letter.is_ascii_digit()) {
        (first, words.next()?, words.next()?, words.next()?)
    } else {
        let (day, time, year) = (words.next()?, words.next()?, words.next()?);
        (day, first, year, time)
    };
    let zone = words.next().filter(|zone| zone.starts_with(['+', '-'])).unwrap_or("GMT").replace(':', "");
    let year = if year.len() == 2 { full_year(year.parse().ok()?, now)? } else { year.parse().ok()? };
    DateTime::parse_from_rfc2822(&format!("{day} {month} {year} {time} {zone}")).ok().map(instant)
}

/// An RFC 3339 timestamp.
pub fn timestamp(text: &str) -> Option<Instant> {
    DateTime::parse_from_rfc3339(text).ok().map(instant)
}

/// RFC 9110: a two-digit year more than 50 years ahead is in the past.
fn full_year(two_digits: i32, now: Instant) -> Option<i32> {
    let latest = DateTime::from_timestamp_millis(now.as_millis() as i64)?.year() + 50;
    Some(latest - (latest - two_digits).rem_euclid(100))
}

fn instant(date: DateTime<FixedOffset>) -> Instant {
    Instant::from_millis(date.timestamp_millis() as f64)
}
