//! Which job one queue works on next. Its view may lag behind the store, so each errand starts by reading its record.
//! A step costs the logarithm of the count of jobs.

use super::agenda::Agenda;
use super::record::{Order, Record, Stage};
use super::settings::Settings;
use super::view::Connection;
use crate::policy::clock::Instant;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::BTreeSet;
use std::time::Duration;

const CHORES_AT_ONCE: u32 = 8;
/// A round that would rest this long gives its place to a job that is ready.
const WORTH_YIELDING: Duration = Duration::from_millis(400);
/// How long a job is left alone after its store has failed.
const AFTER_FAULT: Duration = Duration::from_secs(2);

/// The driver names jobs by small numbers, and uses a number again once its job is gone.
pub type JobNumber = usize;

crate::words!(
    /// Why a job is locked and taken up.
    Errand {
        Round,
        /// A round that skips the backoff.
        HurriedRound,
        /// Whatever needs no request: to notice a crash, to expire the job or to prune it.
        Chore,
    }
);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Task {
    /// Lock the job, apply `Step::Take`, and run the round that it may begin.
    Take { job: usize, errand: Errand },
    /// Abort the job's round.
    Abort { job: usize },
    /// A `send` of this job has nothing more to wait for.
    Answer { job: usize },
}

crate::words!(
    /// How an errand ended.
    Release {
        Done,
        /// Another queue holds the lock. Release the job again once it has let go.
        Locked,
        Fault,
    }
);

#[derive(Clone, Copy, Default, PartialEq)]
enum Work {
    #[default]
    Idle,
    Round,
    Chore,
    Elsewhere,
}

/// How many jobs have each kind of `Work`.
#[derive(Default)]
struct Workload {
    rounds: u32,
    chores: u32,
    elsewhere: u32,
}

/// Whether a call of `send` waits for the job.
#[derive(Clone, Copy, Default, PartialEq)]
enum Sender {
    #[default]
    None,
    AwaitsRound,
    AwaitsAnswer,
}

#[derive(Default)]
struct Entry {
    record: Option<Record>,
    /// Only while the job is unfinished.
    slot: Option<String>,
    work: Work,
    hurried: bool,
    sender: Sender,
    left_alone_until: Instant,
    /// The count of resumes when its round began.
    login: u32,
}

#[derive(Default)]
pub struct Schedule {
    pub settings: Settings,
    offline: bool,
    paused: bool,
    resumes: u32,
    entries: Vec<Entry>,
    /// By the time when a round may begin.
    waiting: Agenda<Instant>,
    ready: Agenda<Order>,
    chores: Agenda<Instant>,
    /// Idle jobs that have a sender.
    urged: BTreeSet<JobNumber>,
    slots: FxHashMap<String, Vec<JobNumber>>,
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
            Work::Idle => return,
            Work::Round => &mut self.rounds,
            Work::Chore => &mut self.chores,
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
        let neighbours = self.neighbours(job);
        self.move_to_slot(job, slot);
        self.file_all(job, neighbours, now);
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
            Schedule { offline: true, .. } => Connection::Offline,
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
        if std::mem::replace(&mut self.offline, !online) && online {
            for job in 0..self.entries.len() {
                self.change(job, now, &|entry| entry.hurried = entry.unfinished().is_some());
            }
        }
    }

    /// The job's round got a 401. That is old news if there has been a new login since it began.
    pub fn pause(&mut self, job: JobNumber) {
        self.paused |= self.entries.get(job).is_some_and(|entry| entry.login == self.resumes);
    }

    pub fn resume(&mut self) {
        (self.paused, self.resumes) = (false, self.resumes.wrapping_add(1));
    }

    /// An urged job goes at once, outside the limit on concurrency and even if the queue is stopped.
    pub fn urge(&mut self, job: JobNumber, urged: bool, now: Instant) {
        self.change(job, now, &|entry| entry.sender = if urged { Sender::AwaitsRound } else { Sender::None });
    }

    /// The job's round rests `until` then, or has gone on.
    pub fn rest(&mut self, job: JobNumber, until: Option<Instant>) {
        self.resting.retain(|(other, _)| *other != job);
        let can_yield = |entry: &Entry| {
            entry.sender == Sender::None && entry.record.as_ref().is_some_and(Record::can_yield)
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
        if has_had_round && entry.sender == Sender::AwaitsRound {
            entry.sender = Sender::AwaitsAnswer;
        }
        if release == Release::Fault {
            entry.left_alone_until = now + AFTER_FAULT;
        }
        self.set_work(job, if release == Release::Locked { Work::Elsewhere } else { Work::Idle }, now);
    }

    /// The next task, among those that were due by `horizon`. With none, only jobs that have a sender count.
    pub fn next(&mut self, horizon: Option<Instant>, now: Instant) -> Option<Task> {
        while let Some(job) = self.urged.pop_first() {
            if let Some(task) = self.task_for_send(job, now) {
                return Some(task);
            }
        }
        let horizon = horizon?;
        if self.workload.chores < CHORES_AT_ONCE
            && let Some(job) = self.chores.take(horizon)
        {
            return Some(self.assign(job, Errand::Chore, now));
        }
        while let Some(job) = self.waiting.take(horizon) {
            self.ready.file(job, self.record(job).map(|record| record.order));
        }
        while let Some((_, job)) = self.ready.first().filter(|_| self.can_send()) {
            if self.is_behind(job) {
                // It is filed again when its slot changes.
                self.ready.file(job, None);
            } else if self.workload.rounds < self.settings.concurrency {
                let errand =
                    if self.entries.get(job)?.hurried { Errand::HurriedRound } else { Errand::Round };
                return Some(self.assign(job, errand, now));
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
        let round = self.waiting.first().filter(|_| self.can_send());
        let chore = self.chores.first().filter(|_| self.workload.chores < CHORES_AT_ONCE);
        round.into_iter().chain(chore).map(|(at, _)| at).min().unwrap_or(Instant::NEVER)
    }

    /// Whether another queue holds a job that this one was about to take.
    pub fn waits_for_locks(&self) -> bool {
        self.workload.elsewhere > 0
    }

    /// Whether an older job in its slot has to finish first.
    pub fn is_behind(&self, job: JobNumber) -> bool {
        self.blocker(job).is_some()
    }

    fn record(&self, job: JobNumber) -> Option<&Record> {
        self.entries.get(job)?.record.as_ref()
    }

    /// `None` while there is a round to wait for.
    fn task_for_send(&mut self, job: JobNumber, now: Instant) -> Option<Task> {
        let entry = self.entries.get(job)?;
        let may_begin = entry.unfinished().is_some_and(|record| now >= record.not_before);
        if may_begin && entry.sender == Sender::AwaitsRound && self.can_send() {
            let Some((ahead, older)) = self.blocker(job) else {
                return Some(self.assign(job, Errand::HurriedRound, now));
            };
            if older.work != Work::Idle || older.sender != Sender::None {
                return None;
            }
            if now >= older.left_alone_until && older.unfinished()?.stage.is_in_round() {
                // Its round is another tab's, which may be about to end or may have died. Its lock will tell.
                self.urge(ahead, true, now);
                return None;
            }
        }
        self.urge(job, false, now);
        Some(Task::Answer { job })
    }

    fn blocker(&self, job: JobNumber) -> Option<(JobNumber, &Entry)> {
        let order = self.record(job)?.order;
        // Any other older one is superseded by this job's errand.
        let blocks =
            |other: &Record| other.order < order && (other.stage != Stage::Queued || other.carry.doubtful);
        let mut others =
            self.neighbours(job).into_iter().filter_map(|other| Some((other, self.entries.get(other)?)));
        others.find(|(_, other)| other.unfinished().is_some_and(blocks))
    }

    /// The unfinished jobs of its slot.
    fn neighbours(&self, job: JobNumber) -> Vec<JobNumber> {
        let slot = self.entries.get(job).and_then(|entry| entry.slot.as_ref());
        slot.and_then(|slot| self.slots.get(slot)).cloned().unwrap_or_default()
    }

    fn move_to_slot(&mut self, job: JobNumber, slot: Option<&str>) {
        let Some(entry) = self.entries.get_mut(job).filter(|entry| entry.slot.as_deref() != slot) else {
            return;
        };
        if let Some(old) = std::mem::replace(&mut entry.slot, slot.map(String::from))
            && let Some(members) = self.slots.get_mut(&old)
        {
            members.retain(|member| *member != job);
            if members.is_empty() {
                self.slots.remove(&old);
            }
        }
        if let Some(slot) = slot {
            self.slots.entry(slot.into()).or_default().push(job);
        }
    }

    fn assign(&mut self, job: JobNumber, errand: Errand, now: Instant) -> Task {
        let work = if errand == Errand::Chore { Work::Chore } else { Work::Round };
        if let Some(entry) = self.entries.get_mut(job).filter(|_| work == Work::Round) {
            (entry.hurried, entry.login) = (false, self.resumes);
        }
        self.set_work(job, work, now);
        Task::Take { job, errand }
    }

    fn set_work(&mut self, job: JobNumber, work: Work, now: Instant) {
        let Some(entry) = self.entries.get(job) else { return };
        self.workload.add(entry.work, -1);
        self.workload.add(work, 1);
        self.change(job, now, &|entry| entry.work = work);
    }

    fn change(&mut self, job: JobNumber, now: Instant, change: &dyn Fn(&mut Entry)) {
        let Some(entry) = self.entries.get_mut(job) else { return };
        change(entry);
        self.file_all(job, self.neighbours(job), now);
    }

    fn file_all(&mut self, job: JobNumber, neighbours: Vec<JobNumber>, now: Instant) {
        self.file(job, now);
        neighbours.into_iter().for_each(|neighbour| self.file(neighbour, now));
    }

    fn file(&mut self, job: JobNumber, now: Instant) {
        let Some(entry) = self.entries.get(job) else { return };
        let is_idle = entry.work == Work::Idle;
        let record = entry.record.as_ref().filter(|_| is_idle);
        let due = |at: Instant| (at < Instant::NEVER).then(|| at.max(entry.left_alone_until).rounded_up());
        let queued = record.filter(|record| record.stage == Stage::Queued);
        self.waiting.file(job, queued.and_then(|record| due(record.ready_at(entry.hurried, now))));
        self.chores.file(job, record.and_then(|record| due(record.chore_at(&self.settings))));
        self.ready.file(job, None);
        if is_idle && entry.sender != Sender::None {
            self.urged.insert(job);
        } else {
            self.urged.remove(&job);
        }
    }
}
