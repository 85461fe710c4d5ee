//! The exports of the edge module.
