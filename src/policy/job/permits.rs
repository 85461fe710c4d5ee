//! What a job holds of the client's own limits: a place in line, a slot, and a breaker's pass.

use super::stats::BreakerStatus;
use super::throttle::Throttle;
use super::{Action, Job, Shared, throttle};
use crate::policy::base::Instant;
use crate::policy::limits::pace::{Pace, TIMER_SLACK};
use crate::policy::limits::{BreakerState, Health, JobKey, LanePasses, Line, Target};
use rustc_hash::FxHashSet;
use std::time::Duration;

/// `maxConcurrent` and `rateLimit`.
#[derive(Default)]
pub struct Slots {
    holders: FxHashSet<JobKey>,
    /// Those that hold another, for a second attempt.
    second_holders: FxHashSet<JobKey>,
    /// The jobs in any line.
    pub waiting: FxHashSet<JobKey>,
    /// The line for a slot or for the rate limit.
    pub line: Line,
    pace: Pace,
}

impl Slots {
    pub fn in_use(&self) -> usize {
        self.holders.len() + self.second_holders.len()
    }

    pub fn pass_on(&mut self, from: JobKey, to: JobKey) {
        if self.holders.remove(&from) {
            self.holders.insert(to);
        }
    }
}

/// The lines that a job waits in.
#[derive(Default)]
pub struct Place {
    /// The one whose line it is in.
    pub throttle: Option<Throttle>,
    /// Set while it is in a line that a feature keeps.
    pub leave_other_line: Option<fn(&mut Job)>,
    /// For the request that is about to leave.
    pub passes: LanePasses,
    /// Each poll joins the back of its line. By their jobs' ages, those of long jobs would starve the rest.
    pub poll_ticket: Option<u64>,
    pub slot_line: SlotLinePlace,
    /// The coordinator of a wider limit could not be reached.
    pub is_under_local_limits: bool,
}

/// Each holds the job's ticket.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SlotLinePlace {
    #[default]
    Outside,
    InLine(u64),
    /// It keeps its ticket while it waits at a throttle.
    Away(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct BreakerPass {
    pub target: Target,
    pub round: u32,
}

pub fn is_in_slot_line(job: &Job) -> bool {
    matches!(job.place.slot_line, SlotLinePlace::InLine(_))
}

/// Whether one more request could leave now, with nobody in line passed over.
pub fn has_free_slot(job: &Job) -> bool {
    let (now, Shared { slots, protection, .. }) = (job.now.steady, &*job.shared);
    slots.line.is_empty()
        && slots.in_use() < protection.max_concurrent as usize
        && protection.rate.is_none_or(|rate| slots.pace.ready_at(now, rate, 0, Duration::ZERO) <= now)
}

/// Puts the job in line, and gives when to look again, if it may not go yet. `affordable_at` is when the limits for a
/// minute, if there are any, have room for it.
pub fn wait_for_slot(job: &mut Job, affordable_at: Option<Instant>) -> Option<Instant> {
    let (SlotLinePlace::InLine(ticket) | SlotLinePlace::Away(ticket)) = job.place.slot_line else {
        return None;
    };
    let (now, Shared { slots, protection, host, .. }) = (job.now.steady, &*job.shared);
    let ahead = slots.line.position(ticket);
    let ready_at = match protection.rate {
        _ if ahead >= (protection.max_concurrent as usize).saturating_sub(slots.in_use()) => Instant::NEVER,
        _ if ahead > 0 && affordable_at.is_some() => Instant::NEVER,
        Some(rate) => slots.pace.ready_at(now, rate, ahead, slack(job)),
        None => now,
    }
    .max(affordable_at.unwrap_or(now));
    let (until, waiter) = (throttle::next_look(now, ready_at, ahead, host)?, throttle::waiter(job, ticket));
    job.shared.slots.line.join(waiter);
    job.place.slot_line = SlotLinePlace::InLine(ticket);
    Some(until)
}

pub fn take_slot(job: &mut Job) {
    if let Some(rate) = job.shared.protection.rate {
        let slack = slack(job);
        job.shared.slots.pace.take(job.now.steady, rate, slack);
    }
    job.shared.slots.holders.insert(job.key);
}

pub fn take_second_slot(job: &mut Job) {
    take_slot(job);
    job.shared.slots.second_holders.insert(job.key);
}

pub fn release_second_slot(job: &mut Job) {
    if job.shared.slots.second_holders.remove(&job.key) {
        job.wake(job.shared.slots.line.head());
    }
}

pub fn release_slot(job: &mut Job) {
    release_second_slot(job);
    if job.shared.slots.holders.remove(&job.key) {
        job.wake(job.shared.slots.line.head());
    }
}

pub fn leave_slot_line(job: &mut Job) {
    if let SlotLinePlace::InLine(ticket) = job.place.slot_line {
        job.place.slot_line = SlotLinePlace::Away(ticket);
        job.shared.slots.line.leave(ticket);
        job.wake(job.shared.slots.line.head());
    }
}

pub fn leave_other_line(job: &mut Job) {
    if let Some(leave) = job.place.leave_other_line.take() {
        leave(job);
    }
}

pub fn leave_lines(job: &mut Job) {
    throttle::leave(job);
    leave_other_line(job);
    leave_slot_line(job);
    job.shared.slots.waiting.remove(&job.key);
}

/// All but its slot, which a body that is still arriving keeps.
pub fn give_back(job: &mut Job) {
    leave_lines(job);
    report_health(job, Health::Unclear);
    let other = job.branches.other.as_mut().and_then(|other| other.breaker.take());
    return_pass(job, other, Health::Unclear);
}

/// An attempt is on its way, so it is the one probe of a half-open breaker, or of a key that was set aside.
pub fn take_probes(job: &mut Job, target: Target) {
    let now = job.now.steady;
    if let Some(key) = job.shared.protection.endpoints.key_mut(target) {
        key.note_sent(now);
    }
    if let Some(rule) = job.shared.protection.breaker {
        let breaker = &mut throttle::origin(job, target).breaker;
        let (before, round) = (breaker.state(), breaker.enter(now + rule.lease()));
        job.branches.current.breaker = Some(BreakerPass { target, round });
        report_change(job, target, before);
    }
}

pub fn report_health(job: &mut Job, health: Health) {
    let pass = job.branches.current.breaker.take();
    return_pass(job, pass, health);
}

fn return_pass(job: &mut Job, pass: Option<BreakerPass>, health: Health) {
    if let (Some(BreakerPass { target, round }), Some(rule)) = (pass, job.shared.protection.breaker) {
        let now = job.now.steady;
        let breaker = &mut throttle::origin(job, target).breaker;
        let before = breaker.state();
        breaker.report(round, health, rule, now);
        report_change(job, target, before);
    }
}

fn report_change(job: &mut Job, target: Target, before: BreakerState) {
    let origin = throttle::origin(job, target);
    let state = origin.breaker.state();
    let change =
        (state != before).then(|| BreakerStatus { origin: origin.name.clone(), state, retry_at: None });
    job.act(change.map(Action::BreakerChanged));
}

fn slack(job: &Job) -> Duration {
    if is_in_slot_line(job) { TIMER_SLACK } else { Duration::ZERO }
}
