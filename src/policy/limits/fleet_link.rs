//! What a client and a fleet's coordinator tell each other.

use super::{Demand, Health};
use crate::policy::base::clock::{millis, optional_millis};
use crate::policy::base::{Instant, Reason, Value, from_millis};
use crate::policy::http::wait::allowance::Reading;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// One finished attempt. Isolates share no clock, so its times go as ages.
///
/// This and the types below cross as JSON between Workers and a coordinator that may be of different releases.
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metering: Option<Metering>,
}

/// What one attempt takes from a server's allowances.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Charge {
    /// Narrower than a question's lane, since each model has allowances of its own.
    pub lane: u32,
    /// Random. It matches a report to its question.
    pub id: u32,
    pub demand: Demand,
}

/// What an attempt has shown of those allowances.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metering {
    pub charge: Charge,
    /// From its grant, if it kept to that.
    pub booked_at: Option<Instant>,
    /// `None` if no answer came.
    pub accepted: Option<bool>,
    pub readings: Vec<Reading>,
    /// A 429's wait, which is zero if it stated none.
    #[serde(rename = "limitedForMs", default, with = "optional_millis")]
    pub limited_for: Option<Duration>,
    /// It asks a model.
    pub is_slow: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub origin: String,
    pub lane: u32,
    /// A grant that starts later than this is of no use. JSON turns no limit into `null`.
    #[serde(rename = "timeLeftMs", default, with = "optional_millis")]
    pub time_left: Option<Duration>,
    pub reports: Vec<Report>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub charge: Option<Charge>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// The call's time on the coordinator's clock, if its charge was noted.
    #[serde(rename = "bookedAt", default, skip_serializing_if = "Option::is_none")]
    pub booked_at: Option<Instant>,
    /// That time is all that the server's allowances ask of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub metered: bool,
}

impl Grant {
    /// A later release's coordinator may give a reason that this one does not know.
    pub fn read(given: &Value) -> Option<Grant> {
        Some(Grant {
            wait: from_millis(given.get("waitMs").number().filter(|wait| *wait >= 0.0)?),
            ticket: given.number_of("ticket"),
            reason: Reason::parse(given.text_of("reason")),
            refused: given.is_true("refused"),
            booked_at: given.get("bookedAt").number().map(Instant::from_millis),
            metered: given.is_true("metered"),
        })
    }
}
