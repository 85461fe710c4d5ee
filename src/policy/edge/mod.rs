//! The decisions behind `resilient-fetch/workers`.

pub mod answer;
pub mod consumer;
pub mod fleet;
pub mod forward;
pub mod intake;
pub mod ledger;
pub mod problem;
pub mod settings;
