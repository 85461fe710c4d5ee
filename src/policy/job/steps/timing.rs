//! What the deadline and the timeouts make of a body that is on its way, in either direction.

use crate::policy::body::Shape;
use crate::policy::clock::Instant;
use crate::policy::job::state::answer::Answer;
use crate::policy::job::state::attempt::{Attempt, Content};
use crate::policy::job::state::evidence::ServersWord;
use crate::policy::job::state::phase::{Goal, Phase, Streaming};
use crate::policy::job::{state::timers::Timer, turn::Turn};
use crate::policy::outgoing::Timeout;
use crate::policy::plan::Mode;
use crate::policy::stream::{EventStream, Framing};
use crate::policy::vocabulary::Effect;
use std::time::Duration;

const IDLE: Duration = Duration::from_secs(60);
/// For a body that is often silent, and is lost if it is given up.
const LONG_IDLE: Duration = Duration::from_secs(300);

impl Turn<'_> {
    pub fn pause_deadline_for_body(&mut self) {
        let rival = self.job.race.rival.as_ref().map(|rival| &rival.phase);
        let is_arriving = rival.into_iter().chain([&self.job.phase]).any(|phase| self.is_arriving(phase));
        self.job.deadline.set_arriving(is_arriving, self.now.steady);
    }

    pub fn on_body_taken(&mut self, bytes: u64) {
        let since = match &self.job.phase {
            Phase::Preparing(_) => Instant::LONG_AGO,
            Phase::Sending(attempt) => attempt.sent_at,
            _ => return,
        };
        self.job.deadline.note_body_taken(bytes, since, self.now.steady);
        let ends_at = self.attempt_ends_at(since);
        if let Phase::Sending(attempt) = &mut self.job.phase {
            attempt.times_out_at = ends_at;
            self.job.timers.set(Timer::Attempt, ends_at);
        }
    }

    /// Whether all that is left is to ask for the result, or for the rest of it.
    pub fn is_resumable(&self) -> bool {
        let job = &*self.job;
        job.plan.options.resumable
            || job.reconnects.broken.is_some()
            || job.progress.evidence.doubt().is_some_and(|doubt| doubt.word == ServersWord::Working)
            || job.progress.operation.is_some()
    }

    pub fn attempt_ends_at(&self, sent_at: Instant) -> Instant {
        match self.job.plan.options.attempt_timeout {
            Some(timeout) => sent_at + timeout,
            None => self.leaving_time_to_look_up(self.deadline(), self.job.plan.limits.shortest()),
        }
    }

    /// Once its answer has begun, only limits that were given bound an attempt.
    pub fn lift_default_timeout(&self, attempt: &mut Attempt) {
        if self.job.plan.options.attempt_timeout.is_none() && self.job.deadline.is_default() {
            attempt.times_out_at =
                self.leaving_time_to_look_up(self.job.deadline.given(), self.job.plan.limits.given);
        }
    }

    /// What the next layer is told.
    pub fn timeout_of(&self, attempt: &Attempt) -> Timeout {
        let plan = &self.job.plan;
        let span = attempt.times_out_at.min(self.deadline()).since(attempt.sent_at);
        let bounds_body = plan.mode == Mode::Send && plan.options.attempt_timeout.is_some();
        if self.job.deadline.is_default() && !bounds_body {
            Timeout::Default(span)
        } else {
            Timeout::Given(span)
        }
    }

    /// When a read of this plain body that begins now has waited too long.
    pub fn stalls_at(&self, answer: &Answer) -> Instant {
        let plan = &self.job.plan;
        let can_resume = self.download_of(answer).is_some();
        if plan.limits.has_given() && !plan.guards_any_body && !can_resume {
            return Instant::NEVER;
        }
        let is_often_silent = plan.effect == Effect::Generate || Framing::of(&answer.head).is_some();
        self.idle_until(is_often_silent && !can_resume)
    }

    pub fn stream_stalls_at(&self, stream: &Streaming) -> Instant {
        self.idle_until(!stream.splicer.as_ref().is_some_and(|splicer| splicer.has_begun()))
    }

    fn idle_until(&self, is_patient: bool) -> Instant {
        self.now.steady
            + self.job.plan.options.idle_timeout.unwrap_or(if is_patient { LONG_IDLE } else { IDLE })
    }

    /// A look-up gets a quarter of the time left, not counting what was added for an upload.
    fn leaving_time_to_look_up(&self, deadline: Instant, allowed: Duration) -> Instant {
        if !self.job.plan.can_look_up() || deadline == Instant::NEVER {
            return deadline;
        }
        deadline - deadline.since(self.now.steady).min(allowed) / 4
    }

    /// What comes before the first content of a `generate` is still waiting.
    fn is_arriving(&self, phase: &Phase) -> bool {
        let has_content = match phase {
            Phase::Reading(reading) if reading.goal == Goal::Peek => return false,
            Phase::Reading(reading) => reading.attempt().is_none_or(|it| it.content == Content::Arrived),
            Phase::Streaming(stream) => stream.events.has_content(),
            Phase::Relaying(relay) => match relay.answer.shape() {
                Some(Shape::Blank | Shape::Unclear) => false,
                Some(Shape::Stream(_)) => relay.events.as_ref().is_some_and(EventStream::has_content),
                _ => true,
            },
            _ => return false,
        };
        has_content || self.job.plan.effect != Effect::Generate
    }
}
