//! What a client's calls share so that they never make an outage worse. It is all plain numbers: on Workers, one
//! request may not touch another's I/O.

pub mod answer_times;
pub mod breaker;
pub mod budget;
pub mod cooldown;
pub mod endpoints;
pub mod fleet_link;
pub mod key;
pub mod lane;
pub mod lane_key;
pub mod line;
pub mod meter;
pub mod model_rule;
pub mod pace;
pub mod recent_times;
pub mod tally;

pub use breaker::{BreakerState, Health};
pub use endpoints::{Endpoint, Endpoints, Target};
pub use lane::{Lane, LaneName, LanePass, LanePasses, Width};
pub use line::{JobKey, Line};
pub use meter::{Meters, bucket::Bucket, demand::Demand};

use crate::policy::base::{Evictable, Instant, Worth};
use breaker::Breaker;
use budget::Budget;

#[derive(Default)]
pub struct Origin {
    pub name: String,
    pub budget: Budget,
    /// The retries that wait for the budget.
    pub line: Line,
    pub breaker: Breaker,
    pub refused_at: Option<Instant>,
}

impl Evictable for Origin {
    const CAPACITY: usize = 1024;

    fn worth(&self) -> Worth {
        match self.breaker.state() {
            _ if !self.line.is_empty() => Worth::InUse,
            BreakerState::Closed => Worth::Low,
            BreakerState::Open | BreakerState::HalfOpen => Worth::High,
        }
    }
}
