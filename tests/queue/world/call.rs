//! The client's call for one round, and what passes between it and the queue. The simulator's driver runs the client.

use super::simulator::{self, Answer, Call, Exchange, Happening, Model, Moment, Reply, Spec};
use super::{Job, Operation, SETTLE, World};
use crate::common::{at, value};
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::call::checkpoint::Snapshot;
use resilient_fetch::policy::call::plan::Round;
use resilient_fetch::policy::http::classify::Head;
use resilient_fetch::policy::http::host::Runtime;
use resilient_fetch::policy::job::protocol::Purpose;
use resilient_fetch::policy::job::{Action, Event};
use resilient_fetch::policy::queue::{
    Decision, Progress, Reaction, RequestKind, RoundId, RoundPlan, RoundStatus, Step,
};
use serde::Serialize;
use serde_json::json;
use std::rc::Rc;
use std::time::Duration;

/// A call's number is its job's.
pub type Client = simulator::World<Hooks>;

/// What the calls have said since the queue last listened.
#[derive(Default)]
pub struct Hooks(Vec<(usize, Word)>);

enum Word {
    Progress(Progress),
    Gate(RequestKind, Snapshot),
    Request(Rc<Exchange>),
}

impl Model for Hooks {
    fn watch(&mut self, call: &Call, action: &Action) {
        let mut say = |progress| self.0.push((call.number, Word::Progress(progress)));
        match action {
            Action::Publish { status, .. } => say(Progress::Status(round_status(status))),
            Action::Log { record, .. } => say(Progress::Attempt {
                http_status: record.cause.http_status,
                server_wait: record.server_wait,
            }),
            Action::Gate(..) => say(Progress::AtGate),
            Action::Rest(snapshot, rest) => {
                say(Progress::Resting { snapshot: snapshot.clone(), rest: *rest })
            }
            Action::Settle { outcome, checkpoint, .. } => {
                say(Progress::Checkpoint(checkpoint.unwrap()));
                say(Progress::Ended(round_status(outcome)));
            }
            _ => {}
        }
    }

    fn gate(
        &mut self,
        _: Moment,
        call: &Call,
        purpose: Purpose,
        snapshot: Snapshot,
    ) -> Option<(Duration, bool)> {
        self.0.push((call.number, Word::Gate(kind_of(purpose), snapshot)));
        None
    }

    fn departed(&mut self, exchange: &Rc<Exchange>) {
        self.0.push((exchange.sender, Word::Request(exchange.clone())));
    }

    fn ended(&mut self, _: Call) {}
}

pub fn new_client(seed: u64) -> Client {
    let mut client = Client::new(json!({}), Runtime::Server, Hooks::default(), seed);
    client.epoch = Instant::ZERO;
    client
}

fn kind_of(purpose: Purpose) -> RequestKind {
    if purpose == Purpose::Send { RequestKind::Send } else { RequestKind::Lookup }
}

/// A status or an outcome, as it arrives by way of JavaScript.
fn round_status(status: &impl Serialize) -> RoundStatus {
    value(serde_json::to_value(status).unwrap()).read().unwrap()
}

impl World {
    pub(super) fn begin(&mut self, tab: usize, job: usize, id: RoundId, plan: RoundPlan) {
        let Job { effect, has_lookup, .. } = self.jobs[job];
        let mut init = serde_json::to_value(plan.overrides).unwrap();
        init["jobId"] = job.to_string().into();
        init["effect"] = plan.overrides.effect.unwrap_or(effect).word().into();
        if has_lookup {
            (init["lookup"], init["settleMs"]) = ("/{jobId}".into(), SETTLE.into());
        }
        let RoundPlan { checkpoint, deadline_is_default, .. } = plan;
        let round = Some(Round { checkpoint, deadline_is_default, has_gate: true, ..Round::default() });
        let spec = Spec { method: "POST", init: value(init), round, ..Spec::plain() };
        self.tabs[tab].rounds.insert(job, id);
        self.tabs[tab].client.at(at(self.now), Happening::Call(Rc::new(spec), job));
        self.run_client(tab);
    }

    pub(super) fn perform_in_round(&mut self, tab: usize, job: usize, operation: Operation) {
        match (operation, self.tabs[tab].rounds.get(&job).copied()) {
            (Operation::Tick, _) => self.run_client(tab),
            (_, None) => {}
            (Operation::Abort, _) => self.give(tab, job, Event::Abort),
            (Operation::Gate(request, snapshot), Some(round)) => {
                let gate = Step::Gate { round, request, snapshot, is_owner_present: true };
                if !self.records_sends || self.apply(tab, job, gate) == Decision::Open {
                    self.after(1, tab, job, Operation::Depart(request));
                } else {
                    self.give(tab, job, Event::Gated(false));
                }
            }
            (Operation::Depart(request), Some(round)) => {
                let may_leave = self.tabs[tab].queue.depart(job, round, request, true);
                self.give(tab, job, Event::Gated(may_leave));
            }
            (Operation::Answer(exchange, head), _) => self.answer(tab, job, &exchange, head),
            _ => unreachable!(),
        }
    }

    fn answer(&mut self, tab: usize, job: usize, exchange: &Rc<Exchange>, head: Option<Head>) {
        let is_heard = exchange.purpose == Purpose::Send && exchange.connection.dropped.get().is_none();
        if let Some(head) = head.as_ref().filter(|_| is_heard) {
            self.unanswered[job] -= 1;
            self.waits[job] = self.now + 1000 * head.headers.text("retry-after").parse().unwrap_or(0);
        }
        let bodiless =
            |head| Reply::Answer(Answer { head, chunks: Vec::new(), ending: simulator::Ending::Whole });
        self.tabs[tab].client.answer(at(self.now), exchange, head.map_or(Reply::Error(""), bodiless));
        self.run_client(tab);
    }

    fn give(&mut self, tab: usize, job: usize, event: Event) {
        self.tabs[tab].client.tell(at(self.now), job, event);
        self.run_client(tab);
    }

    fn run_client(&mut self, tab: usize) {
        self.tabs[tab].client.run_until(at(self.now));
        for (job, word) in std::mem::take(&mut self.tabs[tab].client.model.0) {
            match word {
                Word::Progress(progress) => self.tell(tab, job, progress),
                Word::Gate(request, snapshot) => self.after(1, tab, job, Operation::Gate(request, snapshot)),
                Word::Request(exchange) => self.transmit(tab, job, exchange),
            }
        }
        self.agenda.retain(|_, (owner, _, operation)| *owner != tab || !matches!(operation, Operation::Tick));
        if let Some(next_at) = self.tabs[tab].client.next_at() {
            self.after(self.until(next_at), tab, 0, Operation::Tick);
        }
    }

    fn tell(&mut self, tab: usize, job: usize, progress: Progress) {
        let id = self.tabs[tab].rounds[&job];
        match progress {
            Progress::Resting { .. } => self.after(1, tab, job, Operation::Apply(Step::Rest(id))),
            Progress::Ended(_) => {
                self.tabs[tab].rounds.remove(&job);
                self.after(1, tab, job, Operation::Apply(Step::End(id)));
                self.after(2, tab, job, Operation::Unlock);
            }
            _ => {}
        }
        if self.tabs[tab].queue.handle(job, id, progress, at(self.now)) == Reaction::Abort {
            self.after(0, tab, job, Operation::Abort);
        }
    }

    fn transmit(&mut self, tab: usize, job: usize, exchange: Rc<Exchange>) {
        if exchange.purpose == Purpose::Send {
            self.early_sends += u32::from(self.now < self.waits[job]);
            self.unanswered[job] += 1;
        }
        let latency = self.rng.u32(1..SETTLE);
        self.after(latency, tab, job, Operation::Arrive(kind_of(exchange.purpose), Some(exchange)));
    }
}
