//! What a job does with each event: one file for each stretch of its life, in about this order.
//!
//! A step is given its phase's data, and must leave the job in a phase: `enter` a new one, or `stay`.

mod prepare;

mod brakes;
mod claim;
mod sharing;
mod succession;

mod route;

mod admission;
mod consult;

mod offline;

mod departure;
pub(super) mod rewriting;
mod sending;
mod unanswered;

mod content;
mod hedging;
mod reading;
mod streaming;
mod timing;
mod wholeness;

mod downloading;
mod reconnecting;
mod splicing;

mod failover;
mod feedback;
mod reception;
pub(super) mod runs;
mod sdk_repeats;
mod verdict;

mod lookup;

mod acceptance;
mod poll_answers;
mod polling;
mod recovery;
mod renewal;

mod finish;
mod hindsight;
mod observing;
mod relay;
mod report;
