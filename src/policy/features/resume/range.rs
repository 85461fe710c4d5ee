//! The rest of a download, by `Range`. `If-Range` would need a preflight, so the client checks the answer itself.

use crate::policy::http::{Calendar, Head, Headers, Url};
use std::time::Duration;

/// A `Content-Range`. Its ends are both in it.
struct Span {
    first: u64,
    last: u64,
    total: Option<u64>,
}

impl Span {
    fn of(head: &Head) -> Option<Span> {
        let (unit, span) = head.headers.get("content-range")?.trim().split_once([' ', '='])?;
        let (ends, total) = span.split_once('/').filter(|_| unit.eq_ignore_ascii_case("bytes"))?;
        let (first, last) = ends.trim().split_once('-')?;
        let span = Span { first: first.parse().ok()?, last: last.parse().ok()?, total: total.parse().ok() };
        (span.first <= span.last && span.total.is_none_or(|total| span.last < total)).then_some(span)
    }
}

/// A body of which the rest could be asked for.
pub struct Download<'a> {
    head: &'a Head,
    first: u64,
    /// `None` for the end of the file.
    last: Option<u64>,
    total: Option<u64>,
}

/// What an answer to the `Range` is.
pub enum Rest {
    /// It follows on, though it may stop short of the whole body's `length`.
    Follows {
        length: Option<u64>,
    },
    /// There was no more.
    Nothing,
    Other,
}

impl Download<'_> {
    pub fn of(head: &Head, calendar: Calendar) -> Option<Download<'_>> {
        if head.is_coded() || !has_strong_validator(&head.headers, calendar) {
            return None;
        }
        match head.status {
            200 => Some(Download { head, first: 0, last: None, total: head.length() }),
            206 => {
                let Span { first, last, total } = Span::of(head)?;
                Some(Download { head, first, last: Some(last), total })
            }
            _ => None,
        }
    }

    pub fn range_after(&self, received: u64) -> String {
        let last = self.last.map(|last| last.to_string()).unwrap_or_default();
        format!("bytes={}-{last}", self.first.saturating_add(received))
    }

    /// `url` is the one that both were asked for at.
    pub fn judge(&self, url: &Url, received: u64, rest: &Head) -> Rest {
        // A validator tells versions of one file apart, and not two files. A new query is most often a new signature.
        let [first_from, rest_from] =
            [self.head, rest].map(|head| head.redirected_to.as_ref().unwrap_or(url).for_log());
        if first_from != rest_from {
            return Rest::Other;
        }
        let is_same = |name| {
            rest.headers.get(name).is_none_or(|it| self.head.headers.get(name).is_none_or(|own| own == it))
        };
        let validator = if has_strong_etag(&self.head.headers) { "etag" } else { "last-modified" };
        let is_same_file = rest.headers.has(validator) && is_same(validator) && is_same("etag");
        let Some(Span { first, last, total }) = Span::of(rest).filter(|_| rest.status == 206) else {
            let is_whole = rest.status == 416 && self.head.length() == Some(received);
            return if is_whole { Rest::Nothing } else { Rest::Other };
        };
        let follows = first == self.first.saturating_add(received)
            && self.last.is_none_or(|wanted| last <= wanted)
            && self.total.is_none_or(|own| total == Some(own));
        let end = self.last.map(|last| last.saturating_add(1)).or(total);
        if is_same_file && follows && !rest.is_coded() && end.is_some() {
            Rest::Follows { length: end.map(|end| end - self.first) }
        } else {
            Rest::Other
        }
    }
}

fn has_strong_etag(headers: &Headers) -> bool {
    headers.get("etag").is_some_and(|tag| !tag.is_empty() && !tag.starts_with("W/"))
}

/// A file may change twice within the second that `Last-Modified` names.
fn has_strong_validator(headers: &Headers, calendar: Calendar) -> bool {
    let date = |name| calendar.http_date(headers.get(name)?);
    let age = || Some(date("date")?.since(date("last-modified")?));
    has_strong_etag(headers) || age().is_some_and(|age| age >= Duration::from_secs(1))
}
