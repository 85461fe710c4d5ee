//! The request that runs the handler. Its own reader gets each event at once, and the store gets them in batches.

use super::log::Log;
use super::record::{Append, StreamCommand, StreamEnding, StreamOpening, StreamOrder, StreamView, Tally};
use super::settings::StreamSettings;
use super::transcript::Transcript;
use super::wire::{self, EventId};
use crate::policy::base::clock::Instant;
use crate::policy::base::vocabulary::Reason;
use crate::policy::http::headers::Headers;
use crate::policy::http::host::ParseJson;
use crate::policy::http::stream::Stop;
use crate::policy::server::answer::Answer;
use crate::policy::server::handler::HandlerResponse;
use std::time::Duration;

/// A reader that is further behind than this goes on from the store.
const MOST_HELD_BYTES: usize = 1 << 20;
/// A handler that is further ahead of a working store than this is not read.
const MOST_UNSTORED_BYTES: usize = 4 << 20;

crate::words!(
/// What a handler's response is to `resumable`.
ResponseForm { Events, Plain, Failure });

impl ResponseForm {
    pub fn of(response: &HandlerResponse) -> ResponseForm {
        match response.status {
            200..300 if response.reading().is_none() => ResponseForm::Events,
            200..300 => ResponseForm::Plain,
            _ => ResponseForm::Failure,
        }
    }
}

/// What to do next for the store.
#[derive(Debug, PartialEq)]
pub enum Chore {
    Write {
        order: Box<StreamOrder>,
        batch: Vec<u8>,
    },
    /// Or until there is news.
    Rest(Duration),
    Done,
}

/// What the producer's own reader gets next.
#[derive(Debug, PartialEq)]
pub enum Serving {
    Bytes(Vec<u8>),
    /// The last bytes, after which the connection is cut.
    Cut(Vec<u8>),
    Nothing,
    /// It fell behind. What follows this event is in the store.
    Follow(EventId),
    Closed,
}

#[derive(Clone, Copy, PartialEq)]
enum Reader {
    /// It has asked for more.
    Waiting,
    /// It has been given some since the last write.
    Served,
    /// It is connected, and takes nothing.
    Stalled,
    Gone,
}

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    Sound,
    FailingSince(Instant),
    /// It has the ending, or will take no more.
    Closed,
}

pub struct Producer {
    run: String,
    settings: StreamSettings,
    log: Log,
    transcript: Option<Transcript>,
    /// Until the store has it.
    opening: Option<StreamOpening>,
    ending: Option<StreamEnding>,
    body_ended: bool,
    /// The events that may be served. An error that frees the key is held until a repeat would find it free.
    servable: u32,
    reader: Reader,
    served: u32,
    storage: Storage,
    stored: u32,
    /// On the store's clock.
    heard_at: Instant,
    wrote_at: Instant,
    /// The last batch left events behind.
    has_backlog: bool,
}

impl Producer {
    pub fn new(run: &str, settings: StreamSettings, now: Instant) -> Producer {
        Producer {
            run: run.into(),
            settings,
            log: Log::default(),
            transcript: None,
            opening: None,
            ending: None,
            body_ended: false,
            servable: 0,
            reader: Reader::Waiting,
            served: 0,
            storage: Storage::Sound,
            stored: 0,
            heard_at: Instant::ZERO,
            wrote_at: now,
            has_backlog: false,
        }
    }

    /// The handler has answered with a stream. Gives the head for its own reader.
    pub fn open(&mut self, headers: &Headers, parse_json: ParseJson) -> Answer {
        if self.ending.is_none() {
            self.transcript =
                Some(Transcript::new(&self.run, headers, self.settings.max_stream_bytes, parse_json));
            self.opening = Some(StreamOpening::Events { headers: self.settings.handler.storable(headers) });
            self.wrote_at = Instant::LONG_AGO;
        }
        // It has yet to show that it reads the body.
        if self.reader == Reader::Waiting {
            self.reader = Reader::Served;
        }
        wire::head(headers)
    }

    /// The handler has answered with a 2xx that is no stream.
    pub fn keep(&mut self, response: HandlerResponse, body: Vec<u8>) {
        if self.ending.is_none() {
            self.log.push(body);
            let response =
                HandlerResponse { headers: self.settings.handler.storable(&response.headers), ..response };
            (self.opening, self.ending) =
                (Some(StreamOpening::Plain { response }), Some(StreamEnding::Succeeded));
        }
    }

    pub fn feed(&mut self, chunk: &[u8]) {
        let Some(transcript) = &mut self.transcript else { return };
        match transcript.feed(chunk, &mut self.log) {
            Some(ending) => self.end(ending),
            None => self.servable = self.log.last(),
        }
    }

    /// The handler's body has ended or broken, or it has failed without one.
    pub fn close(&mut self, stop: Stop) {
        self.body_ended |= stop == Stop::EndOfFile && !self.has_ended();
        let ending = self.transcript.as_mut().map(|transcript| transcript.close(stop, &mut self.log));
        self.end(ending.unwrap_or(StreamEnding::Freed { reason: Reason::ServerError }));
    }

    /// A stop has been stored, and its request is in this process.
    pub fn stop(&mut self) {
        self.cut_short(StreamEnding::Cancelled);
    }

    /// Once it has, a handler that is still at work is to be aborted.
    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    /// Whether the caller may hear of the ending: the store has it, or is not worth waiting for.
    pub fn is_settled(&self) -> bool {
        self.has_ended() && self.storage != Storage::Sound
    }

    pub fn chore(&mut self, now: Instant) -> Chore {
        let rhythm = self.settings.rhythm;
        let gap = match self.storage {
            // Nobody else can find it any more.
            Storage::Closed if self.reader == Reader::Gone || self.has_ended() => {
                self.cut_short(StreamEnding::Failed { reason: Reason::Incomplete });
                return Chore::Done;
            }
            Storage::Closed => return Chore::Rest(rhythm.beat),
            Storage::FailingSince(_) => rhythm.beat,
            Storage::Sound if self.has_ended() || self.has_backlog => Duration::ZERO,
            Storage::Sound if self.stored < self.log.last() || self.opening.is_some() => {
                rhythm.batch.min(rhythm.beat)
            }
            Storage::Sound => rhythm.beat,
        };
        if now < self.wrote_at + gap {
            return Chore::Rest((self.wrote_at + gap).since(now));
        }
        let made = self.log.last();
        let (batch, to) = self.log.portion(self.stored, made).unwrap_or((Vec::new(), self.stored));
        let update = Append {
            from: self.stored,
            to,
            tally: Tally { made, after: self.heard_at },
            opening: self.opening.clone(),
            ending: self.ending.filter(|_| to == made),
            body_ended: self.body_ended,
        };
        let watch = if self.has_reader() { self.settings.watch() } else { Duration::ZERO };
        if self.reader == Reader::Served {
            self.reader = Reader::Stalled;
        }
        (self.wrote_at, self.has_backlog) = (now, to < made);
        let (run, terms) = (self.run.clone(), self.settings.handler.terms.expiry);
        let order = StreamOrder { command: StreamCommand::Append { update }, run, terms, watch, after: None };
        Chore::Write { order: Box::new(order), batch }
    }

    /// What came of the last write: `None` if the store failed, or did not answer in time.
    pub fn hear(&mut self, view: Option<StreamView>, now: Instant) {
        let Some(view) = view else { return self.bear_failure(now) };
        // The record may have expired in an outage, or a replica that lacks some events may have taken over.
        let Some(record) =
            view.record.filter(|record| record.run == self.run && record.events >= self.stored)
        else {
            self.storage = Storage::Closed;
            return;
        };
        (self.stored, self.heard_at) = (record.events, view.now);
        self.storage = if record.ending.is_some() { Storage::Closed } else { Storage::Sound };
        self.opening.take_if(|_| record.opening.is_some());
        if record.stop_asked {
            self.cut_short(StreamEnding::Cancelled);
        } else if !self.has_reader() && view.now >= record.watched_until + self.settings.abandon {
            self.cut_short(StreamEnding::Failed { reason: Reason::Incomplete });
        }
        self.trim();
    }

    pub fn serve(&mut self) -> Serving {
        if self.reader == Reader::Gone {
            return Serving::Closed;
        }
        let most = if self.is_settled() { self.log.last() } else { self.servable };
        let Some((bytes, to)) = self.log.portion(self.served, most) else {
            self.leave();
            return Serving::Follow(EventId { run: self.run.clone(), number: self.served });
        };
        if to > self.served {
            (self.served, self.reader) = (to, Reader::Served);
            self.trim();
            return Serving::Bytes(bytes);
        }
        match self.ending.filter(|_| self.is_settled()) {
            Some(ending) => {
                self.leave();
                let bytes = wire::farewell(ending);
                if wire::is_cut(ending, self.body_ended) {
                    Serving::Cut(bytes)
                } else {
                    Serving::Bytes(bytes)
                }
            }
            None => {
                self.reader = Reader::Waiting;
                Serving::Nothing
            }
        }
    }

    /// Its own reader has gone.
    pub fn leave(&mut self) {
        self.reader = Reader::Gone;
        self.trim();
    }

    /// Whether to read more of the handler's body. A store that fails must not hold up the first reader.
    pub fn has_room(&self) -> bool {
        let is_storing = self.storage == Storage::Sound && self.stored < self.log.last();
        !is_storing || self.has_ended() || self.log.bytes() < MOST_UNSTORED_BYTES
    }

    pub fn held_bytes(&self) -> usize {
        self.log.bytes()
    }

    fn has_reader(&self) -> bool {
        matches!(self.reader, Reader::Waiting | Reader::Served)
    }

    fn bear_failure(&mut self, now: Instant) {
        let since = if let Storage::FailingSince(since) = self.storage { since } else { now };
        let (outage, limit) = (now.since(since), self.settings.handler.terms.timeouts.last);
        let is_hopeless = if self.has_ended() {
            outage >= limit
        } else {
            self.reader == Reader::Gone && outage >= limit.max(self.settings.abandon)
        };
        self.storage = if is_hopeless { Storage::Closed } else { Storage::FailingSince(since) };
    }

    /// An answer that is already whole stays a success, though its body has not closed.
    fn cut_short(&mut self, ending: StreamEnding) {
        let so_far = self.transcript.as_mut().map(|transcript| transcript.close(Stop::Other, &mut self.log));
        self.end(so_far.filter(|so_far| *so_far == StreamEnding::Succeeded).unwrap_or(ending));
    }

    fn end(&mut self, ending: StreamEnding) {
        self.transcript = None;
        if !matches!(self.ending.get_or_insert(ending), StreamEnding::Freed { .. }) {
            self.servable = self.log.last();
        }
    }

    fn trim(&mut self) {
        let is_left_behind = self.reader == Reader::Gone || self.log.bytes() > MOST_HELD_BYTES;
        self.log.drop_through(if is_left_behind && self.reader != Reader::Waiting {
            self.stored
        } else {
            self.stored.min(self.served)
        });
    }
}
