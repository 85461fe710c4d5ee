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
mod sending;
mod unanswered;

mod reading;
mod streaming;
mod wholeness;

mod feedback;
mod verdict;

mod lookup;
mod reception;
mod recovery;
mod renewal;

mod finish;
mod hindsight;
mod relay;
mod report;
