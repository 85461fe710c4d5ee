//! Paces calls by what they cost: against the allowances that a server's headers describe, and those that `rateLimit` declares.

pub mod declared;
pub mod stats;

use crate::policy::base::{Instant, Reason};
use crate::policy::http::Head;
use crate::policy::http::wait::allowance;
use crate::policy::job::protocol::Prepared;
use crate::policy::job::route::TOLERANCE;
use crate::policy::job::{Attempt, AttemptEnd, Job, feedback, permits, throttle};
use crate::policy::limits::meter::CallId;
use crate::policy::limits::{Demand, Meters, Target, Width};

/// For a body whose tokens were not counted. A large one is a file, whose length says little of its cost.
const BYTES_A_TOKEN: f64 = 4.0;
const OPAQUE_BODY_TOKENS: f64 = 1000.0;
/// A prompt of this many tokens joins the line as if it were `HEAD_START` jobs older. In strict order, a chance run of them
/// would fill a pool, and the last would wait for all the others.
const LONG_PROMPT: f64 = 2000.0;
const HEAD_START: u64 = 16;

#[derive(Default)]
struct Metered {
    /// What its body is estimated to need.
    demand: Demand,
    /// The key of the lane whose line it joined last.
    lane: u64,
    ticket: u64,
}

pub fn note_body(job: &mut Job, &Prepared { size, input_tokens, output_tokens: output, .. }: &Prepared) {
    let input =
        if input_tokens > 0.0 { input_tokens } else { (size / BYTES_A_TOKEN).min(OPAQUE_BODY_TOKENS) };
    if input > 0.0 {
        job.extension::<Metered>().demand = Demand { input, output, cost: None };
    }
}

/// `None` if it has no tokens, and its server has described no allowance.
#[cfg(feature = "fleet")]
pub fn demand_at(job: &Job, target: Target) -> Option<Demand> {
    let is_described = meters(job, target).is_some_and(|meters| meters.is_pacing(job.now.steady));
    Some(demand(job))
        .filter(|it| job.plan.run_request.is_none() && (is_described || *it != Demand::default()))
}

fn demand(job: &Job) -> Demand {
    let estimate = job.extensions.get::<Metered>().map(|it| it.demand);
    Demand { cost: job.plan.options.cost, ..estimate.unwrap_or_default() }
}

/// Puts the job in its lane's line, and gives when to look again, if it may not go yet.
pub fn wait_at(job: &mut Job, target: Target) -> Option<Instant> {
    let key = lane_key(job, target);
    if job.extensions.get::<Metered>().is_some_and(|it| it.lane != key) {
        permits::leave_other_line(job);
    }
    let meters = meters(job, target).filter(|_| job.plan.run_request.is_none())?;
    let ahead = meters.line.position(ticket(job));
    let refusals = if was_limited(job) { job.progress.attempts } else { 0 };
    let ready_at = if ahead > 0 { Instant::NEVER } else { meters.ready_at(demand(job), refusals) };
    let until = throttle::next_look(job.now.steady, ready_at, ahead, &job.shared.host)?;
    // An estimate must not fail a call. If the wait alone would use up its time, the server judges it.
    let allowed = job.plan.limits.shortest();
    if ahead == 0 && job.deadline.at().since(ready_at) <= allowed / 4 && job.time_left() > allowed / 2 {
        return None;
    }
    let waiter = throttle::waiter(job, ticket(job));
    meters_mut(job, key, false)?.line.join(waiter);
    let metered = job.extension::<Metered>();
    (metered.lane, metered.ticket) = (key, waiter.ticket);
    job.place.leave_other_line = Some(leave_line);
    job.progress.cause.reason.get_or_insert(Reason::RateLimited);
    Some(until)
}

#[cfg(feature = "fleet")]
pub fn has_others_ahead(job: &Job, target: Target) -> bool {
    meters(job, target).is_some_and(|meters| meters.line.position(ticket(job)) > 0)
}

fn leave_line(job: &mut Job) {
    let Metered { lane: key, ticket, .. } = *job.extension();
    let front = meters_mut(job, key, false).and_then(|Meters { line, .. }| {
        line.leave(ticket);
        line.head()
    });
    job.wake(front);
}

/// It only ranks targets.
pub fn forecast(job: &Job, target: Target) -> Instant {
    meters(job, target).map_or(Instant::LONG_AGO, |meters| {
        let ahead = meters.line.position(ticket(job)) as u32;
        meters.ready_at(demand(job), 0).max(job.now.steady) + TOLERANCE.saturating_mul(ahead) - TOLERANCE
    })
}

/// Whether a job that was refused there goes back to its place in a line, which spreads retries out as jitter would.
pub fn keeps_place(job: &Job, target: Target) -> bool {
    was_limited(job) && meters(job, target).is_some_and(|meters| meters.is_pacing(job.now.steady))
}

/// The job's next attempt is about to leave.
pub fn charge(job: &mut Job, target: Target) {
    if job.plan.run_request.is_some() {
        return;
    }
    declared::charge(job, target);
    let (now, demand) = (job.now.steady, demand(job));
    let id = CallId { job: job.key, attempt: job.progress.next_attempt_number() };
    // A model's first answer may be long in coming, and the calls that leave before it count.
    if let Some(meters) = meters_mut(job, lane_key(job, target), job.asks_a_model()) {
        meters.note_sent(id, now, demand);
    }
}

pub fn note_headers(job: &mut Job, attempt: &Attempt, head: &Head) {
    let (readings, demand) = (allowance::readings(&head.headers, job.calendar()), demand(job));
    let (id, key) = (CallId { job: job.key, attempt: attempt.number }, lane_key(job, attempt.target));
    let is_new = meters_mut(job, key, false).is_none();
    let Some(meters) = meters_mut(job, key, !readings.is_empty()) else { return };
    if is_new {
        meters.note_sent(id, attempt.sent_at, demand);
    }
    meters.note_answer(id, attempt.sent_at, head.status < 400, &readings);
    let front = meters.line.head();
    job.wake(front);
    if !readings.is_empty() {
        feedback::name_lane(job, Width::Resource, key, &attempt.url);
    }
}

pub fn note_end(job: &mut Job, AttemptEnd { attempt, found, .. }: &AttemptEnd) {
    let (now, is_slow) = (job.now.steady, job.asks_a_model());
    if found.is_failure()
        && found.cause.reason == Some(Reason::RateLimited)
        && let Some(meters) = meters_mut(job, lane_key(job, attempt.target), found.wait.is_some())
    {
        meters.note_limited(now, attempt.sent_at, found.wait.unwrap_or_default(), is_slow);
    }
}

/// A retry has the head start too, so that no later job passes it. Odd and even keep the two kinds from sharing a ticket.
fn ticket(job: &Job) -> u64 {
    let Demand { input, cost, .. } = demand(job);
    let starts_ahead = cost.unwrap_or(input) >= LONG_PROMPT || job.progress.has_tried();
    2 * job.number + if starts_ahead { 0 } else { 2 * HEAD_START + 1 }
}

fn was_limited(job: &Job) -> bool {
    job.progress.cause.reason == Some(Reason::RateLimited)
}

fn lane_key(job: &Job, target: Target) -> u64 {
    throttle::lane_key(job, Width::Resource, target)
}

fn meters(job: &Job, target: Target) -> Option<&Meters> {
    job.shared.lanes.get(lane_key(job, target))?.meters.as_deref()
}

fn meters_mut(job: &mut Job, key: u64, may_make: bool) -> Option<&mut Meters> {
    if may_make && job.shared.protection.cooldown {
        return Some(job.shared.lanes.entry(key).meters.get_or_insert_default());
    }
    job.shared.lanes.get_mut(key)?.meters.as_deref_mut()
}
