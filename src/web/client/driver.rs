//! One turn of one call: its event goes to the policy, and each action that comes back is carried out.

use super::awaited::Awaited;
use super::call::Call;
use super::lock::Lock;
use super::platform::now;
use super::reports::Reports;
use super::request::{pack, request};
use super::task::{Alarm, Ready, State, Task};
use crate::policy::base::clock::Now;
use crate::policy::base::clock::{Instant, as_millis};
use crate::policy::base::vocabulary::Effect;
use crate::policy::client::actions_without_job;
use crate::policy::job::protocol::{Action, Event, Purpose, RequestEvent};
use crate::policy::job::{AttemptId, CallerResponse, answer::WINDOW_BYTES};
use crate::policy::limits::line::JobKey;
use crate::web::convert::to_js;
use crate::web::typed::Thrown;
use gloo_timers::future::TimeoutFuture;
use js_sys::Promise;
use std::cell::OnceCell;
use std::time::Duration;
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::JsFuture;
use web_sys::AbortController;

/// A longer timer fires at once.
const LONGEST_TIMER_MS: f64 = i32::MAX as f64;

pub struct Driver<'a> {
    pub state: &'a Lock<State>,
    pub call: &'a Call,
    pub key: JobKey,
    pub reports: OnceCell<Reports>,
}

impl Driver<'_> {
    pub fn poll(&self) -> Thrown<()> {
        match self.task(Task::poll)? {
            Some(Ready::Future(awaited, result)) => self.run(awaited.event(result, self.call)?),
            Some(Ready::Alarm) | None => self.run(Event::Tick),
            Some(Ready::Nothing) => Ok(()),
        }
    }

    pub fn fault(&self) -> Thrown<()> {
        self.task(|task| {
            task.inbox.clear();
            task.actions.retain(Action::survives_fault);
        })?;
        self.run(Event::Fault)
    }

    pub fn run(&self, event: Event) -> Thrown<()> {
        self.run_late(event, Duration::ZERO)
    }

    /// For an event that came this long `ago`, with no turn since.
    pub fn run_late(&self, event: Event, ago: Duration) -> Thrown<()> {
        let mut next = Some(event);
        while let Some(event) = next {
            let (now, is_fault) = (now(), matches!(event, Event::Fault));
            let is_online = self.call.is_online();
            let handled = self.state.with(|State { client, .. }| {
                client.set_online(is_online);
                client.handle(self.key, event, Now { steady: now.steady - ago, wall: now.wall - ago })
            });
            let actions = handled?.unwrap_or_else(|| {
                actions_without_job(is_fault, Effect::parse(&self.call.effect()).unwrap_or(Effect::Write))
            });
            self.state.with(|state| state.tasks.entry(self.key).or_default().actions.extend(actions))?;
            // The caller's callbacks run outside the lock, and may use the client.
            while let Some(action) = self.task(|task| task.actions.pop_front())?.flatten() {
                self.perform(action, now.steady)?;
            }
            next = self.next_event()?;
        }
        Ok(())
    }

    fn perform(&self, action: Action, now: Instant) -> Thrown<()> {
        let (call, reports) = (self.call, || self.reports.get_or_init(|| self.call.reports()));
        match action {
            Action::Identify(question) => {
                self.expect(Awaited::Login, call.queries().identify(to_js(&question)?))?
            }
            Action::Prepare(preparation) => match call.queries().prepare(to_js(&preparation)?).dyn_into() {
                Ok(promise) => self.expect(Awaited::Preparation, promise)?,
                Err(prepared) => self.post(Awaited::Preparation.event(Ok(prepared), call)?)?,
            },
            Action::Consult(_) if cfg!(not(feature = "fleet")) => {}
            Action::Consult(question) => {
                self.expect(Awaited::Grant, call.queries().consult(to_js(&question)?))?
            }
            Action::Gate(purpose, snapshot) => {
                self.expect(Awaited::Gate, call.queries().gate(to_js(&purpose)?, to_js(&snapshot)?))?
            }
            Action::Rest(snapshot, span) => reports().rest(to_js(&snapshot)?, as_millis(span)),
            Action::Refresh(refresh) => call.refresh(to_js(&refresh)?),
            Action::Probe(id, origin) => self.expect(Awaited::Probe(id), call.queries().probe(&origin))?,
            Action::Send(id, outgoing) => {
                self.expect(Awaited::Response(id), request(call, id, Purpose::Send, &outgoing)?)?
            }
            Action::Rewrite { request, endpoint, outgoing } => {
                let rewritten =
                    call.queries().rewrite(request.into(), endpoint, pack(call, request, &outgoing)?);
                self.expect(Awaited::Rewrite(request), rewritten)?
            }
            Action::Spare(id) => call.exchange(id.into()).spare(),
            Action::Ask(id, outgoing) => {
                self.expect(Awaited::Response(id), request(call, id, Purpose::Lookup, &outgoing)?)?
            }
            Action::LookUp(id, key) => {
                self.expect(
                    Awaited::LookupFunction(id),
                    call.queries().look_up(id.into(), &key, AbortController::new()?),
                )?;
            }
            Action::Fingerprint(url) => {
                self.expect(Awaited::Fingerprint, call.queries().fingerprint(&url))?
            }
            Action::Lend(loan) => call.lend(to_js(&loan)?),
            Action::Await(id) => self.expect(Awaited::Response(id), call.exchange(id.into()).received())?,
            Action::Join(leader) => call.join(leader.into()),
            Action::Read { request, with_bytes } => {
                self.expect(Awaited::Chunk { request, with_bytes }, call.exchange(request.into()).read())?
            }
            Action::Pass(id) => call.pass(id.into(), WINDOW_BYTES as f64),
            Action::Events(id, events) => {
                if call.note_events(id.into(), &events) {
                    self.post(Event::Request(id, RequestEvent::LastEvent))?;
                }
            }
            Action::ReplaceHeld(id, bytes) => call.exchange(id.into()).replace_held(bytes),
            Action::Continuation(continuation) => call.continuation(to_js(&continuation)?),
            Action::Progress(loaded) => reports().progress(to_js(&loaded)?),
            Action::Release(id) => call.release(id.into()),
            Action::Inspect(inspection) => self.expect(
                Awaited::Inspection(inspection.request),
                call.queries().inspect(to_js(&inspection)?),
            )?,
            Action::Abandon(id) => call.exchange(id.into()).abandon().iter().for_each(AbortController::abort),
            Action::FallBack(outcome) => {
                self.expect(Awaited::Fallback, call.queries().fall_back(reports().write_outcome(&outcome)))?
            }
            Action::TakeParentsAbort => reports().take_parents_abort(),
            Action::Publish { status, on_board } => {
                reports().publish(reports().write_status(&status), on_board)
            }
            Action::Log { record, is_own, .. } => reports().log(reports().write_record(&record), is_own),
            Action::BreakerChanged(change) => reports().breaker_changed(to_js(&change)?),
            Action::Observe(observation) => drop(reports().tell(&observation)?),
            Action::Settle { outcome, checkpoint, gave_up } => reports().settle(
                reports().write_outcome(&outcome),
                checkpoint.as_ref().map(to_js).transpose()?,
                gave_up,
            ),
            Action::Deliver(response) => self.deliver(response),
            Action::Close { whole } => call.close(whole).iter().for_each(AbortController::abort),
            Action::Wake(other) => call.wake(other.into()),
            Action::WakeAt { at, background } => {
                self.set_alarm(at, now)?;
                call.keep_process_alive(!background);
            }
        }
        Ok(())
    }

    fn deliver(&self, response: CallerResponse) {
        let (request, redirected, message) = match response {
            CallerResponse::Response { request, redirected }
            | CallerResponse::Events { request, redirected } => (request, redirected, ""),
            CallerResponse::LostBody { request } => (request, false, ""),
            CallerResponse::Mistake { message } => (AttemptId::default(), false, message),
            _ => (AttemptId::default(), false, ""),
        };
        self.call.deliver(response.into(), request.into(), redirected, message);
    }

    /// Ringing early is harmless, so the alarm is reset only to bring it forward.
    fn set_alarm(&self, at: Instant, now: Instant) -> Thrown<()> {
        let set_for = self.task(|task| task.alarm.as_ref().map(|alarm| alarm.at))?.flatten();
        if at < set_for.unwrap_or(Instant::NEVER) {
            let timer = TimeoutFuture::new(as_millis(at.since(now)).ceil().min(LONGEST_TIMER_MS) as u32);
            self.task(|task| task.alarm.replace(Alarm { at, timer }))?;
        }
        Ok(())
    }

    fn expect(&self, awaited: Awaited, promise: Promise) -> Thrown<()> {
        let future = JsFuture::from(self.call.watch(promise));
        self.task(|task| task.futures.push((awaited, future))).map(drop)
    }

    fn post(&self, event: Event) -> Thrown<()> {
        self.task(|task| task.inbox.push_back(event)).map(drop)
    }

    /// The task of a job that has closed goes with it.
    fn next_event(&self) -> Thrown<Option<Event>> {
        self.state.with(|State { client, tasks }| {
            if !client.has_job(self.key) {
                tasks.remove(&self.key);
            }
            tasks.get_mut(&self.key)?.inbox.pop_front()
        })
    }

    fn task<T>(&self, work: impl FnOnce(&mut Task) -> T) -> Thrown<Option<T>> {
        self.state.with(|state| state.tasks.get_mut(&self.key).map(|task| work(task)))
    }
}
