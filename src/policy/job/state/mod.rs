//! The parts of a job. Each keeps its own rules, and knows nothing of the job around it.

pub mod answer;
pub mod attempt;
pub mod caller;
pub mod deadline;
pub mod evidence;
pub mod lookups;
pub mod observed;
pub mod phase;
pub mod place;
pub mod progress;
pub mod race;
pub mod reconnects;
pub mod renewal;
pub mod report;
pub mod routing;
pub mod timers;
pub mod upload;
