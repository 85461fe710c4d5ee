//! A client: its jobs, and what they share.

use super::clock::{LONG_AGO, Ms, Now};
use super::job::identity::Memory;
use super::job::{Action, Carry, Event, Job, JobKey, Turn};
use super::options::{Options, field::Checked, protection::Protection};
use super::plan::{Plan, Request};
use super::protect::{Lane, Origin, fleet_link::FleetLink, line::Line, pace::Pace, tally::Tally};
use super::stream::dialect::ParseJson;
use super::table::Table;
use super::value::Value;
use alloc::{boxed::Box, string::String, vec::Vec};

/// When its caller disconnects, a Workers call just stops: no timer or `finally` runs. So every job there asks to be
/// woken this often, and what it holds is a lease.
pub const HEARTBEAT: Ms = 1000.0;
/// A job this late for its wake-up loses what it holds.
const VANISHED_AFTER: Ms = 2500.0;
const FORGOTTEN_AFTER: Ms = 60_000.0;
const SWEEP_EVERY: Ms = 250.0;

pub struct Host {
    /// In a browser, the origin of the page or worker.
    pub page_origin: Option<String>,
    pub is_workers: bool,
    pub parse_json: ParseJson,
}

pub struct Client {
    pub host: Host,
    pub options: Options,
    pub protection: Protection,
    pub origins: Table<Origin>,
    pub tally: Tally,
    pub slots_in_use: u32,
    pub waiting: u32,
    pub(crate) lanes: Table<Lane>,
    pub(crate) memories: Table<Memory>,
    /// Jobs waiting for a slot or for the rate limit.
    pub(crate) line: Line,
    pub(crate) pace: Pace,
    pub(crate) fleet: FleetLink,
    jobs: Vec<Option<Box<Job>>>,
    vacant: Vec<usize>,
    last_ticket: u64,
    swept_at: Ms,
}

impl Client {
    pub fn new(options: &Value, host: Host) -> Checked<Client> {
        let (options, protection) = Options::of_client(options)?;
        Ok(Client {
            host,
            options,
            protection,
            origins: Table::default(),
            tally: Tally::default(),
            slots_in_use: 0,
            waiting: 0,
            lanes: Table::default(),
            memories: Table::default(),
            line: Line::default(),
            pace: Pace::default(),
            fleet: FleetLink::default(),
            jobs: Vec::new(),
            vacant: Vec::new(),
            last_ticket: 0,
            swept_at: LONG_AGO,
        })
    }

    /// Checks a call.
    pub fn plan(&self, request: &Request) -> Checked<Plan> {
        let all_same_site = match request.origin {
            "" => self.protection.endpoints.0.iter().all(|endpoint| self.host.is_same_site(&endpoint.origin)),
            origin => self.host.is_same_site(origin),
        };
        Plan::new(&self.options, request, all_same_site)
    }

    /// Checks a call and makes its job, which does nothing until it is given `Event::Start` or `Event::Abort`.
    pub fn open(&mut self, request: &Request, carry: Option<Carry>, now: Now) -> Checked<(JobKey, &Plan)> {
        let plan = self.plan(request)?;
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.jobs.push(None);
            self.jobs.len() - 1
        });
        let ticket = self.next_ticket();
        let key = JobKey::new(slot, ticket);
        let job = Box::new(Job::new(key, ticket, plan, request, carry, self, now));
        self.tally.calls += 1.0;
        Ok((key, &self.jobs.get_mut(slot).ok_or("")?.insert(job).plan))
    }

    /// Gives `event` to a job, and returns what its driver must do, in order.
    pub fn handle(&mut self, key: JobKey, event: Event, now: Now) -> Vec<Action> {
        let actions = self.with_job(key, now, &mut Some(event));
        if self.host.is_workers && now.steady - self.swept_at >= SWEEP_EVERY {
            self.sweep(now);
        }
        actions
    }

    pub fn live_jobs(&self) -> usize {
        self.jobs.len() - self.vacant.len()
    }

    pub(crate) fn job(&mut self, key: JobKey) -> Option<&mut Job> {
        self.jobs.get_mut(key.slot())?.as_deref_mut().filter(|job| job.key == key)
    }

    pub(crate) fn next_ticket(&mut self) -> u64 {
        self.last_ticket += 1;
        self.last_ticket
    }

    /// With no event, the job is taken to have vanished.
    fn with_job(&mut self, key: JobKey, now: Now, event: &mut Option<Event>) -> Vec<Action> {
        let found = self.jobs.get_mut(key.slot()).and_then(|slot| slot.take_if(|job| job.key == key));
        let Some(mut job) = found else { return Job::forgotten() };
        let mut turn = Turn { job: &mut job, client: self, now, actions: Vec::with_capacity(6) };
        match event.take() {
            Some(event) => turn.handle(event),
            None => turn.let_go(),
        }
        let actions = turn.actions;
        if job.is_closed() || now.steady - job.due > FORGOTTEN_AFTER {
            self.vacant.push(key.slot());
        } else if let Some(slot) = self.jobs.get_mut(key.slot()) {
            *slot = Some(job);
        }
        actions
    }

    fn sweep(&mut self, now: Now) {
        self.swept_at = now.steady;
        for slot in 0..self.jobs.len() {
            if let Some(Some(job)) = self.jobs.get(slot)
                && now.steady - job.due > VANISHED_AFTER
            {
                self.with_job(job.key, now, &mut None);
            }
        }
    }
}

impl Host {
    /// Whether custom headers can go to `origin` without a preflight.
    pub fn is_same_site(&self, origin: &str) -> bool {
        self.page_origin.as_deref().is_none_or(|page| page == origin && page != "null")
    }
}
