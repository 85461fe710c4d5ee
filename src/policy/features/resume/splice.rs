//! Makes one unbroken event stream of several connections. It passes on whole events only, and each of them once.

use super::blocks::{Block, Blocks};
use super::protocol::Protocol;
use super::replay::{Mark, Novelty, Replay};
use crate::policy::base::{Reason, Value};
use crate::policy::call::Sequel;
use crate::policy::http::{ParseJson, Url};
use std::time::Duration;

/// No more will come, on any connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Close {
    Succeeded,
    Cancelled,
    Failed(Reason),
}

/// The `id` in the JSON of every event, where there is one. Another answer has another.
enum AnswerId {
    Unseen,
    First(String),
    Confirmed(String),
    None,
}

pub struct Splicer {
    parse_json: ParseJson,
    max_event_bytes: usize,
    blocks: Blocks,
    /// Whether the last block went to the caller.
    is_passing: bool,
    protocol: Protocol,
    replay: Replay,
    answer_id: AnswerId,
    position: Option<String>,
    /// The position when the connection began.
    began_at: Option<String>,
    /// The server's wait before a reconnect.
    pub retry: Option<Duration>,
    pub close: Option<Close>,
    /// The event that said that this connection has timed out. It is held back while another may be made.
    timeout: Option<Vec<u8>>,
}

impl Splicer {
    pub fn new(parse_json: ParseJson, max_event_bytes: usize) -> Splicer {
        Splicer {
            parse_json,
            max_event_bytes,
            blocks: Blocks::default(),
            is_passing: true,
            protocol: Protocol::default(),
            replay: Replay::default(),
            answer_id: AnswerId::Unseen,
            position: None,
            began_at: None,
            retry: None,
            close: None,
            timeout: None,
        }
    }

    /// Gives the bytes that the caller is to have.
    pub fn feed(&mut self, mut chunk: &[u8]) -> Vec<u8> {
        let mut passed = Vec::new();
        while let (None, Some(bytes)) = (self.close, self.blocks.next(&mut chunk)) {
            if self.timeout.is_some() || self.is_timeout(&bytes) {
                self.timeout.get_or_insert(bytes);
                continue;
            }
            // The second half of a line end goes where the first went.
            self.is_passing = if bytes == b"\n" { self.is_passing } else { self.admit(Block::read(&bytes)) };
            if self.is_passing {
                passed.extend(bytes);
            }
        }
        if self.blocks.unfinished().len() > self.max_event_bytes {
            self.close.get_or_insert(Close::Failed(Reason::TooLarge));
        }
        passed
    }

    /// The body has ended for good, and its last event may lack a blank line.
    pub fn flush(&mut self) -> Vec<u8> {
        let bytes = self.blocks.take_unfinished();
        let bytes = self.timeout.take().unwrap_or(bytes);
        if self.close.is_none() && !self.replay.is_repeating() { bytes } else { Vec::new() }
    }

    pub fn sequel(&self, url: Url) -> Option<Sequel> {
        self.protocol.sequel(url, self.position.as_deref()).filter(|_| self.close.is_none())
    }

    pub fn note_reconnect(&mut self) {
        self.blocks.take_unfinished();
        self.timeout = None;
        self.replay.note_reconnect();
        self.began_at = self.position.clone();
    }

    /// Whether the provider has given this connection up, though it may still be open.
    pub fn has_timed_out(&self) -> bool {
        self.timeout.is_some()
    }

    /// Whether this connection has brought anything new.
    pub fn has_advanced(&self) -> bool {
        self.position != self.began_at
    }

    /// Whether the server has a run that could be resumed.
    pub fn has_begun(&self) -> bool {
        self.position.is_some() || self.close.is_some()
    }

    /// Whether a clean end of the body is still a cut. `seems_whole` is what its events so far say.
    pub fn expects_more(&self, seems_whole: bool) -> bool {
        let unfinished = self.blocks.unfinished().trim_ascii();
        match self.protocol {
            Protocol::Own { .. } => true,
            _ if unfinished.ends_with(b"[DONE]") => false,
            // A server that names a wait closes on purpose, and says 204 when it is done.
            _ => self.retry.is_some() || self.has_advanced() && !(seems_whole && unfinished.is_empty()),
        }
    }

    /// Whether a body that ends here plainly lacks something.
    pub fn is_short(&self) -> bool {
        matches!(self.protocol, Protocol::Own { .. }) && self.close.is_none() || self.replay.is_repeating()
    }

    /// With no position there is nothing to resume from, and the event is the error that it says.
    fn is_timeout(&self, bytes: &[u8]) -> bool {
        let json = || Block::read(bytes).data.map(|data| (self.parse_json)(&data)).unwrap_or_default();
        self.position.is_some() && self.protocol.is_connection_timeout(json)
    }

    fn admit(&mut self, block: Block) -> bool {
        self.retry = block.retry.map(Duration::from_millis).or(self.retry);
        let Some(data) = &block.data else { return self.admit_remark(&block) };
        let json = || (self.parse_json)(data);
        if self.replay.is_empty() && matches!(self.protocol, Protocol::Standard) {
            self.protocol = Protocol::of_first_event(&json()).unwrap_or_default();
        }
        let position = self.protocol.position(block.id, json);
        let novelty = self.replay.judge(Mark::of(position.as_deref(), data));
        if novelty == Novelty::Repeat {
            return false;
        }
        let follows =
            position.as_deref().is_none_or(|it| self.protocol.may_follow(self.position.as_deref(), it));
        if novelty == Novelty::Foreign || !follows || !self.is_same_answer(data, novelty) {
            self.close = Some(Close::Failed(Reason::Incomplete));
            return false;
        }
        self.move_to(position);
        true
    }

    /// A block with no data.
    fn admit_remark(&mut self, block: &Block) -> bool {
        let words: Vec<&str> = block.comment.unwrap_or_default().splitn(3, ' ').collect();
        match (&self.protocol, words.as_slice()) {
            (Protocol::Standard, ["resumable", run]) if self.replay.is_empty() => {
                self.protocol = Protocol::Own { run: (*run).into() };
            }
            (Protocol::Own { run }, ["resumable", other]) => {
                self.close = (run != other).then_some(Close::Failed(Reason::Incomplete));
                return false;
            }
            (Protocol::Own { .. }, ["end", "succeeded"]) => self.close = Some(Close::Succeeded),
            (Protocol::Own { .. }, ["end", "cancelled"]) => self.close = Some(Close::Cancelled),
            (Protocol::Own { .. }, ["end", .., reason]) => {
                self.close = Some(Close::Failed(Reason::parse(reason).unwrap_or(Reason::Incomplete)));
            }
            (Protocol::Standard, _) if !self.replay.is_repeating() => {
                self.move_to(self.protocol.position(block.id, Value::default));
            }
            _ => {}
        }
        true
    }

    /// An empty id clears the position.
    fn move_to(&mut self, position: Option<String>) {
        if let Some(position) = position {
            self.position = Some(position).filter(|position| !position.is_empty());
        }
    }

    fn is_same_answer(&mut self, data: &[u8], novelty: Novelty) -> bool {
        let own_id = || (self.parse_json)(data).get("id").text().map(String::from);
        match &self.answer_id {
            AnswerId::Unseen => self.answer_id = own_id().map_or(AnswerId::None, AnswerId::First),
            AnswerId::First(id) => {
                self.answer_id = own_id().filter(|own| own == id).map_or(AnswerId::None, AnswerId::Confirmed)
            }
            AnswerId::Confirmed(id)
                if novelty == Novelty::Joint && matches!(self.protocol, Protocol::Standard) =>
            {
                return own_id().is_none_or(|own| own == *id);
            }
            AnswerId::Confirmed(_) | AnswerId::None => {}
        }
        true
    }
}
