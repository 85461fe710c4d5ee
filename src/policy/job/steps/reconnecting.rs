//! Asks for the rest of a body that was cut or has stalled. It is a GET, so it can start nothing, and it is no attempt.

use crate::policy::classify::{Assessment, Head};
use crate::policy::job::protocol::{Action, AttemptId, Graft};
use crate::policy::job::shared::groups::Offer;
use crate::policy::job::state::attempt::{InquirySeries, Topic};
use crate::policy::job::state::phase::{Phase, Purpose};
use crate::policy::job::state::reconnects::{Body, Broken};
use crate::policy::job::{state::timers::Timer, turn::Turn};
use crate::policy::probe::PROBE_EVERY;
use crate::policy::value::Value;
use crate::policy::vocabulary::StatusPhase;
use std::time::Duration;

/// Whether the connection that has ended brought anything new.
#[derive(PartialEq)]
pub enum Yield {
    Something,
    Nothing,
}

impl Turn<'_> {
    pub fn may_reconnect(&self) -> bool {
        self.job.interrupted.is_none() && !self.has_rival() && self.job.plan.round.is_none()
    }

    pub fn suspend(&mut self, mut broken: Broken, brought: Yield) {
        let id = broken.body.answer().id;
        self.act(broken.body.answer().abandon());
        // A later call with the id could not follow the body to another connection.
        if self.led_group().is_some_and(|group| matches!(group.offer, Offer::Open(_))) {
            self.set_offer(Offer::Taken(id));
        }
        if self.job.deadline.is_paused() {
            self.job.deadline.renew(self.now.steady);
        }
        let is_again = broken.body.answer().was_reopened();
        self.job.reconnects.broken = Some(broken);
        if is_again && brought == Yield::Nothing {
            return self.on_fruitless_reconnect(None);
        }
        (self.job.reconnects.fruitless, self.job.reconnects.delays) = Default::default();
        self.wait_to_reconnect(Duration::ZERO);
    }

    pub fn reconnect(&mut self) {
        let Some(broken) = &self.job.reconnects.broken else { return self.recover() };
        let series = InquirySeries::new(Topic::Reconnect, self.now.steady);
        let purpose = Purpose::LookUp(Some(broken.sequel.url.clone()), series);
        self.depart(self.job.progress.last_target.unwrap_or_default(), purpose);
    }

    pub fn on_reconnect_headers(&mut self, request: AttemptId, head: &Head) {
        if head.status >= 400 && head.status != 416 {
            self.act(Action::Abandon(request));
            let found = Assessment::of_answer(head, &Value::Absent, false, self.context());
            let is_passing = found.cause.reason.is_some_and(|reason| reason.is_transient());
            return if is_passing {
                self.on_fruitless_reconnect(found.wait)
            } else {
                self.give_up_reconnecting()
            };
        }
        let Some(mut broken) = self.job.reconnects.broken.take() else { return self.recover() };
        let graft = Graft { request, onto: broken.body.answer().id, held: None };
        match broken.body {
            Body::Stream(stream) => self.rejoin_stream(stream, graft, head, broken.fault),
            _ => self.rejoin_download(broken, graft, head),
        }
    }

    pub fn on_fruitless_reconnect(&mut self, servers_wait: Option<Duration>) {
        if self.shared.says_offline && servers_wait.is_none() {
            return self.wait_to_reconnect(PROBE_EVERY);
        }
        let (left, job) = (self.time_left(), &mut *self.job);
        let (reconnects, options) = (&mut job.reconnects, &job.plan.options);
        reconnects.fruitless += 1;
        let spent = match &reconnects.broken {
            Some(Broken { body: Body::Stream(_), .. }) => reconnects.fruitless,
            // A download may start again instead, and the two must not multiply.
            _ => {
                job.progress.attempts = job.progress.attempts.saturating_add(1).min(options.max_attempts);
                job.progress.attempts
            }
        };
        let wait = match servers_wait {
            Some(wait) => options.backoff.pad(wait, left, &mut job.rng),
            None => reconnects.delays.next(&options.backoff, &mut job.rng),
        };
        if let Some(wait) = servers_wait {
            let target = job.progress.last_target.unwrap_or_default();
            job.progress.routing.note_failure(target, self.now.steady + wait);
        }
        if spent >= options.max_attempts { self.give_up_reconnecting() } else { self.wait_to_reconnect(wait) }
    }

    /// The body ends as it would have with no reconnect.
    pub fn give_up_reconnecting(&mut self) {
        match self.job.reconnects.broken.take() {
            Some(broken) => self.end_broken(broken),
            None => self.recover(),
        }
    }

    pub fn end_broken(&mut self, Broken { body, fault, .. }: Broken) {
        match body {
            Body::Stream(stream) => self.end_stream(*stream, fault),
            Body::Held(mut reading) => {
                reading.fault = Some(fault);
                self.inspect(reading);
            }
            Body::Relayed(relay) => self.lose_remainder(*relay, fault),
        }
    }

    /// The phase that a reconnect interrupted, or else this one.
    pub fn unsuspend(&mut self, phase: Phase) -> Phase {
        let Some(Broken { mut body, fault, .. }) = self.job.reconnects.broken.take() else { return phase };
        if let Body::Held(reading) = &mut body {
            reading.fault = Some(fault);
        }
        body.into_phase()
    }

    fn wait_to_reconnect(&mut self, wait: Duration) {
        let Some(Broken { body, .. }) = &self.job.reconnects.broken else { return self.recover() };
        let asked = if let Body::Stream(stream) = body {
            stream.splicer.as_ref().and_then(|it| it.retry)
        } else {
            None
        };
        let (wait, has_outcome) = (wait.max(asked.unwrap_or_default()), matches!(body, Body::Relayed(_)));
        if self.job.plan.may_subscribe && matches!(body, Body::Stream(_)) {
            self.job.deadline.renew(self.now.steady + wait);
        }
        if wait >= self.time_left() {
            return self.give_up_reconnecting();
        }
        if !has_outcome {
            self.publish(StatusPhase::Reconnecting, Some(self.now.steady + wait));
        }
        self.enter_until(Phase::Reconnecting, Timer::Wait, self.now.steady + wait);
    }
}
