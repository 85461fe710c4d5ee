//! A request and its reply, and each call's view of them. It mirrors the driver's `Source` and `Exchange`.

use super::Moment;
use crate::common::headers;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::http::classify::Head;
use resilient_fetch::policy::http::transport::Rejection;
use resilient_fetch::policy::job::RequestEvent;
use resilient_fetch::policy::job::protocol::Purpose;
use serde_json::{Value as Json, json};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Whole,
    Cut,
    Stall,
}

#[derive(Clone, Debug)]
pub struct Chunk {
    /// How long after the headers it arrives.
    pub after: Duration,
    pub text: String,
    /// It may be more than `text`, so that a large body costs nothing.
    pub length: u64,
}

impl Chunk {
    pub fn new(after: Duration, text: String) -> Chunk {
        Chunk { after, length: text.len() as u64, text }
    }
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub head: Head,
    pub chunks: Vec<Chunk>,
    pub ending: Ending,
}

#[derive(Clone, Debug)]
pub enum Reply {
    Silence,
    Error(&'static str),
    Answer(Answer),
}

impl Reply {
    pub fn of(status: u16, fields: Json) -> Reply {
        let head =
            Head { status, redirected: false, redirected_to: None, has_body: true, headers: headers(fields) };
        let chunks = vec![Chunk::new(Duration::ZERO, "{}".into())];
        Reply::Answer(Answer { head, chunks, ending: Ending::Whole })
    }

    pub fn status(status: u16) -> Reply {
        Reply::of(status, json!({}))
    }
}

pub struct Exchange {
    /// The number of the call that made it.
    pub sender: usize,
    pub purpose: Purpose,
    pub request: Outgoing,
    /// It makes a redirected read again, for `fetch` to follow.
    pub is_repeat: bool,
    pub sent: Moment,
    pub reply: Reply,
    pub replies_at: Instant,
    pub connection: Connection,
}

#[derive(Default)]
pub struct Connection {
    viewers: Cell<u32>,
    /// The last viewer left, so only what had been read can be read again.
    is_stopped: Cell<bool>,
    /// The headers, each chunk and the end count one each.
    parts_read: Cell<usize>,
    /// When its sender said that it wanted no more of it.
    pub dropped: Cell<Option<Moment>>,
}

impl Exchange {
    pub fn answer(&self) -> Option<&Answer> {
        if let Reply::Answer(answer) = &self.reply { Some(answer) } else { None }
    }

    /// The answer, if its headers have reached a call.
    pub fn heard(&self) -> Option<&Answer> {
        self.answer().filter(|_| self.connection.parts_read.get() > 0)
    }

    pub fn is_over_by(&self, moment: Moment) -> bool {
        let has_ended = match &self.reply {
            Reply::Silence => false,
            Reply::Error(_) => self.replies_at <= moment.at,
            Reply::Answer(answer) => self.connection.parts_read.get() > answer.chunks.len() + 1,
        };
        has_ended || self.connection.dropped.get().is_some_and(|dropped| dropped <= moment)
    }

    fn read_part(&self, part: usize) -> bool {
        let Connection { is_stopped, parts_read, .. } = &self.connection;
        if !is_stopped.get() {
            parts_read.set(parts_read.get().max(part + 1));
        }
        part < parts_read.get()
    }
}

/// A chunk that a call has read.
pub struct Piece {
    pub exchange: Rc<Exchange>,
    pub index: usize,
    /// The data of each event that it completed.
    pub events: Vec<String>,
    /// What the policy put in place of its bytes.
    pub replace_held: Option<Vec<u8>>,
}

impl Piece {
    pub fn bytes(&self) -> &[u8] {
        self.replace_held.as_deref().unwrap_or(self.chunk().text.as_bytes())
    }

    pub fn chunk(&self) -> &Chunk {
        &self.exchange.answer().unwrap().chunks[self.index]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Idle,
    Reading,
    Ended,
    Abandoned,
}

pub struct View {
    pub exchange: Rc<Exchange>,
    pub purpose: Purpose,
    pub flow: Flow,
    pub held: Vec<Piece>,
    /// Once part of the body has gone to the caller, the driver no longer has its start.
    pub can_be_lent: bool,
    /// The call has asked for its headers.
    pub is_awaited: bool,
    position: usize,
}

impl View {
    pub fn of(exchange: Rc<Exchange>) -> View {
        exchange.connection.viewers.update(|count| count + 1);
        View {
            purpose: exchange.purpose,
            exchange,
            flow: Flow::Idle,
            held: Vec::new(),
            can_be_lent: true,
            is_awaited: false,
            position: 0,
        }
    }

    pub fn abandon(&mut self) {
        if std::mem::replace(&mut self.flow, Flow::Abandoned) != Flow::Abandoned {
            let Connection { viewers, is_stopped, .. } = &self.exchange.connection;
            viewers.update(|count| count - 1);
            is_stopped.set(is_stopped.get() || viewers.get() == 0);
        }
    }

    /// The end of a body can complete an event whose bytes have gone already.
    pub fn hold_events(&mut self, events: Vec<String>) {
        match self.held.last_mut() {
            Some(piece) => piece.events.extend(events),
            None => self.held.push(Piece {
                exchange: self.exchange.clone(),
                index: self.position - 1,
                events,
                replace_held: None,
            }),
        }
    }

    pub fn replace_held(&mut self, bytes: Vec<u8>) {
        self.held.retain(|piece| piece.replace_held.is_some());
        let (exchange, index) = (self.exchange.clone(), self.position.saturating_sub(1));
        self.held.push(Piece { exchange, index, events: Vec::new(), replace_held: Some(bytes) });
    }

    pub fn receive(&self) -> RequestEvent {
        match &self.exchange.reply {
            Reply::Answer(answer) if self.exchange.read_part(0) => RequestEvent::Headers(answer.head.clone()),
            Reply::Error(code) => {
                RequestEvent::NetworkError(Rejection { code: (*code).into(), ..Rejection::default() })
            }
            _ => RequestEvent::NetworkError(Default::default()),
        }
    }

    /// When the next read will end, if ever.
    pub fn begin_read(&mut self) -> Option<Instant> {
        if self.flow == Flow::Idle {
            self.flow = Flow::Reading;
        }
        let Answer { chunks, ending, .. } = self.exchange.answer().unwrap();
        let chunk = chunks.get(self.position).or(chunks.last().filter(|_| *ending != Ending::Stall))?;
        Some(self.exchange.replies_at + chunk.after)
    }

    pub fn end_read(&mut self, with_bytes: bool, backlog: u64) -> RequestEvent {
        let Answer { chunks, ending, .. } = self.exchange.answer().unwrap();
        let chunk = chunks.get(self.position);
        if !self.exchange.read_part(1 + self.position) || chunk.is_none() && *ending == Ending::Cut {
            return RequestEvent::BodyCut;
        }
        let is_wanted = self.flow != Flow::Abandoned;
        let Some(chunk) = chunk else {
            self.flow = if is_wanted { Flow::Ended } else { self.flow };
            return RequestEvent::BodyEnded;
        };
        if is_wanted {
            self.held.push(Piece {
                exchange: self.exchange.clone(),
                index: self.position,
                events: Vec::new(),
                replace_held: None,
            });
            (self.flow, self.position) = (Flow::Idle, self.position + 1);
        }
        let bytes = if with_bytes { chunk.text.clone().into_bytes() } else { Vec::new() };
        RequestEvent::Chunk { length: chunk.length, bytes, backlog }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.abandon();
    }
}
