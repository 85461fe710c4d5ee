//! A client: its jobs, and what they share.

use crate::policy::base::status::{Cause, Outcome, Status, advice};
use crate::policy::base::{Checked, Effect, Field, Instant, KeyMap, Now, Reason, State, StoppedBy, Value};
use crate::policy::call::audience::Audience;
use crate::policy::call::checkpoint::{PlanPreview, Recollection};
use crate::policy::call::destination::{Destination, locate_endpoints};
use crate::policy::call::options::ClientOptions;
use crate::policy::call::plan::Request;
use crate::policy::call::{BodyDigest, Checkpoint, Login, Mode, Plan, Withheld};
use crate::policy::features;
use crate::policy::http::Host;
use crate::policy::job::memory::Known;
use crate::policy::job::protocol::RefreshResult;
use crate::policy::job::stats::{BreakerStatus, EndpointStats, LaneStatus, Stats};
use crate::policy::job::task::Lent;
use crate::policy::job::{Action, CallerResponse, Event, Job, Progress, Shared, Upload};
use crate::policy::kernel::finish;
use crate::policy::kernel::turn::Running;
use crate::policy::limits::JobKey;
use std::time::Duration;

/// On Workers, a job this late for its wake-up loses what it holds.
const VANISHED_AFTER: Duration = Duration::from_millis(2500);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(60);
const SWEEP_EVERY: Duration = Duration::from_millis(250);

pub struct Client {
    shared: Lent<Shared>,
    /// By [`JobKey`].
    jobs: KeyMap<Running>,
    calls: u64,
    swept_at: Instant,
}

impl Client {
    pub fn new(given: &Value, host: Host) -> Checked<Client> {
        let mut options = ClientOptions::read(given)?;
        let audience = match given.get("origins") {
            Value::Absent => Audience::default(),
            value => Audience::read(Field { owner: "", name: "origins", value }, &host)?,
        };
        locate_endpoints(&mut options.protection.endpoints, &host)?;
        let mut shared = Shared::new(options, audience, host);
        #[cfg(feature = "refresh")]
        shared.renew.replace(features::refresh::renew);
        #[cfg(feature = "meter")]
        shared.forecast.replace(features::meter::forecast);
        let shared = Lent::new(shared);
        Ok(Client { shared, jobs: KeyMap::default(), calls: 0, swept_at: Instant::LONG_AGO })
    }

    /// Where a call to this URL goes.
    pub fn locate(&self, input: &str, mode: Mode) -> Checked<Destination> {
        Destination::find(input, mode == Mode::Sdk, &self.shared.protection.endpoints, &self.shared.host)
    }

    /// Checks the options of `client.with`.
    pub fn check_layer(&self, layer: &Value) -> Checked {
        self.shared.defaults.clone().with(layer).map(drop)
    }

    /// Checks a call and makes its job, which does nothing until it is given `Event::Start` or `Event::Abort`.
    pub fn open(&mut self, request: Request, now: Now) -> Checked<(JobKey, &Plan)> {
        let (has_unread_body, seed) = (request.has_unread_body, request.entropy.seed);
        let plan = self.plan(request)?;
        let key = JobKey(self.shared.next_serial());
        let upload = if has_unread_body { Upload::Unread } else { Upload::Replayable };
        let mut job = Job::new(key, plan, upload, seed, &self.shared, now);
        job.number = self.calls;
        let running = Running::new(job);
        self.calls += 1;
        Ok((key, &self.jobs.get_or(key.0, || running).job.plan))
    }

    /// Gives `event` to a job, and returns what its driver must do, in order. `None` if there is no such job.
    pub fn handle(&mut self, key: JobKey, event: Event, now: Now) -> Option<Vec<Action>> {
        self.shared.live_jobs = self.jobs.len();
        let running = self.jobs.get_mut(key.0)?;
        let actions = running.with_client(&mut self.shared, |running| running.take_turn(event, now));
        if running.is_closed() {
            self.forget(key);
        }
        if self.shared.host.is_workers() && now.steady.since(self.swept_at) >= SWEEP_EVERY {
            self.sweep(now);
        }
        Some(actions)
    }

    pub fn set_online(&mut self, online: bool) {
        self.shared.says_offline = !online;
    }

    /// An [`Action::Refresh`] has ended. Gives the jobs to wake.
    #[cfg(feature = "refresh")]
    pub fn refreshed(&mut self, ticket: u32, result: RefreshResult) -> Vec<JobKey> {
        let waiters = features::refresh::finish(&mut self.shared, ticket, result);
        if self.shared.host.is_workers() { Vec::new() } else { waiters }
    }

    pub fn preview(&mut self, request: Request) -> Checked<PlanPreview> {
        Ok(self.plan(request)?.preview())
    }

    /// What is remembered of calls for the same action as this one, whose body has this digest.
    pub fn recall(
        &mut self,
        request: Request,
        owner: Option<String>,
        digest: &str,
        now: Now,
    ) -> Checked<Recollection> {
        let plan = self.plan(request)?;
        let login = Login { owner, ..Login::default() };
        let identity = self.shared.identify(&plan, &login, BodyDigest { text: digest, instance: 0 });
        let (state, ending, checkpoint) = match self.shared.memory.recall(&identity) {
            _ if self.shared.claims.get(&identity).is_some() => (Some(State::Pending), None, None),
            Known::InDoubt(doubt, ending) => {
                let mut progress = Progress::default();
                progress.evidence.cast_doubt(doubt);
                (Some(State::Unknown), Some(ending), Some(progress.checkpoint()))
            }
            Known::Applied(..) => (Some(State::Succeeded), None, None),
            Known::Failed(ending) => (None, Some(ending), None),
            Known::Nothing | Known::OtherApplied => (None, None, None),
        };
        let retry_at = ending.and_then(|ending| ending.retry_at).filter(|at| *at > now.steady);
        Ok(Recollection { state, retry_at: retry_at.map(|at| now.wall_time_of(at)), checkpoint })
    }

    pub fn stats(&mut self, now: Now) -> Stats {
        if self.shared.host.is_workers() {
            self.sweep(now);
        }
        let lanes = self.shared.lanes.values_mut().filter_map(|lane| LaneStatus::of(lane, now)).collect();
        let shared = &self.shared;
        let origins = shared.origins.iter().filter(|_| shared.protection.breaker.is_some());
        let breakers = origins.map(|(_, origin)| BreakerStatus {
            origin: origin.name.clone(),
            state: origin.breaker.state(),
            retry_at: origin.breaker.open_until(now.steady).map(|at| now.wall_time_of(at)),
        });
        let endpoints = shared.protection.endpoints.0.iter().map(|endpoint| EndpointStats::of(endpoint, now));
        Stats {
            calls: self.calls,
            tally: shared.tally.clone(),
            in_flight: shared.slots.in_use(),
            waiting: shared.slots.waiting.len(),
            lanes,
            breakers: breakers.collect(),
            endpoints: endpoints.collect(),
        }
    }

    #[cfg(feature = "meter")]
    pub fn allowances(&self, now: Now) -> Vec<features::meter::stats::AllowanceStatus> {
        features::meter::stats::allowances(&self.shared, now.steady)
    }

    pub fn set_weights(&mut self, weights: &Value) -> Checked {
        self.shared.protection.endpoints.set_weights(weights)
    }

    pub fn set_keys(&mut self, endpoint: &Value, keys: &Value) -> Checked {
        let index = Field { owner: "", name: "endpoint", value: endpoint }.count(0)?;
        let endpoint = self.shared.protection.endpoints.0.get_mut(index as usize);
        let endpoint = endpoint.ok_or("there is no endpoint with that index")?;
        endpoint.set_keys(Field { owner: "", name: "keys", value: keys })
    }

    pub fn has_job(&self, key: JobKey) -> bool {
        self.jobs.get(key.0).is_some()
    }

    pub fn live_jobs(&self) -> usize {
        self.jobs.len()
    }

    /// Whether nothing is left of any job: no slot, place in line, hold on an id or unread notice.
    pub fn is_idle(&self) -> bool {
        #[cfg(feature = "single-flight")]
        if !features::single_flight::is_idle(&self.shared) {
            return false;
        }
        let Shared { slots, claims, .. } = &*self.shared;
        self.jobs.is_empty()
            && slots.in_use() == 0
            && slots.waiting.is_empty()
            && slots.line.is_empty()
            && claims.is_empty()
    }

    fn plan(&mut self, request: Request) -> Checked<Plan> {
        self.shared.secret.get_or_insert(request.entropy.secret);
        let Shared { defaults, protection, login, host, audience, .. } = &mut *self.shared;
        let plan = Plan::new(request, defaults, &protection.endpoints, &login.rule, host)?;
        if plan.withheld() == Withheld::Nothing {
            audience.note_call(&plan.destination.url);
        }
        Ok(plan)
    }

    fn forget(&mut self, key: JobKey) {
        self.jobs.remove(key.0);
        #[cfg(feature = "single-flight")]
        features::single_flight::forget(&mut self.shared, key);
    }

    fn sweep(&mut self, now: Now) {
        self.swept_at = now.steady;
        let keys: Vec<_> = self.jobs.iter().map(|(key, _)| key).collect();
        for key in keys {
            let Some(running) = self.jobs.get_mut(key) else { continue };
            let lateness = now.steady.since(running.due);
            if lateness > VANISHED_AFTER {
                running.with_client(&mut self.shared, |running| finish::let_go(&mut running.job, now));
            }
            if lateness > FORGOTTEN_AFTER {
                self.jobs.remove(key);
            }
        }
    }
}

/// What a driver must do when [`Client::handle`] knows no such job.
pub fn actions_without_job(is_fault: bool, effect: Effect) -> Vec<Action> {
    if is_fault {
        // The turn that threw was the job's last, and gave its outcome.
        return vec![Action::Close { whole: false }];
    }
    let reason = Reason::Timeout;
    let state = if effect.changes_state() { State::Unknown } else { State::Failed };
    let status = Status {
        polling: Default::default(),
        state,
        phase: None,
        next: advice(state, Some(reason)),
        attempts: 0,
        possibly_billed: 0,
        retry_at: None,
        cause: Cause::of(reason),
    };
    let stopped_by = Some(StoppedBy::Deadline);
    let outcome = Outcome { status, stopped_by, endpoint: None, retried_above: false, fallback: false };
    let checkpoint = Some(Checkpoint { doubtful: effect.changes_state(), ..Checkpoint::default() });
    vec![
        Action::Settle { outcome, checkpoint, gave_up: true },
        Action::Close { whole: false },
        Action::Deliver(CallerResponse::Nothing),
    ]
}
