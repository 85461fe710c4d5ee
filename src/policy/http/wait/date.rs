//! Instants as servers write them. `Date.parse` reads the asctime form as local time, refuses a leap second, and finds
//! dates in junk such as `-1`. So each form is first put into the one that ECMAScript specifies.

use crate::policy::base::Instant;
use std::time::Duration;

/// Reads `YYYY-MM-DDTHH:MM:SS+HH:MM`, where the digits may still be out of range.
pub type ParseDate = fn(&str) -> Option<Instant>;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const MEAN_YEAR_MILLIS: f64 = 365.2425 * 86_400_000.0;

/// The time on the wall clock, and a way to read dates.
#[derive(Clone, Copy)]
pub struct Calendar {
    pub now: Instant,
    pub parse: ParseDate,
}

impl Calendar {
    /// For where there is no `Host`. The client borrows the host's parser, which spares a page this one.
    pub fn at(now: Instant) -> Calendar {
        Calendar { now, parse: parse_date }
    }

    /// Any of the three HTTP-date forms. Of a doubled header it reads the first. A wrong weekday does no harm.
    pub fn http_date(self, text: &str) -> Option<Instant> {
        let mut words: Vec<_> = text.split([' ', ',']).filter(|word| !word.is_empty()).take(6).collect();
        if words.first()?.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            words.remove(0);
        }
        let dashed: Vec<_> = words.first()?.split('-').collect();
        let (day, month, year, time, rest) = match (dashed.as_slice(), words.as_slice()) {
            ([day, month, year], [_, time, rest @ ..]) => (day, month, year, time, rest),
            (_, [day, month, year, time, rest @ ..]) if day.len() <= 2 => (day, month, year, time, rest),
            (_, [month, day, time, year, rest @ ..]) => (day, month, year, time, rest),
            _ => return None,
        };
        let month = MONTHS.iter().position(|name| name.eq_ignore_ascii_case(month))? + 1;
        let year = if year.len() == 2 { self.full_year(year.parse().ok()?) } else { year.parse().ok()? };
        let seconds = if time.len() == "00:00".len() { ":00" } else { "" };
        let zone = rest.first().filter(|zone| zone.starts_with(['+', '-'])).unwrap_or(&"+0000");
        let (hours, minutes) = zone.split_at_checked(3)?;
        let colon = if minutes.starts_with(':') { "" } else { ":" };
        self.timestamp(&format!("{year}-{month:02}-{day:0>2}T{time}{seconds}{hours}{colon}{minutes}"))
    }

    /// An RFC 3339 timestamp.
    pub fn timestamp(self, text: &str) -> Option<Instant> {
        let (date, rest) = text.split_at_checked(10)?;
        let (minute, rest) = rest.strip_prefix(['T', 't', ' '])?.split_at_checked(6)?;
        let (seconds, zone) = rest.split_at_checked(rest.find(['Z', 'z', '+', '-'])?)?;
        let zone = if zone.eq_ignore_ascii_case("z") { "+00:00" } else { zone };
        let whole_minute = [date, "T", minute, "00", zone].concat();
        let shape = whole_minute.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
        let shape: Vec<_> = shape.collect();
        if shape != b"0000-00-00T00:00:00+00:00" && shape != b"0000-00-00T00:00:00-00:00" {
            return None;
        }
        let seconds =
            super::span::in_units(seconds, Duration::from_secs(1)).filter(|it| it.as_secs() <= 60)?;
        Some((self.parse)(&whole_minute)? + seconds)
    }

    /// RFC 9110: a two-digit year more than 50 years ahead is in the past.
    fn full_year(self, two_digits: u8) -> u32 {
        let latest = 1970 + u32::from((self.now.as_millis() / MEAN_YEAR_MILLIS) as u16) + 50;
        latest - (latest - u32::from(two_digits)) % 100
    }
}

pub fn parse_date(text: &str) -> Option<Instant> {
    let date = chrono::DateTime::parse_from_rfc3339(text).ok()?;
    Some(Instant::from_millis(date.timestamp_millis() as f64))
}
