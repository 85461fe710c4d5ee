//! Follows one attempt's stream, and says whether what arrived is whole.

mod label;
mod lines;
pub mod parser;
mod scan;
pub mod splitter;
mod tracker;

pub use super::framing::Framing;

use super::dialect::{Dialect, End, Finish};
use super::{Headers, ParseJson};
use crate::policy::base::{Effect, Value};
use label::{Finding, LabelCheck};
use lines::Lines;
use parser::Parser;
use splitter::{RawEvent, Splitter};
use tracker::{DONE, Meaning, Proof, Tracker};

/// Ends each of an event's type, id and data on the way to the driver. No field can hold one.
const SEPARATOR: u8 = b'\r';

pub struct Rules {
    pub framing: Framing,
    pub max_event_bytes: usize,
    pub effect: Effect,
    /// The caller's `isLastEvent` says where the stream ends.
    pub caller_ends_it: bool,
    /// The caller reads bytes, so a body that turns out to be no stream still serves.
    pub takes_plain: bool,
    pub parse_json: ParseJson,
}

/// Why no more of a stream will come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    EndOfFile,
    /// A cut, a stall, or an event that ended it.
    Other,
}

/// The most that has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Seen {
    KeepAlives,
    /// An id with no data: a place to resume from. An MCP server may close on purpose after one.
    Bookmark,
    Opening,
    Content,
}

enum Course {
    Running,
    Whole,
    Failed(Finish),
    Cut,
    TooLarge,
}

/// What the events so far come to.
struct Standing {
    tracker: Tracker,
    seen: Seen,
    course: Course,
    /// Of those that were no keep-alives. It wraps.
    events: u32,
}

pub struct EventStream {
    rules: Rules,
    splitter: Box<dyn Splitter>,
    standing: Standing,
    label_check: Option<LabelCheck>,
    /// Of bytes that are no events. If events follow, these prove nothing about the answer.
    plain_seen: Seen,
}

impl Standing {
    /// Adds the event to `packed`, unless it follows an ending. Of an error, only the data is added, with no separator.
    fn take(&mut self, event: RawEvent, rules: &Rules, packed: &mut Vec<u8>) {
        if !matches!(self.course, Course::Running) {
            return;
        }
        let seen = match self.tracker.read(&event, rules, self.seen == Seen::Content) {
            Meaning::Failure(finish) => {
                if finish.error().is_some() {
                    packed.extend_from_slice(event.data);
                }
                return self.course = Course::Failed(finish);
            }
            Meaning::EarlyEnd if !rules.caller_ends_it => return self.course = Course::Cut,
            Meaning::End if !rules.caller_ends_it => {
                self.course = Course::Whole;
                Seen::Content
            }
            Meaning::KeepAlive if event.data.is_empty() && !event.id.is_empty() => Seen::Bookmark,
            Meaning::KeepAlive => Seen::KeepAlives,
            Meaning::Opening => Seen::Opening,
            Meaning::Content | Meaning::End | Meaning::EarlyEnd => Seen::Content,
        };
        self.seen = self.seen.max(seen);
        self.events = self.events.wrapping_add((seen >= Seen::Opening).into());
        packed.reserve(event.kind.len() + event.id.len() + event.data.len() + 3);
        for field in [event.kind, event.id, event.data] {
            if !field.is_empty() {
                packed.extend_from_slice(field);
            }
            packed.push(SEPARATOR);
        }
    }
}

impl EventStream {
    /// `headers` are the response's.
    pub fn new(rules: Rules, headers: &Headers) -> EventStream {
        let tracker = Tracker::new(Dialect::of_headers(headers));
        let standing = Standing { tracker, seen: Seen::KeepAlives, course: Course::Running, events: 0 };
        let label_check = LabelCheck::new(&rules);
        let splitter = splitter_for(rules.framing);
        EventStream { splitter, rules, standing, label_check, plain_seen: Seen::KeepAlives }
    }

    /// The events that `chunk` completes, as UTF-8. What follows an ending is left out.
    pub fn feed(&mut self, chunk: &[u8]) -> Vec<u8> {
        let Some(check) = &mut self.label_check else { return self.split(chunk) };
        let plain = if self.rules.takes_plain { Seen::Content } else { Seen::Opening };
        match check.feed(chunk, self.rules.framing) {
            Finding::TooSoon => {}
            Finding::Right => self.label_check = None,
            Finding::Reframed(framing, bytes) => {
                (self.rules.framing, self.splitter) = (framing, splitter_for(framing));
                (self.label_check, self.plain_seen) = (None, Seen::KeepAlives);
                return self.split(&bytes);
            }
            Finding::Json => {
                // Held as an opening is, since it may be an error that is worth a retry.
                self.plain_seen = if self.rules.effect == Effect::Generate { Seen::Opening } else { plain };
                return Vec::new();
            }
            Finding::Page => self.plain_seen = Seen::Opening,
            Finding::Text => self.plain_seen = plain,
        }
        let packed = self.split(chunk);
        self.label_check.take_if(|_| !packed.is_empty() || !matches!(self.standing.course, Course::Running));
        packed
    }

    fn split(&mut self, chunk: &[u8]) -> Vec<u8> {
        let EventStream { rules, splitter, standing, .. } = self;
        let mut packed = Vec::with_capacity(chunk.len());
        // A long id is copied into every later event, so it could multiply a small chunk.
        let most = chunk.len().saturating_mul(16).saturating_add(2 * rules.max_event_bytes);
        let (mut is_too_large, count, was_between) = (false, standing.events, splitter.is_between_events());
        let fed = splitter.feed(chunk, rules.max_event_bytes, &mut |event| {
            is_too_large |= packed.len() > most;
            if !is_too_large {
                standing.take(event, rules, &mut packed);
            }
        });
        let brought_nothing = standing.events == count && was_between && splitter.is_between_events();
        if brought_nothing && !chunk.trim_ascii().is_empty() {
            standing.tracker.note_keep_alive();
        }
        if (is_too_large || fed.is_err()) && matches!(standing.course, Course::Running) {
            standing.course = Course::TooLarge;
        }
        packed
    }

    /// No more will come. Servers often leave out the blank line after their last event, so this gives that event,
    /// if it is plainly complete.
    pub fn close(&mut self, stop: Stop) -> Vec<u8> {
        self.label_check.iter_mut().for_each(LabelCheck::close);
        let (is_plain, mut packed) = (self.is_plain(), Vec::new());
        let EventStream { rules, splitter, standing, .. } = self;
        if is_plain || !matches!(standing.course, Course::Running) || !splitter.is_mid_event() {
            return packed;
        }
        let (seen, mut is_complete) = (standing.seen, false);
        let is_clean_line = stop == Stop::EndOfFile && rules.framing == Framing::Lines;
        splitter.flush(&mut |event| {
            let is_done = event.data.trim_ascii() == DONE;
            is_complete = match (rules.parse_json)(event.data) {
                Value::Absent => is_done && (stop == Stop::EndOfFile || standing.tracker.dialect.is_some()),
                json => json.is_map() || is_clean_line,
            };
            if is_complete {
                standing.take(event, rules, &mut packed);
            }
        });
        let has_ended = !matches!(standing.course, Course::Running) || standing.tracker.is_whole(Stop::Other);
        let is_last_word = is_complete && standing.tracker.is_whole(stop);
        if !(has_ended || is_last_word || is_complete && (is_clean_line || rules.caller_ends_it)) {
            (standing.course, standing.seen) = (Course::Cut, seen);
            packed.clear();
        }
        packed
    }

    /// The caller's `isLastEvent` held.
    pub fn note_last_event(&mut self) {
        self.standing.course = Course::Whole;
    }

    /// Whether an event has ended it, well or badly.
    pub fn has_ended(&self) -> bool {
        !matches!(self.standing.course, Course::Running | Course::TooLarge)
    }

    /// Whether it is no stream after all.
    pub fn is_plain(&self) -> bool {
        self.label_check.as_ref().is_some_and(LabelCheck::is_plain)
    }

    pub fn is_too_large(&self) -> bool {
        matches!(self.standing.course, Course::TooLarge)
    }

    /// Whether an event has ended it badly.
    pub fn has_failed(&self) -> bool {
        matches!(self.standing.course, Course::Failed(_) | Course::Cut)
    }

    /// Whether an event other than a keep-alive has come.
    pub fn has_events(&self) -> bool {
        self.standing.seen.max(self.plain_seen) >= Seen::Opening
    }

    /// Whether part of the answer itself has come.
    pub fn has_content(&self) -> bool {
        self.standing.seen.max(self.plain_seen) == Seen::Content
    }

    /// It changes with each event other than a keep-alive.
    pub fn event_count(&self) -> u32 {
        self.standing.events
    }

    /// Whether the answer is whole, and the little that may follow is not worth a long wait.
    pub fn is_trailing(&self) -> bool {
        let tracker = &self.standing.tracker;
        let may_go_on = tracker.dialect.is_some_and(|dialect| matches!(dialect.end, End::SomeTimeAfter(_)));
        tracker.has_finished() && tracker.proof == Proof::Final && !may_go_on && !self.rules.caller_ends_it
    }

    pub fn is_between_events(&self) -> bool {
        self.splitter.is_between_events()
    }

    /// How the provider ended it, once it is closed. `None` if it was cut.
    pub fn finish(&self, stop: Stop) -> Option<Finish> {
        if let Some(check) = self.label_check.as_ref().filter(|check| check.is_plain()) {
            let finish = check.finish(self.rules.effect).filter(|_| stop == Stop::EndOfFile);
            return finish.filter(|finish| self.rules.takes_plain || finish.is_failure());
        }
        let Standing { tracker, seen, course, .. } = &self.standing;
        let is_whole = match (course, tracker.dialect.map(|dialect| &dialect.end)) {
            (Course::Failed(finish), _) => return Some(finish.clone()),
            (Course::Whole, _) => true,
            (Course::Cut | Course::TooLarge, _) => false,
            _ if self.rules.caller_ends_it => false,
            (_, Some(End::Close)) => stop == Stop::EndOfFile,
            (_, Some(_)) => tracker.is_whole(stop),
            (_, None) => stop == Stop::EndOfFile && *seen >= self.least_answer(),
        };
        is_whole.then(|| tracker.finish.clone().unwrap_or_default())
    }

    /// What a stream of no known dialect must have brought.
    fn least_answer(&self) -> Seen {
        match (self.rules.effect, self.rules.framing) {
            (Effect::Generate, _) => Seen::Content,
            (_, Framing::Events) => Seen::Bookmark,
            (_, Framing::Lines) => Seen::KeepAlives,
        }
    }
}

fn splitter_for(framing: Framing) -> Box<dyn Splitter> {
    match framing {
        Framing::Events => Box::<Parser>::default(),
        Framing::Lines => Box::<Lines>::default(),
    }
}
