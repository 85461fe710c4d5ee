//! The lines that a job waits in, and the permits that it holds.

use crate::policy::protect::endpoints::Target;

#[derive(Default)]
pub struct Place {
    pub lane: LanePlace,
    pub slot_line: SlotLinePlace,
    pub fleet: FleetPlace,
    /// It must be given back, however the attempt ends.
    pub breaker: Option<BreakerPass>,
}

/// Each holds the lane's key.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum LanePlace {
    #[default]
    Outside,
    InLine(u64),
    /// The lane's pace has let it through.
    Through(u64),
}

/// Each holds the job's ticket.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SlotLinePlace {
    #[default]
    Outside,
    InLine(u64),
    /// It keeps its ticket while a cool-down calls it away.
    Away(u64),
}

/// A call asks the fleet's coordinator once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FleetPlace {
    #[default]
    NotAsked,
    Unreachable,
    Granted {
        ticket: f64,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct BreakerPass {
    pub target: Target,
    pub round: u32,
}
