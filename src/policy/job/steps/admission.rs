//! The gates before an attempt: the server's waits, the cool-down's pace, then the client's slots and rate.
//! A job passes through all of this again each time that it is woken.

use super::route::Choice;
use crate::policy::clock::Instant;
use crate::policy::job::state::place::{LanePlace, SlotLinePlace};
use crate::policy::job::state::{phase::Phase, progress::Outlook, timers::Timer};
use crate::policy::job::turn::Turn;
use crate::policy::protect::{endpoints::Target, pace::TIMER_SLACK};
use crate::policy::vocabulary::{Reason, StatusPhase, StoppedBy};
use std::time::Duration;

impl Turn<'_> {
    pub fn admit(&mut self) {
        let now = self.now.steady;
        if self.time_left().is_zero() {
            return self.stop(StoppedBy::Deadline);
        }
        let choice = self.choose(now);
        if let Some(why) =
            choice.refusal.or((choice.ready_at >= self.deadline()).then_some(StoppedBy::Deadline))
        {
            return self.stop_short_of(choice, why);
        }
        let Choice { target, ready_at, reason, .. } = choice;
        if let Some(until) = self.wait_for_lane(target, ready_at) {
            self.leave_slot_line();
            self.job.progress.cause.reason.get_or_insert(reason);
            self.job.progress.retry_at = Some(ready_at).filter(|at| *at > now);
            self.wait(until);
        } else if self.must_consult() {
            self.leave_lines();
            self.consult(target);
        } else if let Some(until) = self.wait_for_slot() {
            self.wait(until);
        } else {
            self.leave_lines();
            (self.job.place.lane, self.job.place.slot_line) = Default::default();
            self.depart_if_connected(target);
        }
    }

    pub fn leave_lines(&mut self) {
        self.leave_lane_line();
        self.leave_slot_line();
        self.shared.waiting.remove(&self.job.key);
    }

    pub fn release_slot(&mut self) {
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

    /// When to look again, if the job may not go yet. The oldest job goes first, so that none starves.
    fn wait_for_lane(&mut self, target: Target, ready_at: Instant) -> Option<Instant> {
        let (now, key, job, polls) =
            (self.now.steady, self.lane_key(target), self.job.key, self.shared.host.is_workers());
        match self.job.place.lane {
            LanePlace::Through(lane) if lane == key && ready_at <= now => return None,
            LanePlace::InLine(lane) if lane == key => {}
            _ => self.leave_lane(),
        }
        let Some(lane) = self.lane(key).filter(|lane| ready_at <= now.max(lane.cooldown.hold_until())) else {
            // A wait of its own must not block the line.
            self.leave_lane();
            return (ready_at > now).then_some(ready_at);
        };
        let ahead = lane.line.position(job.0);
        if let Some(until) = next_look(now, lane.cooldown.ready_at(now, ahead), ahead, polls) {
            lane.line.join(job.0, job);
            self.job.place.lane = LanePlace::InLine(key);
            return Some(until);
        }
        lane.cooldown.release(now, !lane.line.is_empty());
        self.leave_lane();
        self.job.place.lane = LanePlace::Through(key);
        None
    }

    fn wait_for_slot(&mut self) -> Option<Instant> {
        let (now, shared) = (self.now.steady, &mut *self.shared);
        let (ticket, slack) = match self.job.place.slot_line {
            SlotLinePlace::InLine(ticket) => (ticket, TIMER_SLACK),
            SlotLinePlace::Away(ticket) => (ticket, Duration::ZERO),
            SlotLinePlace::Outside => (shared.next_serial(), Duration::ZERO),
        };
        let ahead = shared.line.position(ticket);
        let free = (shared.protection.max_concurrent as usize).saturating_sub(shared.slots.len());
        let ready_at = match shared.protection.rate {
            _ if ahead >= free => Instant::NEVER,
            Some(rate) => shared.pace.ready_at(now, rate, ahead, slack),
            None => now,
        };
        let until = next_look(now, ready_at, ahead, shared.host.is_workers());
        if until.is_some() {
            shared.line.join(ticket, self.job.key);
            self.job.place.slot_line = SlotLinePlace::InLine(ticket);
        } else {
            if let Some(rate) = shared.protection.rate {
                shared.pace.take(now, rate, slack);
            }
            shared.slots.insert(self.job.key);
        }
        until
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

    fn leave_lane(&mut self) {
        self.leave_lane_line();
        self.job.place.lane = LanePlace::Outside;
    }

    fn leave_lane_line(&mut self) {
        let LanePlace::InLine(key) = self.job.place.lane else { return };
        self.job.place.lane = LanePlace::Outside;
        let Some(lane) = self.shared.lanes.get_mut(key) else { return };
        lane.line.leave(self.job.key.0);
        let head = lane.line.head();
        self.wake(head);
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
fn next_look(now: Instant, ready_at: Instant, ahead: usize, polls: bool) -> Option<Instant> {
    if polls {
        (ready_at > now).then(|| ready_at.min(now + Duration::from_millis(5 + 2 * ahead as u64)))
    } else if ahead > 0 {
        Some(Instant::NEVER)
    } else {
        (ready_at > now).then_some(ready_at)
    }
}
