//! The job has its outcome, and the rest of the body goes to the caller under the same deadline.
//!
//! `fetch` cannot wait for the end of a slow or long answer, so that end may correct the outcome.

use super::wholeness;
use crate::policy::base::{Effect, Instant, Outcome, Reason, State, StatusPhase, StoppedBy, Value};
#[cfg(feature = "resume")]
use crate::policy::features::resume;
use crate::policy::http::body::Shape;
use crate::policy::http::stream::{EventStream, Stop};
use crate::policy::job::answer::{Answer, Delivery, Form, WINDOW_BYTES};
use crate::policy::job::feed::TRAILER_TIME;
use crate::policy::job::{End, Event, Heard, Job, RequestEvent, Step, Task, Wanted};
use crate::policy::job::{claims, feed, permits, report, timeouts};
use std::time::Duration;

/// A plain body that its caller has left unread for this long gives its slot back.
const UNREAD_TIME: Duration = Duration::from_secs(1);
/// How long a stream may stay open after its last event, so that its connection can be used again.
const LINGER: Duration = Duration::from_millis(100);

struct Relay {
    answer: Answer,
    /// Set once a body that the caller was given as a plain one has turned out to be a stream.
    events: Option<EventStream>,
    /// When a stream that has said all that matters is closed.
    closes_at: Instant,
}

/// Says whether the body is whole.
pub async fn relay(task: &mut Task, mut answer: Answer, outcome: Outcome) -> bool {
    task.act(answer.pass(task.plan.options.has_progress));
    task.deliver(answer.response());
    let closes_at = if answer.is_stream() { task.now.steady + LINGER } else { Instant::NEVER };
    let mut relay = Relay { answer, events: None, closes_at };
    let fault = match relay.pass_all(task).await {
        Ok(fault) => fault,
        Err(End::Fault) => {
            // The last events may never have reached the caller.
            if relay.answer.is_stream() {
                relay.answer.form = Form::Events;
            }
            Some(Reason::Incomplete)
        }
        Err(_) => Some(Reason::Timeout),
    };
    let is_finished = relay.events.as_ref().is_some_and(|events| events.finish(Stop::Other).is_some());
    match fault {
        _ if outcome.status.phase == Some(StatusPhase::Streaming) => {
            judge_commit(task, &relay.answer, &outcome)
        }
        Some(fault) if !is_finished => judge_cut(task, &relay.answer, &outcome, fault),
        _ => judge_end(task, relay, &outcome),
    }
}

impl Relay {
    /// Gives why the body stopped short, if it did.
    async fn pass_all(&mut self, task: &mut Task) -> Step<Option<Reason>> {
        loop {
            let fault = self.pass_connection(task).await?;
            #[cfg(feature = "resume")]
            if fault.is_some()
                && self.answer.is_resumable
                && Box::pin(resume::download::rejoin(task, &mut self.answer)).await?
            {
                continue;
            }
            return task.inbox.interruption.map_or(Ok(fault), Err);
        }
    }

    async fn pass_connection(&mut self, task: &mut Task) -> Step<Option<Reason>> {
        task.act(self.answer.pass(task.plan.options.has_progress));
        let mut until = timeouts::stalls_at(task, &self.answer);
        while self.answer.is_open() {
            let wanted = Wanted::Feed { request: self.answer.id, is_arriving: self.is_arriving(task) };
            let wants_more = match task.wait(wanted, until.min(self.closes_at)).await? {
                Some(Event::Request(_, update)) => {
                    report::progress(task, &self.answer, &update);
                    self.answer.note(&update);
                    self.follow_late_stream(task);
                    if !self.answer.is_sound() {
                        return Ok(Some(Reason::Incomplete));
                    } else if self.events.as_ref().is_some_and(EventStream::has_ended) {
                        task.act(self.answer.release());
                        return Ok(None);
                    }
                    let backlog = match update {
                        RequestEvent::Chunk { length, backlog, .. } => {
                            task.act(self.answer.release());
                            backlog.saturating_add(length)
                        }
                        RequestEvent::Passed { backlog, .. } => backlog,
                        _ => continue,
                    };
                    until = task.now.steady + UNREAD_TIME;
                    backlog < WINDOW_BYTES
                }
                Some(_) => true,
                None if !self.answer.is_paused() || task.now.steady >= self.closes_at => {
                    return Ok(Some(Reason::Timeout));
                }
                None => {
                    until = Instant::NEVER;
                    permits::release_slot(task);
                    false
                }
            };
            if let Some(read) = wants_more.then(|| self.answer.pass(task.plan.options.has_progress)).flatten()
            {
                task.act(read);
                until = timeouts::stalls_at(task, &self.answer);
            }
        }
        Ok((!self.answer.has_ended()).then_some(Reason::Incomplete))
    }

    /// What comes before the first content of a `generate` is still waiting.
    fn is_arriving(&self, job: &Job) -> bool {
        job.plan.effect != Effect::Generate
            || match self.answer.shape() {
                Some(Shape::Blank | Shape::Unclear) => false,
                Some(Shape::Stream(_)) => self.events.as_ref().is_some_and(EventStream::has_content),
                _ => true,
            }
    }

    /// A stream under the wrong `Content-Type` may begin after `fetch` has stopped waiting for its first bytes.
    fn follow_late_stream(&mut self, job: &mut Job) {
        let Relay { answer, events, closes_at } = self;
        let (Some(Shape::Stream(framing)), Some(watch)) = (answer.shape(), &mut answer.watch) else { return };
        let events = events.get_or_insert_with(|| feed::event_stream(job, framing, &answer.head));
        let count = events.event_count();
        events.feed(&watch.take_bytes());
        if events.has_content() {
            job.delivery = Delivery::Content;
        }
        if !events.is_trailing() {
            *closes_at = Instant::NEVER;
        } else if events.event_count() != count {
            *closes_at = job.now.steady + TRAILER_TIME;
        }
    }
}

fn judge_commit(job: &mut Job, answer: &Answer, announced: &Outcome) -> bool {
    if answer.has_ended() {
        job.progress.evidence.note_applied();
        claims::remember(job);
        report::correct(job, announced, State::Succeeded, None);
    } else {
        job.progress.cause.reason = Some(Reason::Incomplete);
        report::correct(job, announced, State::Unknown, job.interrupted.or(Some(StoppedBy::UnsafeToRepeat)));
    }
    answer.has_ended()
}

/// A success that rested on the body is corrected.
fn judge_cut(job: &mut Job, answer: &Answer, announced: &Outcome, fault: Reason) -> bool {
    let is_aborted = job.interrupted == Some(StoppedBy::Abort);
    if announced.status.state == State::Succeeded && !answer.is_whole() && !is_aborted {
        let (effect, progress) = (job.plan.effect, &mut job.progress);
        progress.add_billed((effect == Effect::Generate).into());
        progress.cause.provider_code = None;
        progress.cause.reason = Some(if effect.changes_state() { Reason::Incomplete } else { fault });
        let why =
            job.interrupted.filter(|why| *why == StoppedBy::Deadline).unwrap_or(StoppedBy::UnsafeToRepeat);
        let (state, why) =
            if effect.changes_state() { (State::Succeeded, None) } else { (State::Failed, Some(why)) };
        report::correct(job, announced, state, why);
    }
    answer.is_whole()
}

/// The body has ended, or its last event has come.
fn judge_end(job: &mut Job, Relay { answer, events, .. }: Relay, announced: &Outcome) -> bool {
    let is_watched = job.plan.effect == Effect::Generate && answer.watch.is_some();
    if !is_watched || announced.status.state != State::Succeeded {
        return true;
    }
    let (is_stream, target) = (events.is_some(), job.progress.last_target.unwrap_or_default());
    let (found, heard) = match events {
        Some(mut events) => {
            let stop = if answer.has_ended() { Stop::EndOfFile } else { Stop::Other };
            events.close(stop);
            let finish = events.finish(stop);
            wholeness::judge_finish(job, target, &answer.head, finish.as_ref(), Reason::Incomplete)
        }
        None => wholeness::judge_plain(job, target, &answer, &Value::Absent),
    };
    let has_failed = found.is_failure();
    if found.cause.reason.is_some() && found.cause != job.progress.cause {
        job.progress.add_billed((has_failed && (heard == Heard::Part || job.has_given_content())).into());
        job.progress.cause = found.cause;
        let state = if has_failed { State::Failed } else { State::Succeeded };
        report::correct(job, announced, state, has_failed.then_some(StoppedBy::UnsafeToRepeat));
    }
    // A plain answer stays readable, as an HTTP error's does.
    !(has_failed && is_stream)
}
