//! When an accepted job is next polled, and when to give that up. It is never sent again, and a failed poll is no verdict.

use crate::policy::classify::Head;
use crate::policy::clock::Instant;
use crate::policy::job::state::attempt::{InquirySeries, Topic};
use crate::policy::job::state::phase::{Phase, Purpose};
use crate::policy::job::{state::timers::Timer, turn::Turn};
use crate::policy::poll::Subject;
use crate::policy::status::Cause;
use crate::policy::url::Url;
use crate::policy::vocabulary::{StatusPhase, StoppedBy};
use crate::policy::wait::retry_after;
use std::time::Duration;

impl Turn<'_> {
    pub fn poll(&mut self, url: Url) {
        // The server may have named its wait to an earlier call.
        let wait =
            self.job.progress.operation.as_ref().map(|operation| operation.not_before.since(self.now.steady));
        if wait > Some(Duration::ZERO) {
            return self.wait_to_poll(wait, Duration::ZERO);
        }
        let target = self.choose(self.now.steady).target;
        self.release_slot();
        self.job.place.poll_ticket.get_or_insert_with(|| self.shared.next_serial());
        let held_until = self.wait_at_brake(target);
        self.publish(StatusPhase::Accepted, None);
        if let Some(until) = held_until {
            return self.enter_until(Phase::AdmittingPoll, Timer::Wait, until);
        }
        self.pass_brake(target);
        self.leave_brake();
        self.job.place.poll_ticket = None;
        self.depart(target, Purpose::LookUp(Some(url), InquirySeries::new(Topic::Poll, self.now.steady)));
    }

    pub fn wait_to_poll(&mut self, servers_wait: Option<Duration>, at_least: Duration) {
        let (now, deadline, job) = (self.now.steady, self.deadline(), &mut *self.job);
        let gap = job.progress.operation.as_ref().map(|operation| operation.gap(now)).unwrap_or_default();
        let at = match servers_wait.filter(|wait| !wait.is_zero()) {
            Some(wait) => now + wait,
            None => job.lookups.before_deadline(now + gap.max(at_least), now, deadline),
        };
        if let Some(operation) = &mut job.progress.operation {
            operation.not_before = now + servers_wait.unwrap_or_default();
        }
        if servers_wait.is_some() && at >= deadline {
            job.progress.retry_at = Some(at);
            return self.stop(StoppedBy::Deadline);
        }
        self.publish(StatusPhase::Accepted, None);
        self.enter_until(Phase::BetweenLookups, Timer::Wait, at);
    }

    pub fn on_running(&mut self, head: &Head, done: Option<f64>, cause: Cause) {
        let progress = &mut self.job.progress;
        if let Some(operation) = &mut progress.operation {
            (operation.progress, operation.dead_ends) = (done.or(operation.progress), 0);
            // What says "not yet" with a 202 may say no more when it is done.
            if head.status == 202 && operation.subject == Subject::Monitor {
                operation.subject = Subject::Either;
            }
        }
        progress.cause = cause;
        progress.evidence.note_working(true);
        self.job.lookups.start_afresh();
        self.wait_to_poll(retry_after(&head.headers, self.calendar()), Duration::ZERO);
    }

    /// The server may well be working still.
    pub fn on_failed_poll(&mut self, cause: Cause, wait: Option<Duration>) {
        let (now, job) = (self.now.steady, &mut *self.job);
        job.progress.cause = cause;
        job.lookups.note(None);
        if self.deadline() == Instant::NEVER && self.job.lookups.lead_nowhere() {
            self.job.progress.evidence.note_working(false);
            return self.stop(StoppedBy::UnsafeToRepeat);
        }
        let job = &mut *self.job;
        let backed_off = job.lookups.backed_off(&job.plan.options.backoff, now, &mut job.rng);
        self.wait_to_poll(wait, backed_off.since(now));
    }

    /// A new job may be unknown to a replica for a moment, so it takes several to give up.
    pub fn on_dead_end(&mut self, cause: Cause) {
        let progress = &mut self.job.progress;
        progress.evidence.note_working(false);
        let dead_ends = progress.operation.as_mut().map_or(u32::MAX, |operation| {
            operation.dead_ends += 1;
            operation.dead_ends
        });
        if dead_ends < self.job.plan.options.max_attempts {
            return self.on_failed_poll(cause, None);
        }
        progress.cause = cause;
        self.stop(StoppedBy::NotRetryable);
    }
}
