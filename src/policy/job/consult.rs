//! A call's one question to the fleet coordinator.

use super::{Action, Stage, Turn};
use crate::policy::clock::Ms;
use crate::policy::protect::{endpoints::Target, fleet_link::PATIENCE};
use crate::policy::value::Value;
use crate::policy::vocabulary::{Phase, Reason, StoppedBy};

#[derive(Default)]
pub struct Standing {
    /// The target that was asked about.
    asked: Option<Target>,
    pub unreachable: bool,
    pub ticket: f64,
}

impl Turn<'_> {
    /// Whether the job must now wait for the coordinator.
    pub(super) fn consult_fleet(&mut self, target: Target) -> bool {
        if !self.client.protection.has_fleet || self.job.fleet.asked.is_some() {
            return false;
        }
        self.job.fleet.asked = Some(target);
        let (origin, lane, time_left) =
            (self.origin_name(target).clone(), self.lane_key(target), self.time_left());
        let question = self.client.fleet.ask(origin, lane as u32, time_left);
        self.act(Action::Consult(question));
        self.enter(Stage::Consulting, self.now.steady + PATIENCE.min(time_left / 2.0));
        true
    }

    /// A grant is `{ waitMs, ticket?, reason?, refused? }`. A refusal's `waitMs` is when to come back, or 0.
    pub(super) fn on_grant(&mut self, grant: &Value) {
        self.act(Action::Abandon);
        let wait = grant.get("waitMs").number().filter(|wait| *wait >= 0.0);
        (self.job.fleet.unreachable, self.job.fleet.ticket) = (wait.is_none(), grant.number_of("ticket"));
        let at = self.now.steady + wait.unwrap_or(0.0);
        let reason = Reason::parse(grant.text_of("reason"));
        self.job.cause.reason = self.job.cause.reason.or(reason);
        if grant.is_true("refused") || at >= self.deadline() {
            if reason == Some(Reason::CircuitOpen) && self.has_standby(at) {
                return self.admit();
            }
            self.job.retry_at = Some(at);
            self.stop(match reason {
                Some(Reason::CircuitOpen) => StoppedBy::CircuitOpen,
                Some(Reason::QueueFull) => StoppedBy::QueueFull,
                _ => StoppedBy::Deadline,
            });
        } else if at > self.now.steady {
            self.enter(Stage::Sleeping, at);
            self.publish(Phase::Waiting, Some(at));
        } else {
            self.admit();
        }
    }

    /// Whether another endpoint can take a job whose own is shut `until` then.
    fn has_standby(&mut self, until: Ms) -> bool {
        let (now, shut) = (self.now.steady, self.job.fleet.asked.unwrap_or_default().endpoint);
        self.job.routing.note_failure(Target { endpoint: shut, key: None }, until);
        let choice = self.choose(now);
        choice.target.endpoint != shut && choice.refusal.is_none()
    }
}
