//! `admin`: which keys an operator sees, and what a verdict stores. `ledger::step` carries the verdict out.

use super::handler::HandlerResponse;
use super::order::Finding;
use super::row::Row;
use super::settings::HandlerSettings;
use super::timeouts::Timeouts;
use crate::policy::base::clock::{Instant, millis};
use crate::policy::base::field::{Checked, Field};
use crate::policy::base::value::Value;
use crate::policy::http::headers::Headers;
use serde::Serialize;
use std::time::Duration;

const PAGE_SIZE: u32 = 100;
const LARGEST_PAGE: u32 = 1000;

crate::words!(
/// The state of a job that is not settled.
OpenState { Unknown, Pending });

/// What `list` was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Listing {
    pub state: OpenState,
    pub limit: u32,
}

impl Listing {
    pub fn read(options: &Value) -> Checked<Listing> {
        let mut listing = Listing { state: OpenState::Unknown, limit: PAGE_SIZE };
        Field::each("", options, &mut |field| match field.name {
            "state" => OpenState::parse(field.text())
                .map(|state| listing.state = state)
                .ok_or_else(|| field.mistake("must be ", "\"unknown\" or \"pending\"")),
            "limit" => field.count(1).map(|limit| listing.limit = limit.min(LARGEST_PAGE)),
            "cursor" => Ok(()),
            "scope" => field.require(!field.text().is_empty(), "a string that is not empty"),
            _ => field.unknown(),
        })?;
        Ok(listing)
    }
}

pub fn open_state(row: &Row, now: Instant) -> Option<OpenState> {
    match row.finding(now) {
        Finding::Running => Some(OpenState::Pending),
        _ => row.is_in_doubt(now).then_some(OpenState::Unknown),
    }
}

/// How `admin` waits for the store, and for judges.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct AdminPlan {
    pub timeouts: Timeouts,
    /// A judge asks a provider, which has a rate limit.
    pub judges_at_once: u32,
    /// After this, a judge no longer keeps the next job waiting.
    #[serde(rename = "slowJudgeMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub slow_judge: Duration,
    /// After this, the pass ends without it. Its verdict still counts.
    #[serde(rename = "hungJudgeMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub hung_judge: Duration,
}

impl Default for AdminPlan {
    fn default() -> AdminPlan {
        AdminPlan {
            timeouts: Timeouts::under(Duration::from_secs(15)),
            judges_at_once: 8,
            slow_judge: Duration::from_secs(1),
            hung_judge: Duration::from_secs(10),
        }
    }
}

/// What a job that is settled as succeeded keeps. Both a request's replay and a repeat of `once` can read it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct SettledAnswer {
    pub status: u16,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Record<string, string>"))]
    pub headers: Headers,
    pub body_lost: bool,
    pub value_lost: bool,
}

impl SettledAnswer {
    pub fn of(response: Option<HandlerResponse>, is_json: bool) -> Checked<SettledAnswer> {
        let Some(HandlerResponse { status, headers, body_lost }) = response else {
            return Ok(SettledAnswer {
                status: 200,
                headers: Headers::default(),
                body_lost: true,
                value_lost: true,
            });
        };
        // A repeat gets this status, and a client would take any other for no success.
        if !matches!(status, 200 | 201 | 203..=299 | 303) {
            return Err("a succeeded job's response must have status 303, or 2xx other than 202".into());
        }
        let defaults = HandlerSettings::read(&Value::Map(vec![("scope".into(), Value::Text("any".into()))]))?;
        Ok(SettledAnswer { status, headers: defaults.storable(&headers), body_lost, value_lost: !is_json })
    }
}
