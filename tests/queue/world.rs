//! Two tabs, one store and an origin. Each tab drives a real `Schedule` and `Client` as the TypeScript does, in steps
//! so small that each is one read, write, lock or message. A tab can be killed between any two of them.

use crate::common::{parse_json, value};
use crate::origin::Origin;
use crate::stored::{reread, terms};
use fastrand::Rng;
use resilient_fetch::policy::classify::Head;
use resilient_fetch::policy::client::{Client, Host};
use resilient_fetch::policy::clock::{LONG_AGO, Now};
use resilient_fetch::policy::job::{Action, Event as CallEvent, JobKey};
use resilient_fetch::policy::plan::{Mode, Request};
use resilient_fetch::policy::queue::*;
use resilient_fetch::policy::{status::Status, value::Value, vocabulary::Effect};
use serde_json::json;
use std::collections::BTreeMap;

/// No request takes longer than this to arrive, so it is an honest `settleMs`.
const SETTLE: u64 = 900;
const RELOAD: u64 = 30_000;

#[derive(Clone, Copy)]
pub struct Job {
    pub effect: Effect,
    pub has_lookup: bool,
    pub slot: Option<u64>,
}

enum Step {
    Add,
    Cancel,
    Tidy,
    Hear,
    Reload,
    Wake,
    Lock(Task),
    Take(Task),
    Tick,
    Abort,
    Gate { is_send: bool },
    Depart { is_send: bool },
    Arrive { is_send: bool, request: u32 },
    Answer { is_send: bool, request: u32, head: Option<Head> },
    Write(Event),
    Unlock,
    Unlocked,
}

struct Round {
    key: JobKey,
    plan: RoundPlan,
    report: Report,
    /// The request whose answer it is waiting for.
    request: u32,
    at_gate: bool,
    aborted: bool,
}

struct Tab {
    schedule: Schedule,
    client: Client,
    rounds: BTreeMap<usize, Round>,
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
    now: u64,
    rng: Rng,
    tabs: [Tab; 2],
    locks: BTreeMap<usize, usize>,
    waits: Vec<u64>,
    /// By time and serial number: a tab, a job and a step.
    agenda: BTreeMap<(u64, u32), (usize, usize, Step)>,
    serial: u32,
}

fn new_tab() -> Tab {
    let host = Host { page_origin: None, is_workers: false, parse_json };
    let schedule = Schedule::new(Settings { concurrency: 2, ..Settings::default() });
    Tab { schedule, client: Client::new(&Value::Absent, host).unwrap(), rounds: BTreeMap::new() }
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
            tabs: [new_tab(), new_tab()],
            locks: BTreeMap::new(),
            waits: vec![0; jobs.len()],
            agenda: BTreeMap::new(),
            serial: 0,
        };
        for job in 0..jobs.len() {
            let (tab, delay) = (world.rng.usize(0..2), 300 * job as u64 + world.rng.u64(0..300));
            world.after(delay, tab, job, Step::Add);
        }
        let (job, delay) = (world.rng.usize(0..jobs.len()), world.rng.u64(0..6000));
        world.after(delay, 0, job, Step::Cancel);
        (0..2).for_each(|tab| world.after(0, tab, 0, Step::Reload));
        world
    }

    /// Runs until every job has finished. Before each of the `fatal` steps, the tab that would take it is killed.
    pub fn run(&mut self, fatal: &[u32]) {
        while let Some(((at, _), (tab, job, step))) = self.agenda.pop_first() {
            assert!(self.steps_taken < 20_000, "the queue never finished: {:?}", self.store);
            self.now = at;
            let dies = fatal.contains(&self.steps_taken);
            self.steps_taken += 1;
            if !dies || matches!(step, Step::Arrive { .. } | Step::Add) {
                self.perform(tab, job, step);
                self.dispatch(tab);
            }
            if dies {
                self.kill(tab);
            }
        }
    }

    fn kill(&mut self, tab: usize) {
        // Requests on the wire still arrive, and the user goes on in the reopened tab.
        self.agenda
            .retain(|_, (owner, _, step)| *owner != tab || matches!(step, Step::Arrive { .. } | Step::Add));
        for (&job, _) in self.locks.iter().filter(|(_, holder)| **holder == tab) {
            // A wait that was never stored cannot be kept.
            if self.store[&job].stage == Stage::Sending {
                self.waits[job] = 0;
            }
        }
        self.locks.retain(|_, holder| *holder != tab);
        self.tabs[tab] = new_tab();
        self.after(200, tab, 0, Step::Reload);
    }

    fn after(&mut self, delay: u64, tab: usize, job: usize, step: Step) {
        self.serial += 1;
        self.agenda.insert((self.now + delay, self.serial), (tab, job, step));
    }

    fn dispatch(&mut self, tab: usize) {
        let now = self.now as f64;
        while let Some((job, task)) = self.tabs[tab].schedule.next(now, now) {
            if task == Task::Abort {
                self.perform(tab, job, Step::Abort)
            } else {
                self.after(1, tab, job, Step::Lock(task))
            }
        }
        self.agenda.retain(|_, (owner, _, step)| *owner != tab || !matches!(step, Step::Wake));
        let wake_at = self.tabs[tab].schedule.wake_at(true, now);
        if self.tabs[tab].schedule.pending() > 0 && wake_at.is_finite() {
            self.after((wake_at - now) as u64, tab, 0, Step::Wake);
        }
    }

    fn perform(&mut self, tab: usize, job: usize, step: Step) {
        let (now, Job { effect, has_lookup, .. }) = (self.now as f64, self.jobs[job]);
        match step {
            Step::Add => {
                self.tidy(tab, job);
                let terms =
                    Terms { has_lookup, settle: has_lookup.then_some(SETTLE as f64), ..terms(effect) };
                let schedule = &mut self.tabs[tab].schedule;
                let record =
                    Record::new(terms, Earlier::default(), schedule.next_order(now), &schedule.settings, now);
                self.write(tab, job, &record);
                self.after(1, tab, job, Step::Tidy);
            }
            Step::Cancel => _ = self.apply(tab, job, Event::Cancel, false),
            Step::Tidy => self.tidy(tab, job),
            Step::Hear => self.read(tab, job),
            Step::Reload => {
                (0..self.jobs.len()).for_each(|job| self.read(tab, job));
                if self.store.len() < self.jobs.len() || self.tabs[tab].schedule.pending() > 0 {
                    self.after(RELOAD, tab, 0, Step::Reload);
                }
            }
            Step::Wake => {}
            Step::Lock(_) if self.locks.contains_key(&job) => {
                self.tabs[tab].schedule.release(job, Release::Locked, now);
                self.after(1, tab, job, Step::Unlocked);
            }
            Step::Lock(task) => {
                self.locks.insert(job, tab);
                self.after(1, tab, job, Step::Tidy);
                self.after(2, tab, job, Step::Take(task));
            }
            Step::Take(task) => {
                let held = task == Task::Chore || self.tabs[tab].schedule.is_behind(job);
                match self.apply(tab, job, Event::Take { hurried: false }, held) {
                    Ruling::Begin(plan) => self.begin(tab, job, plan),
                    _ => self.after(1, tab, job, Step::Unlock),
                }
            }
            Step::Write(event) => _ = self.apply(tab, job, event, false),
            Step::Unlock => {
                self.locks.remove(&job);
                self.tabs[tab].schedule.release(job, Release::Done, now);
            }
            Step::Unlocked if self.locks.contains_key(&job) => self.after(2000, tab, job, Step::Unlocked),
            Step::Unlocked => {
                self.read(tab, job);
                self.tabs[tab].schedule.release(job, Release::Done, now);
            }
            Step::Arrive { is_send, request } => {
                let head = if is_send { self.origin.receive(job, effect) } else { self.origin.look_up(job) };
                self.after(40, tab, job, Step::Answer { is_send, request, head });
            }
            step => self.perform_in_round(tab, job, step),
        }
    }

    fn perform_in_round(&mut self, tab: usize, job: usize, step: Step) {
        let Some(round) = self.tabs[tab].rounds.get_mut(&job) else { return };
        let (key, plan) = (round.key, round.plan);
        match step {
            Step::Tick => self.handle(tab, job, CallEvent::Tick),
            Step::Abort if round.at_gate => round.aborted = true,
            Step::Abort => self.handle(tab, job, CallEvent::Abort(key)),
            Step::Gate { is_send } => {
                let gate = Event::Gate { round: plan, report: round.report.clone(), is_send };
                if !self.records_sends || self.apply(tab, job, gate, false) == Ruling::Open {
                    self.after(1, tab, job, Step::Depart { is_send });
                } else {
                    self.handle(tab, job, CallEvent::Withheld);
                }
            }
            Step::Depart { .. } if round.aborted => self.handle(tab, job, CallEvent::Withheld),
            Step::Depart { is_send } => {
                self.serial += 1;
                (round.at_gate, round.request) = (false, self.serial);
                self.early_sends += u32::from(is_send && self.now < self.waits[job]);
                self.unanswered[job] += u32::from(is_send);
                let latency = self.rng.u64(1..SETTLE);
                self.after(latency, tab, job, Step::Arrive { is_send, request: self.serial });
            }
            Step::Answer { request, .. } if request != round.request => {}
            Step::Answer { is_send: false, head, .. } => {
                self.handle(tab, job, CallEvent::LookedUp { head, state: "" })
            }
            Step::Answer { head: None, .. } => self.handle(tab, job, CallEvent::NetworkError("")),
            Step::Answer { head: Some(head), .. } => {
                self.unanswered[job] -= 1;
                self.waits[job] = self.now + 1000 * head.headers.text_of("retry-after").parse().unwrap_or(0);
                self.handle(tab, job, CallEvent::Headers(head));
            }
            _ => unreachable!(),
        }
    }

    fn begin(&mut self, tab: usize, job: usize, plan: RoundPlan) {
        let Job { effect, has_lookup, .. } = self.jobs[job];
        let mut init = json!({ "jobId": job.to_string(), "deadlineMs": plan.deadline });
        (init["maxAttempts"], init["maxRegenerations"]) =
            (plan.max_attempts.into(), plan.max_regenerations.into());
        if has_lookup {
            (init["lookup"], init["settleMs"]) = ("/{jobId}".into(), SETTLE.into());
        }
        let effect = if plan.as_write { Effect::Write } else { effect };
        let request = Request {
            mode: Mode::Send,
            method: "POST",
            origin: "http://origin",
            path: "/",
            headers: &Value::Absent,
            identity: "",
            scoped: false,
            init: &value(init),
            effect: &Value::Text(effect.word().into()),
            parent_headers: &Value::Absent,
            follows_redirects: true,
            needs_reading: false,
            random: [self.rng.u32(..); 5],
        };
        let now = Now { steady: self.now as f64, wall: self.now as f64 };
        let (key, _) = self.tabs[tab].client.open(&request, Some(plan.carry), now).unwrap();
        let round =
            Round { key, plan, report: Report::default(), request: 0, at_gate: false, aborted: false };
        self.tabs[tab].rounds.insert(job, round);
        self.handle(tab, job, CallEvent::Start);
    }

    /// Gives an event to the round's call, and carries out what that asks for.
    fn handle(&mut self, tab: usize, job: usize, event: CallEvent) {
        let (now, key) = (self.now as f64, self.tabs[tab].rounds[&job].key);
        let mut next = None;
        for action in self.tabs[tab].client.handle(key, event, Now { steady: now, wall: now }) {
            if let Action::Wake(woken) = action {
                let other =
                    self.tabs[tab].rounds.iter().find(|(_, round)| round.key == woken).map(|(job, _)| *job);
                self.after(0, tab, other.unwrap_or(job), Step::Tick);
            }
            let Some(round) = self.tabs[tab].rounds.get_mut(&job) else { continue };
            let told = |status: Status, report: &Report| Report {
                phase: status.phase,
                retry_at: status.retry_at.unwrap_or(0.0),
                cause: status.cause,
                ..report.clone()
            };
            match action {
                Action::Prepare { .. } => {
                    next = Some(CallEvent::Prepared { fingerprint: "", scoped_key: "", replayable: true })
                }
                Action::Inspect { .. } => {
                    next = Some(CallEvent::Inspected { json: &Value::Absent, ruling: &Value::Absent })
                }
                Action::Publish { status, .. } => round.report = told(status, &round.report),
                Action::Log(attempt) => {
                    round.report.not_before = attempt.server_wait.map_or(0.0, |wait| now + wait)
                }
                Action::Abandon => round.request = 0,
                Action::Send(..) | Action::LookUp(..) => {
                    (round.at_gate, round.request) = (true, 0);
                    self.after(1, tab, job, Step::Gate { is_send: matches!(action, Action::Send(..)) });
                }
                Action::Progress { carry, rest, absent } => {
                    (round.report.carry, round.report.absent) = (Some(carry), absent);
                    let event = Event::Rest { round: round.plan, report: round.report.clone() };
                    self.tabs[tab].schedule.rest(job, rest.map_or(LONG_AGO, |rest| now + rest));
                    if rest.is_some() {
                        self.after(1, tab, job, Step::Write(event));
                    }
                }
                Action::Settle { outcome, carry, .. } => {
                    let ending = Ending { state: outcome.status.state, stopped_by: outcome.stopped_by };
                    let report = Report { carry: Some(carry), ..told(outcome.status, &round.report) };
                    let event = Event::End { round: round.plan, report, ending };
                    self.tabs[tab].rounds.remove(&job);
                    self.after(1, tab, job, Step::Write(event));
                    self.after(2, tab, job, Step::Unlock);
                }
                Action::WakeAt { at, .. } if at.is_finite() => {
                    self.agenda.retain(|(due, _), item| {
                        *due == self.now || !matches!(item, (t, j, Step::Tick) if (*t, *j) == (tab, job))
                    });
                    self.after((at - now).ceil() as u64, tab, job, Step::Tick);
                }
                _ => {}
            }
        }
        if let Some(event) = next {
            self.handle(tab, job, event);
        }
    }

    fn apply(&mut self, tab: usize, job: usize, event: Event, held: bool) -> Ruling {
        self.read(tab, job);
        let Some(mut record) = self.store.get(&job).cloned() else { return Ruling::Nothing };
        let settings = self.tabs[tab].schedule.settings;
        let ruling = record
            .apply(event, Moment { settings: &settings, now: self.now as f64, held, seed: self.rng.u64(..) });
        if record != self.store[&job] {
            self.write(tab, job, &record);
        }
        ruling
    }

    fn write(&mut self, tab: usize, job: usize, record: &Record) {
        self.store.insert(job, reread(record));
        self.read(tab, job);
        // The news of one write in five is lost, as when a tab dies before it can tell.
        if self.rng.u8(0..5) > 0 {
            self.after(3, 1 - tab, job, Step::Hear);
        }
    }

    fn read(&mut self, tab: usize, job: usize) {
        let record = self.store.get(&job).cloned();
        if let (Some(record), Some(round)) = (&record, self.tabs[tab].rounds.get(&job))
            && record.calls_off(round.plan.order)
        {
            self.after(0, tab, job, Step::Abort);
        }
        self.tabs[tab].schedule.note(job, record, self.jobs[job].slot, self.now as f64);
    }

    fn tidy(&mut self, tab: usize, job: usize) {
        let slot = self.jobs[job].slot;
        let in_slot = |(other, record): &(&usize, &Record)| {
            slot.is_some() && self.jobs[**other].slot == slot && record.holds_slot()
        };
        let members: Vec<_> =
            self.store.iter().filter(in_slot).map(|(other, record)| (*other, record.order)).collect();
        let newest = members.iter().fold(0.0, |newest, (_, order)| order.max(newest));
        for (member, _) in members {
            self.apply(tab, member, Event::Newest(newest), false);
        }
    }
}
