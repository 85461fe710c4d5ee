//! What is settled before a job starts, and the requests that it may make.

pub mod checkpoint;
pub mod options;
pub mod parent;

#[cfg(feature = "kernel")]
pub mod audience;
#[cfg(feature = "kernel")]
pub mod destination;
#[cfg(feature = "kernel")]
pub mod identity;
#[cfg(feature = "kernel")]
pub mod location;
#[cfg(feature = "kernel")]
pub mod observation;
#[cfg(feature = "kernel")]
pub mod outgoing;
#[cfg(feature = "kernel")]
pub mod plan;
pub mod time_limits;
#[cfg(feature = "kernel")]
pub mod trail;

pub use checkpoint::{Checkpoint, Polled, Snapshot, Subject};
#[cfg(feature = "kernel")]
pub use identity::{BodyDigest, Identity, Login};
#[cfg(feature = "kernel")]
pub use location::{Location, Withheld};
#[cfg(feature = "kernel")]
pub use observation::{RequestKind, WaitCause};
pub use options::{Lookup, Options, poll::PollUrl};
#[cfg(feature = "kernel")]
pub use outgoing::{InitParts, Outgoing, Sequel};
#[cfg(feature = "kernel")]
pub use plan::{IdSource, Mode, Plan, Redirect, Round, RunRequest};
