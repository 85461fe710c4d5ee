//! The gates before an attempt: the server's waits, the brakes, then the client's slots and rate.
//! A job passes through all of this again each time that it is woken.

use super::route::Choice;
use crate::policy::clock::Instant;
use crate::policy::job::state::place::SlotLinePlace;
use crate::policy::job::state::{phase::Phase, progress::Outlook, timers::Timer};
use crate::policy::job::turn::Turn;
use crate::policy::protect::answer_times::{AnswerTimes, Needs};
use crate::policy::protect::{endpoints::Target, lane::Width, line::Waiter, pace::TIMER_SLACK};
use crate::policy::vocabulary::{Reason, StatusPhase, StoppedBy};
use std::time::Duration;

impl Turn<'_> {
    pub fn admit(&mut self) {
        let now = self.now.steady;
        if self.time_left().is_zero() {
            return self.stop(self.why_out_of_time());
        }
        let mut choice = self.choose(now);
        if choice.refusal.is_none()
            && choice.ready_at >= self.deadline()
            && !self.job.progress.has_tried()
            && let Some(lane) = self.shared.lanes.get_mut(self.lane_key(Width::Resource, choice.target))
            && lane.cooldown.test_exhaustion(now)
        {
            choice = self.choose(now);
        }
        if let Some(why) =
            choice.refusal.or((choice.ready_at >= self.deadline()).then_some(StoppedBy::Deadline))
        {
            return self.stop_short_of(choice, why);
        }
        let Choice { target, ready_at, reason, .. } = choice;
        if self.job.place.slot_line == SlotLinePlace::Outside {
            self.job.place.slot_line = SlotLinePlace::Away(self.shared.next_serial());
        }
        if self.job.progress.routing.barred_until(target).is_some_and(|until| until > now) {
            // A wait of its own must not block a line.
            self.leave_brake();
            self.leave_slot_line();
            self.job.progress.cause.reason.get_or_insert(reason);
            self.job.progress.retry_at = Some(ready_at);
            self.wait(ready_at);
        } else if let Some(until) = self.saves_last_attempt_until(target) {
            self.leave_brake();
            self.leave_slot_line();
            self.wait(until);
        } else if let Some(until) = self.wait_at_brake(target) {
            self.leave_slot_line();
            self.wait(until);
        } else if self.must_consult() {
            self.leave_lines();
            self.consult(target);
        } else if self.job.plan.run_request.is_some() {
            // The run's own stream may hold the last slot.
            self.pass_brake(target);
            self.leave_lines();
            self.depart_if_connected(target);
        } else if let Some(until) = self.wait_for_slot() {
            self.wait(until);
        } else if self.should_give_way(target) {
            self.stop(StoppedBy::Deadline);
        } else {
            self.take_slot();
            self.pass_brake(target);
            self.leave_lines();
            self.job.place.slot_line = SlotLinePlace::Outside;
            self.depart_if_connected(target);
        }
    }

    pub fn leave_lines(&mut self) {
        self.leave_brake();
        self.leave_slot_line();
        self.shared.waiting.remove(&self.job.key);
    }

    pub fn is_in_slot_line(&self) -> bool {
        matches!(self.job.place.slot_line, SlotLinePlace::InLine(_))
    }

    pub fn waiter(&self, ticket: u64) -> Waiter {
        Waiter { ticket, job: self.job.key, deadline: self.deadline(), attempts: self.job.progress.attempts }
    }

    /// Whether one more request could leave now, with nobody in line passed over.
    pub fn has_free_slot(&self) -> bool {
        let (now, shared) = (self.now.steady, &*self.shared);
        shared.line.is_empty()
            && shared.slots_in_use() < shared.protection.max_concurrent as usize
            && shared
                .protection
                .rate
                .is_none_or(|rate| shared.pace.ready_at(now, rate, 0, Duration::ZERO) <= now)
    }

    pub fn take_second_slot(&mut self) {
        self.take_slot();
        self.shared.second_slots.insert(self.job.key);
    }

    pub fn release_second_slot(&mut self) {
        if self.shared.second_slots.remove(&self.job.key) {
            self.wake(self.shared.line.head());
        }
    }

    pub fn release_slot(&mut self) {
        self.release_second_slot();
        if self.shared.slots.remove(&self.job.key) {
            self.wake(self.shared.line.head());
        }
    }

    /// Ends the job without waiting for `choice`. An earlier attempt's cause is the better one, if there is one.
    fn stop_short_of(&mut self, choice: Choice, why: StoppedBy) {
        let progress = &mut self.job.progress;
        // A 401 that has been mended is no reason to sign in.
        if !progress.has_tried() && progress.evidence.doubt().is_none()
            || progress.outlook == Outlook::Renewable
        {
            progress.cause.reason = Some(choice.reason);
        }
        progress.retry_at = Some(choice.ready_at).filter(|at| *at < Instant::NEVER);
        self.stop(why);
    }

    fn wait_for_slot(&mut self) -> Option<Instant> {
        let (SlotLinePlace::InLine(ticket) | SlotLinePlace::Away(ticket)) = self.job.place.slot_line else {
            return None;
        };
        let (now, shared) = (self.now.steady, &*self.shared);
        let ahead = shared.line.position(ticket);
        let free = (shared.protection.max_concurrent as usize).saturating_sub(shared.slots_in_use());
        let ready_at = match shared.protection.rate {
            _ if ahead >= free => Instant::NEVER,
            Some(rate) => shared.pace.ready_at(now, rate, ahead, self.slack()),
            None => now,
        };
        let until = next_look(now, ready_at, ahead, shared.host.is_workers())?;
        let waiter = self.waiter(ticket);
        self.shared.line.join(waiter);
        self.job.place.slot_line = SlotLinePlace::InLine(ticket);
        Some(until)
    }

    fn take_slot(&mut self) {
        if let Some(rate) = self.shared.protection.rate {
            let slack = self.slack();
            self.shared.pace.take(self.now.steady, rate, slack);
        }
        self.shared.slots.insert(self.job.key);
    }

    fn slack(&self) -> Duration {
        if self.is_in_slot_line() { TIMER_SLACK } else { Duration::ZERO }
    }

    /// Whether the job has too little time left, and one that waits for its place has more. Unsent is a sure verdict,
    /// where a write that is cut off is in doubt.
    fn should_give_way(&mut self, target: Target) -> bool {
        let at_brake = self.brake_line().and_then(|line| line.latest_deadline());
        let latest = at_brake.max(self.shared.line.latest_deadline());
        let Some(rival) = latest.filter(|at| *at > self.deadline()) else { return false };
        let times = self.shared.answer_times.get(self.answer_times_key(target));
        let Some(Needs { usual, safe }) = times.and_then(AnswerTimes::needs) else { return false };
        let (left, rivals_left) = (self.time_left(), rival.since(self.now.steady));
        // A caller who allows less than is usual may know that this call is a quick one.
        usual < self.job.plan.limits.shortest() && (left < usual || left < safe && safe <= rivals_left)
    }

    fn wait(&mut self, until: Instant) {
        let waiting = &mut self.shared.waiting;
        if !waiting.contains(&self.job.key) && waiting.len() >= self.shared.protection.max_waiting as usize {
            if !self.job.progress.has_tried() {
                self.job.progress.cause.reason = Some(Reason::QueueFull);
            }
            return self.stop(StoppedBy::QueueFull);
        }
        waiting.insert(self.job.key);
        self.enter_until(Phase::Admitting, Timer::Wait, until);
        self.publish(StatusPhase::Waiting, self.job.progress.retry_at);
    }

    fn leave_slot_line(&mut self) {
        if let SlotLinePlace::InLine(ticket) = self.job.place.slot_line {
            self.job.place.slot_line = SlotLinePlace::Away(ticket);
            self.shared.line.leave(ticket);
            self.wake(self.shared.line.head());
        }
    }
}

/// When a waiter should look again, or `None` if it may go. Only the head of a line has a timer, and it wakes the next
/// as it leaves. Where no call may wake another each `polls`, the nearest most often.
pub fn next_look(now: Instant, ready_at: Instant, ahead: usize, polls: bool) -> Option<Instant> {
    if polls {
        (ready_at > now).then(|| ready_at.min(now + Duration::from_millis(5 + 2 * ahead as u64)))
    } else if ahead > 0 {
        Some(Instant::NEVER)
    } else {
        (ready_at > now).then_some(ready_at)
    }
}
