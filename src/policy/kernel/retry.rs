//! Whether another attempt may be made, and when.

use crate::policy::base::{Instant, StoppedBy};
use crate::policy::call::Mode;
#[cfg(feature = "meter")]
use crate::policy::features::meter;
use crate::policy::job::{Job, Outlook, Upload, route};

/// The end of the backoff, if there is to be one, or what stands in the way.
pub fn plan(job: &mut Job) -> Result<Option<Instant>, StoppedBy> {
    if !job.progress.evidence.is_safe_to_repeat(job.plan.effect) || job.plan.mode == Mode::Check {
        return Err(StoppedBy::UnsafeToRepeat);
    } else if job.progress.outlook == Outlook::Hopeless {
        return Err(StoppedBy::NotRetryable);
    }
    let (now, left, backoff) = (job.now.steady, job.time_left(), job.plan.options.backoff);
    let backed_off = now + job.progress.delays.next(&backoff, &mut job.rng);
    let choice = route::choose(job, backed_off);
    if choice.refusal == Some(StoppedBy::NotRetryable) {
        return Err(StoppedBy::NotRetryable);
    } else if !job.has_attempts_left() || job.progress.outlook == Outlook::TooCostly {
        return Err(StoppedBy::Attempts);
    } else if job.upload == Upload::Spent {
        return Err(StoppedBy::BodyNotReplayable);
    }
    let barred_until = job.progress.routing.barred_until(choice.target);
    let at = match barred_until {
        // Nothing has failed there, so there is nothing to back off from.
        None => now,
        #[cfg(feature = "meter")]
        Some(until) if until > now && meter::keeps_place(job, choice.target) => until,
        Some(until) if until > now => now + backoff.pad(until.since(now), left, &mut job.rng),
        Some(_) => backed_off,
    };
    let at =
        if route::choose(job, at).refusal.is_some() { backed_off.max(at) } else { at }.max(choice.ready_at);
    if choice.refusal.is_some() || at >= job.deadline.at() {
        job.progress.retry_at = Some(choice.ready_at).filter(|at| *at < Instant::NEVER);
        return Err(choice.refusal.unwrap_or(StoppedBy::Deadline));
    }
    job.progress.outlook = if barred_until.is_some() { Outlook::Unpaid } else { Outlook::Open };
    Ok((at > now || barred_until.is_some()).then_some(at))
}
