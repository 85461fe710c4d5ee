//! Instants as servers write them. `Date.parse` will not do: it reads the asctime form as local time,
//! refuses a leap second, and finds dates in junk such as `-1`.

use super::duration::{decimal, leading_decimal};
use crate::policy::clock::Ms;
use crate::policy::text::{after, split, take_while};

const DAY: Ms = 86_400_000.0;
const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";

/// Any of the three HTTP-date forms, in epoch milliseconds. Of a doubled header it reads the first.
pub fn http_date(mut text: &str, now: Ms) -> Option<Ms> {
    let (mut day, mut month, mut year, mut time) = (None, None, None, None);
    while year.is_none() || time.is_none() {
        let (_, rest) = take_while(text, |byte| matches!(byte, b' ' | b',' | b'-'));
        let (word, rest) = take_while(rest, |byte| byte.is_ascii_alphanumeric() || byte == b':');
        text = rest;
        if word.is_empty() {
            return None;
        } else if after(word, ":").is_some() {
            time = Some(time_of_day(word)?);
        } else if let Some(number) = decimal(word) {
            match day {
                None => day = Some(number),
                Some(_) => year = Some(if word.len() == 2 { full_year(number, now) } else { number }),
            }
        } else if let Some(index) = split(MONTHS, b' ').position(|name| name.eq_ignore_ascii_case(word)) {
            month = Some(index as f64 + 1.0);
        }
    }
    Some(midnight(year?, month?, day?)? + time? - zone_offset(text.trim_ascii()).unwrap_or(0.0))
}

/// An RFC 3339 timestamp, in epoch milliseconds.
pub fn timestamp(text: &str) -> Option<Ms> {
    let mut date = split(text.get(..10)?, b'-').map(decimal);
    let (time, zone) =
        take_while(text.get(11..)?, |byte| byte.is_ascii_digit() || matches!(byte, b':' | b'.'));
    let offset = if zone.eq_ignore_ascii_case("z") { 0.0 } else { zone_offset(zone)? };
    Some(midnight(date.next()??, date.next()??, date.next()??)? + time_of_day(time)? - offset)
}

/// `+07:00` or `-0500`.
fn zone_offset(zone: &str) -> Option<Ms> {
    let sign = match zone.as_bytes().first()? {
        b'+' => 1.0,
        b'-' => -1.0,
        _ => return None,
    };
    let (_, minutes) = take_while(zone.get(3..)?, |byte| byte == b':');
    Some(sign * (decimal(zone.get(1..3)?)? * 60.0 + leading_decimal(minutes)?.0) * 60_000.0)
}

fn time_of_day(text: &str) -> Option<Ms> {
    let mut parts = split(text, b':').map(decimal);
    let (hour, minute, second) = (parts.next()??, parts.next()??, parts.next()??);
    (hour < 24.0 && minute < 60.0 && second < 61.0)
        .then_some(((hour * 60.0 + minute) * 60.0 + second) * 1000.0)
}

/// RFC 9110: a two-digit year more than 50 years ahead is in the past.
fn full_year(two_digits: f64, now: Ms) -> f64 {
    let latest = 2020 + u32::from((now / (365.2425 * DAY)) as u16);
    f64::from(latest - (latest - two_digits as u32) % 100)
}

fn midnight(year: f64, month: f64, day: f64) -> Option<Ms> {
    if !((1.0..=9999.0).contains(&year) && (1.0..=12.0).contains(&month) && (1.0..=31.0).contains(&day)) {
        return None;
    }
    // Years that start in March put the leap day last.
    let (year, month) =
        if month < 3.0 { (year as i32 - 1, month as i32 + 9) } else { (year as i32, month as i32 - 3) };
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day as i32;
    Some(f64::from(days - 719_469) * DAY)
}
