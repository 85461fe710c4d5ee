//! A call's one question to the fleet's coordinator.

use crate::policy::clock::Instant;
use crate::policy::job::protocol::Action;
use crate::policy::job::state::{phase::Phase, place::FleetPlace, timers::Timer};
use crate::policy::job::turn::Turn;
use crate::policy::protect::endpoints::Target;
use crate::policy::protect::fleet_link::{Grant, PATIENCE, Question};
use crate::policy::vocabulary::{Reason, StatusPhase, StoppedBy};

impl Turn<'_> {
    pub fn must_consult(&self) -> bool {
        self.shared.protection.has_fleet && self.job.place.fleet == FleetPlace::NotAsked
    }

    pub fn consult(&mut self, target: Target) {
        let (now, left) = (self.now.steady, self.time_left());
        let question = Question {
            origin: self.origin_name(target).into(),
            lane: self.fleet_lane(target),
            time_left: Some(left),
            reports: self.shared.fleet.take_reports(now),
        };
        self.act(Action::Consult(question));
        self.enter_until(Phase::Consulting(target), Timer::Attempt, now + PATIENCE.min(left / 2));
    }

    pub fn fleet_lane(&self, target: Target) -> u32 {
        self.job.caller.lane.for_fleet(self.origin_name(target), target) as u32
    }

    pub fn on_grant(&mut self, target: Target, grant: Option<Grant>) {
        let Some(Grant { wait, ticket, reason, refused }) = grant else {
            self.job.place.fleet = FleetPlace::Unreachable;
            return self.admit();
        };
        self.job.place.fleet = FleetPlace::Granted { ticket };
        self.job.progress.cause.reason = self.job.progress.cause.reason.or(reason);
        let at = self.now.steady + wait;
        if refused || at >= self.deadline() {
            if reason == Some(Reason::CircuitOpen) && self.has_standby(target, at) {
                return self.admit();
            }
            self.job.progress.retry_at = Some(at);
            self.stop(match reason {
                Some(Reason::CircuitOpen) => StoppedBy::CircuitOpen,
                Some(Reason::QueueFull) => StoppedBy::QueueFull,
                _ => StoppedBy::Deadline,
            });
        } else if wait.is_zero() {
            self.admit();
        } else {
            self.enter_until(Phase::Backoff, Timer::Wait, at);
            self.publish(StatusPhase::Waiting, Some(at));
        }
    }

    /// Whether another endpoint can take a job whose own is shut `until` then.
    fn has_standby(&mut self, shut: Target, until: Instant) -> bool {
        self.job.progress.routing.note_failure(Target { key: None, ..shut }, until);
        let choice = self.choose(self.now.steady);
        choice.target.endpoint != shut.endpoint && choice.refusal.is_none()
    }
}
