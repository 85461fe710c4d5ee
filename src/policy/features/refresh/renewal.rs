//! A job's way back from a 401: newer headers if there are any, else one refresh, and never a loop.

use crate::policy::base::{Delays, Reason};
use crate::policy::job::login::Signature;
use crate::policy::job::protocol::RefreshResult;

/// How an owner's refreshes stand.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Refreshes {
    /// The client's serial number when the last ended.
    pub ended_at: u64,
    pub last: Option<RefreshResult>,
    /// The server has taken a request since the last one ended.
    pub is_proved: bool,
}

/// What the credentials of the job's latest request were.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Tried {
    #[default]
    AsFound,
    /// Newer ones, that no refresh of this client's brought.
    Newer,
    /// Those of a refresh that had already ended.
    Inherited,
    /// Those of a refresh that the job waited for.
    Refreshed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    Resend,
    Refresh,
    /// The last refresh failed for this passing reason.
    RefreshLater(Reason),
    GiveUp,
}

#[derive(Default)]
pub struct Renewal {
    tried: Tried,
    /// The job has waited for a refresh since its last request.
    has_waited: bool,
    /// How many requests the job had made at its last 401.
    requests: u32,
    /// Refreshes that failed for a passing reason.
    pub failures: u32,
    pub delays: Delays,
}

impl Renewal {
    /// Whether there is anything left to try after a 401.
    pub fn is_possible(&self) -> bool {
        self.tried != Tried::Refreshed
    }

    /// Chooses what to do about a request that was `refused`. `headers` is a hash of what they are now, or `None` where
    /// the credentials cannot be seen, as with a cookie.
    pub fn remedy(&mut self, refused: Signature, headers: Option<u64>, refreshes: Refreshes) -> Remedy {
        let is_new = headers.is_some_and(|headers| headers != refused.headers);
        let ended_since = refreshes.last.filter(|_| refreshes.ended_at > refused.asked_at);
        let has_waited = std::mem::take(&mut self.has_waited);
        let is_first_try = self.tried == Tried::AsFound;
        self.tried = match ended_since {
            Some(RefreshResult::Done) if has_waited || !is_first_try => Tried::Refreshed,
            Some(RefreshResult::Done) => Tried::Inherited,
            Some(RefreshResult::Elsewhere | RefreshResult::Refused) if is_new => Tried::Refreshed,
            Some(RefreshResult::Refused) => return Remedy::GiveUp,
            Some(RefreshResult::Unavailable(_)) if is_new && is_first_try => Tried::Newer,
            Some(RefreshResult::Unavailable(reason)) => {
                (self.has_waited, self.failures) = (true, self.failures + 1);
                return Remedy::RefreshLater(reason);
            }
            Some(RefreshResult::Elsewhere) if headers.is_none() && is_first_try => Tried::Newer,
            None if is_new && is_first_try => Tried::Newer,
            // The last refresh brought a token that has never worked, so another would not help.
            None if self.tried == Tried::Inherited && !refreshes.is_proved => return Remedy::GiveUp,
            _ => {
                self.has_waited = true;
                return Remedy::Refresh;
            }
        };
        Remedy::Resend
    }

    /// The job has made so many. If the repeat after a 401 got no answer, a 401 to a later one may be a new expiry.
    pub fn note_requests(&mut self, requests: u32) {
        if requests > std::mem::replace(&mut self.requests, requests) + 1 && self.tried == Tried::Refreshed {
            self.tried = Tried::Inherited;
        }
    }

    /// The credentials worked, so a later 401 is a new expiry.
    pub fn note_accepted(&mut self) {
        self.tried = Tried::AsFound;
    }
}
