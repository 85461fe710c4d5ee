//! `once`: what to record of a piece of work, and what to tell whoever asked for it.

use super::handler::MOST_STORED_BYTES;
use super::order::{Command, Finding, KeyState, Receipt};
use super::settings::{Isolation, OnceSettings};
use super::timeouts::poll_delay;
use super::transaction::RunEnd;
use crate::policy::base::clock::millis;
use crate::policy::base::vocabulary::{Effect, Reason, State};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const DONE: &str = "It was done.";
const DONE_EARLIER: &str = "It had already been done, and was not done again.";
const DONE_WITHOUT_VALUE: &str =
    "It was done, but its result was not kept: that must be JSON of at most 1 MiB.";
const NOT_DONE: &str = "It failed, and nothing was changed. It can be tried again.";
const RUNNING: &str = "It is still being done, and was not started again.";
const DOUBTFUL: &str = "It broke off and may have been done, so it will not be run again.";
const REPEATABLE: &str = "It broke off and may have been done. It is safe to try again.";
const UNCONFIRMED: &str = "The database did not confirm it. It is safe to ask again.";
const NO_LEDGER: &str =
    "The ledger could not be reached, so nothing was run now. An earlier call may have done it.";

/// What the work did.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Deed {
    Returned {
        /// Of its JSON. There is none if JSON cannot hold it.
        #[serde(default)]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "number | undefined"))]
        size: Option<f64>,
    },
    /// It threw, or returned an outcome or a response that is no success.
    Failed {
        /// The outcome behind that, if there is one.
        #[serde(default)]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "CallState | undefined"))]
        cause: Option<CallState>,
        /// Each call that a client of this process has made with the work's key.
        calls: Vec<CallState>,
    },
}

/// The fields of a client's status. They are text, since that client may be of another release.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase", default)]
pub struct CallState {
    pub job_id: String,
    pub effect: String,
    pub state: String,
    pub reason: String,
}

impl CallState {
    fn is_refused_write(&self) -> bool {
        Effect::parse(&self.effect).is_some_and(Effect::changes_state)
            && State::parse(&self.state) == Some(State::Failed)
            && !self.may_be_applied()
    }

    fn may_be_applied(&self) -> bool {
        let is_ruled_out = matches!(State::parse(&self.state), Some(State::Failed | State::Cancelled))
            // Another request holds the key.
            && Reason::parse(&self.reason) != Some(Reason::KeyConflict);
        Effect::parse(&self.effect).is_none_or(Effect::changes_state) && !is_ruled_out
    }
}

/// Stored with the key. The body is the value's JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct StoredValue {
    pub value_lost: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct WorkConclusion {
    pub command: Command,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<StoredValue>,
    /// Holds if the run ends as concluded.
    pub report: WorkReport,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct WorkReport {
    #[cfg_attr(
        target_arch = "wasm32",
        tsify(type = "\"succeeded\" | \"failed\" | \"pending\" | \"unknown\"")
    )]
    pub state: State,
    pub replayed: bool,
    pub message: &'static str,
}

/// What follows a claim that was not granted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum AfterClaim {
    Wait {
        #[serde(rename = "delayMs", with = "millis")]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
        delay: Duration,
    },
    Report {
        report: WorkReport,
    },
}

impl OnceSettings {
    /// Whether work in doubt may be run again. A transaction leaves none, unless the work ended it by itself.
    pub fn resumes(&self) -> bool {
        self.effect != Effect::Write && self.terms.isolation == Isolation::Lease
    }
}

impl Deed {
    /// `key` is the one that the work was given, and `grant` is what its claim found.
    pub fn conclude(&self, key: &str, grant: Finding, settings: &OnceSettings) -> WorkConclusion {
        let (state, content, report) = match self {
            Deed::Returned { size } => {
                let value_lost = size.is_none_or(|size| size > MOST_STORED_BYTES.into());
                let message = if value_lost { DONE_WITHOUT_VALUE } else { DONE };
                (KeyState::Applied, Some(StoredValue { value_lost }), fresh(State::Succeeded, message))
            }
            Deed::Failed { cause, calls } => {
                // Another job's failure says nothing of what the work did before it.
                let was_refused =
                    cause.as_ref().is_some_and(|call| call.job_id == key && call.is_refused_write())
                        && !calls.iter().any(CallState::may_be_applied)
                        && grant == Finding::Granted;
                let is_undone = settings.terms.isolation == Isolation::Transaction;
                if was_refused || is_undone || !settings.effect.changes_state() {
                    (KeyState::Released, None, fresh(State::Failed, NOT_DONE))
                } else {
                    let message = if settings.resumes() { REPEATABLE } else { DOUBTFUL };
                    (KeyState::Doubtful, None, fresh(State::Unknown, message))
                }
            }
        };
        WorkConclusion { command: Command::finish(state, None), content, report }
    }
}

/// For a run that did not end as its work concluded.
pub fn report_ending(ending: RunEnd) -> WorkReport {
    match ending {
        RunEnd::RolledBack => fresh(State::Failed, NOT_DONE),
        RunEnd::Unconfirmed => fresh(State::Unknown, UNCONFIRMED),
        RunEnd::Doubtful | RunEnd::AsConcluded => fresh(State::Unknown, DOUBTFUL),
    }
}

pub fn after_claim(
    receipt: &Receipt,
    stored: Option<StoredValue>,
    waited: Duration,
    most_wait: Duration,
) -> AfterClaim {
    let report = match (receipt.finding, stored) {
        (Some(Finding::Running), _) if waited < most_wait => {
            return AfterClaim::Wait { delay: poll_delay(waited).min(most_wait - waited) };
        }
        (Some(Finding::Running), _) => fresh(State::Pending, RUNNING),
        (Some(Finding::Applied), Some(StoredValue { value_lost })) => {
            let message = if value_lost { DONE_WITHOUT_VALUE } else { DONE_EARLIER };
            WorkReport { state: State::Succeeded, replayed: true, message }
        }
        (Some(_), _) => fresh(State::Unknown, DOUBTFUL),
        (None, _) => fresh(State::Unknown, NO_LEDGER),
    };
    AfterClaim::Report { report }
}

fn fresh(state: State, message: &'static str) -> WorkReport {
    WorkReport { state, replayed: false, message }
}
