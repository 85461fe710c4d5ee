//! The lines that a job waits in, and the permits that it holds.

use crate::policy::protect::endpoints::Target;
use crate::policy::protect::lane::{LanePasses, Width};

#[derive(Default)]
pub struct Place {
    /// The one whose line it is in.
    pub brake: Option<Brake>,
    /// For the attempt that is about to leave, or the poll that is under way.
    pub passes: LanePasses,
    /// Each poll joins the back of its line. By their jobs' ages, those of long jobs would starve the rest.
    pub poll_ticket: Option<u64>,
    pub slot_line: SlotLinePlace,
    pub fleet: FleetPlace,
    /// It must be given back, however the attempt ends.
    pub breaker: Option<BreakerPass>,
}

/// What may keep a job back for the server's sake. Each holds the key of its lane or origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Brake {
    Lane(Width, u64),
    Budget(u64),
}

/// Each holds the job's ticket.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SlotLinePlace {
    #[default]
    Outside,
    InLine(u64),
    /// It keeps its ticket while it waits at a brake.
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
