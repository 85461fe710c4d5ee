//! A 200 and a clean end of file prove nothing about a model's answer. Each provider marks the real end in its own
//! way, which `table.rs` describes. It serves streams and plain answers alike.

mod sign;
mod table;

pub use sign::Item;
use sign::Sign;

use super::classify::error_body::reports_error;
use super::{Headers, identifier};
use crate::policy::base::Value;
use table::DIALECTS;

/// As [`Value::find`] takes them.
type Paths = &'static [&'static str];
/// Any one will do.
type Signs = &'static [Sign];

/// Stands for a finish word that is prose, which is never kept.
const UNKNOWN_WORD: &str = "unknown_finish_reason";

pub struct Dialect {
    /// A response header that only it has.
    header: Option<&'static str>,
    /// What shows it, in an event or a plain answer.
    known_by: Signs,
    /// It comes only as NDJSON, or as a plain answer.
    pub is_ndjson: bool,
    /// Events that hold none of the answer, unless there is something under `content`.
    opening: Signs,
    content: Paths,
    pub end: End,
    /// `[DONE]` ends it well, even with no finish word before.
    pub trusts_done: bool,
    words: Words,
    /// Errors, beside those that every provider writes alike.
    errors: Signs,
}

/// What makes a stream whole.
pub enum End {
    /// This event, which is its last.
    At(Signs),
    /// This event. A little may follow, such as `[DONE]`.
    SoonAfter(Signs),
    /// This event. The app may add its own, for as long as it likes.
    SomeTimeAfter(Signs),
    /// A finish word for each choice. A little may follow, such as the usage.
    EveryChoice(Choices),
    /// A clean close. It is a conversation, whose errors are events for the caller.
    Close,
}

/// The answers that one event holds parts of.
pub struct Choices {
    pub list: &'static str,
    /// The key of a choice's finish word.
    pub word: &'static str,
    /// In a choice: what has the answer's own text, under any of `TEXT_KEYS`.
    parts: Paths,
    /// What shows that a choice asks for a tool.
    tools: Signs,
}

const TEXT_KEYS: [&str; 3] = ["content", "text", "refusal"];

impl Choices {
    /// A model's thoughts are not its answer.
    pub fn has_text(&self, choice: &Value) -> bool {
        let mut parts = self.parts.iter().flat_map(|path| choice.find(path)).chain([choice]);
        let has_text =
            |part: &Value| TEXT_KEYS.iter().any(|key| !part.get(key).is_map() && is_filled(part.get(key)));
        parts.any(|part| !part.is_true("thought") && has_text(part))
    }

    pub fn asks_for_tool(&self, choice: &Value) -> bool {
        Item { name: "", json: choice }.shows(self.tools)
    }
}

/// How a provider says why it stopped.
struct Words {
    at: Paths,
    /// Where the provider's list is closed, the only ordinary ends. Any word that is in no list is then a limit.
    good: Option<&'static [&'static str]>,
    /// The word is a status, which the events before the last have too.
    is_status: bool,
    /// Where it may name the limit or the filter.
    detail: Paths,
    /// A limit or a filter stopped the answer.
    limits: &'static [&'static str],
    /// The provider itself broke down.
    failures: &'static [&'static str],
    /// Someone stopped the answer on purpose.
    aborts: &'static [&'static str],
    /// The request or its account was turned down, and would be again.
    refusals: &'static [&'static str],
    /// Where any word says that the prompt was refused.
    blocked_at: Paths,
}

/// How an answer ended. Each text is the provider's own word.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Finish {
    #[default]
    Ordinary,
    Limited(String),
    Failed(String),
    Aborted(String),
    Blocked(Option<String>),
    /// To be classified as an HTTP error is.
    Error(Value),
}

impl Finish {
    pub fn is_failure(&self) -> bool {
        !matches!(self, Finish::Ordinary | Finish::Limited(_))
    }

    pub fn error(&self) -> Option<&Value> {
        if let Finish::Error(json) = self { Some(json) } else { None }
    }

    /// Of a whole plain answer to a `generate`.
    pub fn of_plain(json: &Value) -> Finish {
        if reports_error(json) {
            return Finish::Error(json.clone());
        }
        // Without `alt=sse`, Gemini streams one array.
        let item = Item { name: "", json: json.items().last().unwrap_or(json) };
        Dialect::of(item).and_then(|dialect| dialect.finish(item)).unwrap_or_default()
    }
}

impl Dialect {
    pub fn of(item: Item) -> Option<&'static Dialect> {
        DIALECTS.iter().find(|dialect| item.shows(dialect.known_by))
    }

    pub fn of_headers(headers: &Headers) -> Option<&'static Dialect> {
        DIALECTS.iter().find(|dialect| dialect.header.is_some_and(|name| headers.has(name)))
    }

    /// Whether some dialect opens so. A browser may hide the header that would say which.
    pub fn may_open(item: Item) -> bool {
        DIALECTS.iter().any(|dialect| dialect.header.is_some() && dialect.is_opening(item))
    }

    pub fn is_opening(&self, item: Item) -> bool {
        item.shows(self.opening) && !self.content.iter().flat_map(|path| item.json.find(path)).any(is_filled)
    }

    pub fn is_error(&self, item: Item) -> bool {
        !matches!(self.end, End::Close) && (item.is_error() || item.shows(self.errors))
    }

    /// `None` if it has no finish word.
    pub fn finish(&self, item: Item) -> Option<Finish> {
        let Words { at, good, is_status, detail, limits, failures, aborts, refusals, blocked_at } =
            self.words;
        if let Some(word) = item.words(blocked_at).first() {
            return Some(Finish::Blocked(identifier(word)));
        }
        let words = item.words(at);
        let listed =
            |list: &[&str]| words.iter().find(|word| list.contains(word)).map(|word| String::from(*word));
        let named_limit = || item.words(detail).first().and_then(|text| identifier(text));
        let is_last = !is_status
            || !item.is_event()
            || matches!(self.end, End::At(end) | End::SoonAfter(end) if item.shows(end));
        let unlisted = || {
            let good = good.filter(|_| is_last)?;
            let word = words.iter().find(|word| !good.iter().any(|good| good.eq_ignore_ascii_case(word)))?;
            Some(identifier(word).unwrap_or_else(|| UNKNOWN_WORD.into()))
        };
        listed(failures)
            .map(Finish::Failed)
            .or_else(|| listed(aborts).map(Finish::Aborted))
            .or_else(|| listed(refusals).map(|word| Finish::Blocked(Some(word))))
            .or_else(|| named_limit().or_else(|| listed(limits)).or_else(unlisted).map(Finish::Limited))
            .or((!words.is_empty()).then_some(Finish::Ordinary))
    }
}

/// Some servers write these where they mean that there is no word yet.
pub fn is_word(text: &str) -> bool {
    !matches!(text, "" | "null" | "FINISH_REASON_UNSPECIFIED")
}

/// Whether it holds something that a person could see or a program act on.
fn is_filled(value: &Value) -> bool {
    let is_label = |key: &str| matches!(key, "role" | "type");
    match value {
        Value::Text(text) => !text.is_empty(),
        Value::List(items) => items.iter().any(is_filled),
        Value::Map(entries) => entries.iter().any(|(key, entry)| !is_label(key) && is_filled(entry)),
        other => *other == Value::Opaque,
    }
}
