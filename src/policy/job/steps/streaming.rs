//! An event stream may be tried again until an event has gone to the caller, and never after.

use super::verdict::{Ending, Heard};
use crate::policy::classify::Head;
use crate::policy::clock::Instant;
use crate::policy::dialect::Finish;
use crate::policy::job::protocol::{Action, News};
use crate::policy::job::shared::groups::Offer;
use crate::policy::job::state::answer::{Answer, Delivery, Form, WINDOW_BYTES};
use crate::policy::job::state::phase::{Phase, Streaming};
use crate::policy::job::state::{attempt::Attempt, timers::Timer, upload::Upload};
use crate::policy::job::turn::Turn;
use crate::policy::plan::Mode;
use crate::policy::resume::splice::Splicer;
use crate::policy::status::Cause;
use crate::policy::stream::{EventStream, Framing, Rules, Stop};
use crate::policy::vocabulary::{Effect, Reason, StatusPhase, Verdict};
use std::time::Duration;

/// The longest that opening events are held back, to leave room for a retry.
const HOLD_TIME: Duration = Duration::from_secs(5);
/// The wait for what may follow a finished answer. Timers run late, and the stream must end within 5 s.
pub const TRAILER_TIME: Duration = Duration::from_millis(4500);
/// The driver says at once whether the caller's `isLastEvent` held.
const RULING_TIME: Duration = Duration::from_millis(1);

impl Turn<'_> {
    pub fn begin_stream(&mut self, attempt: Attempt, mut answer: Answer, framing: Framing, cause: Cause) {
        answer.form = Form::Events;
        self.job.progress.cause = cause;
        if self.job.plan.mode != Mode::Send {
            self.publish(StatusPhase::Streaming, None);
            self.deliver(answer.parcel());
        }
        let first_bytes = answer.watch.take().map(|mut watch| watch.take_bytes());
        let stream = Box::new(Streaming {
            events: self.event_stream(framing, &answer.head),
            splicer: self.splicer_for(framing),
            attempt,
            answer,
            releases_at: Instant::NEVER,
            last_event_at: self.now.steady,
        });
        match first_bytes {
            _ if self.heed_parents_abort() => self.cut_stream(*stream, Reason::Timeout),
            Some(bytes) => self.on_stream_chunk(stream, bytes, 0),
            None => self.read_stream(stream),
        }
    }

    pub fn event_stream(&self, framing: Framing, head: &Head) -> EventStream {
        let plan = &self.job.plan;
        let rules = Rules {
            framing,
            max_event_bytes: plan.options.max_event_bytes as usize,
            effect: plan.effect,
            caller_ends_it: plan.options.has_end_rule,
            takes_plain: plan.mode != Mode::Stream && !plan.options.has_end_rule,
            parse_json: self.shared.host.parse_json,
        };
        EventStream::new(rules, &head.headers)
    }

    pub fn on_stream_news(&mut self, mut stream: Box<Streaming>, news: News) {
        stream.answer.note(&news);
        match news {
            News::Chunk { bytes, backlog, .. } => self.on_stream_chunk(stream, bytes, backlog),
            News::BodyEnded => self.on_connection_closed(stream),
            News::BodyCut => {
                self.act(Action::Abandon(stream.answer.id));
                self.resume_or_end(stream, Reason::Incomplete);
            }
            News::LastEvent => {
                stream.events.note_last_event();
                if stream.answer.awaits_commit() {
                    return self.read_stream(stream);
                }
                self.end_stream(*stream, Reason::Incomplete);
            }
            _ => self.stay(Phase::Streaming(stream)),
        }
    }

    /// Time that went on a slow reader was not the server's.
    pub fn on_stream_drained(&mut self, mut stream: Box<Streaming>) {
        if stream.answer.is_paused() {
            stream.last_event_at = self.now.steady;
        }
        self.read_stream(stream);
    }

    pub fn on_stream_timeout(&mut self, mut stream: Box<Streaming>, timer: Timer) {
        if timer == Timer::Idle && !stream.events.is_trailing() {
            return self.resume_or_end(stream, Reason::Timeout);
        } else if timer != Timer::Wait {
            return self.cut_stream(*stream, Reason::Timeout);
        }
        self.job.timers.stop(Timer::Wait);
        self.pass_on(&mut stream);
        self.stay(Phase::Streaming(stream));
    }

    /// No more of the stream will be read, though it may not have ended.
    pub fn cut_stream(&mut self, mut stream: Streaming, fault: Reason) {
        let fault = if stream.answer.has_ended() { Reason::Incomplete } else { fault };
        self.act(stream.answer.abandon());
        self.end_stream(stream, fault);
    }

    pub fn has_given_content(&self) -> bool {
        self.job.delivery >= Delivery::Opening
    }

    /// The idle timer runs only while a read is waiting: a slow reader is not a silent server.
    pub fn read_stream(&mut self, mut stream: Box<Streaming>) {
        let Some(read) = stream.answer.read() else { return self.stay(Phase::Streaming(stream)) };
        let limit =
            if self.job.delivery == Delivery::Nothing { stream.attempt.times_out_at } else { Instant::NEVER };
        let trails_until =
            if stream.events.is_trailing() { stream.last_event_at + TRAILER_TIME } else { Instant::NEVER };
        let (idle_at, releases_at) = (self.stream_stalls_at(&stream), stream.releases_at);
        self.act(read);
        self.enter_until(Phase::Streaming(stream), Timer::Idle, idle_at.min(trails_until));
        self.job.timers.set(Timer::Attempt, limit);
        self.job.timers.set(Timer::Wait, releases_at);
    }

    fn on_stream_chunk(&mut self, mut stream: Box<Streaming>, mut bytes: Vec<u8>, backlog: u64) {
        if self.job.delivery == Delivery::Nothing
            && stream.answer.held() > self.job.plan.options.max_body_bytes
        {
            return self.cut_stream(*stream, Reason::TooLarge);
        }
        if let Some(splicer) = &mut stream.splicer {
            bytes = splicer.feed(&bytes);
            self.act(Action::Recut(stream.answer.id, bytes.clone()));
        }
        let (count, backlog) = (stream.events.event_count(), backlog.saturating_add(bytes.len() as u64));
        let packed = stream.events.feed(&bytes);
        self.hand_over(&mut stream, packed);
        if stream.events.event_count() != count {
            stream.last_event_at = self.now.steady;
        }
        if stream.events.has_ended() && !stream.answer.awaits_commit() {
            // What lingers after the last event is passed on as it comes, so its start must go too.
            self.flush_splicer(&mut stream);
            self.end_stream(*stream, Reason::Incomplete);
        } else if stream.events.is_too_large() {
            self.cut_stream(*stream, Reason::TooLarge);
        } else if let Some(close) = stream.splicer.as_ref().and_then(|splicer| splicer.close) {
            self.on_stream_closed(stream, close);
        } else if stream.splicer.as_ref().is_some_and(Splicer::has_timed_out) {
            self.resume_or_end(stream, Reason::Timeout);
        } else if stream.answer.has_ended() {
            self.on_connection_closed(stream);
        } else if backlog < WINDOW_BYTES || stream.answer.held() > 0 {
            self.read_stream(stream);
        } else {
            self.enter(Phase::Streaming(stream));
        }
    }

    pub fn on_end_of_file(&mut self, mut stream: Box<Streaming>) {
        self.close_events(&mut stream);
        if self.job.plan.options.has_end_rule && !stream.events.has_ended() {
            self.enter_until(Phase::Streaming(stream), Timer::Attempt, self.now.steady + RULING_TIME);
        } else {
            self.end_stream(*stream, Reason::Incomplete);
        }
    }

    fn close_events(&mut self, stream: &mut Streaming) -> Stop {
        let stop = if stream.answer.has_ended() { Stop::EndOfFile } else { Stop::Other };
        let packed = stream.events.close(stop);
        if !packed.is_empty() {
            self.hand_over(stream, packed);
        }
        stop
    }

    pub fn hand_over(&mut self, stream: &mut Streaming, packed: Vec<u8>) {
        self.act(Action::Events(stream.answer.id, packed));
        if stream.events.has_content() {
            self.note_content(&mut stream.attempt);
            self.win(&stream.attempt);
        }
        if self.job.delivery > Delivery::Nothing {
            self.pass_on(stream);
        }
    }

    /// Gives the caller what has come, unless holding it back leaves room for another attempt.
    fn pass_on(&mut self, Streaming { attempt, answer, events, releases_at, .. }: &mut Streaming) {
        let (has_failed, now) = (events.has_failed(), self.now.steady);
        // An SDK that has had an opening event may take the next error for its own to retry.
        let is_worth_holding = self.may_be_retried() || self.job.plan.mode == Mode::Sdk;
        let is_held_enough = events.has_events() && (now >= *releases_at || !is_worth_holding);
        if events.has_content() || !has_failed && (is_held_enough || answer.held() > WINDOW_BYTES) {
            self.win(attempt);
            let given = if events.has_content() { Delivery::Content } else { Delivery::Opening };
            (self.job.delivery, *releases_at) = (given, Instant::NEVER);
        } else if events.has_events() && !self.has_given_content() && !self.holds_until_content() {
            *releases_at = (now + HOLD_TIME).min(*releases_at);
        }
        if self.has_given_content() && !has_failed {
            self.note_stream_began(attempt);
        }
        let is_only_keep_alives = !has_failed && !events.has_events() && events.is_between_events();
        if self.has_given_content() || is_only_keep_alives {
            self.set_offer(Offer::Streaming(answer.id));
            self.act(answer.release());
        }
    }

    fn may_be_retried(&self) -> bool {
        let job = &self.job;
        job.plan.effect != Effect::Write
            && job.upload == Upload::Replayable
            && (self.has_attempts_left() || self.has_rival())
    }

    /// The caller has asked for a stalled stream to be replaced.
    fn holds_until_content(&self) -> bool {
        self.times_content() || self.shared.protection.endpoints.0.len() > 1
    }

    /// Judges the stream as it stands. `fault` is what to call it if it is not whole and gave no cause itself.
    pub fn end_stream(&mut self, mut stream: Streaming, fault: Reason) {
        let stop = self.close_events(&mut stream);
        let Streaming { attempt, mut answer, events, splicer, .. } = stream;
        let finish = events.finish(stop);
        let has_stalled = self.has_given_content()
            && (events.has_content() || !self.times_content())
            && fault == Reason::Timeout;
        let fault = match stop {
            Stop::EndOfFile if events.is_plain() && self.job.plan.mode == Mode::Stream => {
                Reason::NotEventStream
            }
            _ if has_stalled => Reason::Incomplete,
            _ => fault,
        };
        let (mut found, mut heard) = self.judge_finish(&answer.head, finish.as_ref(), fault);
        if let Some(event) = finish.as_ref().and_then(Finish::error).filter(|_| !events.is_plain()) {
            found.weigh_error_event(&answer.head, event, self.shared.host.parse_json);
        }
        if found.is_failure() && self.has_given_content() {
            found.verdict = Verdict::Doubtful;
            if events.has_content() {
                heard = Heard::Part;
            }
        }
        // Another attempt would start a second run beside the one that has been lost.
        found.retryable &= finish.is_some() || !splicer.is_some_and(|splicer| splicer.has_begun());
        if finish.is_some_and(|finish| !finish.is_failure()) {
            answer.form = Form::WholeEvents;
        } else {
            self.act(answer.abandon());
        }
        self.conclude(Ending { answer: Some(answer), heard, ..Ending::unanswered(attempt, found) });
    }
}
