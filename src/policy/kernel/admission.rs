//! The gates before an attempt: the server's waits, the throttles, the server's allowances, then the client's slots and rate.
//! A job passes through all of them again each time that it is woken.

use super::offline;
use crate::policy::base::{Instant, Reason, StatusPhase, StoppedBy};
use crate::policy::call::WaitCause;
use crate::policy::features;
use crate::policy::job::permits::SlotLinePlace;
use crate::policy::job::route::Choice;
use crate::policy::job::throttle::Throttle;
use crate::policy::job::{End, Job, Outlook, Shared, Step, Task, permits, report, route, stop, throttle};
use crate::policy::limits::answer_times::{AnswerTimes, Needs};
#[cfg(feature = "fleet")]
use crate::policy::limits::meter::demand::Demand;
use crate::policy::limits::{Target, Width};

/// Gives the target, once the job holds a slot and may leave for it.
pub async fn admit(task: &mut Task) -> Step<Target> {
    #[cfg(feature = "meter")]
    features::meter::declared::check_cost(task)?;
    loop {
        let choice = choose(task)?;
        let target = choice.target;
        let until = wait_for_server(task, choice).inspect(|_| permits::leave_other_line(task));
        #[cfg(feature = "meter")]
        let until = until.or_else(|| wait_for_allowances(task, target));
        if let Some(until) = until {
            permits::leave_slot_line(task);
            wait(task, until).await?;
            continue;
        }
        #[cfg(feature = "fleet")]
        if features::fleet::must_consult(task) {
            let demand = demand_for_fleet(task, target);
            Box::pin(features::fleet::consult(task, target, demand)).await?;
            continue;
        }
        // A request about a run takes no slot, as the run's own stream may hold the last.
        if task.plan.run_request.is_none() {
            let affordable_at = None;
            #[cfg(feature = "meter")]
            let affordable_at = affordable_at.or_else(|| features::meter::declared::ready_at(task, target));
            if let Some(until) = permits::wait_for_slot(task, affordable_at) {
                wait(task, until).await?;
                continue;
            } else if should_give_way(task, target) {
                return stop(StoppedBy::Deadline);
            }
            permits::take_slot(task);
        }
        throttle::pass(task, target);
        permits::leave_lines(task);
        task.place.slot_line = SlotLinePlace::Outside;
        if offline::is_connected(task, target).await? {
            return Ok(target);
        }
    }
}

/// Ends the job where there is no target that it could wait for.
fn choose(job: &mut Job) -> Step<Choice> {
    let (now, deadline) = (job.now.steady, job.deadline.at());
    if now >= deadline {
        return stop(why_out_of_time(job));
    }
    let mut choice = route::choose(job, now);
    if choice.refusal.is_none() && choice.ready_at >= deadline && !job.progress.has_tried() {
        let lane = throttle::lane_key(job, Width::Resource, choice.target);
        if job.shared.lanes.get_mut(lane).is_some_and(|lane| lane.cooldown.test_exhaustion(now)) {
            choice = route::choose(job, now);
        }
    }
    let Some(why) = choice.refusal.or((choice.ready_at >= deadline).then_some(StoppedBy::Deadline)) else {
        return Ok(choice);
    };
    // An earlier attempt's cause is the better one, unless it has been mended.
    let progress = &mut job.progress;
    let is_mended = progress.outlook == Outlook::FreeRepeat && !progress.evidence.is_contested();
    if !progress.has_tried() && progress.evidence.doubt().is_none() || is_mended {
        progress.cause.reason = Some(choice.reason);
    }
    progress.retry_at = Some(choice.ready_at).filter(|at| *at < Instant::NEVER);
    stop(why)
}

/// When to look again, if the job may not go yet for the server's sake.
fn wait_for_server(job: &mut Job, Choice { target, ready_at, reason, .. }: Choice) -> Option<Instant> {
    if job.place.slot_line == SlotLinePlace::Outside {
        // The line for a minute's allowance is long, so a retry keeps its place there.
        let ticket =
            if job.shared.protection.per_minute.is_empty() { job.shared.next_serial() } else { job.key.0 };
        job.place.slot_line = SlotLinePlace::Away(ticket);
    }
    let own_wait = if job.progress.routing.barred_until(target).is_some_and(|until| until > job.now.steady) {
        job.progress.cause.reason.get_or_insert(reason);
        job.progress.retry_at = Some(ready_at);
        Some(ready_at)
    } else {
        saves_last_attempt_until(job, target)
    };
    // A wait of its own must not block a line.
    own_wait.inspect(|_| throttle::leave(job)).or_else(|| throttle::wait_at(job, target))
}

#[cfg(feature = "meter")]
fn wait_for_allowances(job: &mut Job, target: Target) -> Option<Instant> {
    // A fleet's coordinator decides for a first attempt, which waits here only so as not to pass a refused job.
    #[cfg(feature = "fleet")]
    if features::fleet::is_booked(job, target)
        || features::fleet::must_consult(job) && !features::meter::has_others_ahead(job, target)
    {
        return None;
    }
    features::meter::wait_at(job, target)
}

#[cfg(feature = "fleet")]
#[cfg_attr(not(feature = "meter"), expect(unused_variables))]
pub(super) fn demand_for_fleet(job: &Job, target: Target) -> Option<Demand> {
    let demand = None;
    #[cfg(feature = "meter")]
    let demand = demand
        .or_else(|| features::meter::demand_at(job, target).filter(|_| job.shared.protection.has_fleet));
    demand
}

/// A job's last attempt waits for its lane to calm down, for up to half of its time.
fn saves_last_attempt_until(job: &Job, target: Target) -> Option<Instant> {
    let (attempts, plan) = (job.progress.attempts, &job.plan);
    if attempts < 2 || attempts + 1 < plan.options.max_attempts {
        return None;
    }
    let (_, lane) = throttle::governor(job, target)?;
    let half_time = Some(job.deadline.at()).filter(|at| *at < Instant::NEVER)? - plan.limits.shortest() / 2;
    Some(lane.cooldown.quiet_at().min(half_time)).filter(|until| *until > job.now.steady)
}

/// Whether the job has too little time left, and one that waits for its place has more. Unsent is a sure verdict,
/// where a write that is cut off is in doubt.
fn should_give_way(job: &mut Job, target: Target) -> bool {
    let at_throttle = throttle::line(job).and_then(|line| line.latest_deadline());
    let latest = at_throttle.max(job.shared.slots.line.latest_deadline());
    let Some(other) = latest.filter(|at| *at > job.deadline.at()) else { return false };
    let times = job.shared.answer_times.get(throttle::peers_key(job, target));
    let Some(Needs { usual, safe }) = times.and_then(AnswerTimes::needs) else { return false };
    let (left, others_left) = (job.time_left(), other.since(job.now.steady));
    // A caller who allows less than is usual may know that this call is a quick one.
    usual < job.plan.limits.shortest() && (left < usual || left < safe && safe <= others_left)
}

async fn wait(task: &mut Task, until: Instant) -> Step<()> {
    let (key, Shared { slots, protection, .. }) = (task.key, &mut *task.shared);
    if !slots.waiting.contains(&key) && slots.waiting.len() >= protection.max_waiting as usize {
        if !task.progress.has_tried() {
            task.progress.cause.reason = Some(Reason::QueueFull);
        }
        return stop(StoppedBy::QueueFull);
    }
    slots.waiting.insert(key);
    let retry_at = task.progress.retry_at;
    report::publish(task, StatusPhase::Waiting, retry_at);
    let cause = match task.place.throttle {
        Some(Throttle::Budget(_)) => WaitCause::RetryBudget,
        None if retry_at <= Some(task.now.steady) && task.place.leave_other_line.is_none() => {
            WaitCause::Limit
        }
        _ => WaitCause::Cooldown,
    };
    match task.wait_for_turn(cause, until).await {
        Err(End::Stopped(StoppedBy::Deadline)) => stop(why_out_of_time(task)),
        woken => woken.map(drop),
    }
}

fn why_out_of_time(job: &Job) -> StoppedBy {
    match job.place.throttle {
        Some(Throttle::Budget(_)) if !permits::is_in_slot_line(job) => StoppedBy::RetryBudget,
        _ => StoppedBy::Deadline,
    }
}
