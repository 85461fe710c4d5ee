//! A slow attempt gets a second beside it. The first to bring content wins, and a failure leaves the other to go on.

mod allowance;

use crate::policy::base::{BoundedMap, Cause, Effect, Instant, Reason, StoppedBy, Value, Verdict};
use crate::policy::call::options::Hedge;
use crate::policy::http::Assessment;
use crate::policy::job::attempt::{AttemptEnd, BranchId, Heard, InFlight, Race, Stage};
use crate::policy::job::claims::Sharing;
use crate::policy::job::{Action, BoxedStep, Job, Learned, Step, Task, Upload};
use crate::policy::job::{claims, permits, report, route, throttle};
use crate::policy::limits::{BreakerState, Health, Target};
use allowance::{ContentTimes, HedgeCredit};
use std::task::{Context as PollContext, Poll, Waker};
use std::time::Duration;

/// A server that has refused a call this recently needs no extra ones.
const REFUSING: Duration = Duration::from_secs(5);

pub type MakeAttempt = for<'a> fn(&'a mut Task, Target) -> BoxedStep<'a, Learned>;

#[derive(Default)]
struct Hedges {
    credit: HedgeCredit,
    content_times: BoundedMap<ContentTimes>,
}

#[derive(Default)]
struct Hedging {
    /// A job gets one hedge.
    is_spent: bool,
    /// Until its first content comes: when it began, and the key of the jobs that it is timed with.
    start: Option<(Instant, u64)>,
}

pub async fn race(task: &mut Task, target: Target, make: MakeAttempt) -> Step<Learned> {
    note_start(task, target);
    let start = |task: &Task, id, target| -> (BranchId, BoxedStep<'static, Learned>) {
        let cell = task.cell();
        (id, Box::pin(async move { make(&mut Task::enter(cell, id), target).await }))
    };
    let (mut runners, mut is_offered) = (vec![start(task, BranchId::First, target)], false);
    loop {
        // The caller is to hear of the attempt that went first.
        if task.inbox.interruption.is_some() && runners.len() > 1 {
            dismiss_other(task);
            runners.truncate(1);
        }
        let mut index = 0;
        while let Some((id, runner)) = runners.get_mut(index) {
            let (id, polled) =
                (*id, task.lend(|| runner.as_mut().poll(&mut PollContext::from_waker(Waker::noop()))));
            task.branches.switch_to(id);
            note_content(task);
            dismiss_loser(task);
            match polled {
                Poll::Ready(Ok(_)) if task.branches.is_racing() && task.interrupted.is_none() => {
                    leave_it_to_other(task);
                    runners.retain(|(other, _)| *other != id);
                }
                Poll::Ready(learned) => {
                    dismiss_other(task);
                    return learned;
                }
                Poll::Pending if task.branches.is_racing() => index += 1,
                Poll::Pending => {
                    runners.retain(|(other, _)| *other == id);
                    break;
                }
            }
        }
        task.branches.switch_to(BranchId::First);
        match due_at(task).filter(|_| !is_offered) {
            Some(at) if at <= task.now.steady && !task.time_left().is_zero() => {
                is_offered = true;
                runners.extend(open(task, target).map(|target| start(task, BranchId::Second, target)));
                continue;
            }
            Some(at) if at > task.now.steady => task.waiting.until = task.waiting.until.min(at),
            _ => {}
        }
        task.suspend().await;
    }
}

/// Aborts the other attempt, if the current one has won.
pub fn dismiss_loser(job: &mut Job) {
    if let Race::WonBy(winner) = job.branches.race {
        let target = job.branches.current.in_flight.as_ref().map(|it| it.attempt.target);
        job.shared.count(target, &|tally| tally.hedges_won += u64::from(winner == BranchId::Second));
        dismiss_other(job);
        job.progress.last_target = target.or(job.progress.last_target);
    }
}

fn note_start(job: &mut Job, target: Target) {
    job.branches.current.has_content = false;
    if !job.progress.has_tried() {
        job.shared.extension::<Hedges>().credit.earn();
        let start = (job.plan.options.hedge == Hedge::Learned)
            .then(|| (job.now.steady, throttle::peers_key(job, target)));
        job.extension::<Hedging>().start = start;
    }
}

fn note_content(job: &mut Job) {
    let (has_content, now) = (job.branches.current.has_content, job.now.steady);
    if let Some((at, peers)) = job.extension::<Hedging>().start.take_if(|_| has_content) {
        job.shared.extension::<Hedges>().content_times.entry(peers).add(now.since(at));
    }
}

fn due_at(job: &Job) -> Option<Instant> {
    let (branch, hedging) = (&job.branches.current, job.extensions.get::<Hedging>());
    let slow =
        branch.sent().filter(|it| !branch.has_content && it.head.as_ref().is_none_or(|head| head.is_ok()))?;
    let delay = match job.plan.options.hedge {
        _ if hedging.is_some_and(|hedging| hedging.is_spent) => return None,
        Hedge::After(delay) => delay,
        _ => job.shared.extensions.get::<Hedges>()?.content_times.get(hedging?.start?.1)?.hedge_delay()?,
    };
    Some(slow.attempt.sent_at + delay)
}

/// Makes room for a second attempt, if one can be spared, and gives its target.
fn open(job: &mut Job, slow: Target) -> Option<Target> {
    let target = choose_target(job, slow).filter(|_| can_be_spared(job))?;
    job.extension::<Hedging>().is_spent = true;
    job.shared.extension::<Hedges>().credit.spend();
    // A later call with the id could not follow two attempts.
    claims::claim_mut(job).into_iter().for_each(|claim| claim.sharing = Sharing::RuledOut);
    (job.branches.other, job.branches.race) = (Some(Box::default()), Race::Open);
    permits::take_second_slot(job);
    throttle::pass(job, target);
    Some(target)
}

fn can_be_spared(job: &Job) -> bool {
    let may_regenerate = job.progress.possibly_billed < job.plan.options.max_regenerations;
    job.shared.extensions.get::<Hedges>().is_some_and(|hedges| hedges.credit.covers_one())
        && job.has_attempts_left()
        && (job.plan.effect != Effect::Generate || may_regenerate)
        && job.upload == Upload::Replayable
        && job.branches.current.owned.is_some()
        && !job.has_given_content()
        && claims::claim_of(job)
            .is_none_or(|claim| claim.holder == job.key && claim.sharing != Sharing::Shared)
        && permits::has_free_slot(job)
}

/// The next endpoint that can take a call now, which may be the slow one again.
fn choose_target(job: &Job, slow: Target) -> Option<Target> {
    let is_calm = |target: Target| {
        throttle::governor(job, target).is_none()
            && job.shared.origins.get(throttle::origin_key(job, target)).is_none_or(|origin| {
                origin.breaker.state() == BreakerState::Closed
                    && origin.refused_at.is_none_or(|at| job.now.steady.since(at) > REFUSING)
            })
    };
    let others = slow.endpoint.into_iter().flat_map(|index| job.endpoints().targets_from(index + 1));
    let can_take_it = |target: &Target| route::is_ready(job, *target) && is_calm(*target);
    others.chain([slow]).find(can_take_it).filter(|_| is_calm(slow))
}

/// The current attempt has failed, and the other is now the job's only one.
fn leave_it_to_other(job: &mut Job) {
    permits::report_health(job, Health::Unclear);
    job.abandon_last_answer();
    job.last_answer = None;
    job.branches.swap();
    job.progress.last_target =
        job.branches.current.in_flight.as_ref().map(|it| it.attempt.target).or(job.progress.last_target);
    end_race(job);
}

/// An attempt that is aborted says nothing of its server.
fn dismiss_other(job: &mut Job) {
    if job.branches.other.is_none() {
        return;
    }
    job.branches.swap();
    permits::report_health(job, Health::Unclear);
    if let Some(InFlight { attempt, stage, head }) = job.branches.current.in_flight.take() {
        let reason = (job.interrupted == Some(StoppedBy::Deadline)).then_some(Reason::Timeout);
        let verdict = if stage < Stage::Sent { Verdict::Unsent } else { Verdict::Doubtful };
        let mut found = Assessment::new(verdict, reason);
        if let Some(head) = head {
            let said = Assessment::of_answer(&head, &Value::Absent, false, job.context(attempt.target));
            found = if head.is_ok() {
                Assessment { cause: Cause { reason, provider_code: None, ..said.cause }, ..found }
            } else {
                said
            };
        }
        job.progress
            .add_billed((job.plan.effect == Effect::Generate && found.verdict == Verdict::Doubtful).into());
        if let Some(wait) = found.wait {
            job.progress.routing.note_failure(attempt.target, job.now.steady + wait);
        }
        job.act((stage >= Stage::Sent).then_some(Action::Abandon(attempt.id)));
        report::record(job, &AttemptEnd::new(attempt, found, None, Heard::Part));
    }
    job.branches.swap();
    end_race(job);
}

fn end_race(job: &mut Job) {
    (job.branches.other, job.branches.race) = (None, Race::None);
    permits::release_second_slot(job);
}
