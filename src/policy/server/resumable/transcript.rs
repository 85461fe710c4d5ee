//! Numbers the events of a handler's body, and judges them as a client would.

use super::log::Log;
use super::record::StreamEnding;
use super::wire;
use crate::policy::base::vocabulary::{Effect, Reason};
use crate::policy::http::dialect::Finish;
use crate::policy::http::headers::Headers;
use crate::policy::http::host::ParseJson;
use crate::policy::http::stream::parser::Parser;
use crate::policy::http::stream::splitter::{RawEvent, Splitter};
use crate::policy::http::stream::{EventStream, Framing, Rules, Stop};

pub struct Transcript {
    run: String,
    parser: Parser,
    judge: EventStream,
    parse_json: ParseJson,
    /// What is left of `maxStreamBytes`.
    room: usize,
}

const TOO_LARGE: StreamEnding = StreamEnding::Failed { reason: Reason::TooLarge };

impl Transcript {
    pub fn new(run: &str, headers: &Headers, max_bytes: usize, parse_json: ParseJson) -> Transcript {
        let rules = Rules {
            framing: Framing::Events,
            max_event_bytes: max_bytes,
            effect: Effect::Generate,
            caller_ends_it: false,
            takes_plain: false,
            parse_json,
        };
        let judge = EventStream::new(rules, headers);
        Transcript { run: run.into(), parser: Parser::default(), judge, parse_json, room: max_bytes }
    }

    /// Gives an ending if the rest of the body is of no use.
    pub fn feed(&mut self, chunk: &[u8], log: &mut Log) -> Option<StreamEnding> {
        let (mut parser, mut ending) = (std::mem::take(&mut self.parser), None);
        let fed =
            parser.feed(chunk, self.room, &mut |event| ending = ending.or_else(|| self.add(&event, log)));
        self.parser = parser;
        ending.or(fed.err().map(|_| TOO_LARGE))
    }

    /// No more of the body will come.
    pub fn close(&mut self, mut stop: Stop, log: &mut Log) -> StreamEnding {
        let (mut parser, mut ending) = (std::mem::take(&mut self.parser), None);
        if stop == Stop::EndOfFile && parser.is_mid_event() {
            // Servers often leave out the blank line after their last event.
            stop = Stop::Other;
            parser.flush(&mut |event| {
                if event.data.trim_ascii() == b"[DONE]" || (self.parse_json)(event.data).is_map() {
                    (stop, ending) = (Stop::EndOfFile, self.add(&event, log));
                }
            });
        }
        ending.unwrap_or_else(|| self.ending(stop))
    }

    fn add(&mut self, event: &RawEvent, log: &mut Log) -> Option<StreamEnding> {
        let frame = wire::frame(&self.run, log.last() + 1, event);
        let Some(room) = self.room.checked_sub(frame.len()) else { return Some(TOO_LARGE) };
        self.room = room;
        self.judge.feed(&frame);
        log.push(frame);
        // After content the handler is left to finish, since it may save what it has.
        (self.judge.has_failed() && !self.judge.has_content()).then(|| self.ending(Stop::Other))
    }

    fn ending(&self, stop: Stop) -> StreamEnding {
        let reason = match self.judge.finish(stop) {
            Some(Finish::Ordinary | Finish::Limited(_)) => return StreamEnding::Succeeded,
            Some(Finish::Error(_) | Finish::Failed(_)) => Reason::ServerError,
            Some(Finish::Blocked(_)) => Reason::Rejected,
            Some(Finish::Aborted(_)) | None => Reason::Incomplete,
        };
        if self.judge.has_content() {
            StreamEnding::Failed { reason }
        } else {
            StreamEnding::Freed { reason }
        }
    }
}
