//! One stream's record in the ledger. It is stored as JSON, so these names never change.
//!
//! A store reads the record, calls [`step`], and writes the record and the batch of events as one change.

use crate::policy::base::clock::{Instant, millis};
use crate::policy::base::vocabulary::Reason;
use crate::policy::http::headers::Headers;
use crate::policy::server::handler::HandlerResponse;
use crate::policy::server::order::Expiry;
use crate::policy::server::row::Fingerprints;
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub const VERSION: u32 = 1;
/// The most streams that one sweep deletes. Each has many batches.
pub const SWEEP_BATCH: u32 = 20;
/// The most batches that one read gives, which bounds what a slow reader holds.
pub const READ_BATCH: u32 = 32;

/// How the handler answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum StreamOpening {
    Events {
        #[cfg_attr(target_arch = "wasm32", tsify(type = "Record<string, string>"))]
        headers: Headers,
    },
    /// Its body is the only batch.
    Plain { response: HandlerResponse },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum StreamEnding {
    Succeeded,
    Cancelled,
    Failed {
        reason: Reason,
    },
    /// It failed before its first content, so the key may run again.
    Freed {
        reason: Reason,
    },
}

/// That a run had made no more than this many events, at some moment after a time on the store's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Tally {
    pub made: u32,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub after: Instant,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct StreamRecord {
    pub version: u32,
    pub run: String,
    /// There is none where a stop came before any request.
    pub fingerprint: Option<String>,
    /// The hash that decides between two requests, where it is not that of their bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canonical: Option<String>,
    pub opening: Option<StreamOpening>,
    /// How many events are stored.
    pub events: u32,
    pub tally: Tally,
    pub stop_asked: bool,
    pub ending: Option<StreamEnding>,
    /// Whether the handler's body came to its own end, whole or not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub body_ended: bool,
    /// The end of the producer's lease.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub busy_until: Instant,
    /// Until then, it counts as having a reader.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub watched_until: Instant,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub expires_at: Instant,
}

/// A producer's news. Its batch holds the events after `from`, up to `to`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Append {
    pub from: u32,
    pub to: u32,
    pub tally: Tally,
    pub opening: Option<StreamOpening>,
    pub ending: Option<StreamEnding>,
    /// Whether the handler's body came to its own end, whole or not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub body_ended: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum StreamCommand {
    Claim {
        fingerprint: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        canonical: Option<String>,
    },
    Append {
        update: Append,
    },
    Read,
    Stop,
}

/// It may be repeated, and may arrive after later ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct StreamOrder {
    pub command: StreamCommand,
    /// The run that it starts or speaks for.
    pub run: String,
    pub terms: Expiry,
    /// For how long the stream is to count as having a reader.
    #[serde(rename = "watchMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub watch: Duration,
    /// Asks for the batches that hold events after this one.
    pub after: Option<u32>,
}

crate::words!(
/// What is done to a stream's events when its record is written.
Batches {
    Keep,
    /// Stores the order's batch, under the number of its last event.
    Add,
    Clear,
});

/// The record as an order left it, and the store's time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct StreamView {
    pub record: Option<StreamRecord>,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub now: Instant,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct StreamStep {
    pub view: StreamView,
    /// Set if the view's record is to be written.
    pub write: Option<Batches>,
}

pub fn step(stored: Option<StreamRecord>, order: &StreamOrder, now: Instant) -> StreamStep {
    let mut record = stored.filter(|record| now < record.expires_at);
    let is_free =
        record.as_ref().is_none_or(|record| matches!(record.ending, Some(StreamEnding::Freed { .. })));
    let write = match (&order.command, &mut record) {
        // It is a late copy of the claim that started this run.
        (StreamCommand::Claim { .. }, Some(own)) if own.run == order.run => None,
        (StreamCommand::Claim { fingerprint, canonical }, _) if is_free => {
            record = Some(StreamRecord {
                fingerprint: Some(fingerprint.clone()),
                canonical: canonical.clone(),
                ..StreamRecord::new(order, now)
            });
            Some(Batches::Clear)
        }
        // The request may be on its way, or about to be sent again.
        (StreamCommand::Stop, _) if is_free => {
            // A handler that has run may have acted, so its record must not say that none did.
            let (fingerprint, canonical) =
                record.take().map(|ran| (ran.fingerprint, ran.canonical)).unwrap_or_default();
            let stopped =
                record.insert(StreamRecord { fingerprint, canonical, ..StreamRecord::new(order, now) });
            stopped.end(StreamEnding::Cancelled, order, now);
            Some(Batches::Clear)
        }
        (_, None | Some(StreamRecord { ending: Some(_), .. })) => None,
        (StreamCommand::Stop, Some(running)) => {
            (!std::mem::replace(&mut running.stop_asked, true)).then_some(Batches::Keep)
        }
        (StreamCommand::Append { update }, Some(running)) => running.append(update, order, now),
        (StreamCommand::Claim { .. } | StreamCommand::Read, Some(running)) => {
            let is_due = now < running.busy_until && running.watched_until < now + order.watch / 2;
            is_due.then(|| running.watched_until = now + order.watch).map(|()| Batches::Keep)
        }
    };
    StreamStep { view: StreamView { record, now }, write }
}

impl StreamRecord {
    fn new(order: &StreamOrder, now: Instant) -> StreamRecord {
        StreamRecord {
            version: VERSION,
            run: order.run.clone(),
            fingerprint: None,
            canonical: None,
            opening: None,
            events: 0,
            tally: Tally::default(),
            stop_asked: false,
            ending: None,
            body_ended: false,
            busy_until: now + order.terms.lease,
            watched_until: now + order.watch,
            expires_at: now + order.terms.lease + order.terms.ttl,
        }
    }

    /// A producer that was only slow is believed, however late.
    fn append(&mut self, update: &Append, order: &StreamOrder, now: Instant) -> Option<Batches> {
        if self.run != order.run || self.events != update.from {
            return None;
        }
        (self.events, self.tally, self.body_ended) = (update.to, update.tally, update.body_ended);
        self.opening = self.opening.take().or_else(|| update.opening.clone());
        if !order.watch.is_zero() {
            self.watched_until = self.watched_until.max(now + order.watch);
        }
        self.busy_until = now + order.terms.lease;
        self.expires_at = self.busy_until + order.terms.ttl;
        match update.ending {
            Some(StreamEnding::Freed { .. }) if self.stop_asked => {
                self.end(StreamEnding::Cancelled, order, now)
            }
            Some(ending) => self.end(ending, order, now),
            None => {}
        }
        Some(if update.to > update.from { Batches::Add } else { Batches::Keep })
    }

    fn end(&mut self, ending: StreamEnding, order: &StreamOrder, now: Instant) {
        (self.ending, self.expires_at) = (Some(ending), now + order.terms.ttl);
    }

    /// Whether a stop came first, so that no handler has run or will.
    pub fn is_barred(&self) -> bool {
        self.fingerprint.is_none()
    }

    /// Whether a request is the one that started it. One that was barred takes any, and runs none.
    pub fn takes(&self, request: Fingerprints) -> bool {
        let canonical = self.canonical.as_deref();
        self.fingerprint.as_deref().is_none_or(|exact| request.matches(Fingerprints { exact, canonical }))
    }

    /// The ending of a run whose producer has fallen silent.
    pub fn lapse(&self, now: Instant) -> Option<StreamEnding> {
        let ending = if self.stop_asked {
            StreamEnding::Cancelled
        } else {
            StreamEnding::Failed { reason: Reason::Incomplete }
        };
        (now >= self.busy_until).then_some(ending)
    }
}
