//! The stretches of a job's life, each with the data that only it needs. CONTRIBUTING.md has the diagram.

use super::answer::Answer;
use super::attempt::{Attempt, Credentials, Inquiry, InquirySeries, Signature, Topic};
use crate::policy::clock::Instant;
use crate::policy::headers::Headers;
use crate::policy::job::protocol::{Action, AttemptId, Errand, News};
use crate::policy::outgoing::Outgoing;
use crate::policy::protect::endpoints::Target;
use crate::policy::resume::splice::Splicer;
use crate::policy::status::Outcome;
use crate::policy::stream::{EventStream, Framing};
use crate::policy::url::Url;
use crate::policy::vocabulary::{Reason, StoppedBy};

#[derive(Default)]
pub enum Phase {
    New,
    /// Asking who is calling.
    Identifying,
    /// Reading the body. It holds the headers that say who is calling.
    Preparing(Headers),
    /// Waiting for a call with the same id that it cannot share.
    Behind,
    /// Sharing the job of another call, which leads it.
    Following,
    /// Asking the fleet's coordinator about this target.
    Consulting(Target),
    /// In line for the cool-down, a slot or the rate limit.
    Admitting,
    Backoff,
    /// Finding out whether a browser is as offline as it says.
    Probing(Probe),
    /// Between probes.
    Offline,
    /// Asking for the credentials of a request.
    Authorizing(Departure),
    /// Asking a stored job's keeper whether the request may leave.
    AtGate(Departure, Signed),
    /// Waiting for the endpoint's `rewrite`.
    Rewriting(Box<Rewriting>),
    Sending(Attempt),
    /// Reading as much of a body as a verdict needs.
    Reading(Box<Reading>),
    /// Parsing that much, and showing it to `classify`.
    Inspecting(Box<Reading>),
    Streaming(Box<Streaming>),
    /// Waiting to ask for the rest of a body.
    Reconnecting,
    BetweenLookups,
    /// A poll is due, and is in line for the cool-down.
    AdmittingPoll,
    LookingUp(Inquiry),
    /// Comparing the request with the one that a ledger holds.
    Verifying(Box<Reading>),
    /// After a 401, asking whether `headers` gives anything new.
    Reauthorizing(Unauthorized),
    /// Waiting for `refresh`, until this many have ended.
    Refreshing(Unauthorized, u32),
    FallingBack(StoppedBy),
    /// The job has its outcome, and the rest of the body goes to the caller under the same deadline.
    Relaying(Box<Relay>),
    Closed,
    /// Only while an event is being handled: the step that handles it has the phase's data.
    #[default]
    Changing,
}

pub struct Probe {
    pub id: AttemptId,
    pub target: Target,
}

/// A request that is about to leave.
pub struct Departure {
    pub target: Target,
    pub purpose: Purpose,
    /// How many refreshes had ended before its credentials were asked for.
    pub generation: u32,
}

pub enum Purpose {
    Send(Url),
    /// With no URL, the `lookup` function is called.
    LookUp(Option<Url>, InquirySeries),
}

pub struct Signed {
    pub headers: Headers,
    pub credentials: Credentials,
}

/// A request that got a 401.
pub struct Unauthorized {
    pub errand: Errand,
    pub url: String,
    pub signature: Signature,
}

pub enum Source {
    Attempt(Attempt),
    Lookup(Inquiry),
}

pub struct Rewriting {
    pub source: Source,
    pub outgoing: Outgoing,
}

/// How much of a body a verdict needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Enough to classify it.
    Peek,
    Whole,
    /// Its first bytes, however long they take.
    Start,
    /// No more, as it will be judged event by event.
    Stream(Framing),
}

pub struct Reading {
    pub source: Source,
    pub answer: Answer,
    pub goal: Goal,
    /// Why the body stops short of the goal.
    pub fault: Option<Reason>,
}

pub struct Streaming {
    pub attempt: Attempt,
    pub answer: Answer,
    pub events: EventStream,
    /// With `resumable`.
    pub splicer: Option<Splicer>,
    /// When the opening events that are held must go to the caller.
    pub releases_at: Instant,
    pub last_event_at: Instant,
}

pub struct Relay {
    pub answer: Answer,
    pub outcome: Outcome,
    /// Set once a body that the caller was given as a plain one has turned out to be a stream.
    pub events: Option<EventStream>,
}

impl Purpose {
    pub fn errand(&self) -> Errand {
        match self {
            Purpose::Send(_) => Errand::Send,
            Purpose::LookUp(..) => Errand::Lookup,
        }
    }

    pub fn url(&self) -> Option<&Url> {
        match self {
            Purpose::Send(url) => Some(url),
            Purpose::LookUp(url, _) => url.as_ref(),
        }
    }
}

impl Source {
    pub fn id(&self) -> AttemptId {
        match self {
            Source::Attempt(Attempt { id, .. }) | Source::Lookup(Inquiry { id, .. }) => *id,
        }
    }

    pub fn is_poll(&self) -> bool {
        matches!(self, Source::Lookup(inquiry) if matches!(inquiry.series.topic, Topic::Poll | Topic::Result))
    }

    pub fn target(&self) -> Target {
        match self {
            Source::Attempt(Attempt { target, .. }) | Source::Lookup(Inquiry { target, .. }) => *target,
        }
    }

    pub fn attempt(&self) -> Option<&Attempt> {
        if let Source::Attempt(attempt) = self { Some(attempt) } else { None }
    }
}

impl Reading {
    pub fn note(&mut self, news: &News) {
        let was_open = self.answer.is_open();
        self.answer.note(news);
        if was_open && !self.answer.is_open() && !self.answer.has_ended() {
            self.fault = Some(Reason::Incomplete);
        }
    }

    /// No more of the body will be read.
    pub fn break_off(&mut self, fault: Reason) -> Option<Action> {
        self.answer.abandon().inspect(|_| self.fault = Some(fault))
    }

    pub fn attempt(&self) -> Option<&Attempt> {
        self.source.attempt()
    }

    pub fn times_out_at(&self) -> Option<Instant> {
        self.attempt().map(|attempt| attempt.times_out_at)
    }
}

impl Phase {
    /// The request whose news the phase is waiting for.
    pub fn request(&self) -> Option<AttemptId> {
        match self {
            Phase::Rewriting(rewriting) => Some(rewriting.source.id()),
            Phase::Sending(attempt) => Some(attempt.id),
            Phase::Probing(probe) => Some(probe.id),
            Phase::LookingUp(inquiry) => Some(inquiry.id),
            Phase::Reading(reading) | Phase::Inspecting(reading) | Phase::Verifying(reading) => {
                Some(reading.answer.id)
            }
            Phase::Streaming(streaming) => Some(streaming.answer.id),
            Phase::Relaying(relay) => Some(relay.answer.id),
            _ => None,
        }
    }

    /// The send that is under way.
    pub fn attempt(&self) -> Option<&Attempt> {
        match self {
            Phase::Sending(attempt) => Some(attempt),
            Phase::Reading(reading) | Phase::Inspecting(reading) => reading.attempt(),
            Phase::Streaming(streaming) => Some(&streaming.attempt),
            _ => None,
        }
    }

    pub fn answer(&self) -> Option<&Answer> {
        match self {
            Phase::Reading(reading) | Phase::Inspecting(reading) => Some(&reading.answer),
            Phase::Streaming(streaming) => Some(&streaming.answer),
            _ => None,
        }
    }

    pub fn attempt_being_rewritten(&self) -> Option<&Attempt> {
        if let Phase::Rewriting(rewriting) = self { rewriting.source.attempt() } else { None }
    }

    /// Whether a send may have left that has not been judged yet.
    pub fn may_have_unjudged_send(&self) -> bool {
        self.attempt().is_some()
            || self.attempt_being_rewritten().is_some_and(|attempt| attempt.redirects.has_hopped())
            || matches!(self, Phase::Changing)
    }
}
