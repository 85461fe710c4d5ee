//! Two tabs, one store and an origin. Each tab drives a real `Queue` and `Client` as the TypeScript does, in steps
//! so small that each is one read, write, lock or message. A tab can be killed between any two of them.

mod call;
// The simulator uses the rest of it.
#[allow(dead_code, unused_imports, clippy::expect_used)]
#[path = "../simulator/world/mod.rs"]
mod simulator;

use crate::common::{at, ms};
use crate::origin::Origin;
use crate::stored::{new_job, plan, reread};
use call::Client;
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::call::checkpoint::{PlanPreview, Snapshot};
use resilient_fetch::policy::http::classify::Head;
use resilient_fetch::policy::queue::{
    Address, Admission, Applied, Decision, Found, Purpose, Queue, Record, Release, RequestKind, RoundId,
    Settings, Stage, Step, Task,
};
use simulator::Exchange;
use std::collections::BTreeMap;
use std::rc::Rc;

/// No request takes longer than this to arrive, so it is an honest `settleMs`.
const SETTLE: u32 = 900;
const RELOAD: u32 = 30_000;

#[derive(Clone, Copy)]
pub struct Job {
    pub effect: Effect,
    pub has_lookup: bool,
    pub slot: Option<&'static str>,
}

enum Operation {
    Add,
    ReconcileSlot,
    Read,
    Reload,
    Wake,
    Lock(Purpose),
    Take(Purpose),
    Apply(Step),
    Unlock,
    AwaitUnlock,
    Tick,
    Abort,
    Gate(RequestKind, Snapshot),
    Depart(RequestKind),
    /// With no exchange, its tab has been killed.
    Arrive(RequestKind, Option<Rc<Exchange>>),
    Answer(Rc<Exchange>, Option<Head>),
}

struct Tab {
    queue: Queue,
    client: Client,
    rounds: BTreeMap<usize, RoundId>,
}

pub struct World {
    pub jobs: Vec<Job>,
    pub store: BTreeMap<usize, Record>,
    pub origin: Origin,
    /// For each job, the sends that left and got no whole answer.
    pub unanswered: Vec<u32>,
    /// Sends that left before the end of a wait that their tab had been told of.
    pub early_sends: u32,
    pub steps_taken: u32,
    /// A fault to plant, which the checks must find.
    pub records_sends: bool,
    now: u32,
    rng: Rng,
    tabs: [Tab; 2],
    locks: BTreeMap<usize, usize>,
    waits: Vec<u32>,
    /// By time and serial number: a tab, a job and an operation.
    agenda: BTreeMap<(u32, u32), (usize, usize, Operation)>,
    serial: u32,
}

fn new_tab(seed: u64) -> Tab {
    let queue = Queue::new(Settings { concurrency: 2, ..Settings::default() });
    Tab { queue, client: call::new_client(seed), rounds: BTreeMap::new() }
}

impl World {
    pub fn new(seed: u64, jobs: &[Job]) -> World {
        let mut world = World {
            jobs: jobs.to_vec(),
            store: BTreeMap::new(),
            origin: Origin { rng: Rng::with_seed(!seed), ledger: Vec::new() },
            unanswered: vec![0; jobs.len()],
            early_sends: 0,
            steps_taken: 0,
            records_sends: true,
            now: 0,
            rng: Rng::with_seed(seed),
            tabs: [new_tab(seed), new_tab(!seed)],
            locks: BTreeMap::new(),
            waits: vec![0; jobs.len()],
            agenda: BTreeMap::new(),
            serial: 0,
        };
        for job in 0..jobs.len() {
            let (tab, delay) = (world.rng.usize(0..2), 300 * job as u32 + world.rng.u32(0..300));
            world.after(delay, tab, job, Operation::Add);
        }
        let (job, delay) = (world.rng.usize(0..jobs.len()), world.rng.u32(0..6000));
        world.after(delay, 0, job, Operation::Apply(Step::Cancel));
        (0..2).for_each(|tab| world.after(0, tab, 0, Operation::Reload));
        world
    }

    /// Runs until every job has finished. Before each of the `fatal` steps, the tab that would take it is killed.
    pub fn run(&mut self, fatal: &[u32]) {
        while let Some(((at, _), (tab, job, operation))) = self.agenda.pop_first() {
            assert!(self.steps_taken < 20_000, "the queue never finished: {:?}", self.store);
            self.now = at;
            let dies = fatal.contains(&self.steps_taken);
            self.steps_taken += 1;
            if !dies || matches!(operation, Operation::Arrive(..) | Operation::Add) {
                self.perform(tab, job, operation);
                self.dispatch(tab);
            }
            if dies {
                self.kill(tab);
            }
        }
    }

    fn kill(&mut self, tab: usize) {
        // Requests on the wire still arrive, and the user goes on in the reopened tab.
        self.agenda.retain(|_, (owner, _, operation)| {
            if let (Operation::Arrive(_, request), true) = (&mut *operation, *owner == tab) {
                *request = None;
            }
            *owner != tab || matches!(operation, Operation::Arrive(..) | Operation::Add)
        });
        for (&job, _) in self.locks.iter().filter(|(_, holder)| **holder == tab) {
            // A wait that was never stored cannot be kept.
            if self.store[&job].stage == Stage::Sending {
                self.waits[job] = 0;
            }
        }
        self.locks.retain(|_, holder| *holder != tab);
        self.tabs[tab] = new_tab(self.rng.u64(..));
        self.after(200, tab, 0, Operation::Reload);
    }

    fn after(&mut self, delay: u32, tab: usize, job: usize, operation: Operation) {
        self.serial += 1;
        self.agenda.insert((self.now + delay, self.serial), (tab, job, operation));
    }

    fn dispatch(&mut self, tab: usize) {
        let now = at(self.now);
        while let Some(task) = self.tabs[tab].queue.schedule.next(Some(now), now) {
            match task {
                Task::Take { job, purpose } => self.after(1, tab, job, Operation::Lock(purpose)),
                Task::Abort { job } => self.perform(tab, job, Operation::Abort),
                Task::Probe { .. } => unreachable!("no tab is offline"),
                Task::Answer { .. } => unreachable!("no job is added by `send`"),
            }
        }
        self.agenda.retain(|_, (owner, _, operation)| *owner != tab || !matches!(operation, Operation::Wake));
        let schedule = &self.tabs[tab].queue.schedule;
        if schedule.pending() > 0 && schedule.wake_at() < Instant::NEVER {
            self.after(self.until(schedule.wake_at()), tab, 0, Operation::Wake);
        }
    }

    fn until(&self, instant: Instant) -> u32 {
        instant.rounded_up().since(at(self.now)).as_millis() as u32
    }

    fn perform(&mut self, tab: usize, job: usize, operation: Operation) {
        let (now, Job { effect, has_lookup, .. }) = (at(self.now), self.jobs[job]);
        match operation {
            Operation::Add => {
                self.reconcile_slot(tab, job);
                let plan =
                    PlanPreview { has_lookup, settle: has_lookup.then_some(ms(SETTLE)), ..plan(effect) };
                let Admission::Store { change } = self.tabs[tab].queue.admit(&new_job(plan), now) else {
                    panic!("job {job} was not admitted")
                };
                self.write(tab, job, &change.job.into());
                self.after(1, tab, job, Operation::ReconcileSlot);
            }
            Operation::ReconcileSlot => self.reconcile_slot(tab, job),
            Operation::Read => self.read(tab, job),
            Operation::Reload => {
                (0..self.jobs.len()).for_each(|job| self.read(tab, job));
                if self.store.len() < self.jobs.len() || self.tabs[tab].queue.schedule.pending() > 0 {
                    self.after(RELOAD, tab, 0, Operation::Reload);
                }
            }
            Operation::Wake => {}
            Operation::Lock(_) if self.locks.contains_key(&job) => {
                self.tabs[tab].queue.schedule.release(job, Release::Locked, now);
                self.after(1, tab, job, Operation::AwaitUnlock);
            }
            Operation::Lock(purpose) => {
                self.locks.insert(job, tab);
                self.after(1, tab, job, Operation::ReconcileSlot);
                self.after(2, tab, job, Operation::Take(purpose));
            }
            Operation::Take(purpose) => {
                match self.apply(tab, job, Step::Take { purpose, stopped: false, left: None }) {
                    Decision::Begin { round, plan } => self.begin(tab, job, round, plan),
                    _ => self.after(1, tab, job, Operation::Unlock),
                }
            }
            Operation::Apply(step) => _ = self.apply(tab, job, step),
            Operation::Unlock => {
                self.locks.remove(&job);
                self.tabs[tab].queue.forget_round(job);
                self.tabs[tab].queue.schedule.release(job, Release::Done, now);
            }
            Operation::AwaitUnlock if self.locks.contains_key(&job) => self.after(2000, tab, job, operation),
            Operation::AwaitUnlock => {
                self.read(tab, job);
                self.tabs[tab].queue.schedule.release(job, Release::Done, now);
            }
            Operation::Arrive(kind, request) => {
                let head = match kind {
                    RequestKind::Send => self.origin.receive(job, effect),
                    RequestKind::Lookup => self.origin.look_up(job),
                };
                if let Some(request) = request {
                    self.after(40, tab, job, Operation::Answer(request, head));
                }
            }
            operation => self.perform_in_round(tab, job, operation),
        }
    }

    fn apply(&mut self, tab: usize, job: usize, step: Step) -> Decision {
        self.read(tab, job);
        let Some(record) = self.store.get(&job) else { return Decision::Nothing };
        let Applied { decision, change } =
            self.tabs[tab].queue.apply(job, record, step, at(self.now), self.rng.u64(..));
        if let Some(change) = change {
            self.write(tab, job, &change.job.into());
        }
        decision
    }

    fn write(&mut self, tab: usize, job: usize, record: &Record) {
        self.store.insert(job, reread(record));
        self.read(tab, job);
        // The news of one write in five is lost, as when a tab dies before it can tell.
        if self.rng.u8(0..5) > 0 {
            self.after(3, 1 - tab, job, Operation::Read);
        }
    }

    fn read(&mut self, tab: usize, job: usize) {
        let slot = self.jobs[job].slot.map(String::from);
        let found = self.store.get(&job).map_or(Found::Nothing, |record| Found::Own {
            job: Box::new(record.into()),
            slot,
            address: Address { waits_for_nothing: true, ..Address::default() },
        });
        if self.tabs[tab].queue.note(job, found, at(self.now)).aborts_round {
            self.after(0, tab, job, Operation::Abort);
        }
    }

    fn reconcile_slot(&mut self, tab: usize, job: usize) {
        let slot = self.jobs[job].slot;
        let in_slot = |(other, record): &(&usize, &Record)| {
            slot.is_some() && self.jobs[**other].slot == slot && record.holds_slot()
        };
        let members: Vec<_> =
            self.store.iter().filter(in_slot).map(|(other, record)| (*other, record.order)).collect();
        let newest = members.iter().map(|(_, order)| *order).max().unwrap_or_default();
        for (member, _) in members {
            self.apply(tab, member, Step::Newest(newest));
        }
    }
}
