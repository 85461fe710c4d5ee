//! What the ledger stores of one key, and what that says at a given time. Stored names never change.

use super::order::{Finding, KeyState};
use super::retention::Retention;
use super::word::if_known;
use crate::policy::base::clock::{Instant, optional_millis};
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub const VERSION: u32 = 1;
/// A client that sees another fingerprint sends its request, to have it judged. The key must still be there.
const TIME_TO_JUDGE: Duration = Duration::from_secs(60);

/// Its fields have the names of the stored columns. Times are epoch milliseconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Row {
    pub version: u32,
    #[serde(rename = "standing", deserialize_with = "if_known")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string"))]
    pub state: Option<KeyState>,
    pub fingerprint: String,
    /// Names the run that holds or held the key.
    pub token: String,
    /// While running, the end of the lease. Afterwards, the end of the server's wait.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub busy_until: Instant,
    /// When the row may be deleted.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub expires_at: Instant,
    /// Only a key that is running or in doubt has one, and not if version 0.1 stored it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number | undefined"))]
    pub started_at: Option<Instant>,
    #[serde(default)]
    pub notes: Notes,
}

/// What no query looks at. It is stored as JSON, so it can grow with no migration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Notes {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canonical: Option<String>,
    /// While running or in doubt: how long a result is to be kept, once there is one.
    #[serde(default, with = "optional_millis", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub ttl: Option<Duration>,
    /// How long after `busy_until` the key is remembered, where a fence keeps its row for longer.
    #[serde(default, with = "optional_millis", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub life: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fence: Option<Fence>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    /// Only the row that is about the ledger itself has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retentions: Vec<Retention>,
}

/// While it stands, only a request with its token is run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Fence {
    pub token: String,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub until: Instant,
}

/// The last time that a key in doubt was given to a judge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Review {
    /// The token of the order that got the turn.
    pub by: String,
    pub count: u32,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub next_at: Instant,
}

/// The hashes that tell one request from another.
#[derive(Clone, Copy)]
pub struct Fingerprints<'a> {
    pub exact: &'a str,
    pub canonical: Option<&'a str>,
}

impl Fingerprints<'_> {
    pub fn matches(self, other: Fingerprints) -> bool {
        match (self.canonical, other.canonical) {
            (Some(own), Some(others)) => own == others,
            (own, others) => {
                [Some(self.exact), own].contains(&Some(other.exact)) || others == Some(self.exact)
            }
        }
    }
}

impl Row {
    /// Nothing may be concluded from a later release's row.
    pub fn known_state(&self) -> Option<KeyState> {
        self.state.filter(|_| self.version == VERSION)
    }

    pub fn fingerprints(&self) -> Fingerprints<'_> {
        Fingerprints { exact: &self.fingerprint, canonical: self.notes.canonical.as_deref() }
    }

    pub fn forgotten_at(&self) -> Instant {
        self.notes.life.map_or(self.expires_at, |life| self.busy_until + life)
    }

    pub fn fence(&self, now: Instant) -> Option<&Fence> {
        self.notes.fence.as_ref().filter(|fence| now < fence.until)
    }

    pub fn is_free(&self) -> bool {
        matches!(self.known_state(), Some(KeyState::Released | KeyState::Fenced))
    }

    /// Whether an operator may settle it.
    pub fn is_in_doubt(&self, now: Instant) -> bool {
        self.known_state().is_some() && self.finding(now) == Finding::Doubtful
    }

    pub fn finding(&self, now: Instant) -> Finding {
        match self.known_state() {
            _ if self.forgotten_at() <= now => Finding::Absent,
            Some(KeyState::Running) if now < self.busy_until => Finding::Running,
            Some(KeyState::Applied) => Finding::Applied,
            Some(KeyState::Accepted) => Finding::Accepted,
            Some(KeyState::Released | KeyState::Fenced) => Finding::Absent,
            Some(KeyState::Running | KeyState::Doubtful) | None => Finding::Doubtful,
        }
    }

    /// How long a result would be kept, for a key that has none yet.
    pub fn ttl(&self) -> Duration {
        self.notes.ttl.unwrap_or(self.forgotten_at().since(self.busy_until))
    }

    pub fn shown_fingerprint(&self, now: Instant) -> Option<String> {
        let least_life = match self.finding(now) {
            // The work may end at any moment, and then the rest of its lease is gone.
            Finding::Running => self.ttl(),
            Finding::Applied | Finding::Accepted => self.forgotten_at().since(now),
            _ => return None,
        };
        (least_life >= TIME_TO_JUDGE).then(|| self.fingerprint.clone())
    }

    /// Keeps the row for as long as `fence` stands, though its key is forgotten no later for that.
    pub fn behind(mut self, fence: Option<&Fence>) -> Row {
        if let Some(fence) = fence.filter(|fence| self.expires_at < fence.until) {
            self.notes.life = Some(self.expires_at.since(self.busy_until));
            self.expires_at = fence.until;
        }
        self.notes.fence = fence.cloned();
        self
    }
}
