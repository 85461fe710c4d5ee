//! A handler may act and then throw, and an app's error handler may give that any status. So a throw is no refusal,
//! unless it is of a kind that says so.

use super::handler::HandlerResponse;
use crate::policy::base::value::Value;
use crate::policy::base::vocabulary::Verdict;
use memchr::memmem;

crate::words!(
/// What a handler threw.
ThrowKind {
    /// A framework's HTTP error, a validator's, or what `isRefusal` accepts.
    Refusal,
    Fault,
});

crate::words!(
/// What the handler was run under.
Guard { Lease, Transaction, Stream });

impl ThrowKind {
    /// Whether what an app answered to the throw may go to the caller. `json` is that answer's body.
    pub fn allows(self, answer: &HandlerResponse, json: &Value, guard: Guard) -> bool {
        let is_doubt = || answer.verdict(json) == Verdict::Doubtful;
        match (answer.status, guard) {
            (..400, _) => false,
            // The rollback makes any error true.
            (_, Guard::Transaction) => true,
            (400..500, _) => self == ThrowKind::Refusal,
            (500.., Guard::Lease) => is_doubt(),
            (status, Guard::Stream) => self == ThrowKind::Refusal || status == 500 && is_doubt(),
        }
    }
}

/// The status for a refusal where no framework answers it. `own` is the error's.
pub fn refusal_status(own: Option<u16>) -> u16 {
    own.filter(|status| (400..500).contains(status)).unwrap_or(400)
}

/// Whether a body's last event is an `error` event, which is all that Hono's `streamSSE` shows of a throw.
pub fn ends_in_error(content_type: &str, last_chunk: &[u8]) -> bool {
    if !content_type.to_ascii_lowercase().contains("text/event-stream") {
        return false;
    }
    let events = last_chunk.trim_ascii_end();
    let start = memmem::rfind(events, b"\n\n").map_or(0, |blank| blank + 2);
    let mut lines = events.get(start..).unwrap_or_default().split(|byte| *byte == b'\n');
    lines.any(|line| line.strip_prefix(b"event:").is_some_and(|name| name.trim_ascii() == b"error"))
}
