//! What the end of a request teaches the whole client: its breaker, lanes, budget, keys and counts.

use super::{Answer, Attempt, AttemptEnd, Job, Stage, permits, throttle};
use crate::policy::base::{Instant, Reason, State, StoppedBy, Verdict};
use crate::policy::http::Url;
use crate::policy::http::wait::rate_limit::until_reset;
use crate::policy::limits::cooldown::Refusal;
use crate::policy::limits::{Health, LaneName, LanePass, LanePasses, Width};
use std::time::Duration;

/// What an attempt has shown of its server.
#[derive(Clone, Copy)]
pub struct Feedback {
    pub health: Health,
    pub was_refused: bool,
    /// The wait that the server stated for other calls.
    pub hold: Option<Duration>,
}

#[derive(Clone, Copy)]
enum Reception {
    Accepted,
    Refused(Reason),
    TooSlow,
    Unclear,
}

/// An attempt or a poll, as its lanes know it.
#[derive(Clone, Copy)]
pub struct Passage<'a> {
    pub passes: LanePasses,
    pub is_retry: bool,
    pub sent_at: Instant,
    pub url: &'a str,
}

impl Passage<'_> {
    fn of(Attempt { passes, is_first, sent_at, url, .. }: &Attempt) -> Passage<'_> {
        Passage { passes: *passes, is_retry: !is_first, sent_at: *sent_at, url }
    }
}

pub fn note_attempt(job: &mut Job, end: &AttemptEnd) -> Feedback {
    let (now, AttemptEnd { attempt, found, .. }) = (job.now.steady, end);
    let reason = found.cause.reason.filter(|_| found.is_failure());
    let is_aborted = job.interrupted == Some(StoppedBy::Abort);
    let health = match reason {
        _ if is_aborted && found.is_failure() => Health::Unclear,
        Some(Reason::RateLimited) => Health::Unclear,
        Some(reason) if reason.is_transient() => Health::Down,
        _ => Health::Up,
    };
    permits::report_health(job, health);
    if reason.is_some() && !is_aborted {
        job.shared.count(Some(attempt.target), &|tally| tally.failed_attempts += 1);
    }

    let reception = match reason {
        _ if job.branches.current.sent().is_some_and(|it| it.stage == Stage::Delivering) => {
            Reception::Unclear
        }
        // A wait about one job, such as a 409's, is not for the others.
        _ if health == Health::Up || found.running => Reception::Accepted,
        Some(Reason::Timeout) if !is_aborted => Reception::TooSlow,
        Some(Reason::Timeout | Reason::Incomplete) | None => Reception::Unclear,
        // The server may well have done the work.
        Some(Reason::Network) if found.verdict == Verdict::Doubtful => Reception::Unclear,
        _ if end.head().is_some_and(|head| head.job_state() == Some(State::Unknown)) => Reception::Unclear,
        Some(reason) => Reception::Refused(reason),
    };
    let mut hold =
        end.answer.as_ref().filter(|_| reason.is_none()).and_then(|it| until_allowance_returns(job, it));
    match reception {
        Reception::Accepted => note_accepted(job, attempt, reason.is_none()),
        Reception::Refused(reason) => {
            hold = found.wait;
            throttle::origin(job, attempt.target).refused_at = Some(now);
            count_refused(job, Passage::of(attempt), reason, hold);
        }
        Reception::TooSlow => note_answer_time(job, attempt),
        Reception::Unclear => {}
    }
    if let (Some(wait), None, [Some(pass), ..]) = (hold, reason, attempt.passes) {
        throttle::change_lane(job, pass.key, &|lane| lane.cooldown.note_exhausted(now, wait));
        name_lane(job, pass.width, pass.key, &attempt.url);
    }
    match (job.shared.protection.endpoints.key_mut(attempt.target), reason) {
        (Some(key), Some(reason)) if end.sets_key_aside() => key.note_refused(now, reason),
        (Some(key), Some(Reason::RateLimited)) => {
            key.rests_until = key.rests_until.max(now + hold.unwrap_or_default())
        }
        _ => {}
    }
    Feedback { health, was_refused: matches!(reception, Reception::Refused(_)), hold }
}

/// A stream reports at its first event, so that a long one holds nothing shut.
pub fn note_stream_began(job: &mut Job, attempt: &Attempt) {
    permits::report_health(job, Health::Up);
    let branch = &mut job.branches.current;
    let is_new =
        branch.sent().is_some_and(|it| it.stage != Stage::Delivering) && branch.owned == Some(attempt.id);
    branch.advance(Stage::Delivering);
    if is_new {
        note_accepted(job, attempt, true);
    }
}

pub fn count_accepted(job: &mut Job, Passage { passes, is_retry, .. }: Passage) {
    let now = job.now.steady;
    for LanePass { key, serial, .. } in passes.into_iter().flatten() {
        throttle::change_lane(job, key, &|lane| {
            lane.cooldown.note_accepted(now, serial, is_retry, lane.line.len())
        });
    }
}

pub fn count_refused(job: &mut Job, passage: Passage, reason: Reason, wait: Option<Duration>) {
    let Passage { passes, is_retry, sent_at, url } = passage;
    let (now, mut within) = (job.now.steady, None);
    for pass in passes.into_iter().flatten() {
        if !is_retry && job.shared.lanes.get(pass.key).is_some_and(|lane| lane.cooldown.refuses_newcomers()) {
            break;
        }
        let refusal =
            Refusal { serial: pass.serial, job: job.key.0, is_retry, within, sent_at, wait, reason };
        throttle::change_lane(job, pass.key, &|lane| {
            if let (Some(wait), Width::Resource) = (wait, pass.width) {
                lane.cooldown.note_wait(now, wait);
            }
            lane.cooldown.note_refused(now, refusal);
        });
        name_lane(job, pass.width, pass.key, url);
        within = Some(pass.key);
    }
}

fn note_accepted(job: &mut Job, attempt: &Attempt, has_succeeded: bool) {
    let now = job.now.steady;
    count_accepted(job, Passage::of(attempt));
    let origin = throttle::origin(job, attempt.target);
    origin.budget.deposit(now);
    let next_retry = origin.line.head();
    job.wake(next_retry);
    if has_succeeded {
        note_answer_time(job, attempt);
        if let Some(key) = job.shared.protection.endpoints.key_mut(attempt.target) {
            key.note_accepted(attempt.sent_at);
        }
    }
}

/// An attempt that timed out counts too, or only the quick ones would be seen.
fn note_answer_time(job: &mut Job, attempt: &Attempt) {
    let key = throttle::peers_key(job, attempt.target);
    job.shared.answer_times.entry(key).add(job.now.steady.since(attempt.sent_at));
}

pub fn name_lane(job: &mut Job, width: Width, key: u64, url: &str) {
    if let Some(lane) = job.shared.lanes.get_mut(key).filter(|lane| lane.lacks_name()) {
        let model = job.caller.model.as_deref().filter(|_| job.progress.operation.is_none());
        lane.name = Some(Box::new(LaneName::of(width, &Url::from_href(url.into()), model)));
    }
}

/// The time until a limit resets, if a success said that nothing is left of it. A stream said so at its start.
fn until_allowance_returns(job: &Job, answer: &Answer) -> Option<Duration> {
    let wait = until_reset(&answer.head.headers, job.calendar_at(answer.received_at), false)?;
    Some(wait.saturating_sub(job.now.steady.since(answer.received_at))).filter(|wait| !wait.is_zero())
}
