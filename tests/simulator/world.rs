//! A driver whose clock jumps to the next thing that happens.

use crate::common::{parse_json, value};
use resilient_fetch::policy::classify::Head;
use resilient_fetch::policy::client::{Client, Host};
use resilient_fetch::policy::clock::Now;
use resilient_fetch::policy::job::{Action, Event, JobKey};
use resilient_fetch::policy::plan::{Mode, Request};
use resilient_fetch::policy::status::{Outcome, Record};
use resilient_fetch::policy::value::Value;
use serde_json::{Value as Json, json};
use std::collections::BTreeMap;
use std::rc::Rc;

pub struct Spec {
    pub mode: Mode,
    pub method: &'static str,
    pub init: Value,
    pub parent_headers: Value,
    pub follows_redirects: bool,
}

impl Spec {
    pub fn get(init: Json) -> Rc<Spec> {
        let parent_headers = Value::Absent;
        Rc::new(Spec {
            mode: Mode::Send,
            method: "GET",
            init: value(init),
            parent_headers,
            follows_redirects: true,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Whole,
    Cut,
    Stall,
}

#[derive(Clone)]
pub enum Reply {
    Silence,
    Error(&'static str),
    Answer { head: Head, json: Value, ending: Ending },
}

impl Reply {
    pub fn of(status: u16, headers: Json) -> Reply {
        let head = Head { status, redirected: false, has_body: true, headers: value(headers) };
        Reply::Answer { head, json: Value::Absent, ending: Ending::Whole }
    }

    pub fn status(status: u16) -> Reply {
        Reply::of(status, json!({}))
    }
}

/// One call, as its driver knows it.
pub struct Call {
    pub number: usize,
    pub started_at: f64,
    pub sends: Vec<f64>,
    pub records: Vec<Record>,
    pub outcome: Option<Outcome>,
    /// The answer whose headers the job has last been given.
    pub reply: Reply,
    pub saw_whole_body: bool,
    guests: Vec<JobKey>,
    chunks_read: u32,
    epoch: u32,
    timer: Option<(u64, u64)>,
}

/// A server, and the checks of one scenario.
pub trait Model {
    /// The reply, and how long it takes.
    fn send(&mut self, now: f64, call: &Call) -> (f64, Reply);
    fn look_up(&mut self, _now: f64) -> (f64, Reply) {
        (0.0, Reply::Silence)
    }
    fn classify(&self, _call: &Call) -> Value {
        Value::Absent
    }
    /// Sees, and may alter, an answer as it arrives.
    fn arrived(&mut self, _now: f64, _call: &Call, _head: &mut Head) {}
    fn logged(&mut self, _call: &Call, _record: &Record) {}
    fn ended(&mut self, now: f64, call: &Call);
    fn timer_lateness(&self) -> f64 {
        0.0
    }
}

pub enum Happening {
    Call(Rc<Spec>, usize),
    /// The newest call that is still going is aborted.
    Abort,
    /// Every seventh live call stops dead, as on Workers when its client disconnects.
    Vanish,
    ClockJump(f64),
    Timer(JobKey),
    Wake(JobKey),
    Io(JobKey, u32, Io),
}

pub enum Io {
    Prepared,
    Reply(Reply),
    Read,
    Inspected,
    LookedUp(Reply),
}

pub struct World<M> {
    pub client: Client,
    pub model: M,
    pub now: f64,
    pub events_handled: u64,
    pub vanished: usize,
    wall_offset: f64,
    agenda: BTreeMap<(u64, u64), Happening>,
    scheduled: u64,
    calls: BTreeMap<JobKey, Call>,
    leaders: BTreeMap<JobKey, JobKey>,
    rng: fastrand::Rng,
}

impl<M: Model> World<M> {
    pub fn new(options: Json, is_workers: bool, model: M, seed: u64) -> Self {
        let client =
            Client::new(&value(options), Host { page_origin: None, is_workers, parse_json }).unwrap();
        World {
            client,
            model,
            now: 0.0,
            events_handled: 0,
            vanished: 0,
            wall_offset: 1.8e12,
            agenda: BTreeMap::new(),
            scheduled: 0,
            calls: BTreeMap::new(),
            leaders: BTreeMap::new(),
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn at(&mut self, time: f64, happening: Happening) -> (u64, u64) {
        self.scheduled += 1;
        // The bits of floats that are not negative sort as the floats do.
        let place = (time.max(self.now).to_bits(), self.scheduled);
        self.agenda.insert(place, happening);
        place
    }

    /// Runs until nothing is left to happen, and checks that every call has ended and given back what it held.
    pub fn finish(&mut self) {
        self.run_until(f64::INFINITY);
        assert_eq!(self.calls.len(), 0, "a call never ended");
        if self.vanished == 0 {
            assert_eq!((self.client.live_jobs(), self.client.slots_in_use, self.client.waiting), (0, 0, 0));
        }
    }

    pub fn run_until(&mut self, end: f64) {
        while let Some(entry) = self.agenda.first_entry().filter(|entry| f64::from_bits(entry.key().0) <= end)
        {
            self.now = f64::from_bits(entry.key().0);
            match entry.remove() {
                Happening::Call(spec, number) => self.open(&spec, number),
                Happening::Abort => {
                    if let Some(&caller) = self.calls.keys().next_back() {
                        self.give(self.leaders.get(&caller).copied().unwrap_or(caller), Event::Abort(caller));
                    }
                }
                Happening::Vanish => {
                    let before = self.calls.len();
                    self.calls.retain(|_, call| call.number % 7 != 0);
                    self.vanished += before - self.calls.len();
                }
                Happening::ClockJump(by) => self.wall_offset += by,
                Happening::Timer(key) | Happening::Wake(key) => self.give(key, Event::Tick),
                Happening::Io(key, epoch, io) => {
                    if self.calls.get(&key).is_some_and(|call| call.epoch == epoch) {
                        self.complete(key, io);
                    }
                }
            }
        }
    }

    fn clock(&self) -> Now {
        Now { steady: self.now, wall: self.now + self.wall_offset }
    }

    fn open(&mut self, spec: &Spec, number: usize) {
        let request = Request {
            mode: spec.mode,
            method: spec.method,
            origin: "http://origin.test",
            path: "/",
            headers: &Value::Absent,
            identity: "",
            scoped: false,
            init: &spec.init,
            effect: spec.init.get("effect"),
            parent_headers: &spec.parent_headers,
            follows_redirects: spec.follows_redirects,
            needs_reading: false,
            random: std::array::from_fn(|_| self.rng.u32(..)),
        };
        let (key, _) = self.client.open(&request, None, self.clock()).unwrap();
        let call = Call {
            number,
            started_at: self.now,
            sends: Vec::new(),
            records: Vec::new(),
            outcome: None,
            reply: Reply::Silence,
            saw_whole_body: false,
            guests: Vec::new(),
            chunks_read: 0,
            epoch: 0,
            timer: None,
        };
        self.calls.insert(key, call);
        self.give(key, Event::Start);
    }

    fn complete(&mut self, key: JobKey, io: Io) {
        let call = self.calls.get_mut(&key).unwrap();
        match (io, call.reply.clone()) {
            (Io::Prepared, _) => {
                self.give(key, Event::Prepared { fingerprint: "", scoped_key: "", replayable: true })
            }
            (Io::Reply(Reply::Silence) | Io::LookedUp(Reply::Silence), _) => {}
            (Io::Reply(Reply::Error(code)), _) => self.give(key, Event::NetworkError(code)),
            (Io::LookedUp(Reply::Error(_)), _) => self.give(key, Event::LookedUp { head: None, state: "" }),
            (Io::Reply(Reply::Answer { mut head, json, ending }), _) => {
                (call.reply, call.chunks_read) = (Reply::Answer { head: head.clone(), json, ending }, 0);
                self.model.arrived(self.now, call, &mut head);
                self.give(key, Event::Headers(head));
            }
            (Io::LookedUp(Reply::Answer { head, .. }), _) => {
                (call.reply, call.chunks_read) = (Reply::status(200), 0);
                self.give(key, Event::LookedUp { head: Some(head), state: "" });
            }
            (Io::Read, Reply::Answer { ending, .. }) => {
                call.chunks_read += 1;
                call.saw_whole_body = call.chunks_read > 1 && ending == Ending::Whole;
                match (call.chunks_read, ending) {
                    (1, _) => self.give(key, Event::Chunk { length: 100.0, bytes: &[], backlog: 0.0 }),
                    (_, Ending::Whole) => self.give(key, Event::BodyEnded),
                    (_, Ending::Cut) => self.give(key, Event::BodyCut),
                    (_, Ending::Stall) => {}
                }
            }
            (Io::Inspected, Reply::Answer { json, .. }) => {
                let ruling = self.model.classify(call);
                self.give(key, Event::Inspected { json: &json, ruling: &ruling });
            }
            (Io::Read | Io::Inspected, _) => panic!("asked for a body that does not exist"),
        }
    }

    fn give(&mut self, key: JobKey, event: Event) {
        if self.calls.contains_key(&key) {
            self.events_handled += 1;
            for action in self.client.handle(key, event, self.clock()) {
                self.perform(key, action);
            }
        }
    }

    fn perform(&mut self, key: JobKey, action: Action) {
        let now = self.now;
        let Some(call) = self.calls.get_mut(&key) else { return };
        if matches!(action, Action::Send(..) | Action::LookUp(..) | Action::Abandon) {
            call.epoch += 1;
        }
        let epoch = call.epoch;
        let (delay, io) = match action {
            Action::Prepare { .. } => (0.0, Io::Prepared),
            Action::Read { .. } => (0.0, Io::Read),
            Action::Inspect { .. } => (0.0, Io::Inspected),
            Action::Send(..) => {
                let (delay, reply) = self.model.send(now, call);
                call.sends.push(now);
                (call.reply, call.saw_whole_body) = (Reply::Silence, false);
                (delay, Io::Reply(reply))
            }
            Action::LookUp(..) => {
                let (delay, reply) = self.model.look_up(now);
                (delay, Io::LookedUp(reply))
            }
            other => return self.note(key, other),
        };
        self.at(now + delay, Happening::Io(key, epoch, io));
    }

    fn note(&mut self, key: JobKey, action: Action) {
        let call = self.calls.get_mut(&key).unwrap();
        match action {
            Action::Log(record) => {
                self.model.logged(call, &record);
                call.records.push(record);
            }
            Action::Settle { outcome, .. } => call.outcome = Some(outcome),
            Action::Wake(other) => _ = self.at(self.now, Happening::Wake(other)),
            Action::WakeAt { at, .. } => {
                call.timer.take().map(|place| self.agenda.remove(&place));
                if at.is_finite() {
                    let place = self.at(at + self.model.timer_lateness(), Happening::Timer(key));
                    self.calls.get_mut(&key).unwrap().timer = Some(place);
                }
            }
            Action::Join(leader) => {
                self.calls.get_mut(&leader).unwrap().guests.push(key);
                self.leaders.insert(key, leader);
                self.at(self.now, Happening::Wake(leader));
            }
            // A leader's own call is kept, as its job goes on.
            Action::Detach(caller, _) if caller == key => {}
            Action::Detach(guest, outcome) => self.end(guest, Some(outcome), false),
            Action::Close { .. } => {
                let (outcome, saw_whole_body) = (call.outcome.clone(), call.saw_whole_body);
                for caller in call.guests.clone().into_iter().chain([key]) {
                    self.end(caller, outcome.clone(), saw_whole_body);
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, key: JobKey, outcome: Option<Outcome>, saw_whole_body: bool) {
        if let Some(mut call) = self.calls.remove(&key) {
            call.timer.map(|place| self.agenda.remove(&place));
            self.leaders.remove(&key);
            (call.outcome, call.saw_whole_body) = (outcome, saw_whole_body);
            self.model.ended(self.now, &call);
        }
    }
}
