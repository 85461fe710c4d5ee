//! The decisions behind `resilient-fetch/server` and `resilient-fetch/workers`.

pub mod admin;
pub mod answer;
pub mod consumer;
pub mod fence;
pub mod fleet;
pub mod forward;
pub mod handler;
pub mod intake;
pub mod ledger;
pub mod once;
pub mod order;
pub mod problem;
pub mod resumable;
pub mod retention;
pub mod row;
pub mod settings;
pub mod statements;
pub mod throw;
pub mod timeouts;
pub mod transaction;
mod word;
