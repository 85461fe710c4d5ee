//! `rateLimit`'s `perMinute` and `tokensPerMinute`, which are for the whole client. Jobs wait for them in the line for a slot.

use super::{demand, meters};
use crate::policy::base::{Cause, Instant, Reason, StoppedBy};
use crate::policy::http::Unit;
use crate::policy::job::{Job, Step, stop};
use crate::policy::limits::{Meters, Target};

/// Ends a job whose `cost` no wait makes room for.
pub fn check_cost(job: &mut Job) -> Step<()> {
    let cost = job.plan.options.cost.filter(|_| job.plan.run_request.is_none());
    let per_minute = &job.shared.protection.per_minute;
    if per_minute.iter().any(|(unit, bucket)| *unit == Unit::Tokens && cost > Some(bucket.limit)) {
        job.progress.cause = Cause::of(Reason::TooLarge);
        return stop(StoppedBy::NotRetryable);
    }
    Ok(())
}

/// `None` if the client declares no such limit.
pub fn ready_at(job: &Job, target: Target) -> Option<Instant> {
    let per_minute = job.shared.protection.per_minute.iter();
    per_minute.map(|(unit, bucket)| bucket.ready_at(demand(job).of(*unit, scale(job, target)), 0.0)).max()
}

pub(super) fn charge(job: &mut Job, target: Target) {
    if job.shared.protection.per_minute.is_empty() {
        return;
    }
    let (now, demand, scale) = (job.now.steady, demand(job), scale(job, target));
    for (unit, bucket) in &mut job.shared.protection.per_minute {
        bucket.take(now, demand.of(*unit, scale));
    }
}

fn scale(job: &Job, target: Target) -> f64 {
    meters(job, target).map_or(1.0, Meters::token_scale)
}
