//! One turn of one call, as src/web/client/driver.rs takes it.

use super::call::{Entry, Feed, Holdings, Upset, Witnessed};
use super::network::{Exchange, Flow, Reply, View};
use super::results::Awaited;
use super::{Call, Chore, Happening, Mishap, Model, World, trace};
use resilient_fetch::policy::base::clock::{Instant, Now};
use resilient_fetch::policy::base::status::AttemptRecord;
use resilient_fetch::policy::base::vocabulary::{Effect, Reason, Verdict};
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::client::actions_without_job;
use resilient_fetch::policy::job::protocol::{Continuation, Loan, Purpose};
use resilient_fetch::policy::job::{Action, AttemptId, CallerResponse, Event, RequestEvent};
use resilient_fetch::policy::limits::line::JobKey;
use std::rc::Rc;
use std::time::Duration;

impl<M: Model> World<M> {
    pub(super) fn give(&mut self, key: JobKey, event: Event) {
        self.report_passed(key);
        if self.calls.contains_key(&key) {
            self.take_turn(key, event, Duration::ZERO);
        }
    }

    /// For an event that came this long `ago`.
    pub(super) fn take_turn(&mut self, key: JobKey, event: Event, ago: Duration) {
        let mut actions = self.decide(key, event, ago);
        match self.model.mishap(actions.len()) {
            Some(Mishap::Fault { after }) => {
                let unfinished = actions.split_off(after);
                self.perform_all(key, actions);
                self.recover(key, unfinished);
            }
            Some(Mishap::Abort(number)) => {
                self.at(self.now.at, Happening::Abort(number));
                self.perform_all(key, actions);
            }
            None => self.perform_all(key, actions),
        }
        if self.call(key).feed != Feed::Open {
            self.end(key);
        }
    }

    /// Replies to a request that has had only silence, for each call that still wants it.
    pub fn answer(&mut self, replies_at: Instant, silent: &Rc<Exchange>, reply: Reply) {
        let (request, connection) = (silent.request.clone(), Default::default());
        let exchange = Rc::new(Exchange { request, reply, replies_at, connection, ..**silent });
        let mut waiting = Vec::new();
        for (&key, call) in &mut self.calls {
            for (&id, view) in &mut call.holdings.views {
                if Rc::ptr_eq(&view.exchange, silent) && view.flow != Flow::Abandoned {
                    waiting.extend(view.is_awaited.then_some((key, id)));
                    *view = View::of(exchange.clone());
                }
            }
        }
        waiting.into_iter().for_each(|(key, id)| self.await_reply(key, id));
    }

    pub(super) fn wake(&mut self, key: JobKey) {
        self.expect(key, self.now.at, Awaited::Event(Event::Tick));
    }

    pub(super) fn call(&mut self, key: JobKey) -> &mut Call {
        self.calls.get_mut(&key).unwrap()
    }

    fn decide(&mut self, key: JobKey, mut event: Event, ago: Duration) -> Vec<Action> {
        self.now.turn += 1;
        let (call, now) = (&self.calls[&key], self.clock());
        let now = Now { steady: now.steady - ago, wall: now.wall - ago };
        self.model.alter_event(call, &mut event);
        trace::event(self.now, call, &event);
        self.client.set_online(self.model.says_online(self.now.at));
        let is_fault = matches!(event, Event::Fault);
        let mut actions = self.client.handle(key, event, now).unwrap_or_else(|| {
            actions_without_job(is_fault, Effect::parse(call.spec.init.text_of("effect")).unwrap())
        });
        self.model.alter_actions(call, &mut actions);
        actions
    }

    fn recover(&mut self, key: JobKey, mut actions: Vec<Action>) {
        self.call(key).upsets.push(Upset::Faulted);
        actions.retain(Action::survives_fault);
        actions.extend(self.decide(key, Event::Fault, Duration::ZERO));
        self.perform_all(key, actions);
        self.call(key).caller_response.get_or_insert(CallerResponse::Nothing);
        for other in self.calls.keys().copied().collect::<Vec<_>>() {
            self.wake(other);
        }
    }

    fn end(&mut self, key: JobKey) {
        let mut call = self.calls.remove(&key).unwrap();
        if let Some(alarm) = std::mem::take(&mut call.holdings).alarm {
            self.agenda.remove(&alarm);
        }
        call.ended_at = self.now.at;
        self.model.ended(call);
    }

    fn perform_all(&mut self, key: JobKey, actions: Vec<Action>) {
        for action in actions {
            trace::line(format_args!("    {action:?}"));
            self.perform(key, action);
        }
    }

    fn perform(&mut self, key: JobKey, action: Action) {
        let (now, call) = (self.now, self.calls.get_mut(&key).unwrap());
        self.model.watch(call, &action);
        if let Action::Send(_, outgoing) | Action::Ask(_, outgoing) | Action::Rewrite { outgoing, .. } =
            &action
        {
            call.observations.extend(outgoing.announcement.iter().map(|it| it.observation.clone()));
        }
        match action {
            Action::Observe(observation) => call.observations.push(observation),
            Action::Identify(question) => self.after(Chore::Callback, key, Awaited::Login(question)),
            Action::Prepare(_) => self.after(Chore::Callback, key, Awaited::Preparation),
            Action::Fingerprint(_) => self.after(Chore::Callback, key, Awaited::Fingerprint),
            Action::Refresh(refresh) => {
                let (delay, result) = self.model.refresh(now, call);
                self.at(now.at + delay, Happening::Refreshed(refresh.ticket, result));
            }
            Action::Probe(request, _) => {
                if let Some((delay, is_answered)) = self.model.probe(now.at) {
                    self.expect(key, now.at + delay, Awaited::Probe { request, is_answered });
                }
            }
            Action::Send(id, request) => self.transmit(key, id, Purpose::Send, request),
            Action::Rewrite { request, outgoing, .. } => {
                if let Some((delay, url)) = self.model.rewrite(&outgoing) {
                    self.expect(key, now.at + delay, Awaited::Rewrite(request, url));
                }
            }
            Action::Spare(id) => call.holdings.spared.push(id),
            Action::Ask(id, request) => self.transmit(key, id, Purpose::Lookup, request),
            Action::Lend(loan) => self.lend(loan),
            Action::Await(id) => self.await_reply(key, id),
            Action::Read { request, with_bytes } => self.read(key, request, with_bytes),
            Action::Pass(request) => self.begin_passing(key, request),
            Action::Events(id, packed) => {
                let fields = std::str::from_utf8(&packed).unwrap().split('\r');
                let data = fields.skip(2).step_by(3).map(String::from).collect();
                call.view_mut(id).hold_events(data);
            }
            Action::ReplaceHeld(id, bytes) => call.view_mut(id).replace_held(bytes),
            Action::Continuation(Continuation { request, onto, .. }) => {
                call.holdings.passing = None;
                let mut sequel = call.holdings.views.remove(&request).unwrap();
                sequel.purpose = Purpose::Send;
                sequel.held = std::mem::take(&mut call.view_mut(onto).held);
                call.holdings.views.insert(onto, sequel);
            }
            Action::Progress(_) | Action::TakeParentsAbort => {}
            Action::Release(id) => self.release(key, id),
            Action::Inspect(inspection) => self.expect(key, now.at, Awaited::Inspection(inspection)),
            Action::Abandon(id) if call.holdings.asked_function == Some(id) => {}
            Action::Abandon(id) => {
                call.view(id).exchange.connection.dropped.update(|earlier| earlier.or(Some(now)));
                call.view_mut(id).abandon();
            }
            Action::FallBack(outcome) => {
                (call.decided, call.fell_back_from) = (Some(now), Some(outcome.status.state));
                let (delay, has_response) = self.model.fall_back();
                self.expect(key, now.at + delay, Awaited::Fallback { has_response });
            }
            Action::Log { record, is_own, .. } => {
                let own = if is_own { witness(call, &record, now.at) } else { None };
                call.history.push(Entry { record, logged: now, own });
            }
            Action::Settle { outcome, .. } => {
                call.decided.get_or_insert(now);
                call.outcome = Some(outcome);
            }
            Action::Deliver(caller_response) => {
                if let CallerResponse::Response { request, .. } | CallerResponse::Events { request, .. } =
                    caller_response
                {
                    call.response = Some(call.view(request).exchange.clone());
                }
                call.caller_response.get_or_insert(caller_response);
            }
            Action::Close { whole } => call.feed = if whole { Feed::Whole } else { Feed::Cut },
            Action::Wake(other) => self.wake(other),
            Action::WakeAt { at, .. } => self.set_alarm(key, at),
            Action::Publish { .. } | Action::Join(_) | Action::BreakerChanged(_) | Action::Rest(..) => {}
            Action::Consult(question) => {
                let answer = self.model.consult(now, call, question);
                self.expect_answer(key, answer, Event::Granted);
            }
            Action::Gate(purpose, snapshot) => {
                let answer = self.model.gate(now, call, purpose, snapshot);
                self.expect_answer(key, answer, Event::Gated);
            }
            Action::LookUp(id, _) => {
                call.holdings.asked_function = Some(id);
                let answer = self.model.look_up(now, call);
                self.expect_answer(key, answer, |word| {
                    Event::Request(id, RequestEvent::LookedUp { state: word.into(), head: None })
                });
            }
        }
    }

    /// A request takes the place of earlier ones of its kind.
    fn transmit(&mut self, key: JobKey, id: AttemptId, purpose: Purpose, request: Outgoing) {
        let (sent, call) = (self.now, self.calls.get_mut(&key).unwrap());
        let (delay, reply) = self.model.respond(sent, call, purpose, &request);
        trace::line(format_args!("      in {delay:?}: {reply:?}"));
        let (sender, replies_at, connection) = (call.number, sent.at + delay, Default::default());
        let is_repeat = purpose == Purpose::Send
            && request.redirect.is_none()
            && call.holdings.views.values().rfind(|view| view.purpose == purpose).is_some_and(
                |View { exchange: last, .. }| {
                    last.request.redirect.is_some()
                        && last.heard().is_some_and(|answer| answer.head.status == 303)
                },
            );
        let exchange =
            Rc::new(Exchange { sender, purpose, request, is_repeat, sent, reply, replies_at, connection });
        call.requests.push(exchange.clone());
        self.model.departed(&exchange);
        let Holdings { views, spared, .. } = &mut call.holdings;
        views.retain(|id, view| view.purpose != purpose || spared.contains(id));
        call.holdings.views.insert(id, View::of(exchange));
        self.await_reply(key, id);
    }

    fn await_reply(&mut self, key: JobKey, id: AttemptId) {
        let view = self.call(key).view_mut(id);
        view.is_awaited = true;
        let exchange = view.exchange.clone();
        if !matches!(exchange.reply, Reply::Silence) {
            self.expect(key, exchange.replies_at, Awaited::Response(id));
        }
    }

    fn lend(&mut self, Loan { request, from, to }: Loan) {
        let is_open = |key| self.calls.get(&key).is_some_and(|call| call.feed == Feed::Open);
        if is_open(from) && is_open(to) {
            let lent = self.calls[&from].view(request);
            assert!(lent.can_be_lent, "a body was lent after its start had gone");
            let view = View::of(lent.exchange.clone());
            self.call(to).holdings.views.insert(request, view);
        }
    }

    pub(super) fn read(&mut self, key: JobKey, request: AttemptId, with_bytes: bool) {
        let view = self.call(key).view_mut(request);
        if let Some(at) = view.begin_read() {
            let from = view.exchange.sent;
            self.expect(key, at, Awaited::Chunk { request, from, with_bytes });
        }
    }

    pub(super) fn release(&mut self, key: JobKey, id: AttemptId) {
        let (now, call) = (self.now, self.call(key));
        let view = call.view_mut(id);
        view.can_be_lent = false;
        let pieces = std::mem::take(&mut view.held);
        let was_drained = call.holdings.backlog == 0;
        call.holdings.backlog += pieces.iter().map(|piece| piece.chunk().length).sum::<u64>();
        call.received.extend(pieces.into_iter().map(|piece| (now, piece)));
        if was_drained && call.holdings.backlog > 0 {
            self.after(Chore::ReadingTheBody, key, Awaited::Reader);
        }
    }

    /// As in the driver, the alarm is reset only to bring it forward.
    fn set_alarm(&mut self, key: JobKey, at: Instant) {
        let alarm = self.call(key).holdings.alarm;
        if at < alarm.map_or(Instant::NEVER, |alarm| alarm.at) {
            alarm.and_then(|alarm| self.agenda.remove(&alarm));
            self.call(key).holdings.alarm = Some(self.at(at, Happening::Result(key, Awaited::Alarm)));
        }
    }

    fn after(&mut self, chore: Chore, key: JobKey, awaited: Awaited) {
        let done_at = self.now.at + self.model.time_for(chore);
        self.expect(key, done_at, awaited);
    }

    fn expect_answer<T>(&mut self, key: JobKey, answer: Option<(Duration, T)>, event: impl Fn(T) -> Event) {
        if let Some((delay, answer)) = answer {
            self.expect(key, self.now.at + delay, Awaited::Event(event(answer)));
        }
    }

    fn expect(&mut self, key: JobKey, at: Instant, awaited: Awaited) {
        self.at(at, Happening::Result(key, awaited));
    }
}

/// What the call knows of the send that a record is about. `None` for an attempt that never reached `fetch`.
fn witness(call: &Call, record: &AttemptRecord, now: Instant) -> Option<Witnessed> {
    if record.result == Verdict::Unsent && record.cause.reason != Some(Reason::Network) {
        return None;
    }
    let sends = || call.holdings.views.values().filter(|view| view.exchange.purpose == Purpose::Send);
    let number = record.attempt.to_string();
    let is_it = |view: &&View| {
        view.exchange.request.headers.text("x-attempt") == number
            && view.exchange.sent.at + record.duration >= now
    };
    let view = sends().rfind(is_it).or(sends().next_back())?;
    Some(Witnessed {
        exchange: view.exchange.clone(),
        had_headers: view.exchange.heard().is_some(),
        had_whole_body: view.flow == Flow::Ended,
    })
}
