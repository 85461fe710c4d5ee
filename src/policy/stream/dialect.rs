//! A 200 and a clean end of file prove nothing about an AI stream. Each provider marks the real end in its own way.

use super::parser::RawEvent;
use super::scan::may_be_notable;
use crate::policy::classify::{error_body::reports_error, identifier};
use crate::policy::host::ParseJson;
use crate::policy::value::Value;

/// A dialect shows in a stream's first events. Later ones are parsed only when they look notable.
const EVENTS_TO_RECOGNISE: u32 = 8;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Family {
    #[default]
    Unrecognised,
    /// OpenAI chat, its imitators and Gemini: whole once every choice has a finish reason.
    Choices,
    /// Anthropic and OpenAI Responses: whole at the event that says so.
    Typed,
}

pub enum Meaning {
    KeepAlive,
    /// It opens an answer, but holds none of it.
    Preamble,
    Content,
    End,
    /// The provider ended the answer early, for this reason.
    StoppedShort(Option<String>),
    Error(Value),
    /// Gemini refused the prompt, for this reason.
    Blocked(Option<String>),
}

#[derive(Default)]
pub struct Dialect {
    family: Family,
    events_seen: u32,
    /// One bit for each of the 128 choices that a request may ask for.
    opened: u128,
    finished: u128,
}

impl Dialect {
    /// With `generates`, an `error` is the provider's even in an unrecognised stream; elsewhere it may be mere data.
    pub fn read(&mut self, event: &RawEvent, generates: bool, parse: ParseJson) -> Meaning {
        match (event.kind, event.data) {
            (b"ping" | b"keepalive" | b"keep-alive" | b"heartbeat", _) | (_, []) => {
                return Meaning::KeepAlive;
            }
            (_, data) if data.starts_with(b"[DONE]") => return Meaning::End,
            _ => self.events_seen = self.events_seen.saturating_add(1),
        }
        let is_plain = match self.family {
            Family::Typed => event.kind.ends_with(b"delta"),
            Family::Unrecognised if self.events_seen <= EVENTS_TO_RECOGNISE => false,
            _ => !matches!(event.kind, b"error") && !may_be_notable(event.data),
        };
        if is_plain { Meaning::Content } else { self.read_json(event.kind, parse(event.data), generates) }
    }

    fn read_json(&mut self, name: &[u8], json: Value, generates: bool) -> Meaning {
        let name = str::from_utf8(name).unwrap_or("");
        let kind = if matches!(name, "" | "message") { json.text_of("type") } else { name };
        if kind.starts_with("response.")
            || kind.starts_with("content_block_")
            || matches!(kind, "message_start" | "message_delta")
        {
            self.family = Family::Typed;
        }
        for (list, ending) in [("choices", "finish_reason"), ("candidates", "finishReason")] {
            if let Value::List(choices) = json.get(list) {
                self.note_choices(choices, ending);
            }
        }
        let from_provider = generates
            || self.family != Family::Unrecognised
            || (self.events_seen == 1 && json.get("error").is_map());
        match kind {
            "error" | "response.failed" if from_provider => Meaning::Error(json),
            _ if from_provider && reports_error(&json) => Meaning::Error(json),
            "message_stop" | "response.completed" => Meaning::End,
            "response.incomplete" => Meaning::StoppedShort(identifier(
                json.get("response").get("incomplete_details").text_of("reason"),
            )),
            "ping" => Meaning::KeepAlive,
            "message_start" | "content_block_start" | "response.created" | "response.in_progress" => {
                Meaning::Preamble
            }
            _ => match json.get("promptFeedback").get("blockReason") {
                Value::Text(reason) => Meaning::Blocked(identifier(reason)),
                _ => Meaning::Content,
            },
        }
    }

    fn note_choices(&mut self, choices: &[Value], ending: &str) {
        // Other feeds have a `choices` too, such as a poll's.
        let is_answer =
            |choice: &Value| ["delta", "content", "index", ending].iter().any(|key| choice.has(key));
        if !choices.iter().all(is_answer) {
            return;
        }
        self.family = Family::Choices;
        for choice in choices {
            let bit = 1_u128.checked_shl(choice.number_of("index") as u32).unwrap_or(0);
            self.opened |= bit;
            if !matches!(choice.text_of(ending), "" | "null" | "FINISH_REASON_UNSPECIFIED") {
                self.finished |= bit;
            }
        }
    }

    pub fn is_recognised(&self) -> bool {
        self.family != Family::Unrecognised
    }

    /// Whether every choice has finished, whatever may follow. The first may have opened in an unparsed delta.
    pub fn has_finished(&self) -> bool {
        self.family == Family::Choices && self.finished & 1 == 1 && self.opened == self.finished
    }
}
