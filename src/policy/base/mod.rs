//! Time, values and the words that every layer uses.

pub mod backoff;
pub mod bounded_map;
pub mod clock;
pub mod field;
pub mod key_map;
pub mod probe;
pub mod spelling;
pub mod stable_hash;
pub mod status;
pub mod substring;
pub mod value;
pub mod vocabulary;
