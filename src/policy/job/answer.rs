//! A response, and how far its body has been read.

use super::{Action, AttemptId, CallerResponse, RequestEvent};
use crate::policy::base::{Instant, Reason, State};
use crate::policy::http::Head;
use crate::policy::http::body::{Shape, Watch};
use std::rc::Rc;

/// The most that is read to classify an answer, and the most that is read ahead of a caller.
pub const WINDOW_BYTES: u64 = 65_536;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flow {
    /// More may come, and none has been asked for.
    Paused,
    Reading,
    Ended,
    /// It was cut or abandoned.
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// An event stream that is still arriving, or did not end as it should.
    Events,
    /// An event stream that has had its last event, whether or not its connection has closed.
    WholeEvents,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub id: AttemptId,
    pub head: Rc<Head>,
    pub received_at: Instant,
    pub form: Form,
    /// Set where its headers are not enough to say what it is.
    pub watch: Option<Box<Watch>>,
    /// Bytes read that the caller has not been given.
    held: u64,
    received: u64,
    /// What had been received when its latest connection began, if that is not its first.
    reopened_at: Option<u64>,
    /// Set once a `Range` has been asked for, whose answer may end anywhere.
    pub length: Option<u64>,
    /// Its rest could be asked for, if it were cut.
    pub is_resumable: bool,
    flow: Flow,
}

impl Answer {
    pub fn new(id: AttemptId, head: impl Into<Rc<Head>>, received_at: Instant) -> Answer {
        let head = head.into();
        let flow = if head.has_body { Flow::Paused } else { Flow::Ended };
        Answer {
            id,
            head,
            received_at,
            form: Form::Plain,
            watch: None,
            held: 0,
            received: 0,
            reopened_at: None,
            length: None,
            is_resumable: false,
            flow,
        }
    }

    /// The same answer, for a job that will read it from the start.
    pub fn unread(&self) -> Answer {
        Answer::new(self.id, self.head.clone(), self.received_at)
    }

    pub fn held(&self) -> u64 {
        self.held
    }

    pub fn received(&self) -> u64 {
        self.received
    }

    /// Whether no more has come than it should have.
    pub fn is_sound(&self) -> bool {
        self.length.is_none_or(|length| self.received <= length)
    }

    pub fn was_reopened(&self) -> bool {
        self.reopened_at.is_some()
    }

    pub fn has_advanced(&self) -> bool {
        self.received > self.reopened_at.unwrap_or(0)
    }

    /// More will come, over another connection.
    pub fn reopen(&mut self) {
        (self.flow, self.reopened_at) = (Flow::Paused, Some(self.received));
    }

    /// A clean end was a cut after all.
    pub fn lose(&mut self) {
        if self.flow == Flow::Ended {
            self.flow = Flow::Lost;
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.flow, Flow::Paused | Flow::Reading)
    }

    pub fn awaits_commit(&self) -> bool {
        self.is_open() && self.head.is_uncommitted()
    }

    pub fn is_paused(&self) -> bool {
        self.flow == Flow::Paused
    }

    /// Whether it is known to have been read to a clean end.
    pub fn has_ended(&self) -> bool {
        self.flow == Flow::Ended
    }

    pub fn shape(&self) -> Option<Shape> {
        self.watch.as_deref().map(Watch::shape)
    }

    pub fn is_stream(&self) -> bool {
        self.form != Form::Plain
    }

    pub fn is_whole(&self) -> bool {
        match self.form {
            Form::Plain => self.flow == Flow::Ended,
            form => form == Form::WholeEvents,
        }
    }

    pub fn response(&self) -> CallerResponse {
        let (request, redirected) = (self.id, self.head.redirected);
        match self.form {
            Form::Plain if self.head.lacks_first_body() => CallerResponse::LostBody { request },
            Form::Plain => CallerResponse::Response { request, redirected },
            Form::Events | Form::WholeEvents => CallerResponse::Events { request, redirected },
        }
    }

    /// Asks for the next chunk, unless one has been asked for.
    pub fn read(&mut self) -> Option<Action> {
        (self.flow == Flow::Paused).then(|| {
            self.flow = Flow::Reading;
            let is_watched = self.watch.as_deref().is_some_and(Watch::wants_bytes);
            Action::Read { request: self.id, with_bytes: self.form == Form::Events || is_watched }
        })
    }

    /// The same for a body that the caller holds. Most have nothing in them to look at, or to check.
    pub fn pass(&mut self, is_counted: bool) -> Option<Action> {
        match self.read()? {
            Action::Read { request, with_bytes: false } if self.length.is_none() && !is_counted => {
                Some(Action::Pass(request))
            }
            read => Some(read),
        }
    }

    pub fn note(&mut self, update: &RequestEvent) {
        match (self.is_open(), &mut self.watch, update) {
            (true, Some(watch), RequestEvent::Chunk { bytes, .. }) => watch.feed(bytes),
            (true, Some(watch), RequestEvent::BodyEnded) => watch.note_end(),
            _ => {}
        }
        match update {
            RequestEvent::Chunk { length, .. } => self.note_chunk(*length),
            RequestEvent::Passed { length, .. } => {
                self.note_chunk(*length);
                self.held = 0;
            }
            RequestEvent::BodyEnded => {
                self.note_end(self.length.is_none_or(|length| self.received == length))
            }
            RequestEvent::BodyCut => self.note_end(false),
            _ => {}
        }
    }

    fn note_chunk(&mut self, length: u64) {
        self.held = self.held.saturating_add(length);
        self.received = self.received.saturating_add(length);
        if self.flow == Flow::Reading {
            self.flow = Flow::Paused;
        }
    }

    fn note_end(&mut self, is_clean: bool) {
        if self.is_open() {
            self.flow = if is_clean { Flow::Ended } else { Flow::Lost };
        }
    }

    pub fn release(&mut self) -> Action {
        self.held = 0;
        Action::Release(self.id)
    }

    pub fn abandon(&mut self) -> Option<Action> {
        self.is_open().then(|| {
            self.flow = Flow::Lost;
            Action::Abandon(self.id)
        })
    }
}

/// How far the caller has seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delivery {
    #[default]
    Nothing,
    /// It holds a response, and a retry can still fill that response's stream.
    Headers,
    /// Events of a stream have gone to it, so no other attempt may follow.
    Opening,
    /// Part of the answer itself was among them.
    Content,
}

impl Head {
    /// Its status counts only once its body has come to a clean end.
    pub fn is_uncommitted(&self) -> bool {
        self.is_ok() && self.headers.first("x-job-commit") == "pending"
    }

    /// An error that a ledger which can fence has let through, or given.
    pub fn is_from_ledger(&self) -> bool {
        self.headers.mentions("x-job-ledger", "fence")
    }

    /// The bytes that a caller will read, if that is known.
    pub fn length(&self) -> Option<u64> {
        self.headers.get("content-length")?.trim().parse().ok().filter(|_| !self.is_coded())
    }

    /// A length or a range counts coded bytes, and `fetch` gives decoded ones.
    pub fn is_coded(&self) -> bool {
        let mut codings = self.headers.values("content-encoding");
        codings.any(|coding| !coding.is_empty() && !coding.eq_ignore_ascii_case("identity"))
    }

    fn lacks_first_body(&self) -> bool {
        let reason = || Reason::parse(self.headers.first("x-job-reason"));
        self.job_state() == Some(State::Succeeded)
            && matches!(reason(), Some(Reason::Incomplete | Reason::TooLarge))
            && (!self.has_body || self.headers.text("content-length") == "0")
    }
}
