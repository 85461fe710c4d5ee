//! A job is one state machine. This file holds its state and routes its events; each of the others is one stretch of
//! its life, in this order: `identity`, `route`, `admission`, `attempt`, `body`, `retry`, `lookup`, `finish`.

mod admission;
mod attempt;
mod body;
mod consult;
mod feedback;
mod finish;
pub mod identity;
mod lookup;
mod protocol;
mod retry;
mod round;
mod route;
mod streaming;

pub use protocol::{Action, Answer, AttemptHeaders, Carry, Event, Route};

use super::backoff::Delays;
use super::client::{Client, HEARTBEAT};
use super::clock::{Ms, NEVER, Now};
use super::plan::{Mode, Plan, Request};
use super::protect::endpoints::Target;
use super::status::{Cause, Outcome, Status};
use super::vocabulary::StoppedBy;
use alloc::vec::Vec;
use fastrand::Rng;

/// Growth in the gap between the two clocks that is taken for sleep, not for rounding.
const SLEEP_THRESHOLD: Ms = 1000.0;

/// A job's place in its client, and a serial number that tells it from earlier holders. It fits in a JS number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobKey(pub u64);

impl JobKey {
    pub(crate) fn new(slot: usize, serial: u64) -> JobKey {
        JobKey((serial % (1 << 28)) << 24 | slot as u64)
    }

    pub(crate) fn slot(self) -> usize {
        (self.0 % (1 << 24)) as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Preparing,
    /// On Workers: waiting for another call with the same id to end.
    Behind,
    Consulting,
    Admitting,
    Sleeping,
    Sending,
    Reading,
    Inspecting,
    /// Between look-ups.
    Resting,
    LookingUp,
    FallingBack,
    Closed,
}

/// A write may have been applied.
#[derive(Clone, Copy, Debug)]
pub struct Doubt {
    /// When the client stopped waiting for the last doubtful attempt.
    since: Ms,
    accepted: bool,
    /// The doubt is about an earlier request with the same id and other content.
    altered: bool,
}

pub struct Job {
    pub key: JobKey,
    pub plan: Plan,
    /// When its driver should next be heard from.
    pub due: Ms,
    /// Its age among the client's jobs.
    serial: u64,
    stage: Stage,
    /// When the present stage times out.
    timer: Ms,
    deadline: Ms,
    /// Time kept back from the deadline for `fallback`.
    reserve: Ms,
    skew: Ms,
    /// Each caller, with its own deadline if it joined.
    callers: Vec<(JobKey, Ms)>,
    rng: Rng,
    delays: Delays,
    needs_reading: bool,
    scoped: bool,
    replayable: bool,
    /// What it began with, if it is a round of the recovery queue.
    round: Option<Carry>,

    attempts: u32,
    possibly_billed: u32,
    cause: Cause,
    /// When the server said that it could be asked again.
    retry_at: Option<Ms>,
    doubt: Option<Doubt>,
    /// The server's last word was that it is working on the job.
    working: bool,
    /// The target of a doubtful attempt, which the job never leaves.
    pinned: Option<Target>,
    interrupted: Option<StoppedBy>,

    claim: identity::Claim,
    routing: route::Routing,
    place: admission::Place,
    fleet: consult::Standing,
    attempt: attempt::Attempt,
    retries: retry::Retries,
    lookups: lookup::Lookups,

    published: Option<Status>,
    delivered: bool,
    outcome: Option<Outcome>,
}

impl Job {
    pub(crate) fn new(
        key: JobKey,
        serial: u64,
        plan: Plan,
        request: &Request,
        carry: Option<Carry>,
        client: &Client,
        now: Now,
    ) -> Job {
        let (round, carry) = (carry, carry.unwrap_or_default());
        let doubtful = plan.mode == Mode::Check
            || plan.effect.changes_state() && (plan.options.resume || carry.doubtful);
        let reserve = if client.protection.has_fallback && round.is_none() {
            (plan.time_allowed / 20.0).min(250.0)
        } else {
            0.0
        };
        let [.., seed] = request.random;
        Job {
            key,
            due: now.steady,
            serial,
            stage: Stage::Preparing,
            timer: NEVER,
            deadline: now.steady + plan.time_allowed - reserve,
            reserve,
            skew: now.skew(),
            callers: alloc::vec![(key, NEVER)],
            rng: Rng::with_seed(seed.into()),
            delays: Delays::default(),
            needs_reading: request.needs_reading,
            scoped: request.scoped,
            replayable: true,
            round,
            attempts: carry.attempts,
            possibly_billed: carry.possibly_billed,
            cause: Cause::default(),
            retry_at: None,
            doubt: doubtful.then_some(Doubt { since: now.steady, accepted: carry.accepted, altered: false }),
            working: false,
            pinned: carry.target,
            interrupted: None,
            claim: identity::Claim::default(),
            routing: route::Routing::new(&plan, &client.protection.endpoints),
            place: admission::Place::default(),
            fleet: consult::Standing::default(),
            attempt: attempt::Attempt::default(),
            retries: retry::Retries::default(),
            lookups: lookup::Lookups::default(),
            published: None,
            delivered: false,
            outcome: None,
            plan,
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.stage == Stage::Closed
    }
}

/// One job, with its client, for the length of one event.
pub(crate) struct Turn<'a> {
    pub job: &'a mut Job,
    pub client: &'a mut Client,
    pub now: Now,
    pub actions: Vec<Action>,
}

impl Turn<'_> {
    pub fn handle(&mut self, event: Event) {
        self.count_sleep();
        match (self.job.stage, event) {
            (_, Event::Abort(caller)) => self.leave(caller, StoppedBy::Abort),
            (Stage::Preparing, Event::Start) => self.prepare(),
            (Stage::Preparing, Event::Prepared { fingerprint, scoped_key, replayable }) => {
                self.on_prepared(fingerprint, scoped_key, replayable);
            }
            (Stage::Preparing, Event::Mistake) => self.refuse_mistake(),
            (Stage::Behind, Event::Tick) => self.claim_id(),
            (Stage::Consulting, Event::Granted(grant)) => self.on_grant(grant),
            (Stage::Admitting, Event::Tick) => self.admit(),
            (Stage::Sending, Event::Headers(head)) => self.on_headers(head),
            (Stage::Sending, Event::NetworkError(code)) => self.on_network_error(code),
            (Stage::Sending | Stage::LookingUp, Event::Withheld) => self.on_withheld(),
            (Stage::Reading, Event::Chunk { length, bytes, backlog }) => {
                self.on_chunk(length, bytes, backlog)
            }
            (Stage::Reading, Event::Drained) => self.on_drained(),
            (Stage::Reading, Event::LastEvent) => self.on_last_event(),
            (Stage::Reading | Stage::Inspecting, Event::BodyEnded) => self.on_body_end(true),
            (Stage::Reading | Stage::Inspecting, Event::BodyCut) => self.on_body_end(false),
            (Stage::Inspecting, Event::Chunk { .. }) => self.job.attempt.body.reading = false,
            (Stage::Inspecting, Event::Inspected { json, ruling }) => self.judge(json, Some(ruling)),
            (Stage::LookingUp, Event::LookedUp { head, state }) => self.on_looked_up(head, state),
            (Stage::FallingBack, Event::FellBack(answered)) => self.on_fallback(answered),
            _ => {}
        }
        self.keep_time();
        self.report_progress();
        self.schedule();
    }

    /// Time that a device slept through counts against the deadline, though the steady clock missed it.
    fn count_sleep(&mut self) {
        let slept = self.now.skew() - core::mem::replace(&mut self.job.skew, self.now.skew());
        if slept > SLEEP_THRESHOLD {
            self.job.deadline -= slept;
        }
    }

    /// Runs after every event, since a flood of chunks can keep a timer from firing.
    fn keep_time(&mut self) {
        let now = self.now.steady;
        while let Some((caller, _)) = self.job.callers.iter().find(|(_, deadline)| now >= *deadline) {
            self.leave(*caller, StoppedBy::Deadline);
        }
        match self.job.stage {
            Stage::Closed => {}
            Stage::FallingBack if now >= self.job.timer => self.on_fallback(false),
            Stage::FallingBack => {}
            _ if now >= self.deadline() => self.interrupt(StoppedBy::Deadline),
            _ if now < self.job.timer => {}
            Stage::Consulting => self.on_grant(&Default::default()),
            Stage::Sleeping => self.admit(),
            Stage::Sending => self.on_no_answer(),
            Stage::Reading => self.on_read_timeout(),
            Stage::Inspecting => self.judge(&Default::default(), None),
            Stage::Resting => self.look_up(),
            Stage::LookingUp => self.on_looked_up(None, ""),
            Stage::Preparing | Stage::Behind | Stage::Admitting => {}
        }
    }

    fn schedule(&mut self) {
        if self.job.is_closed() {
            return;
        }
        let mut at = if self.job.stage == Stage::FallingBack {
            self.job.timer
        } else {
            self.job.timer.min(self.deadline())
        };
        for (_, deadline) in &self.job.callers {
            at = at.min(*deadline);
        }
        if self.client.host.is_workers {
            at = at.min(self.now.steady + HEARTBEAT);
        }
        self.job.due = at.max(self.now.steady);
        self.act(Action::WakeAt { at, background: self.job.delivered && self.job.stage == Stage::Reading });
    }

    /// Once callers have their response, `fallback` needs no time.
    fn deadline(&self) -> Ms {
        self.job.deadline + if self.job.delivered { self.job.reserve } else { 0.0 }
    }

    fn time_left(&self) -> Ms {
        self.deadline() - self.now.steady
    }

    fn enter(&mut self, stage: Stage, timer: Ms) {
        (self.job.stage, self.job.timer) = (stage, timer);
    }

    fn act(&mut self, action: Action) {
        self.actions.push(action);
    }
}
