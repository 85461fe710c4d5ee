//! One queue, as its driver sees it: records and news go in, and tasks and writes come out.

use super::intake::{Admission, NewJob};
use super::lifecycle::{Context, Refusal};
use super::protocol::{Applied, Decision, DrainResult, Found, Noted, Step, Wake};
use super::record::Record;
use super::round::{Progress, Reaction, Round, RoundId};
use super::round_steps::RequestKind;
use super::schedule::{JobNumber, Purpose, Schedule};
use super::settings::{RELOAD_EVERY, Settings};
use super::stored::Change;
use crate::policy::base::clock::Instant;
use rustc_hash::{FxHashMap, FxHashSet};
use std::time::Duration;

/// No event tells of a new owner, and a worker may get none for the network, so a queue that waits for one asks.
const POLL_EVERY: Duration = Duration::from_secs(1);
/// How soon a driver that cannot wait for another's lock should look again.
const LOOK_AGAIN: Duration = Duration::from_secs(5);

pub struct Queue {
    pub schedule: Schedule,
    /// A job has one round at most, as a round holds its lock.
    rounds: FxHashMap<JobNumber, Round>,
    last_round: RoundId,
    /// Stored jobs whose owner has signed out, and may come back.
    foreign: FxHashSet<JobNumber>,
}

impl Queue {
    pub fn new(settings: Settings) -> Queue {
        Queue {
            schedule: Schedule::new(settings),
            rounds: FxHashMap::default(),
            last_round: RoundId::default(),
            foreign: FxHashSet::default(),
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

    pub fn note(&mut self, job: JobNumber, found: Found, now: Instant) -> Noted {
        if matches!(found, Found::Foreign) {
            self.foreign.insert(job);
        } else {
            self.foreign.remove(&job);
        }
        let (record, slot, address) = match found {
            Found::Own { job, slot, address } => (Some(Record::from(*job)), slot, Some(address)),
            Found::Nothing | Found::Foreign => (None, None, None),
        };
        self.schedule.line_up(job, record.as_ref().zip(address.as_ref()), now);
        let running = record.as_ref().zip(self.rounds.get(&job));
        let noted = Noted {
            status: record.as_ref().map(|record| record.status(self.schedule.connection(), now)),
            aborts_round: running.is_some_and(|(record, round)| record.aborts(round.plan.order)),
        };
        self.schedule.note(job, record, slot.as_deref(), now);
        noted
    }

    /// `before` is the job's record, fresh from the store.
    pub fn apply(&mut self, job: JobNumber, before: &Record, step: Step, now: Instant, seed: u64) -> Applied {
        let mut record = before.clone();
        let decision = self.decide(job, &mut record, step, now, seed).unwrap_or(Decision::Nothing);
        Applied { decision, change: (record != *before).then(|| Change::new(before.stage, &record)) }
    }

    pub fn handle(&mut self, job: JobNumber, id: RoundId, progress: Progress, now: Instant) -> Reaction {
        let Some(round) = round_of(&mut self.rounds, job, id) else { return Reaction::Nothing };
        match progress {
            Progress::Resting { rest, .. } if !round.was_unauthorized() => {
                self.schedule.rest(job, Some(now + rest))
            }
            Progress::AskingHeaders | Progress::AtGate | Progress::Ended(_) => self.schedule.rest(job, None),
            _ => {}
        }
        round.handle(progress, now)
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

    pub fn drain_result(&self, now: Instant) -> DrainResult {
        let look_again = if self.schedule.waits_for_locks() { now + LOOK_AGAIN } else { Instant::NEVER };
        let wake_at = self.schedule.wake_at().min(look_again);
        DrainResult {
            wake_at: (wake_at < Instant::NEVER).then_some(wake_at.max(now)),
            pending: self.schedule.pending(),
            paused: self.schedule.is_paused(),
        }
    }

    /// `must_ask` says that the last look at the owner or the store failed, or that the store has other owners' jobs.
    pub fn wake(&self, must_ask: bool, now: Instant) -> Wake {
        let polls = must_ask || !self.foreign.is_empty() || !self.schedule.can_send();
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
        let Queue { schedule, rounds, last_round, .. } = self;
        let can_send = schedule.can_send();
        let context = Context { settings: &schedule.settings, now, held: !can_send, seed };
        match step {
            Step::Take { .. } if record.is_due_for_pruning(context) => Some(Decision::Delete),
            Step::Take { purpose, stopped, left } => {
                let held =
                    !can_send || stopped || purpose == Purpose::Maintenance || schedule.is_behind(job, now);
                record.take(purpose == Purpose::ImmediateRound, Context { held, ..context }).then(|| {
                    let plan = record.plan_round(context);
                    let plan = left.map_or(plan, |left| plan.within(left));
                    last_round.0 = last_round.0.wrapping_add(1);
                    rounds.insert(job, Round::new(*last_round, plan));
                    Decision::Begin { round: *last_round, plan }
                })
            }
            Step::Gate { round, request, snapshot, is_owner_present } => {
                let round = round_of(rounds, job, round)?;
                let is_open = round.admits(can_send && is_owner_present) && {
                    let report = round.at_gate(snapshot);
                    record.gate(&round.plan, report, request, context)
                };
                is_open.then_some(Decision::Open)
            }
            Step::Rest(round) => {
                let round = round_of(rounds, job, round)?;
                record.rest(&round.plan, round.at_rest(), context);
                None
            }
            Step::End(round) => {
                let round = round_of(rounds, job, round)?;
                let (report, ending) = round.at_end()?;
                let needs_sign_in = report.needs_sign_in(ending);
                record.end(
                    &round.plan,
                    report,
                    ending,
                    Context { held: !can_send || round.was_held(), ..context },
                );
                needs_sign_in.then(|| {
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
