//! One request to the route. It claims the key, stops the run, or follows the run's events in the store.

use super::record::{
    Append, StreamCommand, StreamEnding, StreamOpening, StreamOrder, StreamRecord, StreamView,
};
use super::settings::StreamSettings;
use super::wire::{self, EventId};
use crate::policy::base::clock::Instant;
use crate::policy::base::vocabulary::{Reason, State};
use crate::policy::http::headers::Headers;
use crate::policy::server::answer::{Answer, AnswerBody};
use crate::policy::server::intake::{self, Intake};
use crate::policy::server::order::retry_delay;
use crate::policy::server::problem::Problem;
use crate::policy::server::row::Fingerprints;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Says whether the ledger ever had a run for the key.
const RUN_HEADER: &str = "x-job-run";
/// A lapse is believed once the lease has stood still for this many beats, since a clock may have been set forward.
const BEATS_TO_RENEW: u32 = 3;

/// What a request wants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum StreamRequest {
    /// The fingerprint is empty until the body has been read.
    Start {
        fingerprint: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        canonical: Option<String>,
    },
    Follow {
        last: Option<EventId>,
    },
    Stop,
}

/// Gives the request's key too.
pub fn take_request(
    method: &str,
    headers: &Headers,
    settings: &StreamSettings,
) -> Result<(String, StreamRequest), Answer> {
    let request = match (method, headers.first("last-event-id")) {
        ("POST", _) => StreamRequest::Start { fingerprint: String::new(), canonical: None },
        ("GET", "") => StreamRequest::Follow { last: None },
        ("GET", text) => {
            StreamRequest::Follow { last: Some(EventId::parse(text).ok_or_else(Problem::bad_event_id)?) }
        }
        ("DELETE", _) => StreamRequest::Stop,
        _ => {
            let mut answer = Answer::from(Problem::bad_method());
            answer.headers.set("allow", "GET, POST, DELETE");
            return Err(answer);
        }
    };
    match intake::intake("POST", headers, &settings.handler) {
        Intake::Guard { key, .. } => Ok((key, request)),
        Intake::Refuse { answer } => Err(answer),
        Intake::Pass | Intake::Unkeyed { .. } => Err(Problem::bad_key().into()),
    }
}

/// What follows from the store's answer.
#[derive(Debug, PartialEq)]
pub enum Move {
    /// The key is this request's.
    Produce,
    /// A stored body is the bytes that were read.
    Answer(Answer),
    /// Sends this head. The body's first bytes come with the next read.
    Open(Answer),
    /// Sends the bytes, if any, and asks again after the rest.
    Continue { bytes: Vec<u8>, rest: Duration },
    /// Sends the bytes and closes.
    Close(Vec<u8>),
    /// Sends the bytes and cuts the connection.
    Cut(Vec<u8>),
}

enum Stage {
    /// No head has been sent. It has the store's time at the first answer.
    Arriving { request: StreamRequest, first_seen: Option<Instant> },
    /// `unsent` has been read, and goes out with the next move.
    Following { last: EventId, unsent: Vec<u8> },
}

/// Reads that have failed in a row.
#[derive(Clone, Copy)]
struct Outage {
    since: Instant,
    failures: usize,
}

/// The producer's lease as it was last read.
#[derive(Clone, Copy)]
struct SeenLease {
    /// On the store's clock.
    ends_at: Instant,
    /// On this request's clock.
    since: Instant,
}

pub struct Visit {
    /// The run that it starts, if it does.
    run: String,
    settings: StreamSettings,
    stage: Stage,
    began: Instant,
    news_at: Instant,
    outage: Option<Outage>,
    /// The producer may have had the same outage, so its silence means nothing until then.
    lenient_until: Instant,
    lease: Option<SeenLease>,
    /// Whether the reader came with `Last-Event-ID`, and so knows how a stream ends.
    resumes: bool,
    /// Whether the run has been ended in this process, which its record does not show yet.
    is_stopped: bool,
}

impl Visit {
    pub fn new(request: StreamRequest, run: &str, settings: StreamSettings, now: Instant) -> Visit {
        Visit {
            run: run.into(),
            settings,
            resumes: matches!(request, StreamRequest::Follow { last: Some(_) }),
            stage: Stage::Arriving { request, first_seen: None },
            began: now,
            news_at: now,
            outage: None,
            lenient_until: Instant::LONG_AGO,
            lease: None,
            is_stopped: false,
        }
    }

    /// For a producer's own reader, which has fallen behind.
    pub fn following(last: EventId, settings: StreamSettings, now: Instant) -> Visit {
        let visit = Visit::new(StreamRequest::Stop, &last.run, settings, now);
        Visit { stage: Stage::Following { last, unsent: Vec::new() }, ..visit }
    }

    pub fn order(&self) -> StreamOrder {
        match &self.stage {
            Stage::Arriving { request: StreamRequest::Stop, .. } => self.order_to(StreamCommand::Stop, None),
            Stage::Arriving { request: StreamRequest::Start { fingerprint, canonical }, .. } => {
                let (fingerprint, canonical) = (fingerprint.clone(), canonical.clone());
                self.order_to(StreamCommand::Claim { fingerprint, canonical }, Some(0))
            }
            Stage::Arriving { request: StreamRequest::Follow { last }, .. } => {
                self.order_to(StreamCommand::Read, Some(last.as_ref().map_or(0, |last| last.number)))
            }
            Stage::Following { last, .. } => self.order_to(StreamCommand::Read, Some(last.number)),
        }
    }

    /// Frees the key, if a claim that got no answer was written after all.
    pub fn withdrawal(&self) -> Option<StreamOrder> {
        let update =
            Append { ending: Some(StreamEnding::Freed { reason: Reason::Network }), ..Append::default() };
        let is_claim = matches!(self.stage, Stage::Arriving { request: StreamRequest::Start { .. }, .. });
        (is_claim && self.outage.is_some()).then(|| self.order_to(StreamCommand::Append { update }, None))
    }

    pub fn note_stopped(&mut self) {
        self.is_stopped = true;
    }

    /// `view` is `None` if the store failed. `stored` is the batches that it gave, joined.
    pub fn hear(&mut self, view: Option<StreamView>, stored: &[u8], now: Instant) -> Move {
        let Some(view) = view else { return self.bear_failure(now) };
        if self.outage.take().is_some() {
            self.lenient_until = now + self.settings.handler.terms.timeouts.long;
        }
        let lapse = view.record.as_ref().and_then(|record| record.lapse(view.now));
        let ending = view.record.as_ref().and_then(|record| record.ending);
        let ends_at = view.record.as_ref().map_or(Instant::ZERO, |record| record.busy_until);
        let lease =
            self.lease.filter(|seen| seen.ends_at == ends_at).unwrap_or(SeenLease { ends_at, since: now });
        self.lease = Some(lease);
        let renewable_until = lease.since + self.settings.rhythm.beat * BEATS_TO_RENEW;
        let ending = ending.or(lapse.filter(|_| now >= self.lenient_until.max(renewable_until)));
        match &mut self.stage {
            Stage::Arriving { request, first_seen } => {
                let (request, first_seen) = (request.clone(), *first_seen.get_or_insert(view.now));
                match view.record {
                    None => Move::Answer(Problem::absent().into()),
                    Some(record) if request == StreamRequest::Stop => {
                        self.stop(&StreamRecord { ending, ..record }, now)
                    }
                    Some(record) => {
                        self.arrive(request, StreamRecord { ending, ..record }, first_seen, stored, now)
                    }
                }
            }
            Stage::Following { last, unsent } => {
                let mut bytes = std::mem::take(unsent);
                let before = last.number;
                wire::copy_after(last, stored, &mut bytes);
                let has_news = last.number > before;
                let record = view.record.filter(|record| record.run == last.run);
                let body_ended = record.as_ref().is_some_and(|record| record.body_ended);
                let ending = match record.map(|record| record.events > last.number) {
                    Some(true) if has_news => return Move::Continue { bytes, rest: Duration::ZERO },
                    Some(false) => ending,
                    // It has expired, or events that it should have are gone.
                    Some(true) | None => Some(StreamEnding::Failed { reason: Reason::Incomplete }),
                };
                if has_news {
                    self.news_at = now;
                }
                match ending {
                    Some(ending) if wire::is_cut(ending, body_ended) && !self.resumes => {
                        Move::Cut([bytes, wire::farewell(ending)].concat())
                    }
                    Some(ending) => Move::Close([bytes, wire::farewell(ending)].concat()),
                    None => Move::Continue { bytes, rest: self.rest(now) },
                }
            }
        }
    }

    fn arrive(
        &mut self,
        request: StreamRequest,
        record: StreamRecord,
        first_seen: Instant,
        stored: &[u8],
        now: Instant,
    ) -> Move {
        let (is_barred, is_start) = (record.is_barred(), matches!(request, StreamRequest::Start { .. }));
        let number = match request {
            StreamRequest::Start { .. } if record.run == self.run => return Move::Produce,
            StreamRequest::Start { fingerprint, canonical }
                if !record.takes(Fingerprints { exact: &fingerprint, canonical: canonical.as_deref() }) =>
            {
                return Move::Answer(Problem::other_payload().into());
            }
            StreamRequest::Follow { last: Some(last) } if last.run != record.run => {
                return Move::Answer(Problem::other_run().into());
            }
            StreamRequest::Follow { last: Some(last) } => last.number,
            _ => 0,
        };
        if number > record.events {
            // The first reader is ahead of the store. Only a later word from the producer can show that this is more.
            let is_disproved = record.tally.after > first_seen && record.tally.made < number;
            let is_lost = is_disproved || record.ending.is_some();
            return if is_lost { Move::Answer(Problem::no_such_event().into()) } else { self.wait(now) };
        }
        let headers = match (record.opening, record.ending) {
            (Some(StreamOpening::Plain { .. }), _) if number > 0 => {
                return Move::Answer(Problem::no_such_event().into());
            }
            (Some(StreamOpening::Plain { response }), _) => {
                let mut answer = response.replay_whole();
                // A GET of this URL gives another job's answer under another key.
                answer.headers.set("cache-control", "no-store");
                return Move::Answer(answer);
            }
            (Some(StreamOpening::Events { headers }), _) => headers,
            (None, None) => return self.wait(now),
            (None, Some(StreamEnding::Freed { .. })) => return Move::Answer(Problem::absent().into()),
            (None, Some(_)) => Headers::default(),
        };
        let mut unsent = wire::greeting(&record.run);
        let mut last = EventId { run: record.run, number };
        wire::copy_after(&mut last, stored, &mut unsent);
        (self.stage, self.news_at) = (Stage::Following { last, unsent }, now);
        let mut head = wire::head(&headers);
        if is_barred {
            head.headers.set(RUN_HEADER, "absent");
        }
        if is_barred && is_start {
            head.headers.set("x-job-state", State::Cancelled.word());
        }
        Move::Open(head)
    }

    /// A stop succeeds only once no run goes on.
    fn stop(&self, record: &StreamRecord, now: Instant) -> Move {
        if record.ending.is_some() || self.is_stopped {
            let run = if record.is_barred() { "absent" } else { "ended" };
            let headers = [("cache-control", "no-store"), (RUN_HEADER, run)].into_iter().collect();
            Move::Answer(Answer { status: 204, headers, body: AnswerBody::Empty })
        } else if now.since(self.began) >= self.settings.handler.terms.timeouts.short {
            Move::Answer(Problem::not_stopped().into())
        } else {
            Move::Continue { bytes: Vec::new(), rest: self.rest(now) }
        }
    }

    /// Not for ever, since some hosts cannot tell that a caller has left.
    fn wait(&self, now: Instant) -> Move {
        if now.since(self.began) >= self.settings.handler.terms.timeouts.last {
            return Move::Answer(Problem::not_begun().into());
        }
        Move::Continue { bytes: Vec::new(), rest: self.rest(now) }
    }

    /// A quiet stream is asked about less often.
    fn rest(&self, now: Instant) -> Duration {
        let poll = self.settings.rhythm.poll;
        (now.since(self.news_at) / 8).clamp(poll, poll * 3)
    }

    fn bear_failure(&mut self, now: Instant) -> Move {
        let Outage { since, failures } = self.outage.unwrap_or(Outage { since: now, failures: 0 });
        self.outage = Some(Outage { since, failures: failures + 1 });
        let timeouts = self.settings.handler.terms.timeouts;
        match &mut self.stage {
            Stage::Arriving { .. } => match retry_delay(failures, now.since(self.began) >= timeouts.short) {
                Some(rest) => Move::Continue { bytes: Vec::new(), rest },
                None => Move::Answer(Problem::no_ledger().into()),
            },
            // With no ending, so that the client tries another connection.
            Stage::Following { .. } if now.since(since) >= timeouts.last => Move::Close(Vec::new()),
            Stage::Following { unsent, .. } => {
                Move::Continue { bytes: std::mem::take(unsent), rest: self.settings.rhythm.poll * 3 }
            }
        }
    }

    fn order_to(&self, command: StreamCommand, after: Option<u32>) -> StreamOrder {
        let (terms, watch) = (self.settings.handler.terms.expiry, self.settings.watch());
        StreamOrder { command, run: self.run.clone(), terms, watch, after }
    }
}
