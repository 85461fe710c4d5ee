//! What requests and answers say: headers, URLs, errors, waits, bodies and event streams.

pub mod classify;
pub mod coding;
pub mod credentials;
pub mod fence_token;
pub mod headers;
pub mod method;
pub mod multipart;
pub mod reply;
pub mod sdk;
pub mod url;
pub mod wait;

#[cfg(any(feature = "kernel", feature = "edge"))]
pub mod body;
#[cfg(any(feature = "kernel", feature = "edge"))]
pub mod dialect;
#[cfg(feature = "kernel")]
pub mod finding;
#[cfg(any(feature = "kernel", feature = "edge"))]
pub mod framing;
#[cfg(any(feature = "kernel", feature = "edge"))]
pub mod host;
#[cfg(any(feature = "kernel", feature = "edge"))]
pub mod stream;
#[cfg(feature = "kernel")]
pub mod transport;

pub use classify::{Assessment, Head, KeyUse, identifier};
pub use credentials::{CredentialRule, Role};
#[cfg(feature = "kernel")]
pub use finding::Finding;
#[cfg(any(feature = "kernel", feature = "edge"))]
pub use framing::Framing;
pub use headers::Headers;
#[cfg(any(feature = "kernel", feature = "edge"))]
pub use host::{Host, ParseJson, Runtime};
pub use url::{Url, is_absolute};
pub use wait::{allowance::Unit, date::Calendar, retry_after};
