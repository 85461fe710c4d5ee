//! The job has its outcome, and the rest of the body goes to the caller under the same deadline.

use super::verdict::Heard;
use crate::policy::body::Shape;
use crate::policy::job::protocol::News;
use crate::policy::job::state::answer::{Answer, WINDOW_BYTES};
use crate::policy::job::state::phase::{Phase, Relay};
use crate::policy::job::state::timers::Timer;
use crate::policy::job::turn::Turn;
use crate::policy::status::Outcome;
use crate::policy::stream::Stop;
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Reason, State, StoppedBy};
use std::time::Duration;

/// A plain body that its caller has left unread for this long gives its slot back.
const UNREAD_TIME: Duration = Duration::from_secs(1);
/// How long a stream may stay open after its last event, so that its connection can be used again.
const LINGER: Duration = Duration::from_millis(100);

impl Turn<'_> {
    pub fn relay(&mut self, mut answer: Answer, outcome: Outcome) {
        self.act(answer.release());
        if !answer.is_open() || self.job.interrupted.is_some() {
            return self.close(answer.is_whole());
        }
        self.act(answer.read());
        let lingers = answer.is_stream();
        self.enter(Phase::Relaying(Box::new(Relay { answer, outcome, events: None })));
        if lingers {
            self.job.timers.set(Timer::Attempt, self.now.steady + LINGER);
        }
    }

    pub fn on_relay_news(&mut self, mut relay: Box<Relay>, news: News) {
        relay.answer.note(&news);
        self.follow_late_stream(&mut relay);
        match news {
            News::Chunk { length, backlog, .. } => {
                self.act(relay.answer.release());
                if backlog.saturating_add(length) < WINDOW_BYTES {
                    return self.read_remainder(relay);
                }
                self.job.timers.set(Timer::Idle, self.now.steady + UNREAD_TIME);
                self.stay(Phase::Relaying(relay));
            }
            News::BodyEnded => self.judge_remainder(*relay),
            News::BodyCut => self.lose_remainder(*relay, Reason::Incomplete),
            _ => self.stay(Phase::Relaying(relay)),
        }
    }

    pub fn read_remainder(&mut self, mut relay: Box<Relay>) {
        self.job.timers.stop(Timer::Idle);
        self.act(relay.answer.read());
        self.stay(Phase::Relaying(relay));
    }

    pub fn on_relay_timeout(&mut self, relay: Box<Relay>, timer: Timer) {
        if timer != Timer::Idle {
            return self.lose_remainder(*relay, Reason::Timeout);
        }
        self.job.timers.stop(Timer::Idle);
        self.release_slot();
        self.stay(Phase::Relaying(relay));
    }

    /// The body was cut. A success that rested on it is corrected.
    pub fn lose_remainder(&mut self, Relay { answer, outcome, .. }: Relay, fault: Reason) {
        let is_by_caller = self.job.interrupted == Some(StoppedBy::Abort);
        if outcome.status.state == State::Succeeded && !answer.is_whole() && !is_by_caller {
            self.take_back(&outcome);
            let (effect, progress) = (self.job.plan.effect, &mut self.job.progress);
            progress.possibly_billed =
                progress.possibly_billed.saturating_add((effect == Effect::Generate).into());
            progress.cause.provider_code = None;
            progress.cause.reason = Some(if effect.changes_state() { Reason::Incomplete } else { fault });
            self.announce(if effect.changes_state() {
                self.outcome(State::Succeeded, None, None)
            } else {
                self.outcome(State::Failed, None, self.job.interrupted.or(Some(StoppedBy::UnsafeToRepeat)))
            });
        }
        self.close(answer.is_whole());
    }

    /// A stream under the wrong `Content-Type` may begin after `fetch` has stopped waiting for its first bytes.
    fn follow_late_stream(&self, Relay { answer, events, .. }: &mut Relay) {
        if let (Some(Shape::Stream(framing)), Some(watch)) = (answer.shape(), &mut answer.watch) {
            events.get_or_insert_with(|| self.event_stream(framing, &answer.head)).feed(&watch.take_bytes());
        }
    }

    /// A `generate` that was slow or long had its outcome before its end was seen.
    fn judge_remainder(&mut self, Relay { answer, outcome, events }: Relay) {
        if self.job.plan.effect != Effect::Generate
            || answer.watch.is_none()
            || outcome.status.state != State::Succeeded
        {
            return self.close(true);
        }
        let is_stream = events.is_some();
        let (found, heard) = match events {
            Some(mut events) => {
                events.close(Stop::EndOfFile);
                self.judge_finish(&answer.head, events.finish(Stop::EndOfFile).as_ref(), Reason::Incomplete)
            }
            None => self.judge_plain(&answer, &Value::Absent),
        };
        let (has_failed, progress) = (found.is_failure(), &mut self.job.progress);
        if found.cause.reason.is_some() && found.cause != progress.cause {
            progress.cause = found.cause;
            progress.possibly_billed = progress.possibly_billed.saturating_add((heard == Heard::Part).into());
            self.take_back(&outcome);
            self.announce(if has_failed {
                self.outcome(State::Failed, None, Some(StoppedBy::UnsafeToRepeat))
            } else {
                self.outcome(State::Succeeded, None, None)
            });
        }
        // A plain answer stays readable, as an HTTP error's does.
        self.close(!(has_failed && is_stream));
    }
}
