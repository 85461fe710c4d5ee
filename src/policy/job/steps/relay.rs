//! The job has its outcome, and the rest of the body goes to the caller under the same deadline.

use crate::policy::job::protocol::News;
use crate::policy::job::state::answer::{Answer, WINDOW_BYTES};
use crate::policy::job::state::evidence::Evidence;
use crate::policy::job::state::phase::{Phase, Relay};
use crate::policy::job::state::{reconnects::Body, timers::Timer};
use crate::policy::job::turn::Turn;
use crate::policy::status::Outcome;
use crate::policy::stream::{EventStream, Stop};
use crate::policy::vocabulary::{Effect, Reason, State, StatusPhase, StoppedBy};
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
        let (lingers, stalls_at) = (answer.is_stream(), self.stalls_at(&answer));
        self.enter(Phase::Relaying(Box::new(Relay { answer, outcome, events: None })));
        self.job.timers.set(Timer::Wait, stalls_at);
        if lingers {
            self.job.timers.set(Timer::Attempt, self.now.steady + LINGER);
        }
    }

    pub fn on_relay_news(&mut self, mut relay: Box<Relay>, news: News) {
        relay.answer.note(&news);
        self.follow_late_stream(&mut relay);
        match news {
            _ if relay.events.as_ref().is_some_and(EventStream::has_ended) => {
                self.act(relay.answer.release());
                self.judge_late(*relay);
            }
            News::Chunk { .. } if !relay.answer.is_sound() => self.lose_remainder(*relay, Reason::Incomplete),
            News::Chunk { length, backlog, .. } => {
                self.act(relay.answer.release());
                if backlog.saturating_add(length) < WINDOW_BYTES {
                    return self.read_remainder(relay);
                }
                self.job.timers.stop(Timer::Wait);
                self.job.timers.set(Timer::Idle, self.now.steady + UNREAD_TIME);
                self.stay(Phase::Relaying(relay));
            }
            News::BodyEnded if relay.outcome.status.phase == Some(StatusPhase::Streaming) => {
                self.judge_commit(*relay)
            }
            News::BodyEnded if relay.answer.has_ended() => self.judge_late(*relay),
            News::BodyEnded | News::BodyCut => self.resume_or_lose(relay, Reason::Incomplete),
            _ => self.stay(Phase::Relaying(relay)),
        }
    }

    pub fn read_remainder(&mut self, mut relay: Box<Relay>) {
        self.job.timers.stop(Timer::Idle);
        if let Some(read) = relay.answer.read() {
            self.act(read);
            self.job.timers.set(Timer::Wait, self.stalls_at(&relay.answer));
        }
        self.stay(Phase::Relaying(relay));
    }

    pub fn on_relay_timeout(&mut self, relay: Box<Relay>, timer: Timer) {
        if timer == Timer::Wait {
            return self.resume_or_lose(relay, Reason::Timeout);
        } else if timer != Timer::Idle {
            return self.lose_remainder(*relay, Reason::Timeout);
        }
        self.job.timers.stop(Timer::Idle);
        self.release_slot();
        self.stay(Phase::Relaying(relay));
    }

    fn resume_or_lose(&mut self, relay: Box<Relay>, fault: Reason) {
        if let Err(Body::Relayed(relay)) = self.resume_download(Body::Relayed(relay), fault) {
            self.lose_remainder(*relay, fault);
        }
    }

    fn judge_commit(&mut self, Relay { answer, outcome, .. }: Relay) {
        self.take_back(&outcome);
        if answer.has_ended() {
            self.job.progress.evidence = Evidence::Applied;
            self.remember(None);
            self.announce(self.outcome(State::Succeeded, None, None));
        } else {
            self.job.progress.cause.reason = Some(Reason::Incomplete);
            self.announce(self.outcome(
                State::Unknown,
                None,
                self.job.interrupted.or(Some(StoppedBy::UnsafeToRepeat)),
            ));
        }
        self.close(answer.has_ended());
    }

    /// The body was cut. A success that rested on it is corrected.
    pub fn lose_remainder(&mut self, relay: Relay, fault: Reason) {
        if relay.outcome.status.phase == Some(StatusPhase::Streaming) {
            return self.judge_commit(relay);
        } else if relay.events.as_ref().is_some_and(|events| events.finish(Stop::Other).is_some()) {
            return self.judge_late(relay);
        }
        let Relay { answer, outcome, .. } = relay;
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
}
