//! How much of a response's body to read, and for how long, before and after its verdict.

use super::{Action, Answer, Job, Stage, Turn};
use crate::policy::classify::Head;
use crate::policy::clock::{Ms, NEVER};
use crate::policy::plan::Mode;
use crate::policy::stream::EventStream;
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Reason};
use alloc::boxed::Box;

/// The most that is read to classify an answer, and the most that is read ahead of a caller.
pub const WINDOW_BYTES: f64 = 65_536.0;
const PEEK_TIME: Ms = 1000.0;
/// A plain body that its caller has left unread for this long gives its slot back.
const UNREAD_TIME: Ms = 1000.0;
/// How long a stream may stay open after its last event, so that its connection can be used again.
const LINGER: Ms = 100.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// Enough to classify the answer.
    #[default]
    Peek,
    Whole,
    Stream,
    /// The job has its verdict, and the rest goes to the caller under the same deadline.
    Remainder,
}

#[derive(Default)]
pub struct Body {
    pub purpose: Purpose,
    pub began_at: Ms,
    /// Bytes read that no caller has been given.
    pub held: f64,
    /// More may come.
    pub open: bool,
    /// A `Read` has not been answered yet.
    pub reading: bool,
    /// It reached its end.
    pub whole: bool,
    pub fault: Option<Reason>,
    pub stream: Option<Box<EventStream>>,
    /// Part of a stream has gone to the caller, so no other attempt may follow it.
    pub committed: bool,
}

impl Body {
    /// Whether the server finished saying what it had to say.
    pub fn is_whole_answer(&self) -> bool {
        self.whole && !self.committed || self.purpose == Purpose::Peek && self.held >= WINDOW_BYTES
    }

    pub fn answer(&self) -> Answer {
        if self.stream.is_some() { Answer::Events } else { Answer::Body }
    }
}

impl Job {
    /// A caller holds an event stream, or is waiting for one.
    pub(super) fn wants_events(&self) -> bool {
        self.plan.mode == Mode::Stream || self.delivered
    }
}

impl Turn<'_> {
    pub(super) fn on_headers(&mut self, head: Head) {
        let plan = &self.job.plan;
        let may_hide_error = plan.effect == Effect::Generate && head.has_type("json");
        let purpose = if !head.is_ok() {
            Purpose::Peek
        } else if head.has_body && head.status != 202 && head.has_type("text/event-stream") {
            Purpose::Stream
        } else if plan.mode == Mode::Send
            || self.job.wants_events()
            || plan.mode == Mode::Sdk && may_hide_error
        {
            Purpose::Whole
        } else {
            Purpose::Peek
        };
        let reads = match purpose {
            Purpose::Peek => head.status >= 400 || may_hide_error || plan.options.has_classify,
            purpose => purpose == Purpose::Whole,
        };
        let (now, open) = (self.now.steady, head.has_body);
        self.job.attempt.body = Body { purpose, began_at: now, open, whole: !open, ..Body::default() };
        self.job.attempt.head = Some(head);
        if open && reads {
            self.enter(
                Stage::Reading,
                if purpose == Purpose::Peek { now + PEEK_TIME } else { self.job.attempt.times_out_at },
            );
            self.read();
        } else {
            self.inspect();
        }
    }

    pub(super) fn on_chunk(&mut self, length: f64, bytes: &[u8], backlog: f64) {
        let body = &mut self.job.attempt.body;
        (body.reading, body.held) = (false, body.held + length);
        let too_large = body.held > self.job.plan.options.max_body_bytes;
        match body.purpose {
            Purpose::Peek if body.held >= WINDOW_BYTES => self.inspect(),
            Purpose::Whole if too_large => self.break_off(Reason::TooLarge),
            Purpose::Peek | Purpose::Whole => self.read(),
            Purpose::Stream if too_large && !self.job.delivered => self.break_off(Reason::TooLarge),
            Purpose::Stream => self.on_stream_chunk(bytes, backlog + length),
            Purpose::Remainder => {
                self.release();
                if backlog + length < WINDOW_BYTES {
                    self.read();
                } else if self.job.attempt.body.stream.is_none() {
                    self.job.timer = self.now.steady + UNREAD_TIME;
                }
            }
        }
    }

    pub(super) fn on_drained(&mut self) {
        match self.job.attempt.body.purpose {
            Purpose::Stream => self.read_stream(),
            Purpose::Remainder => self.read(),
            Purpose::Peek | Purpose::Whole => {}
        }
    }

    pub(super) fn on_body_end(&mut self, clean: bool) {
        let body = &mut self.job.attempt.body;
        (body.open, body.reading, body.whole) = (false, false, clean);
        if !clean {
            self.break_off(Reason::Incomplete);
        } else if body.purpose == Purpose::Remainder {
            self.close(true);
        } else if body.purpose == Purpose::Stream {
            self.end_stream(true, Reason::Incomplete);
        } else if self.job.stage == Stage::Reading {
            self.inspect();
        }
    }

    pub(super) fn on_read_timeout(&mut self) {
        let body = &self.job.attempt.body;
        match body.purpose {
            Purpose::Peek => self.inspect(),
            Purpose::Remainder if body.stream.is_none() => {
                self.job.timer = NEVER;
                if !body.reading {
                    self.release_slot();
                }
            }
            _ => self.break_off(Reason::Timeout),
        }
    }

    /// No more of the body will be read, though it has not ended.
    pub(super) fn break_off(&mut self, fault: Reason) {
        self.abandon_body();
        let body = &mut self.job.attempt.body;
        if body.purpose == Purpose::Remainder {
            return self.on_remainder_lost(fault);
        }
        if body.stream.is_some() {
            return self.end_stream(false, fault);
        }
        body.fault = Some(fault).filter(|_| !body.whole);
        if self.job.interrupted.is_some() {
            self.judge(&Value::Absent, None);
        } else if self.job.stage == Stage::Reading {
            self.inspect();
        }
    }

    fn inspect(&mut self) {
        let (plan, attempt) = (&self.job.plan, &self.job.attempt);
        let is_error = attempt.head.as_ref().is_some_and(|head| head.status >= 400);
        let may_explain = is_error || plan.effect == Effect::Generate;
        let json = may_explain && attempt.body.held > 0.0 && attempt.body.held <= WINDOW_BYTES;
        let classify = plan.options.has_classify;
        if json || classify {
            self.enter(Stage::Inspecting, attempt.times_out_at.max(self.now.steady + PEEK_TIME));
            self.act(Action::Inspect { json, classify });
        } else {
            self.judge(&Value::Absent, None);
        }
    }

    /// Passes the rest of the final response to its callers.
    pub(super) fn pass_remainder(&mut self) {
        let body = &mut self.job.attempt.body;
        body.purpose = Purpose::Remainder;
        let timer = if body.stream.is_some() { self.now.steady + LINGER } else { NEVER };
        self.enter(Stage::Reading, timer);
        self.read();
    }

    pub(super) fn read(&mut self) {
        let body = &mut self.job.attempt.body;
        if !core::mem::replace(&mut body.reading, true) {
            let with_bytes = body.purpose == Purpose::Stream;
            self.act(Action::Read { with_bytes });
        }
    }

    pub(super) fn release(&mut self) {
        self.job.attempt.body.held = 0.0;
        self.act(Action::Release);
    }

    pub(super) fn abandon_body(&mut self) {
        if core::mem::take(&mut self.job.attempt.body.open) {
            self.act(Action::Abandon);
        }
    }
}
