//! What a client and a fleet's coordinator tell each other.

use super::breaker::Health;
use crate::policy::base::clock::{from_millis, millis, optional_millis};
use crate::policy::base::value::Value;
use crate::policy::base::vocabulary::Reason;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// One finished attempt. Isolates share no clock, so its times go as ages.
///
/// This and the two below cross as JSON between Workers and a coordinator that may be of different releases.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub origin: String,
    pub lane: u32,
    /// What the coordinator gave with its grant.
    pub ticket: f64,
    /// It went out without a grant of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_retry: bool,
    pub health: Health,
    /// The wait that the server asked of everyone.
    #[serde(rename = "holdMs", default, with = "optional_millis", skip_serializing_if = "Option::is_none")]
    pub hold: Option<Duration>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
    #[serde(rename = "sentAgoMs", with = "millis")]
    pub sent_ago: Duration,
    #[serde(rename = "endedAgoMs", with = "millis")]
    pub ended_ago: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub origin: String,
    pub lane: u32,
    /// A grant that starts later than this is of no use. JSON turns no limit into `null`.
    #[serde(rename = "timeLeftMs", default, with = "optional_millis")]
    pub time_left: Option<Duration>,
    pub reports: Vec<Report>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// Until the call may go; for a refusal, until it is worth asking again.
    #[serde(rename = "waitMs", with = "millis")]
    pub wait: Duration,
    /// Above zero for a breaker's probe.
    #[serde(default)]
    pub ticket: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
}

impl Grant {
    /// A later release's coordinator may give a reason that this one does not know.
    pub fn read(given: &Value) -> Option<Grant> {
        Some(Grant {
            wait: from_millis(given.get("waitMs").number().filter(|wait| *wait >= 0.0)?),
            ticket: given.number_of("ticket"),
            reason: Reason::parse(given.text_of("reason")),
            refused: given.is_true("refused"),
        })
    }
}
