//! The pace of the harmless requests by which a client or a queue checks a browser's word that it is offline.

use std::time::Duration;

pub const PROBE_TIME: Duration = Duration::from_secs(5);
/// With no network a probe fails inside the browser, so it costs nothing.
pub const PROBE_EVERY: Duration = Duration::from_secs(1);
