//! Carries requests and replies between the pages, the layer and the server, on one clock.

use super::Trap;
use super::pages::{Outbox, forwarding, open_layer, open_page, passing_on};
use super::schedule::{Act, Forgetting, HEALS_AFTER, Place, QUIET_AFTER, SHORT_TTL, Schedule};
use super::server::{Request, Run, Server, Work};
use crate::common::ms;
use crate::scenario::{one_in, pick, up_to};
use crate::world::{Ending as BodyEnding, Exchange, Happening, Reply, World, trace};
use fastrand::Rng;
use percent_encoding::percent_decode_str;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::{Reason, State};
use resilient_fetch::policy::http::fence_token::TOKEN_NAME;
use resilient_fetch::policy::job::protocol::Purpose;
use resilient_fetch::policy::server::fence::presented;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

/// The clients at 0 and 1 are the tabs'.
const LAYER: usize = 2;

/// How a page's call ended, and at which step.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub state: State,
    pub reason: Option<Reason>,
    pub step: u64,
    pub at: Instant,
}

pub struct History {
    pub schedule: Schedule,
    /// By act. A call that a reload cut short has none.
    pub endings: BTreeMap<usize, Ending>,
    pub server: Server,
    pub steps: u64,
}

impl History {
    pub fn ended(&self) -> impl Iterator<Item = (&Act, &Ending)> {
        self.endings.iter().map(|(&number, ending)| (&self.schedule.acts[number], ending))
    }
}

/// Who is listening for the reply to a copy, if anyone.
type Listener = Option<(usize, Rc<Exchange>)>;

enum Step {
    Act(usize),
    ReachLayer(Request, Listener),
    ReachServer(Request, Listener),
    EndRun(Run, Listener),
    Reply(usize, Rc<Exchange>, Reply),
    Settle,
    Restart,
}

pub struct Network {
    history: History,
    clients: [Option<World<Outbox>>; 3],
    /// What each of the layer's calls is forwarding.
    forwarded: Vec<(Request, Listener)>,
    agenda: BTreeMap<(Instant, u64), Step>,
    scheduled: u64,
    now: Instant,
    trap: Option<Trap>,
    rng: Rng,
}

impl Network {
    pub fn new(schedule: Schedule, trap: Option<Trap>, mut rng: Rng) -> Network {
        let server = Server::new(&schedule, trap);
        Network {
            clients: [None, None, schedule.has_layer.then(|| open_layer(rng.u64(..)))],
            history: History { schedule, endings: BTreeMap::new(), server, steps: 0 },
            forwarded: Vec::new(),
            agenda: BTreeMap::new(),
            scheduled: 0,
            now: Instant::ZERO,
            trap,
            rng,
        }
    }

    pub fn run(mut self) -> History {
        for number in 0..self.history.schedule.acts.len() {
            self.after(self.history.schedule.acts[number].at.since(self.now), Step::Act(number));
        }
        if self.history.schedule.forgetting == Forgetting::Restart {
            self.after(SHORT_TTL, Step::Restart);
        }
        loop {
            self.history.steps += 1;
            assert!(self.history.steps < 50_000, "it never ends: {:?}", self.history.schedule);
            let due =
                |(index, client): (usize, &Option<World<Outbox>>)| Some((client.as_ref()?.next_at()?, index));
            let client = self.clients.iter().enumerate().filter_map(due).min();
            let is_first = |at: Instant| client.is_none_or(|(other, _)| at < other);
            if let Some(entry) = self.agenda.first_entry().filter(|entry| is_first(entry.key().0)) {
                self.now = entry.key().0;
                let step = entry.remove();
                self.take(step);
            } else if let Some((at, index)) = client {
                self.now = at;
                self.run_client(index);
            } else {
                return self.history;
            }
        }
    }

    fn take(&mut self, step: Step) {
        let (now, server) = (self.now, &mut self.history.server);
        match step {
            Step::Act(number) => self.act(number),
            Step::ReachLayer(request, listener) => {
                let call = Happening::Call(Rc::new(forwarding(&request, self.trap)), self.forwarded.len());
                self.forwarded.push((request, listener));
                self.client(LAYER).at(now, call);
            }
            Step::ReachServer(request, listener) => self.serve(request, listener),
            Step::EndRun(run, listener) => {
                let work = self.draw_work();
                trace::line(format_args!("{} ms, server: {work:?} for {run:?}", now.as_millis()));
                let reply = self.history.server.end(run, work, now);
                self.send_back(listener, reply);
                if matches!(work, Work::Fails { .. } | Work::Dies { .. }) && !one_in(&mut self.rng, 4) {
                    let delay = up_to(&mut self.rng, 30_000);
                    self.after(delay, Step::Settle);
                }
            }
            Step::Reply(client, exchange, reply) => self.client(client).answer(now, &exchange, reply),
            Step::Settle => server.settle(now),
            Step::Restart => server.restart(now),
        }
    }

    fn act(&mut self, number: usize) {
        let schedule = &self.history.schedule;
        let act = &schedule.acts[number];
        if !schedule.acts[..number].iter().any(|earlier| earlier.shares_page_with(act)) {
            self.clients[act.tab] = Some(open_page(schedule, self.trap, self.rng.u64(..)));
        }
        let page = self.clients[act.tab].as_mut().unwrap();
        page.at(act.at, Happening::Call(Rc::new(schedule.spec(act)), number));
        if let Some(delay) = act.aborts_after {
            page.at(act.at + delay, Happening::Abort(number));
        }
    }

    fn run_client(&mut self, index: usize) {
        let (now, step) = (self.now, self.history.steps);
        trace::line(format_args!("client {index}:"));
        let client = self.client(index);
        client.run_until(now);
        let (departed, ended) =
            (std::mem::take(&mut client.model.departed), std::mem::take(&mut client.model.ended));
        for exchange in departed {
            self.carry(index, exchange);
        }
        for call in ended {
            if index == LAYER {
                let listener = self.forwarded[call.number].1.take();
                self.send_back(listener, passing_on(&call));
            } else {
                let reason = call.outcome.as_ref().unwrap().status.cause.reason;
                self.history
                    .endings
                    .insert(call.number, Ending { state: call.state(), reason, step, at: now });
            }
        }
    }

    /// Makes no copy of a request, or one, or two. Its sender hears of one at most.
    fn carry(&mut self, client: usize, exchange: Rc<Exchange>) {
        let request = self.read(client, &exchange);
        let (schedule, is_faulty) = (&self.history.schedule, self.is_faulty());
        let is_in_browser = client != LAYER && schedule.place != Place::Node;
        let needs_preflight = client != LAYER && schedule.place == Place::PageOnAnotherOrigin;
        // Nothing can make two copies of a write with no key into one.
        let may_double = schedule.is_keyed() || exchange.purpose == Purpose::Lookup;
        if needs_preflight && request.headers.has(TOKEN_NAME) {
            return self.after(ms(10), Step::Reply(client, exchange, Reply::Error("")));
        }
        let listener = Some((client, exchange));
        match if is_faulty { self.rng.u8(..if client == LAYER { 20 } else { 10 }) } else { u8::MAX } {
            0 => self.break_off(listener),
            1 | 2 => {
                self.launch_late(client, request);
                self.break_off(listener);
            }
            3 if may_double => {
                self.launch_late(client, request.clone());
                self.launch_late(client, request);
                self.break_off(listener);
            }
            // The browser's connection breaks, and it tries another without a word.
            4 | 5 if may_double && is_in_browser => {
                self.launch_late(client, request.clone());
                self.launch(client, request, listener, 300);
            }
            6 => self.launch(client, request, listener, 4000),
            _ => self.launch(client, request, listener, 100),
        }
    }

    fn read(&self, client: usize, exchange: &Exchange) -> Request {
        let (act, sent) = match self.forwarded.get(exchange.sender).filter(|_| client == LAYER) {
            Some((request, _)) => (request.act, request.sent),
            None => (exchange.sender, self.history.steps),
        };
        let url = &exchange.request.url;
        let mut request = Request {
            job_id: url
                .path()
                .strip_prefix("/jobs/")
                .map(|id| percent_decode_str(id).decode_utf8_lossy().into()),
            search: url.href().find('?').map_or("", |start| &url.href()[start..]).into(),
            headers: exchange.request.headers.clone(),
            body: self.history.schedule.acts[act].body,
            act,
            sent,
        };
        match (self.trap, presented("", &request.search).token) {
            (Some(Trap::TokenNeedsPreflight), Some(token)) => request.headers.set(TOKEN_NAME, token),
            (Some(Trap::KeyIsMissedUnseen), _) => {
                request.headers = request.headers.filtered(|name| name != "idempotency-key")
            }
            _ => {}
        }
        request
    }

    fn launch_late(&mut self, client: usize, request: Request) {
        let longest =
            pick(&mut self.rng, &[300, 1500, 5000, 20_000, 120_000, 3 * SHORT_TTL.as_millis() as u64]);
        self.launch(client, request, None, longest);
    }

    /// A layer only relays a look-up, so that goes straight to the server.
    fn launch(&mut self, client: usize, mut request: Request, listener: Listener, longest_ms: u64) {
        let schedule = &self.history.schedule;
        if client != LAYER && schedule.dropped_tokens.strikes(&mut self.rng) {
            request.headers = request.headers.filtered(|name| name != TOKEN_NAME);
        }
        let is_for_layer = schedule.has_layer && client != LAYER && request.job_id.is_none();
        let delay = up_to(&mut self.rng, longest_ms);
        self.after(delay, if is_for_layer { Step::ReachLayer } else { Step::ReachServer }(request, listener));
    }

    fn serve(&mut self, request: Request, listener: Listener) {
        let (now, History { schedule, server, .. }) = (self.now, &mut self.history);
        trace::line(format_args!("{} ms, server: {request:?}", now.as_millis()));
        let is_straggler = request.act + 1 < schedule.acts.len() && now > Instant::ZERO + QUIET_AFTER;
        let reply = match &request.job_id {
            Some(job_id) => server.look_up(job_id, now),
            // The protocol assumes that no copy outlives what the ledger is set to remember.
            None if is_straggler && server.has_forgotten(now) => return,
            None => match server.begin(request, now) {
                Ok(run) => {
                    let longest = if self.is_faulty() { pick(&mut self.rng, &[50, 1000, 4000]) } else { 50 };
                    let delay = up_to(&mut self.rng, longest);
                    return self.after(delay, Step::EndRun(run, listener));
                }
                Err(reply) => reply,
            },
        };
        self.send_back(listener, reply);
    }

    fn draw_work(&mut self) -> Work {
        let has_acted = self.rng.bool();
        match if self.is_faulty() { self.rng.u8(..12) } else { u8::MAX } {
            0..5 => Work::Refuses(pick(&mut self.rng, &[400, 402, 409, 422, 429, 429])),
            5 => Work::Fails { has_acted },
            6 => Work::Dies { has_acted },
            _ => Work::Succeeds,
        }
    }

    fn send_back(&mut self, listener: Listener, mut reply: Reply) {
        trace::line(format_args!("    heard by {:?}: {reply:?}", listener.as_ref().map(|(_, it)| it.sender)));
        match (if self.is_faulty() { self.rng.u8(..16) } else { u8::MAX }, &mut reply) {
            (0 | 1, _) => return self.break_off(listener),
            (2, Reply::Answer(answer)) => {
                (answer.ending, answer.chunks[0].text) = (BodyEnding::Cut, "{".into())
            }
            _ => {}
        }
        if let Some((client, exchange)) = listener {
            let longest = if self.is_faulty() && one_in(&mut self.rng, 5) { 1800 } else { 100 };
            let delay = up_to(&mut self.rng, longest);
            self.after(delay, Step::Reply(client, exchange, reply));
        }
    }

    fn break_off(&mut self, listener: Listener) {
        let reply = match self.rng.u8(..4) {
            0 => Reply::Silence,
            1 => Reply::status(504),
            _ => Reply::Error("ECONNRESET"),
        };
        if let Some((client, exchange)) = listener {
            let delay = up_to(&mut self.rng, 300);
            self.after(delay, Step::Reply(client, exchange, reply));
        }
    }

    fn is_faulty(&self) -> bool {
        self.now < Instant::ZERO + HEALS_AFTER
    }

    fn client(&mut self, index: usize) -> &mut World<Outbox> {
        self.clients[index].as_mut().unwrap()
    }

    fn after(&mut self, delay: Duration, step: Step) {
        self.scheduled += 1;
        self.agenda.insert((self.now + delay, self.scheduled), step);
    }
}
