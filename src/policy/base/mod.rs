//! Time, values and the words that every layer uses.

pub mod backoff;
pub mod bounded_map;
pub mod clock;
pub mod field;
pub mod key_map;
pub mod probe;
pub mod stable_hash;
pub mod status;
pub mod substring;
pub mod value;
pub mod vocabulary;

pub use backoff::{Backoff, Delays};
pub use bounded_map::{BoundedMap, Evictable, Worth};
pub use clock::{FOREVER, Instant, Now, as_millis, from_millis, scale};
pub use field::{Checked, Field, Mistake};
pub use key_map::KeyMap;
pub use status::{AttemptRecord, Cause, Outcome, Polling, Status};
pub use substring::Substring;
pub use value::Value;
pub use vocabulary::{Effect, Reason, State, StatusPhase, StoppedBy, Verdict};
