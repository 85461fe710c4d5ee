//! One answer, a reader whose connection keeps being cut, and a store that is slow, fails and loses its replies.

use crate::common::{at, headers, ms, parse_json, value};
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::http::stream::Stop;
use resilient_fetch::policy::server::resumable::producer::{Chore, Producer, Serving};
use resilient_fetch::policy::server::resumable::record::{
    Batches, READ_BATCH, StreamOrder, StreamRecord, StreamView, step,
};
use resilient_fetch::policy::server::resumable::settings::{Pace, StreamSettings};
use resilient_fetch::policy::server::resumable::visit::{Move, StreamRequest, Visit};
use resilient_fetch::policy::server::resumable::wire::{self, EventId};
use serde_json::json;
use std::collections::BTreeMap;
use std::ops::Range;

const TICK: u32 = 5;
const LEASE: u32 = 3000;
const ABANDON: u32 = 8000;

#[derive(Clone, Copy, PartialEq)]
enum Sabotage {
    /// A claim does not see the record that is there.
    BlindClaim,
    /// A batch is stored without its record, in a change of its own that may not follow.
    TornWrite,
    /// A reconnect names the event after the last that was read.
    SkipsAnEvent,
}

#[derive(Clone, Default)]
struct Scenario {
    seed: u64,
    events: u32,
    cuts: u32,
    /// The share of orders that are lost, late or unanswered.
    faults: f64,
    outage: Range<u32>,
    stop_at: Option<u32>,
    producer_dies_at: Option<u32>,
    reader_leaves_at: Option<u32>,
    sabotage: Option<Sabotage>,
}

fn settings() -> StreamSettings {
    let options = value(json!({ "scope": "ann", "leaseMs": LEASE, "abandonMs": ABANDON }));
    StreamSettings::read(&options, Pace::Brisk).ok().unwrap()
}

fn start() -> StreamRequest {
    StreamRequest::Start { fingerprint: "a".into(), canonical: None }
}

#[derive(Default)]
struct Store {
    record: Option<StreamRecord>,
    batches: BTreeMap<u32, Vec<u8>>,
}

impl Store {
    /// Its clock has nothing in common with the servers'.
    fn carry_out(&mut self, order: &StreamOrder, batch: &[u8], now: u32) -> (Option<StreamView>, Vec<u8>) {
        let done = step(self.record.clone(), order, at(1e12 + f64::from(now)));
        match done.write {
            Some(Batches::Clear) => self.batches.clear(),
            Some(Batches::Add) => {
                assert!(
                    self.batches.insert(done.view.record.as_ref().unwrap().events, batch.into()).is_none()
                );
            }
            _ => {}
        }
        if done.write.is_some() {
            self.record = done.view.record.clone();
        }
        let later = self.batches.range(order.after.map_or(u32::MAX, |after| after + 1)..);
        (Some(done.view), later.take(READ_BATCH as usize).flat_map(|(_, bytes)| bytes.clone()).collect())
    }
}

enum Connection {
    /// To the request that runs the handler.
    Own,
    Visit {
        visit: Box<Visit>,
        asks_at: u32,
    },
    None {
        until: u32,
    },
}

struct World {
    scenario: Scenario,
    rng: Rng,
    now: u32,
    store: Store,
    late: Vec<(u32, StreamOrder, Vec<u8>)>,
    producer: Option<Producer>,
    /// The reply to the producer's write, and when it comes.
    reply: Option<(u32, Option<StreamView>)>,
    unsent: Vec<u8>,
    runs: u32,
    requests: u32,
    ended_at: Option<u32>,
    most_held: usize,
    connection: Connection,
    partial: Vec<u8>,
    cuts: u32,
    last: Option<EventId>,
    text: Vec<String>,
    /// The end comment, or the status of a refusal.
    verdict: Option<String>,
}

impl World {
    fn run(scenario: Scenario) -> World {
        let mut world = World {
            rng: Rng::with_seed(scenario.seed),
            scenario,
            now: 0,
            store: Store::default(),
            late: Vec::new(),
            producer: None,
            reply: None,
            unsent: Vec::new(),
            runs: 0,
            requests: 0,
            ended_at: None,
            most_held: 0,
            connection: Connection::None { until: 0 },
            partial: Vec::new(),
            cuts: 0,
            last: None,
            text: Vec::new(),
            verdict: None,
        };
        while world.now < 120_000 && (world.verdict.is_none() || world.producer.is_some()) {
            world.tick();
            world.now += TICK;
        }
        world
    }

    fn clock(&self) -> Instant {
        at(self.now)
    }

    fn tick(&mut self) {
        let now = self.now;
        for (_, order, batch) in self.late.extract_if(.., |(due, ..)| *due <= now).collect::<Vec<_>>() {
            self.store.carry_out(&order, &batch, now);
        }
        if self.scenario.stop_at == Some(now) {
            self.store.carry_out(
                &Visit::new(StreamRequest::Stop, "stop", settings(), at(now)).order(),
                &[],
                now,
            );
        }
        if self.scenario.producer_dies_at == Some(now) {
            self.producer = None;
        }
        if self.scenario.reader_leaves_at == Some(now) {
            self.cut();
            self.verdict.get_or_insert("left".into());
        }
        self.produce();
        if self.verdict.is_none() {
            self.read();
        }
    }

    fn ask(&mut self, order: &StreamOrder, batch: &[u8]) -> (Option<StreamView>, Vec<u8>) {
        let is_faulty = self.rng.f64() < self.scenario.faults;
        match self.rng.u8(..3) {
            _ if self.scenario.outage.contains(&self.now) => {}
            _ if !is_faulty => return self.store.carry_out(order, batch, self.now),
            0 => drop(self.store.carry_out(order, batch, self.now)),
            1 if self.runs > 0 => {
                self.late.push((self.now + self.rng.u32(..2000), order.clone(), batch.into()))
            }
            _ => {}
        }
        (None, Vec::new())
    }

    fn produce(&mut self) {
        let (Some(mut producer), clock) = (self.producer.take(), self.clock()) else { return };
        let size = self.rng.usize(..40).min(self.unsent.len());
        producer.feed(self.unsent.drain(..size).as_slice());
        if self.unsent.is_empty() {
            producer.close(Stop::EndOfFile);
        }
        if let Some((_, view)) = self.reply.take_if(|(due, _)| *due <= self.now) {
            producer.hear(view, clock);
        }
        let chore = if self.reply.is_none() { producer.chore(clock) } else { Chore::Rest(ms(TICK)) };
        if let Chore::Write { order, batch } = &chore {
            let is_torn = self.scenario.sabotage == Some(Sabotage::TornWrite) && self.rng.u8(..20) == 0;
            let (view, _) = self.ask(order, if is_torn { &[] } else { batch });
            self.reply = Some((self.now + self.rng.u32(..60), view));
        }
        if producer.has_ended() {
            self.ended_at.get_or_insert(self.now);
        }
        self.most_held = self.most_held.max(producer.held_bytes());
        let is_read = matches!(self.connection, Connection::Own) && self.verdict.is_none();
        self.producer = (chore != Chore::Done || is_read).then_some(producer);
    }

    fn read(&mut self) {
        let clock = self.clock();
        match &mut self.connection {
            Connection::None { until } if *until > self.now => {}
            Connection::None { .. } => {
                let skip = u32::from(self.scenario.sabotage == Some(Sabotage::SkipsAnEvent));
                let last = self.last.clone().map(|last| EventId { number: last.number + skip, ..last });
                let request = if last.is_some() { StreamRequest::Follow { last } } else { start() };
                if request == start() && self.scenario.sabotage == Some(Sabotage::BlindClaim) {
                    self.store.record = None;
                }
                self.requests += 1;
                let visit = Visit::new(request, &format!("r{}", self.requests), settings(), clock);
                self.connection = Connection::Visit { visit: Box::new(visit), asks_at: 0 };
            }
            Connection::Own => match self.producer.as_mut().map(Producer::serve) {
                Some(Serving::Bytes(bytes) | Serving::Cut(bytes)) => self.receive(&bytes),
                Some(Serving::Nothing) => {}
                _ => self.cut(),
            },
            Connection::Visit { asks_at, .. } if *asks_at > self.now => {}
            Connection::Visit { visit, .. } => {
                let order = visit.order();
                let (view, stored) = self.ask(&order, &[]);
                let Connection::Visit { visit, asks_at } = &mut self.connection else { return };
                match visit.hear(view, &stored, clock) {
                    Move::Produce => self.start_handler(&order.run),
                    Move::Open(_) => {}
                    Move::Answer(answer) if answer.status >= 500 => {
                        if let Some(withdrawal) = visit.withdrawal() {
                            self.store.carry_out(&withdrawal, &[], self.now);
                        }
                        self.cut();
                    }
                    Move::Answer(answer) => self.verdict = Some(answer.status.to_string()),
                    Move::Continue { bytes, rest } => {
                        *asks_at = self.now + rest.as_millis() as u32;
                        self.receive(&bytes);
                    }
                    Move::Close(bytes) | Move::Cut(bytes) => {
                        self.receive(&bytes);
                        self.cut();
                    }
                }
            }
        }
    }

    fn start_handler(&mut self, run: &str) {
        let mut producer = Producer::new(run, settings(), self.clock());
        producer.open(&headers(json!({ "content-type": "text/event-stream" })), parse_json);
        let event = |number| format!(": working\r\nid: own\r\ndata: word {number}\r\n\r\n");
        self.unsent = (1..=self.scenario.events).map(event).collect::<String>().into_bytes();
        (self.producer, self.reply, self.connection) = (Some(producer), None, Connection::Own);
        self.runs += 1;
        self.receive(&wire::greeting(run));
    }

    /// As a client does: an event counts once it is whole.
    fn receive(&mut self, bytes: &[u8]) {
        for byte in bytes {
            let odds = if self.last.is_none() { 30 } else { 150 };
            if self.cuts < self.scenario.cuts && self.rng.u32(..odds) == 0 {
                self.cuts += 1;
                return self.cut();
            }
            self.partial.push(*byte);
            if !self.partial.ends_with(b"\n\n") {
                continue;
            }
            for line in String::from_utf8(std::mem::take(&mut self.partial)).unwrap().lines() {
                match line.split_once(' ') {
                    Some(("id:", id)) => self.last = EventId::parse(id),
                    Some(("data:", data)) => self.text.push(data.into()),
                    Some((":", comment)) => self.verdict = comment.strip_prefix("end ").map(String::from),
                    _ => {}
                }
            }
        }
    }

    fn cut(&mut self) {
        if let (Connection::Own, Some(producer)) = (&self.connection, &mut self.producer) {
            producer.leave();
        }
        self.partial.clear();
        self.connection = Connection::None { until: self.now + self.rng.u32(..60) };
    }

    fn broken_rule(&self) -> Option<&'static str> {
        let Scenario { stop_at, producer_dies_at, reader_leaves_at, events, .. } = self.scenario;
        let verdict = self.verdict.as_deref();
        let is_undisturbed = stop_at.or(producer_dies_at).or(reader_leaves_at).is_none();
        let rules = [
            (
                self.text.iter().zip(1..).all(|(data, number)| *data == format!("word {number}")),
                "the text is right",
            ),
            (self.runs <= 1, "the handler runs once"),
            (verdict.is_some() && self.producer.is_none(), "it ends"),
            (verdict != Some("succeeded") || self.text.len() == events as usize, "a success is whole"),
            (verdict == Some("succeeded") || !is_undisturbed, "cuts and faults lose nothing"),
            (verdict != Some("cancelled") || stop_at.is_some(), "only a stop cancels"),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, rule)| rule)
    }
}

fn stormy(seed: u64) -> Scenario {
    let mut rng = Rng::with_seed(seed);
    let mut sometimes = || (rng.u8(..5) == 0).then(|| rng.u32(..400) * TICK);
    let (stop_at, producer_dies_at, outage) = (sometimes(), sometimes(), sometimes());
    let outage = outage.map_or(0..0, |from| from..from + LEASE / 2);
    Scenario {
        seed,
        events: 200,
        cuts: [0, 3, 20][seed as usize % 3],
        faults: 0.1,
        outage,
        stop_at,
        producer_dies_at,
        ..Scenario::default()
    }
}

fn long_answer() -> Scenario {
    Scenario { events: 2000, ..Scenario::default() }
}

#[test]
fn an_answer_of_2000_events_survives_200_cuts() {
    for seed in 0..5 {
        let world = World::run(Scenario { seed, cuts: 200, ..long_answer() });
        assert_eq!((world.broken_rule(), world.cuts, world.runs, world.text.len()), (None, 200, 1, 2000));
        assert!(world.most_held < 4096, "the producer held {} bytes", world.most_held);
    }
}

#[test]
fn no_storm_gives_a_wrong_text_or_a_second_run() {
    let mut verdicts = std::collections::BTreeSet::new();
    for seed in 0..400 {
        let world = World::run(stormy(seed));
        assert_eq!(world.broken_rule(), None, "seed {seed}, which ended {:?}", world.verdict);
        verdicts.extend(world.verdict);
    }
    assert_eq!(Vec::from_iter(verdicts), ["410", "cancelled", "failed incomplete", "succeeded"]);
}

#[test]
fn each_sabotage_is_caught() {
    for (sabotage, rule) in [
        (Sabotage::BlindClaim, "the handler runs once"),
        (Sabotage::TornWrite, "cuts and faults lose nothing"),
        (Sabotage::SkipsAnEvent, "the text is right"),
    ] {
        let broken = |seed| World::run(Scenario { sabotage: Some(sabotage), ..stormy(seed) }).broken_rule();
        assert!((0..20).any(|seed| broken(seed) == Some(rule)), "{rule}");
    }
}

#[test]
fn an_outage_longer_than_the_lease_cuts_no_reader() {
    for (seed, cuts) in (0..20).zip([0, 1].into_iter().cycle()) {
        let world = World::run(Scenario { seed, cuts, outage: 1000..1000 + 2 * LEASE, ..long_answer() });
        assert_eq!((world.broken_rule(), world.requests), (None, cuts + 1), "seed {seed}");
    }
}

#[test]
fn a_stop_reaches_the_handler_within_half_a_second() {
    let world = World::run(Scenario { cuts: 1, stop_at: Some(2000), ..long_answer() });
    assert_eq!(world.verdict.as_deref(), Some("cancelled"));
    assert!((2000..2500).contains(&world.ended_at.unwrap()));
}

#[test]
fn a_dead_producer_is_incomplete_within_the_lease() {
    let world = World::run(Scenario { cuts: 1, producer_dies_at: Some(2000), ..long_answer() });
    assert_eq!(world.verdict.as_deref(), Some("failed incomplete"));
    assert!(world.now <= 2000 + LEASE + 250);
}

#[test]
fn a_run_is_abandoned_only_once_its_last_reader_has_been_gone_long_enough() {
    for cuts in [0, 1] {
        let world =
            World::run(Scenario { cuts, reader_leaves_at: Some(9000), events: 9000, ..long_answer() });
        assert!(
            (9000 + ABANDON..9000 + ABANDON * 5 / 4).contains(&world.ended_at.unwrap()),
            "{:?}",
            world.ended_at
        );
    }
}
