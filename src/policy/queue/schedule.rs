//! Which job one queue works on next. Its view may lag behind the store, so each task starts by reading its record.
//! A step costs the logarithm of the count of jobs.

use super::precedence::{Address, Precedence};
use super::priority_queue::PriorityQueue;
use super::record::{Order, Record, Stage};
use super::settings::Settings;
use super::slots::Slots;
use super::status::Connection;
use crate::policy::base::clock::Instant;
use crate::policy::base::probe::{PROBE_EVERY, PROBE_TIME};
use serde::Serialize;
use std::collections::BTreeSet;
use std::time::Duration;

const MAINTENANCE_AT_ONCE: u32 = 8;
/// A round that would rest this long gives its place to a job that is ready.
const WORTH_YIELDING: Duration = Duration::from_millis(400);
/// How long a job is left alone after its store has failed.
const AFTER_FAULT: Duration = Duration::from_secs(2);

/// The driver names jobs by small numbers, and uses a number again once its job is gone.
pub type JobNumber = usize;

crate::words!(
    /// Why a job is locked and taken up.
    Purpose {
        Round,
        /// A round that skips the backoff.
        ImmediateRound,
        /// Whatever needs no request: to notice a crash, to expire the job or to prune it.
        Maintenance,
    }
);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Task {
    /// Lock the job, apply `Step::Take`, and run the round that it may begin.
    Take { job: usize, purpose: Purpose },
    /// Make a harmless request to the job's origin, and tell `Schedule::probed` whether it was answered.
    Probe { job: usize },
    /// Abort the job's round.
    Abort { job: usize },
    /// A `send` of this job has nothing more to wait for.
    Answer { job: usize },
}

crate::words!(
    /// How a `Task::Take` ended.
    Release {
        Done,
        /// Another queue holds the lock. Release the job again once it has let go.
        Locked,
        Fault,
    }
);

/// What the browser says of the network, and whether that is believed.
#[derive(Clone, Copy, Default, PartialEq)]
enum Network {
    #[default]
    Online,
    Offline,
    /// It says offline, but a probe was answered. From here on, each round checks for itself before it writes.
    Reachable,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Work {
    #[default]
    Idle,
    Round,
    Maintenance,
    Probe,
    /// Another queue holds its lock.
    Elsewhere,
}

/// How many jobs have each kind of `Work`.
#[derive(Default)]
struct Workload {
    rounds: u32,
    maintenance: u32,
    elsewhere: u32,
}

/// Whether a call of `send` waits for the job.
#[derive(Clone, Copy, Default, PartialEq)]
enum Waiter {
    #[default]
    None,
    AwaitsRound,
    AwaitsAnswer,
}

#[derive(Default)]
struct Entry {
    record: Option<Record>,
    work: Work,
    skips_backoff: bool,
    waiter: Waiter,
    suspended_until: Instant,
    /// Jobs that were found to wait for this one, and are looked at again when it leaves its lines.
    holds: Vec<JobNumber>,
    /// The same for those that a `send` waits for, which hear of its every change.
    holds_sends: Vec<JobNumber>,
    /// The count of resumes when its round began.
    resumes: u32,
}

#[derive(Default)]
pub struct Schedule {
    pub settings: Settings,
    network: Network,
    next_probe_at: Instant,
    /// Jobs take turns, as one's origin may be in reach and another's not.
    last_probed: JobNumber,
    paused: bool,
    resumes: u32,
    entries: Vec<Entry>,
    /// By the time when a round may begin.
    waiting: PriorityQueue<Instant>,
    ready: PriorityQueue<Order>,
    maintenance: PriorityQueue<Instant>,
    /// Idle jobs that a `send` waits for.
    awaited: BTreeSet<JobNumber>,
    /// Only unfinished jobs are in it.
    slots: Slots,
    precedence: Precedence,
    /// Rounds that could yield, and until when they rest.
    resting: Vec<(JobNumber, Instant)>,
    yielding: Option<JobNumber>,
    workload: Workload,
    pending: u32,
    last_order: Order,
}

impl Entry {
    fn unfinished(&self) -> Option<&Record> {
        self.record.as_ref().filter(|record| !record.stage.is_finished())
    }
}

impl Workload {
    fn add(&mut self, work: Work, change: i32) {
        let count = match work {
            Work::Idle | Work::Probe => return,
            Work::Round => &mut self.rounds,
            Work::Maintenance => &mut self.maintenance,
            Work::Elsewhere => &mut self.elsewhere,
        };
        *count = count.saturating_add_signed(change);
    }
}

impl Schedule {
    pub fn new(settings: Settings) -> Schedule {
        Schedule { settings, ..Schedule::default() }
    }

    /// How the job stands, or `None` if it is gone, unreadable or another owner's.
    pub fn note(&mut self, job: JobNumber, record: Option<Record>, slot: Option<&str>, now: Instant) {
        if self.entries.len() <= job {
            self.entries.resize_with(job + 1, Entry::default);
        }
        let Some(entry) = self.entries.get_mut(job) else { return };
        self.pending -= u32::from(entry.unfinished().is_some());
        self.last_order = self.last_order.max(record.as_ref().map(|record| record.order).unwrap_or_default());
        entry.record = record;
        self.pending += u32::from(entry.unfinished().is_some());
        let slot = slot.filter(|_| entry.unfinished().is_some());
        let neighbours = self.slots.members_with(job);
        self.slots.set(job, slot);
        self.reschedule_all(job, neighbours, now);
    }

    /// Where the job stands among those that must not overtake each other. A `note` of its record follows.
    pub fn line_up(&mut self, job: JobNumber, found: Option<(&Record, &Address)>, now: Instant) {
        if self.precedence.set(job, found) {
            let held = self.entries.get_mut(job).map(|entry| std::mem::take(&mut entry.holds));
            held.into_iter().flatten().for_each(|other| self.reschedule(other, now));
        }
    }

    /// An order after all that this queue has seen.
    pub fn next_order(&mut self, now: Instant) -> Order {
        self.last_order = self.last_order.next(now);
        self.last_order
    }

    pub fn pending(&self) -> u32 {
        self.pending
    }

    pub fn connection(&self) -> Connection {
        match self {
            Schedule { network: Network::Offline, .. } => Connection::Offline,
            Schedule { paused: true, .. } => Connection::SignedOut,
            _ => Connection::Open,
        }
    }

    pub fn is_paused(&self) -> bool {
        self.paused
    }

    pub fn can_send(&self) -> bool {
        self.connection() == Connection::Open
    }

    /// A backoff that began without the network says nothing about the server, so its return cuts them all short.
    pub fn set_online(&mut self, online: bool, now: Instant) {
        self.set_network(if online { Network::Online } else { Network::Offline }, now);
    }

    /// A `Task::Probe` has ended.
    pub fn probed(&mut self, job: JobNumber, was_answered: bool, now: Instant) {
        self.next_probe_at = now + PROBE_EVERY;
        if self.network == Network::Offline && was_answered {
            self.set_network(Network::Reachable, now);
        }
        if let Some(entry) = self.entries.get_mut(job).filter(|_| self.network == Network::Offline)
            && entry.waiter == Waiter::AwaitsRound
        {
            entry.waiter = Waiter::AwaitsAnswer;
        }
        self.set_work(job, Work::Idle, now);
    }

    fn set_network(&mut self, network: Network, now: Instant) {
        if std::mem::replace(&mut self.network, network) == Network::Offline && network != Network::Offline {
            for job in 0..self.entries.len() {
                self.change(job, now, |entry| entry.skips_backoff = entry.unfinished().is_some());
            }
        }
    }

    /// The job's round got a 401. That is old news if there has been a new login since it began.
    pub fn pause(&mut self, job: JobNumber) {
        self.paused |= self.entries.get(job).is_some_and(|entry| entry.resumes == self.resumes);
    }

    pub fn resume(&mut self) {
        (self.paused, self.resumes) = (false, self.resumes.wrapping_add(1));
    }

    /// A job that a `send` waits for goes at once, outside the limit on concurrency and even if the queue is stopped.
    pub fn set_awaited(&mut self, job: JobNumber, awaited: bool, now: Instant) {
        self.change(job, now, |entry| {
            entry.waiter = if awaited { Waiter::AwaitsRound } else { Waiter::None }
        });
    }

    /// The job's round rests `until` then, or has gone on.
    pub fn rest(&mut self, job: JobNumber, until: Option<Instant>) {
        self.resting.retain(|(other, _)| *other != job);
        let can_yield = |entry: &Entry| {
            entry.waiter == Waiter::None && entry.record.as_ref().is_some_and(Record::can_yield)
        };
        if let Some(until) = until.filter(|_| self.entries.get(job).is_some_and(can_yield)) {
            self.resting.push((job, until));
        }
    }

    pub fn release(&mut self, job: JobNumber, release: Release, now: Instant) {
        self.rest(job, None);
        self.yielding = self.yielding.filter(|other| *other != job);
        let Some(entry) = self.entries.get_mut(job) else { return };
        let has_had_round =
            release == Release::Fault || release == Release::Done && entry.work == Work::Round;
        if has_had_round && entry.waiter == Waiter::AwaitsRound {
            entry.waiter = Waiter::AwaitsAnswer;
        }
        if release == Release::Fault {
            entry.suspended_until = now + AFTER_FAULT;
        }
        self.set_work(job, if release == Release::Locked { Work::Elsewhere } else { Work::Idle }, now);
    }

    /// The next task, among those that were due by `horizon`. With none, only jobs that a `send` waits for count.
    pub fn next(&mut self, horizon: Option<Instant>, now: Instant) -> Option<Task> {
        while let Some(job) = self.awaited.pop_first() {
            if let Some(task) = self.task_for_send(job, horizon.is_some(), now) {
                return Some(task);
            }
        }
        let horizon = horizon?;
        if self.workload.maintenance < MAINTENANCE_AT_ONCE
            && let Some(job) = self.maintenance.pop_up_to(horizon)
        {
            return Some(self.assign(job, Purpose::Maintenance, now));
        }
        if let Some(job) = self.job_to_probe(horizon) {
            return Some(self.probe(job, now));
        }
        while let Some(job) = self.waiting.pop_up_to(horizon) {
            self.ready.set(job, self.record(job).map(|record| record.order));
        }
        while let Some((_, job)) = self.ready.peek().filter(|_| self.can_send()) {
            if let Some(ahead) = self.predecessor(job, now) {
                self.entries.get_mut(ahead)?.holds.push(job);
                self.ready.set(job, None);
                let last_round_at = self.record(job).filter(|it| it.awaits_lookup()).map(|it| it.expires_at);
                self.waiting.set(job, last_round_at);
            } else if self.blocker(job).is_some() {
                // It is rescheduled when its slot changes.
                self.ready.set(job, None);
            } else if self.workload.rounds < self.settings.concurrency {
                let purpose = if self.entries.get(job)?.skips_backoff {
                    Purpose::ImmediateRound
                } else {
                    Purpose::Round
                };
                return Some(self.assign(job, purpose, now));
            } else if self.yielding.is_none() {
                let (job, _) = *self.resting.iter().find(|(_, until)| until.since(now) >= WORTH_YIELDING)?;
                self.yielding = Some(job);
                return Some(Task::Abort { job });
            } else {
                break;
            }
        }
        None
    }

    /// When `next` may have a task that no `note` or `release` will have led to.
    pub fn wake_at(&self) -> Instant {
        let round = self.waiting.peek().filter(|_| self.can_send());
        let maintenance = self.maintenance.peek().filter(|_| self.workload.maintenance < MAINTENANCE_AT_ONCE);
        round.into_iter().chain(maintenance).map(|(at, _)| at).min().unwrap_or(Instant::NEVER)
    }

    /// Whether another queue holds a job that this one was about to take.
    pub fn waits_for_locks(&self) -> bool {
        self.workload.elsewhere > 0
    }

    /// Whether an older job has to finish first: in its slot, in its group, or for its resource.
    pub fn is_behind(&self, job: JobNumber, now: Instant) -> bool {
        self.blocker(job).is_some() || self.predecessor(job, now).is_some()
    }

    /// A job that is too old to be sent waits for none, so that one in doubt still gets its last look-up.
    fn predecessor(&self, job: JobNumber, now: Instant) -> Option<JobNumber> {
        self.precedence
            .blocker(job)
            .filter(|_| self.record(job).is_some_and(|record| now < record.expires_at))
    }

    /// Whether a job is in a round or about to begin one. `is_working` says that the queue is started or draining.
    fn is_under_way(&self, job: JobNumber, is_working: bool, now: Instant) -> bool {
        let Some((entry, record)) =
            self.entries.get(job).and_then(|entry| Some((entry, entry.unfinished()?)))
        else {
            return false;
        };
        let is_next =
            is_working && now >= record.ready_at(entry.skips_backoff, now) && !self.is_behind(job, now);
        entry.work != Work::Idle || entry.waiter != Waiter::None || is_next
    }

    fn record(&self, job: JobNumber) -> Option<&Record> {
        self.entries.get(job)?.record.as_ref()
    }

    fn job_to_probe(&self, horizon: Instant) -> Option<JobNumber> {
        if self.network != Network::Offline || self.pending == 0 || horizon < self.next_probe_at {
            return None;
        }
        let is_waiting = |entry: &Entry| entry.work == Work::Idle && entry.unfinished().is_some();
        let mut in_turn = (self.last_probed + 1..self.entries.len()).chain(0..=self.last_probed);
        in_turn.find(|job| self.entries.get(*job).is_some_and(is_waiting))
    }

    fn probe(&mut self, job: JobNumber, now: Instant) -> Task {
        (self.last_probed, self.next_probe_at) = (job, now + PROBE_TIME);
        self.set_work(job, Work::Probe, now);
        Task::Probe { job }
    }

    /// `None` while there is a round to wait for.
    fn task_for_send(&mut self, job: JobNumber, is_working: bool, now: Instant) -> Option<Task> {
        let entry = self.entries.get(job)?;
        let may_begin = entry.unfinished().is_some_and(|record| now >= record.not_before);
        if may_begin && entry.waiter == Waiter::AwaitsRound && self.network == Network::Offline {
            return Some(self.probe(job, now));
        }
        let wants_round = may_begin && entry.waiter == Waiter::AwaitsRound && self.can_send();
        if let Some(ahead) = self.predecessor(job, now).filter(|_| wants_round) {
            if self.is_under_way(ahead, is_working, now) {
                self.entries.get_mut(ahead)?.holds_sends.push(job);
                return None;
            }
        } else if wants_round {
            let Some((ahead, older)) = self.blocker(job) else {
                return Some(self.assign(job, Purpose::ImmediateRound, now));
            };
            if older.work != Work::Idle || older.waiter != Waiter::None {
                return None;
            }
            if now >= older.suspended_until && older.unfinished()?.stage.is_in_round() {
                // Its round is another tab's, which may be about to end or may have died. Its lock will tell.
                self.set_awaited(ahead, true, now);
                return None;
            }
        }
        self.set_awaited(job, false, now);
        Some(Task::Answer { job })
    }

    fn blocker(&self, job: JobNumber) -> Option<(JobNumber, &Entry)> {
        let order = self.record(job)?.order;
        // Any other older one is superseded when this job is taken.
        let blocks = |other: &Record| {
            other.order < order && (other.stage != Stage::Queued || other.checkpoint.doubtful)
        };
        let mut others = self
            .slots
            .members_with(job)
            .into_iter()
            .filter_map(|other| Some((other, self.entries.get(other)?)));
        others.find(|(_, other)| other.unfinished().is_some_and(blocks))
    }

    fn assign(&mut self, job: JobNumber, purpose: Purpose, now: Instant) -> Task {
        let work = if purpose == Purpose::Maintenance { Work::Maintenance } else { Work::Round };
        if let Some(entry) = self.entries.get_mut(job).filter(|_| work == Work::Round) {
            (entry.skips_backoff, entry.resumes) = (false, self.resumes);
        }
        self.set_work(job, work, now);
        Task::Take { job, purpose }
    }

    fn set_work(&mut self, job: JobNumber, work: Work, now: Instant) {
        let Some(entry) = self.entries.get(job) else { return };
        self.workload.add(entry.work, -1);
        self.workload.add(work, 1);
        self.change(job, now, |entry| entry.work = work);
    }

    fn change(&mut self, job: JobNumber, now: Instant, change: impl FnOnce(&mut Entry)) {
        let Some(entry) = self.entries.get_mut(job) else { return };
        change(entry);
        self.reschedule_all(job, self.slots.members_with(job), now);
    }

    fn reschedule_all(&mut self, job: JobNumber, neighbours: Vec<JobNumber>, now: Instant) {
        self.reschedule(job, now);
        let sends = self.entries.get_mut(job).map(|entry| std::mem::take(&mut entry.holds_sends));
        neighbours
            .into_iter()
            .chain(sends.into_iter().flatten())
            .for_each(|neighbour| self.reschedule(neighbour, now));
    }

    fn reschedule(&mut self, job: JobNumber, now: Instant) {
        let Some(entry) = self.entries.get(job) else { return };
        let is_idle = entry.work == Work::Idle;
        let record = entry.record.as_ref().filter(|_| is_idle);
        let due = |at: Instant| (at < Instant::NEVER).then(|| at.max(entry.suspended_until).rounded_up());
        let queued = record.filter(|record| record.stage == Stage::Queued);
        self.waiting.set(job, queued.and_then(|record| due(record.ready_at(entry.skips_backoff, now))));
        self.maintenance.set(job, record.and_then(|record| due(record.maintenance_at(&self.settings))));
        self.ready.set(job, None);
        if is_idle && entry.waiter != Waiter::None {
            self.awaited.insert(job);
        } else {
            self.awaited.remove(&job);
        }
    }
}
