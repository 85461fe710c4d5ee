//! Reads one connection of an event stream, and gives its events to the caller.

use super::answer::{Answer, Delivery, Form, WINDOW_BYTES};
use super::{Action, Attempt, End, Event, Job, RequestEvent, Step, Task, Upload, Wanted};
use super::{body, feedback, report, timeouts};
use crate::policy::base::{Effect, Instant, Reason};
use crate::policy::call::Mode;
use crate::policy::http::stream::{EventStream, Rules, Stop};
use crate::policy::http::{Framing, Head};
use std::time::Duration;

/// The wait for what may follow a finished answer. Timers run late, and the stream must end within 5 s.
pub const TRAILER_TIME: Duration = Duration::from_millis(4500);
/// The longest that opening events are held back, to leave room for a retry.
const HOLD_TIME: Duration = Duration::from_secs(5);

pub struct Feed {
    pub attempt: Attempt,
    pub answer: Answer,
    pub events: EventStream,
    /// Those that were read to find out that it is a stream.
    first_bytes: Option<Vec<u8>>,
    /// When the opening events that are held must go to the caller.
    releases_at: Instant,
    last_event_at: Instant,
    /// The caller has a window's worth still to read.
    is_backed_up: bool,
}

pub struct Chunk {
    pub bytes: Vec<u8>,
    /// What the caller has not yet read.
    pub backlog: u64,
}

/// Why no more is read from a connection. A reason is what to call the stream if it is not whole.
#[derive(Clone, Copy)]
pub enum Break {
    /// The body has come to a clean end.
    Closed,
    /// It was cut, or has stalled.
    Lost(Reason),
    /// There is nothing more to ask for.
    Over(Reason),
}

pub fn event_stream(Job { plan, shared, .. }: &Job, framing: Framing, head: &Head) -> EventStream {
    let rules = Rules {
        framing,
        max_event_bytes: plan.options.max_event_bytes as usize,
        effect: plan.effect,
        caller_ends_it: plan.options.has_end_rule,
        takes_plain: plan.mode != Mode::Stream && !plan.options.has_end_rule,
        parse_json: shared.host.parse_json,
    };
    EventStream::new(rules, &head.headers)
}

impl Feed {
    pub fn new(job: &Job, attempt: Attempt, mut answer: Answer, framing: Framing) -> Feed {
        (answer.form, answer.is_resumable) = (Form::Events, false);
        Feed {
            events: event_stream(job, framing, &answer.head),
            first_bytes: answer.watch.take().map(|mut watch| watch.take_bytes()),
            attempt,
            answer,
            releases_at: Instant::NEVER,
            last_event_at: job.now.steady,
            is_backed_up: false,
        }
    }

    pub async fn next(&mut self, task: &mut Task) -> Step<Result<Chunk, Break>> {
        let chunk = match self.first_bytes.take() {
            Some(bytes) => Ok(Chunk { bytes, backlog: 0 }),
            None if self.answer.has_ended() => Err(Break::Closed),
            None => self.receive(task).await?,
        };
        let is_held = task.delivery == Delivery::Nothing;
        if chunk.is_ok() && is_held && self.answer.held() > task.plan.options.max_body_bytes {
            return Ok(Err(Break::Over(self.cut(task, Reason::TooLarge))));
        }
        Ok(chunk)
    }

    pub fn accept(&mut self, job: &mut Job, Chunk { bytes, backlog }: Chunk) -> Result<(), Break> {
        let count = self.events.event_count();
        self.parse(job, &bytes);
        if self.events.event_count() != count {
            self.last_event_at = job.now.steady;
        }
        self.is_backed_up =
            backlog.saturating_add(bytes.len() as u64) >= WINDOW_BYTES && self.answer.held() == 0;
        if self.events.has_ended() && !self.answer.awaits_commit() {
            Err(Break::Over(Reason::Incomplete))
        } else if self.events.is_too_large() {
            Err(Break::Over(self.cut(job, Reason::TooLarge)))
        } else {
            Ok(())
        }
    }

    pub fn parse(&mut self, job: &mut Job, bytes: &[u8]) {
        let packed = self.events.feed(bytes);
        self.hand_over(job, packed);
    }

    /// No more will be read, though the stream may not have ended. Gives what to call that.
    pub fn cut(&mut self, job: &mut Job, fault: Reason) -> Reason {
        let fault = if self.answer.has_ended() { Reason::Incomplete } else { fault };
        job.act(self.answer.abandon());
        fault
    }

    /// More will come, over another connection.
    pub fn reopen(&mut self, now: Instant) {
        self.answer.reopen();
        (self.last_event_at, self.is_backed_up) = (now, false);
    }

    pub fn close_events(&mut self, job: &mut Job) -> Stop {
        let stop = if self.answer.has_ended() { Stop::EndOfFile } else { Stop::Other };
        let packed = self.events.close(stop);
        if !packed.is_empty() {
            self.hand_over(job, packed);
        }
        stop
    }

    /// The timers run only while a read is waiting: a slow reader is not a silent server.
    async fn receive(&mut self, task: &mut Task) -> Step<Result<Chunk, Break>> {
        let (mut stalls_at, mut ends_at, mut releases_at) = (Instant::NEVER, Instant::NEVER, Instant::NEVER);
        loop {
            if let Some(read) = (!self.is_backed_up).then(|| self.answer.read()).flatten() {
                task.act(read);
                (stalls_at, releases_at) = (timeouts::stalls_at(task, &self.answer), self.releases_at);
                let is_held = task.delivery == Delivery::Nothing;
                ends_at = if is_held { self.attempt.times_out_at } else { Instant::NEVER };
                if self.events.is_trailing() {
                    ends_at = ends_at.min(stalls_at).min(self.last_event_at + TRAILER_TIME);
                }
            }
            let gives_up_at = ends_at.min(timeouts::content_due_at(task, &self.attempt));
            let is_arriving = self.events.has_content() || task.plan.effect != Effect::Generate;
            let wanted = Wanted::Feed { request: self.answer.id, is_arriving };
            match task.wait(wanted, gives_up_at.min(stalls_at).min(releases_at)).await {
                Ok(Some(Event::Request(_, update))) => {
                    if let Some(chunk) = self.note(task, update) {
                        return Ok(chunk);
                    }
                }
                Ok(Some(_)) if self.answer.is_paused() => {
                    (self.last_event_at, self.is_backed_up) = (task.now.steady, false)
                }
                Ok(Some(_)) => {}
                Ok(None) if task.now.steady < gives_up_at.min(stalls_at) => {
                    releases_at = Instant::NEVER;
                    self.pass_on(task);
                }
                Ok(None) if task.now.steady < gives_up_at => return Ok(Err(Break::Lost(Reason::Timeout))),
                Ok(None) | Err(End::Stopped(_)) => {
                    return Ok(Err(Break::Over(self.cut(task, Reason::Timeout))));
                }
                Err(end) => return Err(end),
            }
        }
    }

    fn note(&mut self, job: &mut Job, update: RequestEvent) -> Option<Result<Chunk, Break>> {
        report::progress(job, &self.answer, &update);
        self.answer.note(&update);
        match update {
            RequestEvent::Chunk { bytes, backlog, .. } => Some(Ok(Chunk { bytes, backlog })),
            RequestEvent::BodyEnded => Some(Err(Break::Closed)),
            RequestEvent::BodyCut => {
                job.act(Action::Abandon(self.answer.id));
                Some(Err(Break::Lost(Reason::Incomplete)))
            }
            RequestEvent::LastEvent => {
                self.events.note_last_event();
                self.is_backed_up = false;
                (!self.answer.awaits_commit()).then_some(Err(Break::Over(Reason::Incomplete)))
            }
            _ => None,
        }
    }

    fn hand_over(&mut self, job: &mut Job, packed: Vec<u8>) {
        job.act(Action::Events(self.answer.id, packed));
        if self.events.has_content() {
            body::note_content(job, &self.attempt);
            job.branches.win();
        }
        if job.delivery > Delivery::Nothing {
            self.pass_on(job);
        }
    }

    /// Gives the caller what has come, unless holding it back leaves room for another attempt.
    fn pass_on(&mut self, job: &mut Job) {
        let Feed { attempt, answer, events, releases_at, .. } = self;
        let (has_failed, now) = (events.has_failed(), job.now.steady);
        // An SDK that has had an opening event may take the next error for its own to retry.
        let is_worth_holding = may_be_retried(job) || job.plan.mode == Mode::Sdk;
        let is_held_enough = events.has_events() && (now >= *releases_at || !is_worth_holding);
        // Then the caller has asked for a stalled stream to be replaced.
        let holds_until_content = job.plan.times_content() || job.endpoints().0.len() > 1;
        if events.has_content() || !has_failed && (is_held_enough || answer.held() > WINDOW_BYTES) {
            job.branches.win();
            job.delivery = if events.has_content() { Delivery::Content } else { Delivery::Opening };
            *releases_at = Instant::NEVER;
        } else if events.has_events() && !job.has_given_content() && !holds_until_content {
            *releases_at = (now + HOLD_TIME).min(*releases_at);
        }
        if job.has_given_content() && !has_failed {
            feedback::note_stream_began(job, attempt);
        }
        let is_only_keep_alives = !has_failed && !events.has_events() && events.is_between_events();
        if job.has_given_content() || is_only_keep_alives {
            job.act(answer.release());
        }
    }
}

fn may_be_retried(job: &Job) -> bool {
    job.plan.effect != Effect::Write
        && job.upload == Upload::Replayable
        && (job.has_attempts_left() || job.branches.is_racing())
}
