//! `fetch` cannot wait for the end of a slow or long answer, so a `generate` may have its outcome before that end is
//! seen. The end then corrects it.

use super::streaming::TRAILER_TIME;
use super::verdict::Heard;
use crate::policy::body::Shape;
use crate::policy::job::state::{answer::Delivery, phase::Relay, timers::Timer};
use crate::policy::job::turn::Turn;
use crate::policy::stream::Stop;
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Reason, State, StoppedBy};

impl Turn<'_> {
    /// A stream under the wrong `Content-Type` may begin after `fetch` has stopped waiting for its first bytes.
    pub fn follow_late_stream(&mut self, Relay { answer, events, .. }: &mut Relay) {
        let (Some(Shape::Stream(framing)), Some(watch)) = (answer.shape(), &mut answer.watch) else { return };
        let events = events.get_or_insert_with(|| self.event_stream(framing, &answer.head));
        let count = events.event_count();
        events.feed(&watch.take_bytes());
        if events.has_content() {
            self.job.delivery = Delivery::Content;
        }
        if !events.is_trailing() {
            self.job.timers.stop(Timer::Attempt);
        } else if events.event_count() != count {
            self.job.timers.set(Timer::Attempt, self.now.steady + TRAILER_TIME);
        }
    }

    /// The body has ended, or its last event has come.
    pub fn judge_late(&mut self, Relay { answer, outcome, events }: Relay) {
        let is_judged = self.job.plan.effect == Effect::Generate && answer.watch.is_some();
        if !is_judged || outcome.status.state != State::Succeeded {
            return self.close(true);
        }
        let is_stream = events.is_some();
        let (found, heard) = match events {
            Some(mut events) => {
                let stop = if answer.has_ended() { Stop::EndOfFile } else { Stop::Other };
                events.close(stop);
                self.judge_finish(&answer.head, events.finish(stop).as_ref(), Reason::Incomplete)
            }
            None => self.judge_plain(&answer, &Value::Absent),
        };
        let has_failed = found.is_failure();
        let is_billed = has_failed && (heard == Heard::Part || self.has_given_content());
        let progress = &mut self.job.progress;
        if found.cause.reason.is_some() && found.cause != progress.cause {
            progress.cause = found.cause;
            progress.possibly_billed = progress.possibly_billed.saturating_add(is_billed.into());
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
