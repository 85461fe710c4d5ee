//! The exports of the edge module. `pkg-template/workers` is the other side. Times are epoch milliseconds.

mod consumer;
mod fleet;
mod handler;
mod ledger;
mod proxy;
mod typed;
