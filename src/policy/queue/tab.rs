//! One queue, as its driver sees it: records and news go in, and tasks and writes come out.

use super::intake::{Admission, NewJob};
use super::life::{Context, Refusal};
use super::outcome::{RequestKind, RoundPlan};
use super::record::{Order, Record};
use super::round::{Progress, Round, RoundId};
use super::schedule::{Errand, JobNumber, Schedule};
use super::settings::{RELOAD_EVERY, Settings};
use super::stored::Change;
use super::view::Connection;
use crate::policy::carry::Checkpoint;
use crate::policy::clock::{Instant, millis, optional_millis};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// No event tells of a new owner, and a worker may get none for the network, so a queue that waits for one asks.
const POLL_EVERY: Duration = Duration::from_secs(1);
/// How soon a driver that cannot wait for another's lock should look again.
const LOOK_AGAIN: Duration = Duration::from_secs(5);

/// A step in the life of a stored job. If another queue has changed the record meanwhile, it is applied again.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Step {
    /// The job's lock has been taken.
    Take {
        errand: Errand,
        /// The queue has been stopped since the errand began.
        stopped: bool,
        /// What is left of the `send` that waits for it.
        #[serde(rename = "leftMs", default, with = "optional_millis")]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "number | undefined"))]
        left: Option<Duration>,
    },
    /// A request of the round is about to leave.
    Gate {
        round: RoundId,
        request: RequestKind,
        checkpoint: Checkpoint,
        is_owner_present: bool,
    },
    /// The round has begun to rest.
    Rest(RoundId),
    /// The round has ended.
    End(RoundId),
    /// The newest job in its slot has this order.
    Newest(Order),
    Cancel,
    Retry {
        force: bool,
    },
    Dismiss,
}

/// What the driver is to do, once it has stored any change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Decision {
    Nothing,
    Begin {
        round: RoundId,
        plan: RoundPlan,
    },
    /// The gate is open.
    Open,
    /// The server wants a new login, so every waiting job's status has changed.
    Pause,
    Delete,
    Refuse {
        code: Refusal,
        message: &'static str,
    },
}

#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Applied {
    pub decision: Decision,
    pub change: Option<Change>,
}

/// What `drain` answers.
#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Outlook {
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number | undefined"))]
    pub wake_at: Option<Instant>,
    pub pending: u32,
    pub paused: bool,
}

/// The timer of a started queue.
#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Wake {
    #[serde(rename = "afterMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub after: Duration,
    pub keeps_process_alive: bool,
}

pub struct Queue {
    pub schedule: Schedule,
    /// A job has one round at most, as a round holds its lock.
    rounds: FxHashMap<JobNumber, Round>,
    last_round: RoundId,
}

impl From<Refusal> for Decision {
    fn from(code: Refusal) -> Decision {
        Decision::Refuse { code, message: code.message() }
    }
}

impl Queue {
    pub fn new(settings: Settings) -> Queue {
        Queue {
            schedule: Schedule::new(settings),
            rounds: FxHashMap::default(),
            last_round: RoundId::default(),
        }
    }

    pub fn admit(&mut self, job: &NewJob, now: Instant) -> Admission {
        if let Some(answer) = job.against_stored(now) {
            return answer;
        }
        if self.schedule.pending().saturating_add(job.adding) >= self.schedule.settings.max_jobs {
            return Admission::Full;
        }
        let record = job.record(self.schedule.next_order(now), &self.schedule.settings, now);
        Admission::Store { change: Change::new(record.stage, &record) }
    }

    /// How the job stands, or `None` if it is gone, unreadable or another owner's. Returns whether to abort its round.
    pub fn note(&mut self, job: JobNumber, record: Option<Record>, slot: Option<&str>, now: Instant) -> bool {
        let running = record.as_ref().zip(self.rounds.get(&job));
        let aborts = running.is_some_and(|(record, round)| record.calls_off(round.plan.order));
        self.schedule.note(job, record, slot, now);
        aborts
    }

    /// `before` is the job's record, fresh from the store.
    pub fn apply(&mut self, job: JobNumber, before: &Record, step: Step, now: Instant, seed: u64) -> Applied {
        let mut record = before.clone();
        let decision = self.decide(job, &mut record, step, now, seed).unwrap_or(Decision::Nothing);
        Applied { decision, change: (record != *before).then(|| Change::new(before.stage, &record)) }
    }

    /// Returns whether to abort the round.
    pub fn handle(&mut self, job: JobNumber, id: RoundId, progress: Progress, now: Instant) -> bool {
        let Some(round) = round_of(&mut self.rounds, job, id) else { return false };
        match progress {
            Progress::Resting { rest, .. } => self.schedule.rest(job, Some(now + rest)),
            Progress::Preparing | Progress::Ended(_) => self.schedule.rest(job, None),
            _ => {}
        }
        round.handle(progress, now);
        round.wants_abort()
    }

    /// Whether a request that has passed the gate may leave. A new login may have come while that was being stored.
    pub fn depart(
        &mut self,
        job: JobNumber,
        id: RoundId,
        request: RequestKind,
        is_owner_present: bool,
    ) -> bool {
        let is_clear = is_owner_present && self.schedule.can_send();
        round_of(&mut self.rounds, job, id).is_some_and(|round| round.depart(request, is_clear))
    }

    /// The job's lock is about to be given up.
    pub fn forget_round(&mut self, job: JobNumber) {
        self.rounds.remove(&job);
    }

    pub fn outlook(&self, now: Instant) -> Outlook {
        let look_again = if self.schedule.waits_for_locks() { now + LOOK_AGAIN } else { Instant::NEVER };
        let wake_at = self.schedule.wake_at().min(look_again);
        Outlook {
            wake_at: (wake_at < Instant::NEVER).then_some(wake_at.max(now)),
            pending: self.schedule.pending(),
            paused: self.schedule.is_paused(),
        }
    }

    /// `is_failing` says that the last look at the owner or the store failed.
    pub fn wake(&self, is_failing: bool, has_foreign_jobs: bool, now: Instant) -> Wake {
        let polls = is_failing || has_foreign_jobs || self.schedule.connection() != Connection::Open;
        Wake {
            after: self.schedule.wake_at().since(now).min(if polls { POLL_EVERY } else { RELOAD_EVERY }),
            keeps_process_alive: self.schedule.pending() > 0 && !self.schedule.is_paused(),
        }
    }

    fn decide(
        &mut self,
        job: JobNumber,
        record: &mut Record,
        step: Step,
        now: Instant,
        seed: u64,
    ) -> Option<Decision> {
        let Queue { schedule, rounds, last_round } = self;
        let can_send = schedule.can_send();
        let context = Context { settings: &schedule.settings, now, held: !can_send, seed };
        match step {
            Step::Take { .. } if record.is_due_for_pruning(context) => Some(Decision::Delete),
            Step::Take { errand, stopped, left } => {
                let held = !can_send || stopped || errand == Errand::Chore || schedule.is_behind(job);
                record.take(errand == Errand::HurriedRound, Context { held, ..context }).then(|| {
                    let plan = record.plan_round(context);
                    let plan = left.map_or(plan, |left| plan.within(left));
                    last_round.0 = last_round.0.wrapping_add(1);
                    rounds.insert(job, Round::new(*last_round, plan));
                    Decision::Begin { round: *last_round, plan }
                })
            }
            Step::Gate { round, request, checkpoint, is_owner_present } => {
                let round = round_of(rounds, job, round)?;
                let is_open = round.admits(can_send && is_owner_present) && {
                    let report = round.at_gate(checkpoint);
                    record.gate(&round.plan, report, request, context)
                };
                is_open.then_some(Decision::Open)
            }
            Step::Rest(round) => {
                let round = round_of(rounds, job, round)?;
                record.rest(&round.plan, round.at_rest());
                None
            }
            Step::End(round) => {
                let round = round_of(rounds, job, round)?;
                let (report, ending) = round.at_end()?;
                let wants_login = report.wants_login(ending);
                record.end(
                    &round.plan,
                    report,
                    ending,
                    Context { held: !can_send || round.was_held(), ..context },
                );
                wants_login.then(|| {
                    schedule.pause(job);
                    Decision::Pause
                })
            }
            Step::Newest(newest) => {
                record.compare_with_newest(newest, now);
                None
            }
            Step::Cancel => {
                record.cancel(now);
                None
            }
            Step::Retry { force } => {
                let order = schedule.next_order(now);
                let context = Context { settings: &schedule.settings, now, held: !can_send, seed };
                record.retry(force, order, context).err().map(Decision::from)
            }
            Step::Dismiss if record.stage.is_finished() => Some(Decision::Delete),
            Step::Dismiss => Some(Refusal::Unfinished.into()),
        }
    }
}

fn round_of(rounds: &mut FxHashMap<JobNumber, Round>, job: JobNumber, id: RoundId) -> Option<&mut Round> {
    rounds.get_mut(&job).filter(|round| round.id == id)
}
