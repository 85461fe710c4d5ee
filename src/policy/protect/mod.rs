//! What a client's calls share so that they never make an outage worse. It is all plain numbers: on Workers, one
//! request may not touch another's I/O.

pub mod breaker;
pub mod budget;
pub mod cooldown;
pub mod endpoints;
pub mod fleet_link;
pub mod lane_key;
pub mod line;
pub mod pace;
pub mod tally;

use super::bounded_map::{Evictable, Worth};
use breaker::{Breaker, BreakerState};
use budget::Budget;
use cooldown::Cooldown;
use line::Line;

#[derive(Default)]
pub struct Origin {
    pub name: String,
    pub budget: Budget,
    pub breaker: Breaker,
}

impl Evictable for Origin {
    const CAPACITY: usize = 1024;

    fn worth(&self) -> Worth {
        if self.breaker.state() == BreakerState::Closed { Worth::Low } else { Worth::High }
    }
}

/// The calls to one origin and path with one credential: the unit that servers limit.
#[derive(Default)]
pub struct Lane {
    pub cooldown: Cooldown,
    pub line: Line,
}

impl Evictable for Lane {
    const CAPACITY: usize = 2048;

    fn worth(&self) -> Worth {
        match (self.line.is_empty(), self.cooldown.is_active()) {
            (false, _) => Worth::InUse,
            (true, true) => Worth::High,
            (true, false) => Worth::Low,
        }
    }
}
