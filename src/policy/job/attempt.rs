//! One send, and how it ended.

use super::permits::BreakerPass;
use super::{Answer, AttemptId, Credentials};
use crate::policy::base::{Instant, Reason, Value, Verdict};
use crate::policy::call::Outgoing;
use crate::policy::call::trail::Trail;
use crate::policy::http::{Assessment, Head};
use crate::policy::limits::{LanePasses, Target};
use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct Attempt {
    pub id: AttemptId,
    /// From 1.
    pub number: u32,
    pub target: Target,
    pub key_index: Option<usize>,
    /// The origin and path, for the log.
    pub url: Rc<str>,
    /// No attempt of this round went before it.
    pub is_first: bool,
    pub is_hedge: bool,
    pub passes: LanePasses,
    pub sent_at: Instant,
    pub times_out_at: Instant,
    pub credentials: Credentials,
    pub redirects: Redirects,
}

/// Who follows an attempt's redirects.
#[derive(Clone, Debug)]
pub enum Redirects {
    ByFetch,
    ByClient(Rc<Trail>),
    /// If there is one, this request takes the attempt's place, and `fetch` follows it.
    ByRepeat(Rc<Outgoing>),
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

pub struct AttemptEnd {
    pub attempt: Attempt,
    pub found: Assessment,
    pub answer: Option<Answer>,
    /// The body, if it was parsed.
    pub json: Value,
    pub heard: Heard,
    pub error_code: Option<String>,
    /// One of the app's functions failed, which says nothing about the server.
    pub is_apps_fault: bool,
}

/// Whether the server finished saying what it had to say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Heard {
    All,
    Part,
}

impl AttemptEnd {
    pub fn new(attempt: Attempt, found: Assessment, answer: Option<Answer>, heard: Heard) -> Box<AttemptEnd> {
        let json = Value::Absent;
        Box::new(AttemptEnd { attempt, found, answer, json, heard, error_code: None, is_apps_fault: false })
    }

    pub fn unanswered(attempt: Attempt, verdict: Verdict, reason: Reason) -> Box<AttemptEnd> {
        AttemptEnd::new(attempt, Assessment::new(verdict, Some(reason)), None, Heard::Part)
    }

    pub fn head(&self) -> Option<&Head> {
        Some(&self.answer.as_ref()?.head)
    }

    /// A spent or revoked key of a pool.
    pub fn sets_key_aside(&self) -> bool {
        self.attempt.key_index.is_some()
            && self.found.verdict == Verdict::Refused
            && matches!(self.found.cause.reason, Some(Reason::Auth | Reason::QuotaExhausted))
    }
}

/// An attempt that has not been judged yet. It is kept outside the job's future, for other tasks and calls to see.
#[derive(Clone)]
pub struct InFlight {
    pub attempt: Attempt,
    pub stage: Stage,
    pub head: Option<Rc<Head>>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Stage {
    Rewriting,
    Sent,
    Answered,
    Streaming,
    /// Its events are going to the caller, and it has been counted as accepted.
    Delivering,
}

/// What a job holds for one attempt.
#[derive(Default)]
pub struct Branch {
    pub in_flight: Option<InFlight>,
    /// The request that this call reports to the client, for all that share it.
    pub owned: Option<AttemptId>,
    /// It must be given back, however the attempt ends.
    pub breaker: Option<BreakerPass>,
    pub has_content: bool,
}

impl Branch {
    /// The attempt, once its request has left.
    pub fn sent(&self) -> Option<&InFlight> {
        self.in_flight.as_ref().filter(|it| it.stage >= Stage::Sent)
    }

    pub fn track(&mut self, attempt: &Attempt, stage: Stage, head: Option<Rc<Head>>) {
        self.in_flight = Some(InFlight { attempt: attempt.clone(), stage, head });
    }

    pub fn advance(&mut self, stage: Stage) {
        self.in_flight.iter_mut().for_each(|it| it.stage = stage);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum BranchId {
    #[default]
    First,
    Second,
}

/// A job may have two attempts under way. Each task sees its own as `current`.
#[derive(Default)]
pub struct Branches {
    pub current: Branch,
    pub other: Option<Box<Branch>>,
    pub race: Race,
    id: BranchId,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Race {
    #[default]
    None,
    Open,
    WonBy(BranchId),
}

impl Branches {
    pub fn id(&self) -> BranchId {
        self.id
    }

    pub fn switch_to(&mut self, id: BranchId) {
        if id != self.id {
            self.swap();
        }
    }

    pub fn swap(&mut self) {
        if let Some(other) = &mut self.other {
            std::mem::swap(&mut self.current, other);
        }
        self.id = if self.id == BranchId::First { BranchId::Second } else { BranchId::First };
    }

    pub fn is_racing(&self) -> bool {
        self.race == Race::Open
    }

    /// The current attempt has brought what the caller is to get.
    pub fn win(&mut self) {
        if self.is_racing() {
            self.race = Race::WonBy(self.id);
        }
    }
}
