//! A lane's meters, for calls that are each given a time. The meters are told of a call only when its time has come.

use crate::policy::base::bounded_map::{Evictable, Worth};
use crate::policy::base::clock::Instant;
use crate::policy::http::wait::allowance::Unit;
use crate::policy::limits::fleet_link::{Charge, Metering, Report};
use crate::policy::limits::line::JobKey;
use crate::policy::limits::meter::{CallId, Meters, Sent};
use std::time::Duration;

/// A minute's allowance that is deep in debt fills in this time. A time cannot be taken back, so one wild header must not
/// put a call, and all that follow it, further off.
const LONGEST_REFILL: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Allowances {
    meters: Meters,
    /// The calls whose times have not come yet, in order.
    booked: Vec<Sent>,
}

impl Evictable for Allowances {
    const CAPACITY: usize = 512;

    fn worth(&self) -> Worth {
        match self {
            _ if !self.booked.is_empty() => Worth::High,
            _ if self.are_described() => Worth::Medium,
            _ => Worth::Low,
        }
    }
}

impl Allowances {
    /// When one more call may go. It passes none that is booked, so that short prompts do not starve a long one.
    pub fn ready_at(&mut self, now: Instant, charge: Charge, time_left: Duration) -> Instant {
        self.catch_up(now);
        let turn_at = self.booked.last().filter(|_| self.meters.is_pacing(now)).map_or(now, |last| last.at);
        let ready_at = self.meters.ready_behind(&self.booked, charge.demand).max(turn_at);
        // An estimate must not fail a call. If its own wait would use up its time, the server judges it.
        if ready_at.since(turn_at) > LONGEST_REFILL.min(time_left - time_left / 4) {
            turn_at
        } else {
            ready_at
        }
    }

    pub fn book(&mut self, now: Instant, at: Instant, charge: Charge) {
        self.booked.insert(self.booked.partition_point(|other| other.at <= at), sent(charge, at));
        self.catch_up(now);
    }

    pub fn hear(&mut self, report: &Report, metering: &Metering, now: Instant) {
        self.catch_up(now);
        let (sent_at, ended_at) = (now - report.sent_ago, now - report.ended_ago);
        // A report's ages leave out the time that it took to come, which would put its call after later ones.
        let call = sent(metering.charge, metering.booked_at.unwrap_or(sent_at).min(now));
        self.meters.note_sent_earlier(call);
        if let Some(is_accepted) = metering.accepted {
            self.meters.note_answer(call.id, call.at, is_accepted, &metering.readings);
        }
        if let Some(wait) = metering.limited_for {
            self.meters.note_limited(ended_at, sent_at, wait, metering.is_slow);
        }
    }

    /// Output is charged as it is written, after later calls have been given their times. Each isolate must watch that too.
    pub fn are_all_booked(&self) -> bool {
        self.are_described() && self.meters.allowances().all(|(unit, _)| unit != Unit::OutputTokens)
    }

    pub fn token_scale(&self) -> f64 {
        self.meters.token_scale()
    }

    fn are_described(&self) -> bool {
        self.meters.allowances().next().is_some()
    }

    fn catch_up(&mut self, now: Instant) {
        for Sent { id, at, demand } in self.booked.drain(..self.booked.partition_point(|call| call.at <= now))
        {
            self.meters.note_sent(id, at, demand);
        }
    }
}

fn sent(Charge { id, demand, .. }: Charge, at: Instant) -> Sent {
    Sent { id: CallId { job: JobKey(id.into()), attempt: 0 }, at, demand }
}
