//! `once`: what to record of a piece of work, and what to tell whoever asked for it.

use super::handler::MOST_STORED_BYTES;
use super::order::{Command, Finding, KeyState, Receipt};
use super::patience::poll_delay;
use super::settings::Isolation;
use super::transaction::RunEnd;
use crate::policy::clock::millis;
use crate::policy::vocabulary::State;
use serde::{Deserialize, Serialize};
use std::time::Duration;

const DONE: &str = "It was done.";
const DONE_EARLIER: &str = "It had already been done, and was not done again.";
const DONE_WITHOUT_VALUE: &str =
    "It was done, but its result was not kept: that must be JSON of at most 1 MiB.";
const NOT_DONE: &str = "It failed, and nothing was changed. It can be tried again.";
const RUNNING: &str = "It is still being done, and was not started again.";
const DOUBTFUL: &str = "It broke off and may have been done, so it will not be run again.";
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
    /// The fields are those of the outcome behind the error, if there is one.
    #[serde(rename_all = "camelCase")]
    Threw {
        #[serde(default)]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "string | undefined"))]
        state: Option<String>,
        #[serde(default)]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "string | undefined"))]
        job_id: Option<String>,
    },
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

impl Deed {
    /// `key` is the one that the work was given.
    pub fn conclude(&self, key: &str, isolation: Isolation) -> WorkConclusion {
        let (state, content, report) = match self {
            Deed::Returned { size } => {
                let value_lost = size.is_none_or(|size| size > MOST_STORED_BYTES.into());
                let message = if value_lost { DONE_WITHOUT_VALUE } else { DONE };
                (KeyState::Applied, Some(StoredValue { value_lost }), fresh(State::Succeeded, message))
            }
            Deed::Threw { state, job_id } => {
                // Another job's failure says nothing of what the work did before it.
                let was_refused =
                    state.as_deref() == Some(State::Failed.word()) && job_id.as_deref() == Some(key);
                if was_refused || isolation == Isolation::Transaction {
                    (KeyState::Released, None, fresh(State::Failed, NOT_DONE))
                } else {
                    (KeyState::Doubtful, None, fresh(State::Unknown, DOUBTFUL))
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
