//! A job, and the routing of each event to the step for its phase.

use super::protocol::{Action, Event};
use super::shared::Shared;
use super::state::answer::{Answer, Delivery};
use super::state::caller::Caller;
use super::state::deadline::Deadline;
use super::state::evidence::Evidence;
use super::state::lookups::Lookups;
use super::state::observed::Observed;
use super::state::phase::Phase;
use super::state::place::Place;
use super::state::progress::Progress;
use super::state::race::Race;
use super::state::reconnects::Reconnects;
use super::state::renewal::Renewal;
use super::state::report::Report;
use super::state::routing::{FirstFailure, Routing};
use super::state::timers::{Timer, Timers};
use super::state::upload::Upload;
use super::steps::rewriting::RewriteFault;
use super::steps::runs::RunSearch;
use crate::policy::clock::{Instant, Now};
use crate::policy::plan::{Mode, Plan};
use crate::policy::protect::line::JobKey;
use crate::policy::vocabulary::StoppedBy;
use fastrand::Rng;
use std::time::Duration;

/// When its caller disconnects, a Workers call just stops: no timer or `finally` runs. So every job there asks to be
/// woken this often, and what it holds is a lease.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How often a call looks at what it waits for, where nothing will wake it.
pub(super) const POLL: Duration = Duration::from_millis(25);
/// Growth in the gap between the two clocks that is taken for sleep, not for rounding.
const SLEEP_THRESHOLD: Duration = Duration::from_secs(1);
/// The most that is kept back from the deadline for `fallback`.
const LONGEST_RESERVE: Duration = Duration::from_millis(250);

pub struct Job {
    pub key: JobKey,
    pub plan: Plan,
    /// When its driver should next be heard from.
    pub due: Instant,

    pub(super) phase: Phase,
    pub(super) timers: Timers,
    pub(super) deadline: Deadline,
    /// An abort or the deadline has come, and the job is ending.
    pub(super) interrupted: Option<StoppedBy>,
    /// Its parent has aborted.
    pub(super) is_orphaned: bool,
    pub(super) progress: Progress,
    pub(super) delivery: Delivery,
    /// The last one that was judged. The caller gets it if nothing better comes.
    pub(super) last_answer: Option<Answer>,
    pub(super) first_failure: Option<Box<FirstFailure>>,
    pub(super) race: Race,
    pub(super) reconnects: Reconnects,

    pub(super) caller: Caller,
    pub(super) upload: Upload,
    pub(super) place: Place,
    pub(super) lookups: Lookups,
    pub(super) renewal: Renewal,
    pub(super) run_search: RunSearch,
    pub(super) report: Report,
    /// Where the client has observers.
    pub(super) observed: Option<Observed>,
    pub(super) rng: Rng,
    last_turn: Now,
}

impl Job {
    pub fn new(key: JobKey, plan: Plan, has_unread_body: bool, seed: u64, shared: &Shared, now: Now) -> Job {
        let carry = plan.round.as_ref().map(|round| round.carry).unwrap_or_default();
        let is_resumed = plan.mode == Mode::Check
            || plan.round.as_ref().is_some_and(|round| round.polled.is_some())
            || plan.effect.changes_state() && (plan.options.resume || carry.doubtful);
        let endpoint =
            plan.destination.relative.as_ref().map(|_| shared.protection.endpoints.pick(&plan.job_id));
        let may_fall_back = shared.protection.has_fallback && plan.round.is_none();
        let reserve =
            if may_fall_back { LONGEST_RESERVE.min(plan.limits.shortest() / 20) } else { Duration::ZERO };
        Job {
            key,
            due: now.steady,
            phase: Phase::New,
            timers: Timers::default(),
            deadline: Deadline::new(plan.limits, reserve, now.steady),
            interrupted: None,
            is_orphaned: false,
            progress: Progress {
                attempts: carry.attempts,
                possibly_billed: carry.possibly_billed,
                evidence: Evidence::inherited(carry, is_resumed, now.steady),
                routing: Routing::starting_at(endpoint),
                ..Progress::default()
            },
            delivery: Delivery::Nothing,
            last_answer: None,
            first_failure: None,
            race: Race::default(),
            reconnects: Reconnects::default(),
            caller: Caller::default(),
            upload: if has_unread_body { Upload::Unread } else { Upload::Replayable },
            place: Place::default(),
            lookups: Lookups::default(),
            renewal: Renewal::default(),
            run_search: RunSearch::default(),
            report: Report::default(),
            observed: shared.has_observers.then(Observed::default),
            rng: Rng::with_seed(seed),
            last_turn: now,
            plan,
        }
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Closed)
    }
}

/// One job, with its client, for the length of one event.
pub struct Turn<'a> {
    pub job: &'a mut Job,
    pub shared: &'a mut Shared,
    pub now: Now,
    pub actions: Vec<Action>,
}

impl Turn<'_> {
    pub fn handle(&mut self, event: Event) {
        self.count_sleep();
        self.job.is_orphaned |= matches!(event, Event::ParentAbort);
        let event = if self.takes_parents_abort(&event) { Event::Abort } else { event };
        self.observe_event(&event);
        match event {
            Event::Fault => return self.on_fault(),
            Event::Abort => self.job.interrupted = self.job.interrupted.or(Some(StoppedBy::Abort)),
            Event::Uploaded(ref digest) => self.on_uploaded(digest.as_deref()),
            Event::BodyTaken(bytes) => self.on_body_taken(bytes),
            Event::Request(..) | Event::Drained => self.job.deadline.note_progress(self.now.steady),
            _ => {}
        }
        self.read_notices();
        if self.is_for_rival(&event) {
            self.turn_to_rival();
        }
        if self.job.plan.options.has_progress {
            self.report_progress(&event);
        }
        self.route(event);
        self.set_content_timers();
        self.pause_deadline_for_body();
        // After every event, since a flood of chunks can keep an alarm from ringing.
        if self.rivals_next_timer() <= self.now.steady {
            self.turn_to_rival();
        }
        if self.job.deadline.due() <= self.now.steady {
            let phase = self.take_phase();
            self.interrupt(phase, StoppedBy::Deadline);
        } else if let Some(timer) = self.job.timers.due(self.now.steady) {
            self.on_timer(timer);
            self.set_content_timers();
            self.pause_deadline_for_body();
        }
        if !matches!(self.job.phase, Phase::Preparing(_)) {
            self.job.caller.fresh_headers = None;
        }
        self.report_rest();
        self.observe_end_of_turn();
        self.schedule();
    }

    fn route(&mut self, event: Event) {
        if matches!(event, Event::Request(id, _) if Some(id) != self.job.phase.request()) {
            return self.note_late_news(event);
        }
        match (self.take_phase(), event) {
            (Phase::New, Event::Start | Event::Abort) => self.start(),
            (phase, Event::Abort) => self.interrupt(phase, StoppedBy::Abort),
            (Phase::Identifying, Event::Identified(login)) => self.on_identified(login),
            (Phase::Preparing(login), Event::Prepared(prepared)) => self.on_prepared(login, prepared),
            (Phase::Behind, Event::Tick) => self.claim_id(),
            (Phase::Consulting(target), Event::Granted(grant)) => self.on_grant(target, grant),
            (Phase::Admitting, Event::Tick) => self.admit(),
            (Phase::AdmittingPoll, Event::Tick) => self.look_up(),
            (Phase::Probing(probe), Event::Request(_, news)) => self.on_probe_news(probe, &news),
            (Phase::Authorizing(departure), Event::Identified(login)) => self.on_authorized(departure, login),
            (Phase::AtGate(departure, signed), Event::Gated(true)) => self.launch(departure, signed),
            (Phase::AtGate(..), Event::Gated(false)) => self.stop(StoppedBy::Abort),
            (Phase::Rewriting(rewriting), Event::Request(_, news)) => {
                self.on_rewriting_news(*rewriting, news)
            }
            (Phase::Sending(attempt), Event::Request(_, news)) => self.on_send_news(attempt, news),
            (Phase::Reading(reading), Event::Request(_, news)) => self.on_reading_news(reading, news),
            (Phase::Inspecting(reading), Event::Request(_, news)) => self.on_inspecting_news(reading, news),
            (Phase::Verifying(mut reading), Event::Request(_, news)) => {
                reading.note(&news);
                self.stay(Phase::Verifying(reading));
            }
            (Phase::Streaming(stream), Event::Request(_, news)) => self.on_stream_news(stream, news),
            (Phase::Streaming(stream), Event::Drained) => self.on_stream_drained(stream),
            (Phase::LookingUp(inquiry), Event::Request(_, news)) => self.on_lookup_news(inquiry, news),
            (Phase::Verifying(reading), Event::Fingerprinted(own)) => self.on_fingerprinted(*reading, own),
            (Phase::Reauthorizing(refused), Event::Identified(login)) => self.on_reauthorized(refused, login),
            (Phase::Refreshing(refused, generation), Event::Tick) => self.await_refresh(refused, generation),
            (Phase::FallingBack(why), Event::FellBack(answered)) => self.on_fallback(why, answered),
            (Phase::Relaying(relay), Event::Request(_, news)) => self.on_relay_news(relay, news),
            (Phase::Relaying(relay), Event::Drained) => self.read_remainder(relay),
            (phase, _) => self.stay(phase),
        }
    }

    fn on_timer(&mut self, timer: Timer) {
        if timer == Timer::Hedge {
            self.job.timers.stop(timer);
            return self.hedge();
        }
        match (self.take_phase(), timer) {
            (Phase::Closed, _) => self.stay(Phase::Closed),
            (Phase::Identifying | Phase::Preparing(_), _) => self.stop_unidentified(StoppedBy::Deadline),
            (Phase::Consulting(target), _) => self.on_grant(target, None),
            (Phase::Backoff | Phase::Offline, _) => self.admit(),
            (Phase::Probing(_), _) => self.wait_offline(),
            (Phase::Rewriting(it), _) => self.on_rewrite_fault(it.source, RewriteFault::TimedOut),
            (Phase::Sending(attempt), _) => self.on_no_answer(attempt),
            (Phase::Reading(reading), timer) => self.on_read_timeout(reading, timer),
            (Phase::Inspecting(reading), _) => self.judge_uninspected(*reading),
            (Phase::Verifying(reading), _) => self.on_fingerprinted(*reading, None),
            (Phase::Streaming(stream), timer) => self.on_stream_timeout(stream, timer),
            (Phase::Reconnecting, _) => self.reconnect(),
            (Phase::BetweenLookups, _) => self.look_up(),
            (Phase::LookingUp(inquiry), _) => self.on_lookup_timeout(inquiry),
            (Phase::Relaying(relay), timer) => self.on_relay_timeout(relay, timer),
            // These look again at the `Tick` that their timer brings.
            (phase, _) => self.stay(phase),
        }
    }

    /// To abort a write in flight would only put it in doubt, so that attempt may end first.
    fn takes_parents_abort(&mut self, event: &Event) -> bool {
        let phase = &self.job.phase;
        let is_in_flight = phase.attempt().is_some() && !matches!(phase, Phase::Streaming(_));
        let is_taken =
            matches!(event, Event::ParentAbort) && !(is_in_flight && self.job.plan.effect.changes_state());
        self.act(is_taken.then_some(Action::TakeParentsAbort));
        is_taken
    }

    /// The attempt that was in flight when the parent aborted has had its answer. Says whether there was one.
    pub(super) fn heed_parents_abort(&mut self) -> bool {
        let is_due = self.job.is_orphaned && self.job.interrupted.is_none();
        if is_due {
            self.job.interrupted = Some(StoppedBy::Abort);
            self.act(Action::TakeParentsAbort);
        }
        is_due
    }

    /// A read that was under way when its answer was judged still counts, if the caller gets that answer.
    fn note_late_news(&mut self, event: Event) {
        if let (Event::Request(id, news), Some(answer)) = (event, &mut self.job.last_answer)
            && id == answer.id
        {
            answer.note(&news);
        }
    }

    /// Time that a device slept through counts against the deadline, though the steady clock missed it.
    fn count_sleep(&mut self) {
        let slept = self.now.slept_since(std::mem::replace(&mut self.job.last_turn, self.now));
        if slept > SLEEP_THRESHOLD {
            self.job.deadline.note_sleep(slept, self.is_resumable());
        }
    }

    fn schedule(&mut self) {
        if self.job.is_closed() {
            return;
        }
        let mut at = self.job.timers.earliest().min(self.rivals_next_timer()).min(self.job.deadline.due());
        if self.shared.host.is_workers() {
            at = at.min(self.now.steady + HEARTBEAT);
        }
        self.job.due = at.max(self.now.steady);
        let is_reading = matches!(self.job.phase, Phase::Streaming(_) | Phase::Relaying(_));
        self.act(Action::WakeAt { at, background: is_reading && self.job.delivery > Delivery::Nothing });
    }

    pub(super) fn deadline(&self) -> Instant {
        self.job.deadline.at()
    }

    pub(super) fn time_left(&self) -> Duration {
        self.deadline().since(self.now.steady)
    }

    pub(super) fn take_phase(&mut self) -> Phase {
        std::mem::take(&mut self.job.phase)
    }

    /// Begins a phase, with no timer but the deadline.
    pub(super) fn enter(&mut self, phase: Phase) {
        self.job.timers = Timers::default();
        self.job.phase = phase;
    }

    pub(super) fn enter_until(&mut self, phase: Phase, timer: Timer, at: Instant) {
        self.enter(phase);
        self.job.timers.set(timer, at);
    }

    /// Puts a phase back, with its timers as they were.
    pub(super) fn stay(&mut self, phase: Phase) {
        self.job.phase = phase;
    }

    pub(super) fn act(&mut self, action: impl Into<Option<Action>>) {
        self.actions.extend(action.into());
    }

    /// On Workers no call may wake another, so each looks for itself.
    pub(super) fn wake(&mut self, job: Option<JobKey>) {
        if !self.shared.host.is_workers() {
            self.act(job.map(Action::Wake));
        }
    }
}
