//! Asks the server what became of a doubtful write.

use super::{Action, Answer, Stage, Turn};
use crate::policy::backoff::Delays;
use crate::policy::classify::Head;
use crate::policy::clock::{Ms, NEVER};
use crate::policy::plan::Mode;
use crate::policy::status::Cause;
use crate::policy::vocabulary::{Phase, Reason, State, StoppedBy};
use crate::policy::wait::retry_after;

/// A `backoff` of zero must not turn polling into a busy loop.
const SHORTEST_REST: Ms = 10.0;
/// With no deadline, this many look-ups in a row that tell nothing end the job.
const MOST_FRUITLESS: u32 = 30;

crate::words!(Finding {
    Applied = "applied",
    Rejected = "rejected",
    Processing = "processing",
    Absent = "absent",
});

#[derive(Default)]
pub struct Lookups {
    began_at: Ms,
    delays: Delays,
    fruitless: u32,
    made_last_call: bool,
    pub absent: bool,
    /// The id belongs to an earlier request with other content, which was applied.
    pub found_other_request: bool,
}

fn finding_of(head: &Head) -> Option<Finding> {
    match (head.job_state(), head.status) {
        // A login page or a catch-all route answers 200 to anything.
        _ if head.redirected || head.is_page() => None,
        (Some(State::Failed), _) => Some(Finding::Rejected),
        (Some(State::Unknown | State::Cancelled), _) => None,
        (Some(State::Pending), _) | (_, 202) => Some(Finding::Processing),
        (_, 200) => Some(Finding::Applied),
        (None, 404) => Some(Finding::Absent),
        _ => None,
    }
}

impl Turn<'_> {
    pub(super) fn look_up(&mut self) {
        let (now, left) = (self.now.steady, self.time_left());
        if left <= 0.0 {
            return self.stop(StoppedBy::Deadline);
        }
        self.abandon_body();
        self.release_slot();
        let target = self.choose(now).target;
        self.job.pinned = Some(target);
        self.job.lookups.began_at = now;
        // One that hangs must leave time for another.
        self.enter(Stage::LookingUp, now + (left / 2.0).clamp(2000.0, 30_000.0));
        self.publish(Phase::Checking, None);
        let route = self.route(target);
        self.act(Action::LookUp(route, self.job.plan.key.clone()));
    }

    /// Follows a 202. Its `Retry-After` says when to ask, and it is no failure, so nothing is resent.
    pub(super) fn poll_accepted(&mut self, wait: Option<Ms>) {
        self.abandon_body();
        self.release_slot();
        self.publish(Phase::Accepted, None);
        self.rest(wait, NEVER);
    }

    /// `state` is a look-up function's word. With a `head` as well, that is only the response to pass on.
    pub(super) fn on_looked_up(&mut self, head: Option<Head>, state: &str) {
        let finding =
            Finding::parse(state).or_else(|| head.as_ref().filter(|_| state.is_empty()).and_then(finding_of));
        let Some(mut doubt) = self.job.doubt else { return };
        self.job.lookups.absent = finding == Some(Finding::Absent);
        self.job.working = finding == Some(Finding::Processing);
        self.job.lookups.fruitless = if self.job.working { 0 } else { self.job.lookups.fruitless + 1 };
        if finding != Some(Finding::Applied) {
            self.act(Action::Abandon);
        }
        let mut settled_at = NEVER;
        match finding {
            Some(Finding::Applied) if doubt.altered => {
                (self.job.doubt, self.job.lookups.found_other_request) = (None, true);
                return self.stop(StoppedBy::NotRetryable);
            }
            Some(Finding::Applied) => return self.adopt_lookup(head),
            // The earlier request is out of the way, so the corrected one may go.
            Some(Finding::Rejected) if doubt.altered => {
                self.job.doubt = None;
                return self.retry_or_stop();
            }
            Some(Finding::Rejected) => {
                (self.job.doubt, self.job.cause.reason, self.job.retry_at) =
                    (None, Some(Reason::Rejected), None);
                return self.stop(StoppedBy::NotRetryable);
            }
            Some(Finding::Processing) => {
                doubt.accepted = true;
                self.job.doubt = Some(doubt);
            }
            Some(Finding::Absent) if self.job.plan.mode == Mode::Check => {
                return self.stop(StoppedBy::UnsafeToRepeat);
            }
            Some(Finding::Absent) => {
                // The first request may still be on its way until then.
                settled_at = self
                    .job
                    .plan
                    .options
                    .settle
                    .filter(|_| !doubt.accepted)
                    .map_or(NEVER, |span| doubt.since + span);
                if self.job.lookups.began_at >= settled_at {
                    self.job.doubt = None;
                }
                if self.is_safe_to_repeat() {
                    match self.try_again() {
                        Ok(()) => return,
                        // One more look, once it has settled, can still turn `unknown` into `failed`.
                        Err(_) if self.job.doubt.is_some() && settled_at < self.deadline() => {}
                        Err(stopped_by) => return self.stop(stopped_by),
                    }
                }
            }
            None => {}
        }
        self.rest(head.and_then(|head| retry_after(&head.headers, self.now.wall)), settled_at);
    }

    /// Waits for the next look-up. `wait` is the server's; `settled_at` is when `absent` becomes believable.
    fn rest(&mut self, wait: Option<Ms>, settled_at: Ms) {
        let (now, deadline, left) = (self.now.steady, self.deadline(), self.time_left());
        let job = &mut *self.job;
        let backoff = job.plan.options.backoff;
        if deadline == NEVER && settled_at == NEVER && job.lookups.fruitless >= MOST_FRUITLESS {
            return self.stop(StoppedBy::UnsafeToRepeat);
        }
        let at = match wait.filter(|wait| *wait > 0.0) {
            Some(wait) if wait >= left => {
                job.retry_at = Some(job.retry_at.unwrap_or(now).max(now + wait));
                return self.stop(StoppedBy::Deadline);
            }
            Some(wait) => now + backoff.pad(wait, left, &mut job.rng),
            None => {
                let at = (now + job.lookups.delays.next(&backoff, &mut job.rng).max(SHORTEST_REST))
                    .min(settled_at);
                // Rather than sleep through the deadline, ask once more shortly before it.
                let last_call = deadline - (left / 2.0).min(1000.0);
                if at > last_call && !core::mem::replace(&mut job.lookups.made_last_call, true) {
                    last_call
                } else {
                    at
                }
            }
        };
        self.enter(Stage::Resting, at);
    }

    /// The look-up's response takes the place of the attempt's, and its body is read under the same deadline.
    fn adopt_lookup(&mut self, head: Option<Head>) {
        self.job.cause = head.as_ref().map_or_else(Cause::default, Head::cause);
        let open = head.as_ref().is_some_and(|head| head.has_body);
        self.job.attempt.body = Default::default();
        (self.job.attempt.body.open, self.job.attempt.body.whole) = (open, !open);
        self.job.attempt.head = head;
        self.succeed(Answer::Lookup);
    }
}
