//! The calls that one of a server's limits may cover, with their cool-down and their line.

use super::cooldown::Cooldown;
use super::lane_key::route_of;
use super::line::Waiter;
use super::{JobKey, Line, Meters};
use crate::policy::base::{Evictable, Worth};
use crate::policy::http::Url;

/// Every call is in one lane of each width, with the calls to the same origin that have the same credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    /// One method, path and model.
    Resource,
    /// Paths that differ only by ids.
    Route,
    /// Any path.
    Account,
}

impl Width {
    pub const NARROWEST_FIRST: [Width; 3] = [Width::Resource, Width::Route, Width::Account];
}

/// What `stats()` calls a lane.
#[derive(Clone)]
pub struct LaneName {
    pub origin: String,
    pub path: Option<String>,
    pub model: Option<String>,
}

impl LaneName {
    pub fn of(width: Width, url: &Url, model: Option<&str>) -> LaneName {
        let (path, model) = match width {
            Width::Resource => (Some(url.path().into()), model.map(String::from)),
            Width::Route => (Some(route_of(url.path()).collect::<Vec<_>>().join("/")), None),
            Width::Account => (None, None),
        };
        LaneName { origin: url.origin().into(), path, model }
    }
}

#[derive(Default)]
pub struct Lane {
    pub cooldown: Cooldown,
    pub line: Line,
    /// Only where it calls a model, or its server has spoken of a limit.
    pub meters: Option<Box<Meters>>,
    /// Most lanes never hold a call, and need none.
    pub name: Option<Box<LaneName>>,
}

/// The serial numbers that an attempt has in the lanes that counted it, narrowest first.
pub type LanePasses = [Option<LanePass>; 3];

#[derive(Clone, Copy, Debug)]
pub struct LanePass {
    pub width: Width,
    pub key: u64,
    pub serial: u64,
}

impl Lane {
    /// Whether `stats()` would show it, if it had one.
    pub fn lacks_name(&self) -> bool {
        self.name.is_none() && (self.cooldown.is_active() || self.meters.is_some())
    }

    /// The oldest job goes first, so that none starves.
    pub fn front(&self) -> Option<JobKey> {
        if self.cooldown.wants_freshest() { self.line.freshest() } else { self.line.head() }
    }

    pub fn ahead_of(&self, waiter: Waiter) -> usize {
        if self.cooldown.wants_freshest() {
            self.line.fresher_than(waiter)
        } else {
            self.line.position(waiter.ticket)
        }
    }
}

impl Evictable for Lane {
    const CAPACITY: usize = 2048;

    fn worth(&self) -> Worth {
        match self {
            _ if !self.line.is_empty() => Worth::InUse,
            Lane { meters: Some(meters), .. } if !meters.line.is_empty() => Worth::InUse,
            _ if self.cooldown.is_active() => Worth::High,
            _ if self.cooldown.is_busy() => Worth::Medium,
            _ => Worth::Low,
        }
    }
}
