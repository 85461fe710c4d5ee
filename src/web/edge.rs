//! The exports of the edge module. `pkg-template/server` and `pkg-template/workers` are the other side.
//! Times are epoch milliseconds.

mod admin;
mod consumer;
mod fleet;
mod handler;
mod json;
mod ledger;
mod once;
mod proxy;
mod resumable;
mod statements;
