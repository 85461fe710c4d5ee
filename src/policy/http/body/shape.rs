//! What a body is, by its first bytes.

use super::Interest;
use crate::policy::http::dialect::{Dialect, End, Item};
use crate::policy::http::framing::{BOM, without_bom};
use crate::policy::http::{Framing, ParseJson};

/// A portal's page often lacks the first few of these.
const PAGE_TAGS: &[&str] = &["<!doctype html", "<html", "<head", "<body", "<meta", "<title", "<script"];
const FIELDS: &[&str] = &["data:", "event:", "id:", "retry:", ":"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Nothing but white space, so far.
    Blank,
    /// Too little has come to tell.
    Unclear,
    /// An object, which may yet be the first line of NDJSON.
    FirstLine,
    Json,
    Stream(Framing),
    /// An HTML document.
    Page,
    /// Other markup, such as a fragment of a page.
    Markup,
    Text,
}

pub fn text_of(bytes: &[u8]) -> &[u8] {
    without_bom(bytes).trim_ascii_start()
}

/// `is_all` says that the body ends with these bytes.
pub fn shape_of(bytes: &[u8], interest: Interest, is_all: bool, parse: ParseJson) -> Shape {
    match text_of(bytes) {
        [] => Shape::Blank,
        text if BOM.starts_with(text) => Shape::Unclear,
        text @ [b'<', ..] => of_markup(text),
        _ if interest == Interest::Page => Shape::Text,
        text @ [b'{', ..] => of_object(text, interest, is_all, parse),
        [b'[', ..] => Shape::Json,
        text => match of_fields(text, interest) {
            Shape::Unclear if is_all && (interest == Interest::Structure || text.starts_with(b"event:")) => {
                Shape::Stream(Framing::Events)
            }
            shape => shape,
        },
    }
}

fn of_markup(mut text: &[u8]) -> Shape {
    while let Some(end) = [("<!--", "-->"), ("<?", "?>")]
        .into_iter()
        .find_map(|(start, end)| text.starts_with(start.as_bytes()).then_some(end.as_bytes()))
    {
        let Some(at) = text.windows(end.len()).position(|window| window == end) else {
            return Shape::Unclear;
        };
        text = text.get(at + end.len()..).unwrap_or_default().trim_ascii_start();
    }
    let start = text.get(..16).unwrap_or(text).to_ascii_lowercase();
    let is_tag = |tag: &&str| matches!(start.strip_prefix(tag.as_bytes()), Some([b'>' | b'/' | ..=b' ', ..]));
    if PAGE_TAGS.iter().any(is_tag) {
        Shape::Page
    } else if PAGE_TAGS.iter().chain(&["<!--"]).any(|tag| tag.as_bytes().starts_with(&start)) {
        Shape::Unclear
    } else {
        Shape::Markup
    }
}

/// A plain answer may be one line too, so NDJSON shows by a second, or by a first that is not its dialect's last.
fn of_object(text: &[u8], interest: Interest, is_all: bool, parse: ParseJson) -> Shape {
    let end = memchr::memchr(b'\n', text);
    let Some((line, rest)) = end.or(is_all.then_some(text.len())).map(|end| text.split_at(end)) else {
        return Shape::FirstLine;
    };
    if !line.trim_ascii_end().ends_with(b"}") {
        return Shape::Json;
    }
    let json = parse(line);
    let item = Item { name: "", json: &json };
    let dialect = Dialect::of(item);
    let goes_on =
        |dialect: &Dialect| dialect.is_ndjson && !matches!(dialect.end, End::At(end) if item.shows(end));
    if dialect.is_some_and(goes_on) {
        Shape::Stream(Framing::Lines)
    } else if rest.trim_ascii().is_empty() {
        Shape::FirstLine
    } else if json.is_map() && (dialect.is_some() || interest == Interest::Structure) {
        Shape::Stream(Framing::Lines)
    } else {
        Shape::Json
    }
}

/// A model's own text may open with `id:` or `data:`, but hardly with `data: {`.
fn of_fields(text: &[u8], interest: Interest) -> Shape {
    let mut lines = text.split(|byte| matches!(byte, b'\n' | b'\r')).peekable();
    while let Some(line) = lines.next() {
        let is_ended = lines.peek().is_some();
        match line.strip_prefix(b"data:").map(<[u8]>::trim_ascii_start) {
            Some([b'{' | b'[', ..]) => return Shape::Stream(Framing::Events),
            Some([]) if interest == Interest::Text => continue,
            Some(_) if interest == Interest::Text => return Shape::Text,
            _ => {}
        }
        let is_field = FIELDS.iter().any(|field| line.starts_with(field.as_bytes()));
        let may_become_one = !is_ended && FIELDS.iter().any(|field| field.as_bytes().starts_with(line));
        if is_field && interest == Interest::Structure {
            return Shape::Stream(Framing::Events);
        } else if !(line.is_empty() || is_field || may_become_one) {
            return Shape::Text;
        }
    }
    Shape::Unclear
}
