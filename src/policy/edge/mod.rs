//! The decisions behind `resilient-fetch/workers`.

pub mod answer;
pub mod consumer;
pub mod fleet;
pub mod forward;
pub mod handler;
pub mod intake;
pub mod ledger;
pub mod order;
pub mod problem;
pub mod settings;
mod word;
