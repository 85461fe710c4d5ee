//! What becomes of a job engine's message. Delivery is at least once, so the ledger says what earlier deliveries did.

use super::order::{Command, Expiry, Finding, KeyState, Receipt};
use super::settings::ConsumerSettings;
use super::timeouts::Timeouts;
use super::word::if_known;
use crate::policy::base::backoff::Delays;
use crate::policy::base::clock::{FOREVER, Instant, millis};
use crate::policy::base::field::{Checked, Field};
use crate::policy::base::status::advice;
use crate::policy::base::value::Value;
use crate::policy::base::vocabulary::{Effect, Next, Reason, State, StoppedBy};
use crate::policy::call::checkpoint::Checkpoint;
use crate::policy::call::options::{JOB_ID, is_job_id};
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The longest delay that Queues takes. The ledger holds a message back for the rest of a longer wait.
const LONGEST_DELAY: Duration = Duration::from_secs(12 * 3600);

/// Workers hold every request past six that await an answer, and one must be left for the ledger. They end a consumer after
/// 15 minutes, which would leave its writes in doubt.
const BATCH: BatchLimits = BatchLimits { at_once: 5, begins_within: Duration::from_secs(600) };

/// How a batch of Cloudflare's Queues is worked through.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct BatchLimits {
    pub at_once: u32,
    /// A message whose turn comes later is put off.
    #[serde(rename = "beginsWithinMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub begins_within: Duration,
}

/// What all deliveries of a queue run on.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct DeliveryPlan {
    pub expiry: Expiry,
    pub timeouts: Timeouts,
    pub batch: BatchLimits,
    /// For a call that does not say.
    pub max_attempts: u32,
}

/// What a message's call is, as its plan says.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub effect: Effect,
    pub has_lookup: bool,
    pub max_regenerations: u32,
}

/// One delivery of one message.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Delivery {
    /// From 1. It is 0 where the engine does not count.
    #[serde(default)]
    pub number: u32,
    /// There is none if the call could not be planned.
    pub task: Option<Task>,
}

/// How a delivery's call ended.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    pub state: State,
    #[serde(default, deserialize_with = "if_known")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string"))]
    pub reason: Option<Reason>,
    #[serde(default, deserialize_with = "if_known")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string"))]
    pub stopped_by: Option<StoppedBy>,
    #[serde(default)]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub retry_at: Option<Instant>,
}

/// What is said of the job where no outcome says more.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct LastStatus {
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    pub next: Next,
}

crate::words!(
    /// What to tell the engine.
    Action { Done, Retry, Dead }
);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Disposal {
    pub action: Action,
    pub status: LastStatus,
    /// Before the next delivery. A dead letter has one if it cannot be handed over.
    pub delay_ms: f64,
    /// The same, as Queues takes it.
    pub delay_seconds: u32,
}

impl Disposal {
    fn new(action: Action, state: State, reason: Option<Reason>, delay: Duration) -> Disposal {
        Disposal {
            action,
            status: LastStatus { state, reason, next: advice(state, reason) },
            delay_ms: (delay.as_secs_f64() * 1000.0).ceil(),
            delay_seconds: delay.min(LONGEST_DELAY).as_secs_f64().ceil() as u32,
        }
    }

    fn done(state: State) -> Disposal {
        Disposal::new(Action::Done, state, None, Duration::ZERO)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Opening {
    Send { checkpoint: Checkpoint },
    Dispose { disposal: Disposal },
}

/// What to tell the ledger, and then what to do with the message.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Closing {
    pub command: Command,
    pub disposal: Disposal,
}

pub struct Consumer {
    pub settings: ConsumerSettings,
    /// For jitter.
    pub seed: u64,
}

impl Consumer {
    pub fn plan(&self) -> DeliveryPlan {
        // The queue's redeliveries are the retries.
        DeliveryPlan {
            expiry: self.settings.expiry,
            timeouts: Timeouts::under(self.settings.expiry.lease),
            batch: BATCH,
            max_attempts: 1,
        }
    }

    /// `receipt` answers the claim, and `stored` is what the last delivery left.
    pub fn open(&self, delivery: Delivery, receipt: &Receipt, stored: Checkpoint) -> Opening {
        let in_doubt = Checkpoint { attempts: 0, doubtful: true, ..stored };
        let disposal = match receipt.finding {
            Some(Finding::Granted) => {
                return Opening::Send {
                    checkpoint: Checkpoint {
                        possibly_billed: stored.possibly_billed,
                        ..Checkpoint::default()
                    },
                };
            }
            Some(Finding::Resumed) => return Opening::Send { checkpoint: in_doubt },
            Some(Finding::TakenOver) => {
                let generates = delivery.task.is_some_and(|task| task.effect == Effect::Generate);
                let possibly_billed = stored.possibly_billed.saturating_add(generates.into());
                return Opening::Send { checkpoint: Checkpoint { possibly_billed, ..in_doubt } };
            }
            Some(Finding::Applied) => Disposal::done(State::Succeeded),
            Some(Finding::Accepted) => Disposal::done(State::Pending),
            Some(Finding::Running) => self.retry(delivery, receipt.wait, State::Unknown, None),
            Some(Finding::Resting) => {
                self.retry(delivery, receipt.wait, State::Failed, Some(Reason::RateLimited))
            }
            Some(Finding::OtherPayload) => self.give_up(delivery, State::Failed, Some(Reason::KeyConflict)),
            Some(Finding::Absent | Finding::Doubtful | Finding::Fenced) | None => self.postpone(delivery),
        };
        Opening::Dispose { disposal }
    }

    /// For a delivery that learned nothing, not even what the earlier ones did.
    pub fn postpone(&self, delivery: Delivery) -> Disposal {
        self.retry(delivery, Duration::ZERO, State::Unknown, None)
    }

    /// With no `ending`, an option was wrong and nothing was sent.
    pub fn close(
        &self,
        delivery: Delivery,
        ending: Option<Ending>,
        checkpoint: Checkpoint,
        now: Instant,
    ) -> Closing {
        let Ending { state, reason, stopped_by, retry_at } = ending.unwrap_or(Ending {
            state: if checkpoint.doubtful { State::Unknown } else { State::Failed },
            reason: Some(Reason::InvalidRequest),
            stopped_by: Some(StoppedBy::NotRetryable),
            retry_at: None,
        });
        let wait = retry_at.map_or(Duration::ZERO, |at| at.since(now));
        let is_lasting = stopped_by == Some(StoppedBy::NotRetryable);
        let retry_if = |may_go_on: &dyn Fn(Task) -> bool| match delivery.task {
            Some(task) if may_go_on(task) => self.retry(delivery, wait, state, reason),
            _ => self.give_up(delivery, state, reason),
        };
        let (key_state, disposal) = match state {
            State::Succeeded => (KeyState::Applied, Disposal::done(state)),
            // A 202 ends a call with nothing stopping it: the job is the server's now.
            State::Pending if stopped_by.is_none() => (KeyState::Accepted, Disposal::done(state)),
            State::Pending | State::Unknown => (
                KeyState::Doubtful,
                retry_if(&|task| task.has_lookup || task.effect != Effect::Write && !is_lasting),
            ),
            State::Failed | State::Cancelled => (
                KeyState::Released,
                retry_if(&|task| !is_lasting && checkpoint.possibly_billed <= task.max_regenerations),
            ),
        };
        Closing { command: Command::finish(key_state, Some(wait)), disposal }
    }

    /// An engine may delete a message after its last delivery, so that one goes to the dead letters instead.
    fn retry(&self, delivery: Delivery, wait: Duration, state: State, reason: Option<Reason>) -> Disposal {
        if delivery.number >= self.settings.max_deliveries {
            return self.give_up(delivery, state, reason);
        }
        Disposal::new(Action::Retry, state, reason, self.delay(delivery, wait))
    }

    fn give_up(&self, delivery: Delivery, state: State, reason: Option<Reason>) -> Disposal {
        Disposal::new(Action::Dead, state, reason, self.delay(delivery, Duration::ZERO))
    }

    fn delay(&self, delivery: Delivery, wait: Duration) -> Duration {
        let (backoff, mut rng, mut delays) =
            (&self.settings.backoff, Rng::with_seed(self.seed), Delays::default());
        let backed_off =
            (0..delivery.number.clamp(1, 100)).fold(Duration::ZERO, |_, _| delays.next(backoff, &mut rng));
        backoff.pad(wait, FOREVER, &mut rng).max(backed_off)
    }
}

/// What names a job of `deliver`. A missing id would put all jobs together.
pub fn check_names(given: &Value) -> Checked {
    let field = |name| Field { owner: "", name, value: given.get(name) };
    field("queue").require(!field("queue").text().is_empty(), "the name of the job's queue")?;
    field("id").require(
        is_job_id(field("id").text()) || field("id").value.number().is_some_and(f64::is_finite),
        JOB_ID,
    )?;
    field("request").require(given.has("url"), "an object with a url")?;
    if given.has("attempt") { field("attempt").count(1).map(drop) } else { Ok(()) }
}

/// Whether the ledger must have `checkpoint` before a request leaves. The claim says only that a send may have left: which
/// endpoint has the job, or that it was accepted, is news.
pub fn is_new(checkpoint: Checkpoint) -> bool {
    checkpoint.accepted || checkpoint.target.is_some_and(|target| target.endpoint.is_some())
}
