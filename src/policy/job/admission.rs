//! The gates before an attempt: the server's waits, the cool-down's pace, then the client's slots and rate.
//! A job passes through all of this again each time that it is woken.

use super::route::Choice;
use super::{Action, JobKey, Stage, Turn};
use crate::policy::clock::{Ms, NEVER};
use crate::policy::protect::{endpoints::Target, pace::TIMER_SLACK};
use crate::policy::vocabulary::{Phase, Reason, StoppedBy};

/// What a job holds, or waits in.
#[derive(Default)]
pub struct Place {
    waiting: bool,
    lane_line: Option<u64>,
    /// The lane whose pace has let it through.
    paced: Option<u64>,
    /// It keeps its ticket for a slot while a cool-down calls it away.
    ticket: Option<u64>,
    in_slot_line: bool,
    has_slot: bool,
}

impl Turn<'_> {
    pub(super) fn admit(&mut self) {
        let now = self.now.steady;
        if self.time_left() <= 0.0 {
            return self.stop(StoppedBy::Deadline);
        }
        let choice = self.choose(now);
        if let Some(stopped_by) =
            choice.refusal.or((choice.ready_at >= self.deadline()).then_some(StoppedBy::Deadline))
        {
            return self.stop_short_of(choice, stopped_by);
        }
        let Choice { target, ready_at, reason, .. } = choice;
        if ready_at > now {
            self.job.place.paced = None;
        }
        if let Some(until) = self.wait_for_lane(target, ready_at) {
            self.leave_slot_line();
            self.job.cause.reason.get_or_insert(reason);
            self.job.retry_at = Some(ready_at).filter(|at| *at > now);
            self.wait(until);
        } else if self.consult_fleet(target) {
            self.leave_lines();
        } else if let Some(until) = self.wait_for_slot() {
            self.wait(until);
        } else {
            self.leave_lines();
            (self.job.place.paced, self.job.place.ticket) = (None, None);
            self.send(target);
        }
    }

    /// Ends the job without waiting for `choice`. An earlier attempt's cause is the better one, if there is one.
    pub(super) fn stop_short_of(&mut self, choice: Choice, stopped_by: StoppedBy) {
        if self.job.attempt.number == 0 && self.job.doubt.is_none() {
            self.job.cause.reason = Some(choice.reason);
        }
        self.job.retry_at = Some(choice.ready_at).filter(|at| *at < NEVER);
        self.stop(stopped_by);
    }

    /// When to look again, if the job may not go yet. The oldest job goes first, so that none starves.
    fn wait_for_lane(&mut self, target: Target, ready_at: Ms) -> Option<Ms> {
        let (now, key, serial, job) = (self.now.steady, self.lane_key(target), self.job.serial, self.job.key);
        if self.job.place.paced == Some(key) {
            return None;
        }
        if self.job.place.lane_line != Some(key) {
            self.leave_lane_line();
        }
        let is_workers = self.client.host.is_workers;
        let Some(lane) = self.lane(target).filter(|lane| ready_at <= now.max(lane.cooldown.hold_until()))
        else {
            // A wait of its own must not block the line.
            self.leave_lane_line();
            return (ready_at > now).then_some(ready_at);
        };
        let ahead = lane.line.position(serial);
        if let Some(until) = turn(now, lane.cooldown.ready_at(now, ahead), ahead, is_workers) {
            lane.line.join(serial, job);
            self.job.place.lane_line = Some(key);
            return Some(until);
        }
        lane.cooldown.release(now, !lane.line.is_empty());
        self.job.place.paced = Some(key);
        self.leave_lane_line();
        None
    }

    fn wait_for_slot(&mut self) -> Option<Ms> {
        let (now, client) = (self.now.steady, &mut *self.client);
        let ticket = *self.job.place.ticket.get_or_insert_with(|| client.next_ticket());
        let ahead = client.line.position(ticket);
        let free = client.protection.max_concurrent.saturating_sub(client.slots_in_use) as usize;
        let slack = if self.job.place.in_slot_line { TIMER_SLACK } else { 0.0 };
        let ready_at = match client.protection.rate {
            _ if ahead >= free => NEVER,
            Some(rate) => client.pace.ready_at(now, rate, ahead, slack),
            None => now,
        };
        let until = turn(now, ready_at, ahead, client.host.is_workers);
        if until.is_some() {
            client.line.join(ticket, self.job.key);
            self.job.place.in_slot_line = true;
        } else {
            if let Some(rate) = client.protection.rate {
                client.pace.take(now, rate, slack);
            }
            client.slots_in_use += 1;
            self.job.place.has_slot = true;
        }
        until
    }

    fn wait(&mut self, until: Ms) {
        if !self.job.place.waiting {
            if self.client.waiting >= self.client.protection.max_waiting {
                if self.job.attempt.number == 0 {
                    self.job.cause.reason = Some(Reason::QueueFull);
                }
                return self.stop(StoppedBy::QueueFull);
            }
            self.job.place.waiting = true;
            self.client.waiting += 1;
        }
        self.enter(Stage::Admitting, until);
        self.publish(Phase::Waiting, self.job.retry_at);
    }

    pub(super) fn leave_lines(&mut self) {
        self.leave_lane_line();
        self.leave_slot_line();
        self.client.waiting -= u32::from(core::mem::take(&mut self.job.place.waiting));
    }

    pub(super) fn release_slot(&mut self) {
        if core::mem::take(&mut self.job.place.has_slot) {
            self.client.slots_in_use -= 1;
            self.wake(self.client.line.head());
        }
    }

    fn leave_lane_line(&mut self) {
        if let Some(lane) = self.job.place.lane_line.take().and_then(|key| self.client.lanes.get(key)) {
            lane.line.leave(self.job.serial);
            let head = lane.line.head();
            self.wake(head);
        }
    }

    fn leave_slot_line(&mut self) {
        if let (true, Some(ticket)) =
            (core::mem::take(&mut self.job.place.in_slot_line), self.job.place.ticket)
        {
            self.client.line.leave(ticket);
            self.wake(self.client.line.head());
        }
    }

    fn wake(&mut self, job: Option<JobKey>) {
        if let Some(job) = job.filter(|_| !self.client.host.is_workers) {
            self.act(Action::Wake(job));
        }
    }
}

/// When a waiter should look again, or `None` if it may go. Elsewhere only the head of a line has a timer, and it
/// wakes the next as it leaves. On Workers no call may wake another, so each looks for itself, the nearest most often.
fn turn(now: Ms, ready_at: Ms, ahead: usize, is_workers: bool) -> Option<Ms> {
    if is_workers {
        (ready_at > now).then(|| ready_at.min(now + 5.0 + 2.0 * ahead as f64))
    } else if ahead > 0 {
        Some(NEVER)
    } else {
        (ready_at > now).then_some(ready_at)
    }
}
