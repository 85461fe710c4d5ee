//! What observers have heard the start of, and not the end.

use super::lookups::Finding;
use crate::policy::classify::identifier;
use crate::policy::clock::Instant;
use crate::policy::job::protocol::{AttemptId, News};
use crate::policy::observation::{RequestKind, WaitCause};
use crate::policy::status::Cause;
use crate::policy::vocabulary::{Reason, Verdict};

#[derive(Default)]
pub struct Observed {
    pub requests: Vec<OpenRequest>,
    /// A call that looks again and again at what it waits for has still waited once.
    pub wait: Option<WaitCause>,
}

pub struct OpenRequest {
    pub id: AttemptId,
    pub kind: RequestKind,
    pub attempt: u32,
    pub method: String,
    pub url: String,
    pub endpoint: Option<usize>,
    pub sent_at: Instant,
    /// `None` until something has come of it.
    pub heard: Option<Cause>,
    pub error_code: Option<String>,
    pub finding: Option<Finding>,
}

impl Observed {
    pub fn request(&mut self, id: AttemptId) -> Option<&mut OpenRequest> {
        self.requests.iter_mut().find(|request| request.id == id)
    }

    pub fn take(&mut self, is_over: impl Fn(AttemptId) -> bool) -> Vec<OpenRequest> {
        self.requests.extract_if(.., |request| is_over(request.id)).collect()
    }
}

impl OpenRequest {
    pub fn note(&mut self, news: &News) {
        match news {
            News::Headers(head) | News::LookedUp { head: Some(head), .. } => self.heard = Some(head.cause()),
            News::LookedUp { .. } => self.heard = Some(Cause::default()),
            News::NetworkError(rejection) => {
                (self.heard, self.error_code) =
                    (Some(Cause::of(Reason::Network)), identifier(&rejection.code))
            }
            _ => {}
        }
    }

    /// For a request that has no record of its own. `silence` is why, if nothing came of it.
    pub fn ending(&self, silence: Option<Reason>) -> (Verdict, Cause) {
        let Some(cause) = self.heard.clone() else {
            return (Verdict::Doubtful, Cause { reason: silence, ..Cause::default() });
        };
        let is_send = matches!(self.kind, RequestKind::Attempt | RequestKind::Hedge);
        match cause.http_status {
            _ if cause.reason.is_some() => (Verdict::Doubtful, cause),
            Some(400..) => (Verdict::Refused, cause),
            // A whole answer would have had a record.
            Some(200..300) if is_send => {
                (Verdict::Doubtful, Cause { reason: Some(Reason::Incomplete), ..cause })
            }
            _ => (Verdict::Succeeded, cause),
        }
    }
}
