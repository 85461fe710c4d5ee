//! A request that has left: a send, or a look-up.

use crate::policy::clock::Instant;
use crate::policy::job::protocol::AttemptId;
use crate::policy::outgoing::Outgoing;
use crate::policy::protect::{endpoints::Target, lane::LanePasses};
use crate::policy::status::Cause;
use crate::policy::trail::Trail;
use crate::policy::url::Url;

/// One send.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub id: AttemptId,
    /// From 1.
    pub number: u32,
    pub target: Target,
    pub key_index: Option<usize>,
    /// The origin and path, for the log.
    pub url: String,
    /// No attempt of this round went before it.
    pub is_first: bool,
    pub passes: LanePasses,
    pub stage: Stage,
    pub content: Content,
    pub sent_at: Instant,
    pub times_out_at: Instant,
    pub credentials: Credentials,
    pub redirects: Redirects,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Unanswered,
    /// Its first event has come, and it has been counted as accepted.
    Streaming,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Awaited,
    Arrived,
}

/// Who follows an attempt's redirects.
#[derive(Clone, Debug)]
pub enum Redirects {
    ByFetch,
    ByClient(Box<Trail>),
    /// If there is one, this request takes the attempt's place, and `fetch` follows it.
    ByRepeat(Box<Outgoing>),
    NotFollowed,
}

impl Redirects {
    /// Whether the client has itself followed one.
    pub fn has_hopped(&self) -> bool {
        self.were_followed(0) == Some(true)
    }

    /// `requests` is the driver's count, or 0. `None` if there is no telling.
    pub fn were_followed(&self, requests: u32) -> Option<bool> {
        match self {
            Redirects::ByFetch => (requests > 0).then_some(requests > 1),
            Redirects::ByClient(trail) => Some(trail.was_redirected()),
            Redirects::ByRepeat(_) | Redirects::NotFollowed => Some(false),
        }
    }
}

/// One look-up, or another request that only asks.
#[derive(Clone, Debug)]
pub struct Inquiry {
    pub id: AttemptId,
    pub target: Target,
    /// `None` for a `lookup` function.
    pub url: Option<Url>,
    pub series: InquirySeries,
    pub credentials: Credentials,
}

/// What a look-up keeps through a 303.
#[derive(Clone, Copy, Debug)]
pub struct InquirySeries {
    pub topic: Topic,
    pub began_at: Instant,
    pub redirects: u8,
}

impl InquirySeries {
    pub fn new(topic: Topic, began_at: Instant) -> InquirySeries {
        InquirySeries { topic, began_at, redirects: 0 }
    }
}

/// What a request that is no send asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    Lookup,
    Reconnect,
    Poll,
    /// That of a job which has been polled to its end.
    Result,
}

/// Which credentials a request carried.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Credentials {
    /// None that a refresh would change.
    #[default]
    Foreign,
    /// The client's `headers` are not for this origin.
    Withheld,
    /// The client's `headers`, which nothing can change.
    Fixed,
    Own(Signature),
}

impl Credentials {
    pub fn are_the_users(self) -> bool {
        matches!(self, Credentials::Fixed | Credentials::Own(_))
    }

    /// A refusal may well be for want of the headers, which only the app's developer can mend.
    pub fn explain(self, cause: &mut Cause) {
        if self == Credentials::Withheld && matches!(cause.http_status, Some(401 | 403)) {
            cause.provider_code = Some("headers_withheld".into());
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Signature {
    /// A hash of what `headers` gave.
    pub headers: u64,
    /// How many refreshes had ended when it was asked.
    pub generation: u32,
}
