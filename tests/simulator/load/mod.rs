//! Protection does no harm: against each kind of server, at least as many jobs get done as with none.

mod draws;
mod polls;
mod rows;
mod servers;
mod stuck;
mod trial;
