//! A client and its driver, on a clock that jumps to the next thing that happens.

mod call;
mod driver;
mod model;
mod network;
mod passing;
mod results;
pub mod trace;

pub use call::{Call, Entry, Feed, HOME, Spec};
pub use model::{Chore, Mishap, Model};
pub use network::{Answer, Chunk, Ending, Exchange, Reply};

use crate::common::{at, parse_json, value};
use call::Upset;
use resilient_fetch::policy::base::clock::{Instant, Now};
use resilient_fetch::policy::base::value::Value;
use resilient_fetch::policy::call::plan::{Entropy, Request};
use resilient_fetch::policy::client::Client;
use resilient_fetch::policy::http::host::{Host, Runtime};
use resilient_fetch::policy::http::url::Url;
use resilient_fetch::policy::http::wait::date::parse_date;
use resilient_fetch::policy::job::Event;
use resilient_fetch::policy::job::protocol::RefreshResult;
use resilient_fetch::policy::limits::line::JobKey;
use results::Awaited;
use serde_json::Value as Json;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

/// A time, which the count of turns so far sets apart from others in the same instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub at: Instant,
    pub turn: u64,
}

/// Where a happening is in the agenda.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    at: Instant,
    serial: u64,
}

pub enum Happening {
    Call(Rc<Spec>, usize),
    /// The call with this number is aborted, if it is running.
    Abort(usize),
    /// Every seventh live call stops dead, as on Workers when its client disconnects.
    Vanish,
    ClockForward(Duration),
    ClockBack(Duration),
    Refreshed(u32, RefreshResult),
    Result(JobKey, Awaited),
}

pub struct World<M> {
    pub client: Client,
    pub model: M,
    pub now: Moment,
    pub vanished: usize,
    /// What the wall clock would have said at the start.
    pub epoch: Instant,
    agenda: BTreeMap<Place, Happening>,
    scheduled: u64,
    calls: BTreeMap<JobKey, Call>,
    rng: fastrand::Rng,
}

impl<M: Model> World<M> {
    pub fn new(options: Json, runtime: Runtime, model: M, seed: u64) -> Self {
        World::on(host(runtime), options, model, seed)
    }

    pub fn on(host: Host, options: Json, model: M, seed: u64) -> Self {
        World {
            client: Client::new(&value(options), host).unwrap(),
            model,
            now: Moment::default(),
            vanished: 0,
            epoch: at(1.8e12),
            agenda: BTreeMap::new(),
            scheduled: 0,
            calls: BTreeMap::new(),
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn at(&mut self, time: Instant, happening: Happening) -> Place {
        self.scheduled += 1;
        let place = Place { at: time.max(self.now.at), serial: self.scheduled };
        self.agenda.insert(place, happening);
        place
    }

    /// Runs until nothing is left to happen, and checks that every call has ended and given back what it held.
    pub fn finish(&mut self) {
        self.run_until(Instant::NEVER);
        assert_eq!(self.running_calls(), 0, "a call never ended");
        assert!(self.vanished > 0 || self.client.is_idle());
    }

    pub fn running_calls(&self) -> usize {
        self.calls.len()
    }

    /// When the next thing happens, for a simulation with several clients.
    pub fn next_at(&self) -> Option<Instant> {
        self.agenda.first_key_value().map(|(place, _)| place.at)
    }

    /// Gives an event to the call with this number, if it is running.
    #[allow(dead_code, reason = "tests/queue uses it")]
    pub fn tell(&mut self, at: Instant, number: usize, event: Event) {
        if let Some((&key, _)) = self.calls.iter().find(|(_, call)| call.number == number) {
            self.at(at, Happening::Result(key, Awaited::Event(event)));
        }
    }

    pub fn run_until(&mut self, end: Instant) {
        while let Some(entry) = self.agenda.first_entry().filter(|entry| entry.key().at <= end) {
            self.now.at = entry.key().at;
            match entry.remove() {
                Happening::Call(spec, number) => self.open(spec, number),
                Happening::Abort(number) => self.abort(number),
                Happening::Vanish => {
                    let before = self.calls.len();
                    self.calls.retain(|_, call| call.number % 7 != 0);
                    self.vanished += before - self.calls.len();
                }
                Happening::ClockForward(span) => self.epoch = self.epoch + span,
                Happening::ClockBack(span) => self.epoch = self.epoch - span,
                Happening::Refreshed(ticket, result) => {
                    for waiter in self.client.refreshed(ticket, result) {
                        self.wake(waiter);
                    }
                }
                Happening::Result(key, awaited) => self.complete(key, awaited),
            }
        }
    }

    fn clock(&self) -> Now {
        Now { steady: self.now.at, wall: self.epoch + self.now.at.since(Instant::ZERO) }
    }

    fn open(&mut self, spec: Rc<Spec>, number: usize) {
        let request = Request {
            mode: spec.mode,
            method: spec.method.into(),
            destination: self.client.locate(&spec.url, spec.mode).unwrap(),
            headers: spec.headers.clone(),
            layers: Value::Absent,
            init: spec.init.clone(),
            effect: spec.init.get("effect").clone(),
            parent_headers: spec.parent_headers.clone(),
            redirect: spec.redirect,
            binds_redirects: spec.binds_redirects,
            body_fields: None,
            has_unread_body: false,
            round: spec.round.clone(),
            entropy: Entropy { id: self.rng.u128(..).to_le_bytes(), seed: self.rng.u64(..), secret: 1 },
        };
        let (key, _) = self.client.open(request, self.clock()).unwrap();
        self.calls.insert(key, Call::new(number, spec, self.now.at));
        self.give(key, Event::Start);
    }

    fn abort(&mut self, number: usize) {
        if let Some((&key, call)) = self.calls.iter_mut().find(|(_, call)| call.number == number) {
            call.upsets.push(Upset::Aborted);
            self.give(key, Event::Abort);
        }
    }
}

pub fn host(runtime: Runtime) -> Host {
    Host { runtime, page_scheme: None, resends_unseen: false, parse_json, parse_url, parse_date }
}

/// Enough for absolute URLs, and for paths from the root.
fn parse_url(text: &str, base: Option<&str>) -> Option<Url> {
    let href = match text.strip_prefix("http://") {
        Some(rest) if rest.contains('/') => text.into(),
        Some(_) => format!("{text}/"),
        None => format!("{}{text}", Url::from_href(base?.into()).origin()),
    };
    Some(Url::from_href(href))
}
