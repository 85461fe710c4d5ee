//! The exports of the queue module.
