//! The recovery queue: the life cycle and schedule of a stored job.
