//! Which job one queue works on next. Its view may lag behind the store, so each task starts by reading its record.
//! The driver names jobs by small numbers. A step costs the logarithm of their count.

use super::agenda::Agenda;
use super::{Record, Settings, Stage};
use crate::policy::clock::{LONG_AGO, Ms, NEVER};
use alloc::vec::Vec;

const CHORES_AT_ONCE: u32 = 8;
/// A round that would rest this long gives its place to a job that is ready.
const WORTH_YIELDING: Ms = 400.0;
/// How long a job is left alone after its store has failed.
const AFTER_FAULT: Ms = 2000.0;
/// How soon a driver that cannot wait for another's lock should look again.
const LOOK_AGAIN: Ms = 5000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    /// Lock the job, apply `Event::Take`, and run the round that it may begin.
    Round { hurried: bool },
    /// The same, with no round.
    Chore,
    /// Abort the job's round.
    Abort,
    /// A `send` of this job has nothing more to wait for.
    Answer,
}

crate::words!(
    /// How a task ended.
    Release {
        Done = "done",
        /// Another queue holds the lock. Release the job again once it has let go.
        Locked = "locked",
        Fault = "fault",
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

#[derive(Default)]
struct Entry {
    record: Option<Record>,
    slot: Option<u64>,
    work: Work,
    hurried: bool,
    /// A `send` is waiting for a round.
    urged: bool,
    has_had_round: bool,
    left_alone_until: Ms,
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
    waiting: Agenda,
    /// By order.
    ready: Agenda,
    /// By time.
    chores: Agenda,
    urged: Agenda,
    /// The slot and number of each unfinished job that has a slot, sorted.
    slots: Vec<(u64, usize)>,
    /// Rounds that could yield, and until when they rest.
    resting: Vec<(usize, Ms)>,
    yielding: Option<usize>,
    /// Jobs by `Work`.
    working: [u32; 4],
    pending: u32,
    last_order: f64,
}

impl Entry {
    fn unfinished(&self) -> Option<&Record> {
        self.record.as_ref().filter(|record| !record.stage.is_finished())
    }
}

impl Schedule {
    pub fn new(settings: Settings) -> Schedule {
        Schedule { settings, ..Schedule::default() }
    }

    /// How the job stands, or `None` if it is gone, unreadable or another owner's.
    pub fn note(&mut self, job: usize, record: Option<Record>, slot: Option<u64>, now: Ms) {
        if self.entries.len() <= job {
            self.entries.resize_with(job + 1, Entry::default);
        }
        let Some(entry) = self.entries.get_mut(job) else { return };
        let old_slot = entry.slot;
        self.pending -= u32::from(entry.unfinished().is_some());
        self.last_order = self.last_order.max(record.as_ref().map_or(0.0, |record| record.order));
        entry.record = record;
        self.pending += u32::from(entry.unfinished().is_some());
        let slot = slot.filter(|_| entry.unfinished().is_some());
        entry.slot = slot;
        if old_slot != slot {
            if let Some(Ok(index)) = old_slot.map(|old| self.slots.binary_search(&(old, job))) {
                self.slots.remove(index);
            }
            if let Some(slot) = slot {
                self.slots.insert(self.slots.partition_point(|member| *member < (slot, job)), (slot, job));
            }
        }
        self.file_with_slot(job, old_slot, now);
    }

    pub fn record(&self, job: usize) -> Option<&Record> {
        self.entries.get(job)?.record.as_ref()
    }

    /// An order after all that this queue has seen, whatever the clock has done.
    pub fn next_order(&mut self, now: Ms) -> f64 {
        self.last_order = (self.last_order + 1.0).max(now * 1000.0);
        self.last_order
    }

    pub fn pending(&self) -> u32 {
        self.pending
    }

    pub fn is_online(&self) -> bool {
        !self.offline
    }

    pub fn is_paused(&self) -> bool {
        self.paused
    }

    pub fn can_send(&self) -> bool {
        !self.offline && !self.paused
    }

    /// A backoff that began without the network says nothing about the server, so its return cuts them all short.
    pub fn set_online(&mut self, online: bool, now: Ms) {
        if core::mem::replace(&mut self.offline, !online) && online {
            for job in 0..self.entries.len() {
                self.change(job, now, &|entry| entry.hurried = entry.unfinished().is_some());
            }
        }
    }

    /// The job's round got a 401. That is old news if there has been a new login since it began.
    pub fn pause(&mut self, job: usize) {
        self.paused |= self.entries.get(job).is_some_and(|entry| entry.login == self.resumes);
    }

    pub fn resume(&mut self) {
        (self.paused, self.resumes) = (false, self.resumes.wrapping_add(1));
    }

    /// An urged job goes at once, outside the limit on concurrency and even if the queue is stopped.
    pub fn urge(&mut self, job: usize, urged: bool, now: Ms) {
        self.change(job, now, &|entry| (entry.urged, entry.has_had_round) = (urged, false));
    }

    /// The job's round rests `until` then.
    pub fn rest(&mut self, job: usize, until: Ms) {
        self.resting.retain(|(other, _)| *other != job);
        let can_yield = |entry: &Entry| !entry.urged && entry.record.as_ref().is_some_and(Record::can_yield);
        if until > LONG_AGO && self.entries.get(job).is_some_and(can_yield) {
            self.resting.push((job, until));
        }
    }

    pub fn release(&mut self, job: usize, release: Release, now: Ms) {
        self.rest(job, LONG_AGO);
        self.yielding = self.yielding.filter(|other| *other != job);
        let Some(entry) = self.entries.get_mut(job) else { return };
        entry.has_had_round |=
            release == Release::Fault || release == Release::Done && entry.work == Work::Round;
        if release == Release::Fault {
            entry.left_alone_until = now + AFTER_FAULT;
        }
        self.set_work(job, if release == Release::Locked { Work::Elsewhere } else { Work::Idle }, now);
    }

    /// The next task, among those that were due by `horizon`.
    pub fn next(&mut self, horizon: Ms, now: Ms) -> Option<(usize, Task)> {
        while let Some(job) = self.urged.take(NEVER) {
            if let Some(task) = self.task_for_send(job, now) {
                return Some(self.assign(job, task, now));
            }
        }
        if self.count(Work::Chore) < CHORES_AT_ONCE
            && let Some(job) = self.chores.take(horizon)
        {
            return Some(self.assign(job, Task::Chore, now));
        }
        while let Some(job) = self.waiting.take(horizon) {
            self.ready.file(job, self.record(job).map_or(NEVER, |record| record.order));
        }
        while let Some((job, _)) = self.ready.first().filter(|_| self.can_send() && horizon > LONG_AGO) {
            if self.blocker(job).is_some() {
                // It is filed again when its slot changes.
                self.ready.remove(job);
            } else if self.count(Work::Round) < self.settings.concurrency {
                let hurried = self.entries.get(job)?.hurried;
                return Some(self.assign(job, Task::Round { hurried }, now));
            } else if self.yielding.is_none() {
                let (resting, _) = *self.resting.iter().find(|(_, until)| until - now >= WORTH_YIELDING)?;
                self.yielding = Some(resting);
                return Some((resting, Task::Abort));
            } else {
                break;
            }
        }
        None
    }

    /// When `next` may have a task that no `note` or `release` will have led to.
    pub fn wake_at(&mut self, waits_for_locks: bool, now: Ms) -> Ms {
        let first =
            |agenda: &mut Agenda, counts: bool| agenda.first().filter(|_| counts).map_or(NEVER, |(_, at)| at);
        let (can_send, has_room) = (self.can_send(), self.count(Work::Chore) < CHORES_AT_ONCE);
        let locked =
            if !waits_for_locks && self.count(Work::Elsewhere) > 0 { now + LOOK_AGAIN } else { NEVER };
        first(&mut self.waiting, can_send).min(first(&mut self.chores, has_room)).min(locked)
    }

    /// `None` while there is a round to wait for.
    fn task_for_send(&mut self, job: usize, now: Ms) -> Option<Task> {
        let entry = self.entries.get(job)?;
        let Some(record) = entry.unfinished() else { return Some(Task::Answer) };
        if entry.has_had_round || !self.can_send() || now < record.not_before {
            return Some(Task::Answer);
        }
        let Some((ahead, older)) = self.blocker(job) else { return Some(Task::Round { hurried: true }) };
        if older.work != Work::Idle || older.urged {
            return None;
        }
        if now < older.left_alone_until || !older.unfinished()?.stage.is_in_round() {
            return Some(Task::Answer);
        }
        // Its round is another tab's, which may be about to end or may have died. Its lock will tell.
        self.urge(ahead, true, now);
        None
    }

    /// An older job that has to finish first.
    fn blocker(&self, job: usize) -> Option<(usize, &Entry)> {
        let (slot, order) = (self.entries.get(job)?.slot?, self.record(job)?.order);
        // Any other older one is superseded by this job's task.
        let blocks =
            |other: &Record| other.order < order && (other.stage != Stage::Queued || other.carry.doubtful);
        let mut members =
            self.members(slot).iter().filter_map(|(_, other)| Some((*other, self.entries.get(*other)?)));
        members.find(|(_, other)| other.unfinished().is_some_and(blocks))
    }

    /// Whether the job's round must not begin, now that its task has read the slot afresh.
    pub fn is_behind(&self, job: usize) -> bool {
        self.blocker(job).is_some()
    }

    fn members(&self, slot: u64) -> &[(u64, usize)] {
        let start = self.slots.partition_point(|member| *member < (slot, 0));
        let length = self.slots.iter().skip(start).take_while(|(other, _)| *other == slot).count();
        self.slots.get(start..start + length).unwrap_or_default()
    }

    fn assign(&mut self, job: usize, task: Task, now: Ms) -> (usize, Task) {
        let resumes = self.resumes;
        match task {
            Task::Round { .. } => {
                self.change(job, now, &|entry| (entry.hurried, entry.login) = (false, resumes));
                self.set_work(job, Work::Round, now);
            }
            Task::Chore => self.set_work(job, Work::Chore, now),
            Task::Answer => self.urge(job, false, now),
            Task::Abort => {}
        }
        (job, task)
    }

    fn count(&self, work: Work) -> u32 {
        self.working.get(work as usize).copied().unwrap_or(0)
    }

    fn set_work(&mut self, job: usize, work: Work, now: Ms) {
        let Some(old) = self.entries.get(job).map(|entry| entry.work) else { return };
        for (work, change) in [(old, -1), (work, 1)] {
            if let Some(count) = self.working.get_mut(work as usize) {
                *count = count.saturating_add_signed(change);
            }
        }
        self.change(job, now, &|entry| entry.work = work);
    }

    fn change(&mut self, job: usize, now: Ms, change: &dyn Fn(&mut Entry)) {
        let Some(entry) = self.entries.get_mut(job) else { return };
        change(entry);
        let slot = entry.slot;
        self.file_with_slot(job, slot, now);
    }

    fn file_with_slot(&mut self, job: usize, slot: Option<u64>, now: Ms) {
        self.file(job, now);
        for (_, neighbour) in slot.map(|slot| self.members(slot).to_vec()).unwrap_or_default() {
            self.file(neighbour, now);
        }
    }

    fn file(&mut self, job: usize, now: Ms) {
        let Some(entry) = self.entries.get(job) else { return };
        let is_idle = entry.work == Work::Idle;
        let record = entry.record.as_ref().filter(|_| is_idle);
        let ready_at = record
            .filter(|record| record.stage == Stage::Queued)
            .map(|record| record.ready_at(entry.hurried, now));
        let chore_at = record.map(|record| record.chore_at(&self.settings));
        self.waiting.file(job, ready_at.unwrap_or(NEVER).max(entry.left_alone_until));
        self.chores.file(job, chore_at.unwrap_or(NEVER).max(entry.left_alone_until));
        self.urged.file(job, if entry.urged && is_idle { 0.0 } else { NEVER });
        self.ready.remove(job);
    }
}
