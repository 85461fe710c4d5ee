//! What a client's calls share so that they never make an outage worse. It is all plain numbers: on Workers, one
//! request may not touch another's I/O.

pub mod breaker;
pub mod budget;
pub mod cooldown;
pub mod endpoints;
pub mod fleet_link;
pub mod line;
pub mod pace;
pub mod tally;

use super::table::Evictable;
use alloc::string::String;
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
    const PER_BUCKET: usize = 8;

    fn worth(&self) -> Option<u8> {
        Some(u8::from(self.breaker.state() != BreakerState::Closed))
    }
}

/// The calls to one origin and path with one credential: the unit that servers limit.
#[derive(Default)]
pub struct Lane {
    pub cooldown: Cooldown,
    pub line: Line,
}

impl Evictable for Lane {
    const PER_BUCKET: usize = 16;

    fn worth(&self) -> Option<u8> {
        self.line.is_empty().then_some(u8::from(self.cooldown.is_active()))
    }
}
