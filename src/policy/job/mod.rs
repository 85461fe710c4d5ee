//! A job's state, and the things that any step can do with it: wait, make a request, read a body, report.
//!
//! Nothing here knows what comes next, which is for `kernel` to say, and nothing here names a feature.

pub mod answer;
pub mod attempt;
pub mod body;
pub mod claims;
pub mod deadline;
pub mod evidence;
pub mod feed;
pub mod feedback;
pub mod login;
pub mod memory;
pub mod observers;
pub mod pacing;
pub mod permits;
pub mod progress;
pub mod protocol;
pub mod report;
pub mod request;
pub mod route;
pub mod shared;
pub mod stats;
pub mod step;
pub mod task;
pub mod throttle;
pub mod timeouts;
pub mod upload;

pub use answer::{Answer, Delivery, WINDOW_BYTES};
pub use attempt::{Attempt, AttemptEnd, BranchId, Heard, InFlight, Stage};
pub use evidence::{Doubt, Standing};
pub use login::Credentials;
pub use progress::{Outlook, Progress};
pub use protocol::{Action, AttemptId, CallerResponse, Event, Inspection, Purpose, RequestEvent};
pub use report::Reporter;
pub use shared::Shared;
pub use step::{End, Learned, Step, Success, Unauthorized, stop};
pub use task::{BoxedStep, Task, Wanted};
pub use upload::Upload;

use crate::policy::base::{Effect, Instant, Now, StoppedBy};
use crate::policy::call::outgoing::Composer;
use crate::policy::call::{Mode, Plan, Snapshot};
use crate::policy::http::classify::Context;
use crate::policy::http::{Calendar, KeyUse};
use crate::policy::limits::{Endpoints, JobKey, Target};
use anymap3::AnyMap;
use attempt::Branches;
use deadline::Deadline;
use fastrand::Rng;
use login::Caller;
use observers::Observed;
use pacing::Pacing;
use permits::Place;
use report::Reported;
use std::time::Duration;
use task::{Inbox, Lent, Waiting};

/// The most that is kept back from the deadline for `fallback`.
const LONGEST_RESERVE: Duration = Duration::from_millis(250);

pub struct Job {
    pub key: JobKey,
    /// How many calls its client had before it. Keys are in the same order, but have gaps.
    pub number: u64,
    pub plan: Plan,
    /// The client lends it for each turn.
    pub shared: Lent<Shared>,
    pub now: Now,
    /// What the driver is to do after this turn.
    pub actions: Vec<Action>,
    /// How many of them the calls that share this job have heard of.
    pub actions_shared: usize,
    pub inbox: Inbox,
    pub waiting: Waiting,

    pub deadline: Deadline,
    /// An abort or the deadline has come, and the job is ending.
    pub interrupted: Option<StoppedBy>,
    pub has_parent_aborted: bool,
    /// Why it has ended with [`End::Mistake`].
    pub mistake: &'static str,
    pub progress: Progress,
    pub branches: Branches,
    /// The last one that was judged. The caller gets it if nothing better comes.
    pub last_answer: Option<Answer>,
    pub delivery: Delivery,

    pub caller: Caller,
    pub upload: Upload,
    pub place: Place,
    pub pacing: Pacing,
    pub report: Reported,
    /// Where the client has observers.
    pub observed: Option<Observed>,
    pub rng: Rng,
    /// Each feature's private state.
    pub extensions: AnyMap,
}

impl Job {
    pub fn new(key: JobKey, plan: Plan, upload: Upload, seed: u64, shared: &Shared, now: Now) -> Job {
        let may_fall_back = shared.protection.has_fallback && plan.round.is_none();
        let reserve =
            if may_fall_back { LONGEST_RESERVE.min(plan.limits.shortest() / 20) } else { Duration::ZERO };
        Job {
            key,
            number: 0,
            shared: Lent::default(),
            now,
            actions: Vec::new(),
            actions_shared: 0,
            inbox: Inbox::default(),
            waiting: Waiting::default(),
            deadline: Deadline::new(plan.limits, reserve, now.steady),
            interrupted: None,
            has_parent_aborted: false,
            mistake: "",
            progress: Progress::at_start(&plan, &shared.protection.endpoints, now),
            branches: Branches::default(),
            last_answer: None,
            delivery: Delivery::Nothing,
            caller: Caller::default(),
            upload,
            place: Place::default(),
            pacing: Pacing::default(),
            report: Reported::default(),
            observed: shared.has_observers.then(Observed::default),
            rng: Rng::with_seed(seed),
            extensions: AnyMap::new(),
            plan,
        }
    }

    pub fn act(&mut self, action: impl Into<Option<Action>>) {
        self.actions.extend(action.into());
    }

    /// On Workers no call may wake another, so each looks for itself.
    pub fn wake(&mut self, other: Option<JobKey>) {
        if !self.shared.host.is_workers() {
            self.act(other.map(Action::Wake));
        }
    }

    pub fn extension<State: Default + 'static>(&mut self) -> &mut State {
        self.extensions.entry().or_default()
    }

    pub fn refuse(&mut self, mistake: &'static str) -> End {
        self.mistake = mistake;
        End::Mistake
    }

    pub fn endpoints(&self) -> &Endpoints {
        &self.shared.protection.endpoints
    }

    /// From now on the write may have been applied, at that target if it is known.
    pub fn cast_doubt(&mut self, target: Option<Target>) {
        self.progress.evidence.cast_doubt(Doubt::new(self.now.steady, target));
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.at().since(self.now.steady)
    }

    pub fn asks_a_model(&self) -> bool {
        self.plan.effect == Effect::Generate || self.caller.model.is_some()
    }

    pub fn has_attempts_left(&self) -> bool {
        self.progress.attempts < self.plan.options.max_attempts
    }

    /// Part of a stream has gone to the caller, so no other attempt may follow.
    pub fn has_given_content(&self) -> bool {
        self.delivery >= Delivery::Opening
    }

    /// The caller holds an event stream, or is waiting for one.
    pub fn wants_events(&self) -> bool {
        self.plan.mode == Mode::Stream || self.delivery > Delivery::Nothing
    }

    /// Only the first reaches the caller.
    pub fn deliver(&mut self, response: CallerResponse) {
        if self.delivery == Delivery::Nothing {
            self.delivery = Delivery::Headers;
            self.deadline.spend_reserve();
            self.act(Action::Deliver(response));
        }
    }

    pub fn abandon_last_answer(&mut self) {
        let abandon = self.last_answer.as_mut().and_then(Answer::abandon);
        self.act(abandon);
    }

    /// A write that was in flight when its parent aborted has had its answer. Says whether there was one.
    pub fn take_parents_abort(&mut self) -> bool {
        let is_due = self.has_parent_aborted && self.interrupted.is_none();
        if is_due {
            self.interrupted = Some(StoppedBy::Abort);
            self.act(Action::TakeParentsAbort);
        }
        is_due
    }

    pub fn calendar(&self) -> Calendar {
        self.shared.host.calendar(self.now.wall)
    }

    /// As it was at that time on the steady clock.
    pub fn calendar_at(&self, earlier: Instant) -> Calendar {
        self.shared.host.calendar(self.now.wall - self.now.steady.since(earlier))
    }

    /// What an answer from `target` is classified by.
    pub fn context(&self, target: Target) -> Context {
        let (plan, host) = (&self.plan, &self.shared.host);
        let is_offered =
            plan.effect.changes_state() && plan.sends_attempt_headers_to(self.origin_name(target), host);
        let key = match (plan.insists_on_key, is_offered) {
            (true, _) => KeyUse::ReliedOn,
            (_, true) => KeyUse::Offered,
            _ => KeyUse::Unsent,
        };
        Context { effect: plan.effect, key, in_browser: host.is_browser(), calendar: self.calendar() }
    }

    pub fn composer(&self, target: Target) -> Composer<'_> {
        Composer {
            plan: &self.plan,
            target,
            model: self.caller.model.as_deref(),
            endpoints: self.endpoints(),
            rule: &self.shared.login.rule,
            host: &self.shared.host,
        }
    }

    pub fn origin_name(&self, target: Target) -> &str {
        self.endpoints().of(target).map_or(self.plan.destination.url.origin(), |endpoint| &endpoint.origin)
    }

    /// In a browser, a redirect may lead to an origin whose preflight refuses them.
    pub fn attempt_headers_may_fail(&self, target: Target) -> bool {
        self.shared.host.is_browser()
            && self.plan.effect == Effect::Read
            && !self.progress.withholds_attempt_headers
            && self.plan.sends_attempt_headers_to(self.origin_name(target), &self.shared.host)
    }

    /// How it stands, for the store of a stored job.
    pub fn snapshot(&self) -> Snapshot {
        let polled = self.progress.operation.as_ref().map(|operation| operation.snapshot());
        Snapshot { checkpoint: self.progress.checkpoint(), absent: self.pacing.said_absent(), polled }
    }
}
