//! Turns the fuzzer's bytes into text and JSON that get past a parser's first check.

// Each target uses its own part of this.
#![allow(dead_code)]

#[path = "../../../tests/common/mod.rs"]
pub mod common;

use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::value::Value;
use resilient_fetch::policy::http::headers::Headers;
use resilient_fetch::policy::http::host::{Host, Runtime};
use resilient_fetch::policy::http::url::Url;
use resilient_fetch::policy::http::wait::date::parse_date;
use std::collections::BTreeSet;

pub const NOW: Instant = Instant::from_millis(1.8e12);

const NUMBERS: &[f64] =
    &[-1.0, 0.5, 1e-300, 1e3, 1.8e12, 4_294_967_295.0, 9.3e15, 1.9e19, f64::MAX, f64::INFINITY, f64::NAN];

/// An [`Input`] whose words are `$extra` and the string literals of these files in `src/policy`, so that a new row in
/// a parser's table is fuzzed with no change here.
#[macro_export]
macro_rules! input {
    ($bytes:expr, [$($file:literal),*], $extra:expr) => {{
        static WORDS: std::sync::LazyLock<Vec<&str>> = std::sync::LazyLock::new(|| {
            input::words(&[$(include_str!(concat!("../../src/policy/", $file))),*], $extra)
        });
        input::Input { bytes: $bytes, words: &WORDS }
    }};
}

pub fn words(sources: &[&'static str], extra: &[&'static str]) -> Vec<&'static str> {
    let lines = sources.iter().flat_map(|source| source.lines());
    let literals = lines.flat_map(|line| line.split('"').skip(1).step_by(2)).filter(|text| text.len() < 40);
    let parts: BTreeSet<_> = literals.flat_map(|text| text.split(['.', ' ', '*']).chain([text])).collect();
    extra.iter().copied().chain(parts).collect()
}

pub struct Input<'a> {
    pub bytes: &'a [u8],
    pub words: &'static [&'static str],
}

impl Input<'_> {
    /// Zero once the bytes have run out.
    pub fn byte(&mut self) -> u8 {
        self.bytes.split_off_first().copied().unwrap_or(0)
    }

    pub fn flag(&mut self) -> bool {
        self.byte() % 2 == 1
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()]
    }

    pub fn word(&mut self) -> &'static str {
        let high = if self.words.len() > 256 { self.byte() } else { 0 };
        self.words[usize::from(u16::from_be_bytes([high, self.byte()])) % self.words.len()]
    }

    /// Words, ASCII and any other byte, up to a zero.
    pub fn raw(&mut self) -> Vec<u8> {
        let mut raw = Vec::new();
        loop {
            match self.byte() {
                0 => return raw,
                byte @ 1..0x80 => raw.push(byte),
                0xf0.. => raw.push(self.byte()),
                _ => raw.extend(self.word().bytes()),
            }
        }
    }

    pub fn text(&mut self) -> String {
        String::from_utf8_lossy(&self.raw()).into()
    }

    /// Some of `names`, which have spaces between them.
    pub fn headers(&mut self, names: &str) -> Headers {
        names
            .split(' ')
            .filter_map(|name| if self.flag() { Some((name, self.text())) } else { None })
            .collect()
    }

    pub fn object(&mut self, depth: u8) -> Value {
        let mut entries: Vec<(String, Value)> = Vec::new();
        for _ in 0..self.byte() % 6 {
            let (name, value) = (self.word(), self.value(depth));
            entries.retain(|(other, _)| other != name);
            entries.push((name.into(), value));
        }
        Value::Map(entries)
    }

    pub fn value(&mut self, depth: u8) -> Value {
        match self.byte() % 10 {
            0 => Value::Text(self.word().into()),
            1 => Value::Text(self.text()),
            2 => Value::Bool(self.flag()),
            3 => Value::Number(self.byte().into()),
            4 => Value::Number(self.pick(NUMBERS)),
            5 | 6 if depth > 0 => self.object(depth - 1),
            7 if depth > 0 => Value::List((0..self.byte() % 4).map(|_| self.value(depth - 1)).collect()),
            8 => Value::Function,
            _ => Value::Null,
        }
    }

    /// The JSON of `sample`, with some of its parts dropped or replaced.
    pub fn like(&mut self, sample: &str) -> Value {
        let mut value = common::parse_json(sample.as_bytes());
        assert!(value != Value::Absent, "the sample is not JSON");
        self.vary(&mut value);
        value
    }

    fn vary(&mut self, value: &mut Value) {
        match (self.byte(), value) {
            (0xf8.., value) => *value = Value::Absent,
            (0xe8.., value) => *value = self.value(2),
            (_, Value::Map(entries)) => entries.iter_mut().for_each(|(_, entry)| self.vary(entry)),
            (_, Value::List(items)) => items.iter_mut().for_each(|item| self.vary(item)),
            (0xa0.., Value::Number(number)) => *number = self.pick(NUMBERS),
            (0x80.., Value::Number(number)) => *number = self.byte().into(),
            (0x80.., Value::Text(text)) => *text = self.word().into(),
            (0x80.., Value::Bool(flag)) => *flag = !*flag,
            _ => {}
        }
    }
}

/// The `url` crate follows the same standard as a host's `URL`.
pub fn parse_url(text: &str, base: Option<&str>) -> Option<Url> {
    let base = base.and_then(|base| url::Url::parse(base).ok());
    Some(Url::from_href(url::Url::options().base_url(base.as_ref()).parse(text).ok()?.into()))
}

pub fn host() -> Host {
    Host {
        runtime: Runtime::Server,
        page_scheme: None,
        resends_unseen: false,
        parse_json: common::parse_json,
        parse_url,
        parse_date,
    }
}
