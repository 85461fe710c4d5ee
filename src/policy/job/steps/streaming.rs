//! An event stream may be tried again until its first event has gone to the caller, and never after.

use super::verdict::{Ending, Heard};
use crate::policy::classify::Assessment;
use crate::policy::clock::Instant;
use crate::policy::job::protocol::{Action, News};
use crate::policy::job::shared::groups::Offer;
use crate::policy::job::state::answer::{Answer, Delivery, Form, WINDOW_BYTES};
use crate::policy::job::state::phase::{Phase, Streaming};
use crate::policy::job::state::{attempt::Attempt, timers::Timer};
use crate::policy::job::turn::Turn;
use crate::policy::plan::Mode;
use crate::policy::protect::breaker::Health;
use crate::policy::status::Cause;
use crate::policy::stream::{EventStream, Rules, Stop, dialect::Meaning};
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Reason, StatusPhase, Verdict};

impl Turn<'_> {
    pub fn begin_stream(&mut self, attempt: Attempt, mut answer: Answer, cause: Cause) {
        answer.form = Form::Events;
        self.job.progress.cause = cause;
        if self.job.plan.mode != Mode::Send {
            self.publish(StatusPhase::Streaming, None);
            self.deliver(answer.parcel());
        }
        if self.job.plan.may_subscribe {
            self.job.timers.pause_deadline(self.now.steady);
        }
        let options = &self.job.plan.options;
        let events = EventStream::new(Rules {
            max_event_bytes: options.max_event_bytes as usize,
            generates: self.job.plan.effect == Effect::Generate,
            caller_ends_it: options.has_end_rule,
            parse_json: self.shared.host.parse_json,
        });
        self.read_stream(Box::new(Streaming { attempt, answer, events }));
    }

    /// The idle timer runs only while a read is waiting: a slow reader is not a silent server.
    pub fn read_stream(&mut self, mut stream: Box<Streaming>) {
        let Some(read) = stream.answer.read() else { return self.stay(Phase::Streaming(stream)) };
        let limit =
            if self.job.delivery == Delivery::Nothing { stream.attempt.times_out_at } else { Instant::NEVER };
        self.act(read);
        self.enter_until(
            Phase::Streaming(stream),
            Timer::Idle,
            self.now.steady + self.job.plan.options.idle_timeout,
        );
        self.job.timers.set(Timer::Attempt, limit);
    }

    pub fn on_stream_news(&mut self, mut stream: Box<Streaming>, news: News) {
        match news {
            News::Chunk { length, bytes, backlog } => {
                stream.answer.note_chunk(length);
                self.on_stream_chunk(stream, &bytes, backlog.saturating_add(length));
            }
            News::BodyEnded => {
                stream.answer.note_end(true);
                self.end_stream(*stream, Stop::EndOfFile, Reason::Incomplete);
            }
            News::BodyCut => self.cut_stream(*stream, Reason::Incomplete),
            News::LastEvent => {
                stream.events.note_last_event();
                self.end_stream(*stream, Stop::Other, Reason::Incomplete);
            }
            _ => self.stay(Phase::Streaming(stream)),
        }
    }

    /// No more of the stream will be read, though it has not ended.
    pub fn cut_stream(&mut self, mut stream: Streaming, fault: Reason) {
        self.act(stream.answer.abandon());
        self.end_stream(stream, Stop::Other, fault);
    }

    pub fn has_given_content(&self) -> bool {
        self.job.delivery == Delivery::Content
    }

    fn on_stream_chunk(&mut self, mut stream: Box<Streaming>, bytes: &[u8], backlog: u64) {
        let is_delivered = self.job.delivery > Delivery::Nothing;
        if !is_delivered && stream.answer.held() > self.job.plan.options.max_body_bytes {
            return self.cut_stream(*stream, Reason::TooLarge);
        }
        self.act(Action::Events(stream.answer.id, stream.events.feed(bytes)));
        if is_delivered {
            self.pass_on(&mut stream);
        }
        if stream.events.ending().is_some() {
            self.end_stream(*stream, Stop::Other, Reason::Incomplete);
        } else if stream.events.is_too_large() {
            self.cut_stream(*stream, Reason::TooLarge);
        } else if backlog < WINDOW_BYTES || stream.answer.held() > 0 {
            self.read_stream(stream);
        } else {
            self.enter(Phase::Streaming(stream));
        }
    }

    /// Gives the caller what has come, unless holding it back leaves room for another attempt.
    fn pass_on(&mut self, Streaming { answer, events, .. }: &mut Streaming) {
        let has_failed = events.has_failed();
        // A preamble that came in one chunk with an error has not been handed over, so it need not be.
        let commits = if has_failed {
            events.has_content()
        } else {
            events.has_events() || answer.held() > WINDOW_BYTES
        };
        if commits {
            self.job.delivery = Delivery::Content;
        }
        if self.has_given_content() && !has_failed {
            self.report_health(Health::Up);
        }
        let is_only_keep_alives = !has_failed && events.is_between_events();
        if self.has_given_content() || is_only_keep_alives {
            self.set_offer(Offer::Streaming(answer.id));
            self.act(answer.release());
        }
    }

    /// Judges the stream as it stands. `fault` is what to call it if it is not whole and gave no cause itself.
    fn end_stream(
        &mut self,
        Streaming { attempt, mut answer, events }: Streaming,
        stop: Stop,
        fault: Reason,
    ) {
        let is_whole = events.is_whole(stop);
        let error = if let Some(Meaning::Error(json)) = events.ending() { Some(json) } else { None };
        let mut found = Assessment::of_answer(
            &answer.head,
            error.unwrap_or(&Value::Absent),
            error.is_some(),
            self.context(),
        );
        let mut heard = if self.has_given_content() { Heard::Part } else { Heard::All };
        match events.ending() {
            Some(Meaning::Blocked(code)) => {
                found.fail(Verdict::Doubtful, Reason::Rejected, false);
                found.cause.provider_code = code.clone();
            }
            Some(Meaning::StoppedShort(code)) => {
                (found.cause.reason, found.cause.provider_code) = (Some(Reason::Incomplete), code.clone())
            }
            None if !is_whole => {
                heard = Heard::Part;
                let has_stalled = self.has_given_content() && fault == Reason::Timeout;
                self.spoil(&mut found, if has_stalled { Reason::Incomplete } else { fault });
            }
            _ => {}
        }
        if found.is_failure() && self.has_given_content() {
            found.verdict = Verdict::Doubtful;
        }
        if is_whole {
            answer.form = Form::WholeEvents;
        } else {
            self.act(answer.abandon());
        }
        self.conclude(Ending { answer: Some(answer), heard, ..Ending::unanswered(attempt, found) });
    }
}
