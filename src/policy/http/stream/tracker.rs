//! Reads one stream's events by the table of dialects, and keeps track of how far its answer has come.

use super::scan::{is_delta, may_be_notable};
use super::splitter::RawEvent;
use super::{Rules, Stop};
use crate::policy::base::{Effect, Value};
use crate::policy::http::Framing;
use crate::policy::http::dialect::{Choices, Dialect, End, Finish, Item, is_word};

/// A dialect shows in a stream's first events. Later ones are parsed only when they look notable.
const EVENTS_TO_RECOGNISE: u32 = 8;
const PINGS: &[&str] = &["ping", "keepalive", "keep-alive", "heartbeat"];
pub const DONE: &[u8] = b"[DONE]";

pub enum Meaning {
    KeepAlive,
    /// It holds none of the answer.
    Opening,
    Content,
    /// The last event of a whole answer.
    End,
    /// `[DONE]`, in a dialect that has not had its own end.
    EarlyEnd,
    Failure(Finish),
}

/// What a finish word is worth. Some gateways put one on every chunk, and some run a tool and go on.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Proof {
    /// It ends the answer, whatever the connection does.
    #[default]
    Final,
    /// The answer is whole if its connection ends here, in whichever way. While that is open, more may come.
    IfClosed,
    /// Only an end marker or a clean end of file ends the answer.
    None,
}

#[derive(Default)]
pub struct Tracker {
    pub dialect: Option<&'static Dialect>,
    events_seen: u32,
    /// One bit for each of the 128 choices that a request may ask for. An answer without choices has the first.
    opened: u128,
    finished: u128,
    /// Whether an event has had some of the answer's own text.
    has_text: bool,
    pub proof: Proof,
    /// What the finish words so far come to.
    pub finish: Option<Finish>,
}

impl Tracker {
    pub fn new(dialect: Option<&'static Dialect>) -> Tracker {
        Tracker { dialect, ..Tracker::default() }
    }

    /// With `may_skim`, an event that looks like more of the same is not parsed.
    pub fn read(&mut self, event: &RawEvent, rules: &Rules, may_skim: bool) -> Meaning {
        let is_ping = |text: &[u8]| PINGS.iter().any(|ping| ping.as_bytes() == text);
        if rules.framing == Framing::Lines && rules.effect == Effect::Read {
            return Meaning::Content;
        } else if event.data.is_empty()
            || is_ping(event.kind)
            || self.dialect.is_some() && is_ping(event.data)
        {
            return Meaning::KeepAlive;
        } else if event.data.trim_ascii() == DONE {
            let is_trusted = self.dialect.is_none_or(|dialect| dialect.trusts_done);
            let is_whole = is_trusted || self.has_finished() || self.finish.is_some();
            return if is_whole { Meaning::End } else { Meaning::EarlyEnd };
        }
        self.events_seen = self.events_seen.saturating_add(1);
        if may_skim && self.is_routine(event) {
            return Meaning::Content;
        }
        let json = (rules.parse_json)(event.data);
        let item = Item { name: str::from_utf8(event.kind).unwrap_or(""), json: &json };
        if self.dialect.is_none() {
            self.dialect =
                Dialect::of(item).filter(|found| !found.is_ndjson || rules.framing == Framing::Lines);
        }
        match self.dialect {
            _ if item.is_kind(PINGS) => Meaning::KeepAlive,
            Some(dialect) if dialect.is_error(item) => Meaning::Failure(Finish::Error(json)),
            Some(dialect) => self.follow(dialect, item),
            None if self.is_stray_error(item, rules) => Meaning::Failure(Finish::Error(json)),
            None if rules.effect == Effect::Generate && Dialect::may_open(item) => Meaning::Opening,
            None => Meaning::Content,
        }
    }

    /// Whether every choice has had its finish word. The first choice may have opened in a skimmed delta.
    pub fn has_finished(&self) -> bool {
        self.finished & 1 == 1 && self.opened & !self.finished == 0
    }

    /// Whether the finish words make the answer whole, if the stream stops here and in this way.
    pub fn is_whole(&self, stop: Stop) -> bool {
        self.has_finished() && (self.proof < Proof::None || stop == Stop::EndOfFile)
    }

    /// A connection that is kept alive after a request for a tool is a gateway's, which is running that tool.
    pub fn note_keep_alive(&mut self) {
        if self.has_finished() && self.proof == Proof::IfClosed {
            self.proof = Proof::None;
        }
    }

    fn is_routine(&self, event: &RawEvent) -> bool {
        let is_plain = || event.kind != b"error" && !may_be_notable(event.data);
        match self.dialect.map(|dialect| &dialect.end) {
            _ if self.has_finished() => false,
            None => self.events_seen > EVENTS_TO_RECOGNISE && is_plain(),
            Some(End::EveryChoice(_)) => self.has_text && is_plain(),
            Some(End::Close) => true,
            Some(_) => is_delta(event),
        }
    }

    /// In a stream that is no known dialect and no model's, an `error` may be mere data.
    fn is_stray_error(&self, item: Item, rules: &Rules) -> bool {
        let opens_with_one = self.events_seen == 1 && item.json.get("error").is_map();
        item.is_error() && rules.effect == Effect::Generate
            || opens_with_one && rules.framing == Framing::Events
    }

    fn follow(&mut self, dialect: &Dialect, item: Item) -> Meaning {
        let (had_finished, is_opening) = (self.has_finished(), dialect.is_opening(item));
        match dialect.finish(item) {
            Some(finish) if finish.is_failure() => return Meaning::Failure(finish),
            Some(limit @ Finish::Limited(_)) => self.finish = Some(limit),
            // Where the words are a status, an opening event has one too.
            Some(finish) if !is_opening => drop(self.finish.get_or_insert(finish)),
            _ => {}
        }
        match dialect.end {
            End::At(signs) if item.shows(signs) => return Meaning::End,
            End::SoonAfter(signs) | End::SomeTimeAfter(signs) if item.shows(signs) => self.finished = 1,
            // Another answer has begun in the same stream.
            End::SomeTimeAfter(_) if is_opening => self.finished = 0,
            End::EveryChoice(ref format) => self.note_choices(format, item.json, is_opening),
            _ => {}
        }
        match (had_finished, self.has_finished()) {
            (false, true) => Meaning::Content,
            // Some gateways ping with empty deltas.
            (true, true) if is_opening && !item.json.has("usage") => Meaning::KeepAlive,
            _ if is_opening => Meaning::Opening,
            _ => Meaning::Content,
        }
    }

    fn note_choices(&mut self, format: &Choices, json: &Value, is_empty: bool) {
        let choices = json.get(format.list).items();
        for choice in choices {
            let bit = 1_u128.checked_shl(choice.number_of("index") as u32).unwrap_or(0);
            let (has_word, had_finished) = (is_word(choice.text_of(format.word)), self.finished & bit != 0);
            let goes_on = !has_word && !is_empty && choices.len() == 1;
            let proof = if had_finished && (has_word || goes_on) {
                Proof::None
            } else if format.asks_for_tool(choice) {
                Proof::IfClosed
            } else if !has_word || self.has_text {
                Proof::Final
            } else if format.has_text(choice) {
                // It may be the first of many that each have one.
                Proof::None
            } else {
                Proof::IfClosed
            };
            self.proof = self.proof.max(proof);
            self.opened |= bit;
            if has_word {
                self.finished |= bit;
            } else if goes_on {
                self.finished &= !bit;
            }
        }
        self.has_text = self.has_text || choices.iter().any(|choice| format.has_text(choice));
    }
}
