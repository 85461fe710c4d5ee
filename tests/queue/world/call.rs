//! The client's call for one round, and what passes between it and the queue.

use super::{Job, Operation, SETTLE, World};
use crate::common::{at, parse_json, value};
use resilient_fetch::policy::client::Client;
use resilient_fetch::policy::clock::{Instant, Now};
use resilient_fetch::policy::headers::Headers;
use resilient_fetch::policy::host::{Host, Runtime};
use resilient_fetch::policy::job::protocol::{Errand, Prepared};
use resilient_fetch::policy::job::{Action, AttemptId, Event, News};
use resilient_fetch::policy::plan::{self, Entropy, Mode, Request};
use resilient_fetch::policy::protect::line::JobKey;
use resilient_fetch::policy::queue::{
    Decision, Progress, Reaction, RequestKind, RoundId, RoundPlan, RoundStatus, Step,
};
use resilient_fetch::policy::url::Url;
use resilient_fetch::policy::value::Value;
use resilient_fetch::policy::wait::date::parse_date;
use serde::Serialize;

#[derive(Clone, Copy)]
pub struct Round {
    id: RoundId,
    key: JobKey,
    /// The request whose answer it is waiting for.
    request: Option<AttemptId>,
}

pub fn new_client() -> Client {
    let parse_url = |text: &str, _: Option<&str>| Some(Url::from_href(text.into()));
    Client::new(
        &Value::Absent,
        Host {
            runtime: Runtime::Server,
            page_scheme: None,
            resends_unseen: false,
            parse_json,
            parse_url,
            parse_date,
        },
    )
    .unwrap()
}

/// A status or an outcome, as it arrives by way of JavaScript.
fn round_status(status: &impl Serialize) -> RoundStatus {
    value(serde_json::to_value(status).unwrap()).read().unwrap()
}

impl World {
    pub(super) fn begin(&mut self, tab: usize, job: usize, id: RoundId, plan: RoundPlan) {
        let (Job { effect, has_lookup, .. }, now) = (self.jobs[job], self.clocks());
        let mut init = serde_json::to_value(plan.overrides).unwrap();
        init["jobId"] = job.to_string().into();
        if has_lookup {
            (init["lookup"], init["settleMs"]) = ("http://origin/{jobId}".into(), SETTLE.into());
        }
        let client = &mut self.tabs[tab].client;
        let request = Request {
            mode: Mode::Send,
            method: "POST".into(),
            destination: client.locate("http://origin/", Mode::Send).unwrap(),
            headers: Headers::default(),
            layers: Value::Absent,
            init: value(init),
            effect: Value::Text(plan.overrides.effect.unwrap_or(effect).word().into()),
            parent_headers: Headers::default(),
            redirect: None,
            binds_redirects: false,
            body_fields: None,
            has_unread_body: false,
            round: Some(plan::Round { carry: plan.carry, has_gate: true, ..plan::Round::default() }),
            entropy: Entropy { id: [0; 16], seed: self.rng.u64(..), secret: 1 },
        };
        let (key, _) = client.open(request, now).unwrap();
        self.tabs[tab].rounds.insert(job, Round { id, key, request: None });
        self.handle(tab, job, Event::Start);
    }

    pub(super) fn perform_in_round(&mut self, tab: usize, job: usize, operation: Operation) {
        let Some(&round) = self.tabs[tab].rounds.get(&job) else { return };
        match operation {
            Operation::Tick => self.handle(tab, job, Event::Tick),
            Operation::Abort => self.handle(tab, job, Event::Abort),
            Operation::Gate(request, checkpoint) => {
                let gate = Step::Gate { round: round.id, request, checkpoint, is_owner_present: true };
                if !self.records_sends || self.apply(tab, job, gate) == Decision::Open {
                    self.after(1, tab, job, Operation::Depart(request));
                } else {
                    self.handle(tab, job, Event::Gated(false));
                }
            }
            Operation::Depart(request) => {
                let may_leave = self.tabs[tab].queue.depart(job, round.id, request, true);
                self.handle(tab, job, Event::Gated(may_leave));
            }
            Operation::Answer(kind, request, head) if round.request == Some(request) => {
                if let Some(head) = head.as_ref().filter(|_| kind == RequestKind::Send) {
                    self.unanswered[job] -= 1;
                    self.waits[job] = self.now + 1000 * head.headers.text("retry-after").parse().unwrap_or(0);
                }
                let news = head.map_or(News::NetworkError(Default::default()), News::Headers);
                self.handle(tab, job, Event::Request(request, news));
            }
            Operation::Answer(..) => {}
            _ => unreachable!(),
        }
    }

    fn clocks(&self) -> Now {
        Now { steady: at(self.now), wall: at(self.now) }
    }

    fn handle(&mut self, tab: usize, job: usize, event: Event) {
        let (round, now) = (self.tabs[tab].rounds[&job], self.clocks());
        let actions = self.tabs[tab].client.handle(round.key, event, now).unwrap();
        let replies: Vec<_> =
            actions.into_iter().filter_map(|action| self.carry_out(tab, job, round.id, action)).collect();
        for reply in replies {
            self.handle(tab, job, reply);
        }
    }

    /// Gives the event that follows at once, if any.
    fn carry_out(&mut self, tab: usize, job: usize, id: RoundId, action: Action) -> Option<Event> {
        match action {
            Action::Prepare(_) => {
                return Some(Event::Prepared(Some(Prepared { replayable: true, ..Prepared::default() })));
            }
            Action::Publish { status, .. } => {
                self.tell(tab, job, id, Progress::Status(round_status(&status)))
            }
            Action::Log { record, .. } => {
                let attempt = Progress::Attempt {
                    http_status: record.cause.http_status,
                    server_wait: record.server_wait,
                };
                self.tell(tab, job, id, attempt);
            }
            Action::Gate(errand, checkpoint) => {
                self.tell(tab, job, id, Progress::AtGate);
                let request = if errand == Errand::Send { RequestKind::Send } else { RequestKind::Lookup };
                self.after(1, tab, job, Operation::Gate(request, checkpoint));
            }
            Action::Send(request, _) => {
                self.early_sends += u32::from(self.now < self.waits[job]);
                self.unanswered[job] += 1;
                self.transmit(tab, job, RequestKind::Send, request);
            }
            Action::Ask(request, _) => self.transmit(tab, job, RequestKind::Lookup, request),
            Action::Abandon(request) => {
                self.tabs[tab].rounds.get_mut(&job)?.request.take_if(|awaited| *awaited == request);
            }
            Action::Rest(checkpoint, rest) => {
                self.tell(tab, job, id, Progress::Resting { checkpoint, rest });
                self.after(1, tab, job, Operation::Apply(Step::Rest(id)));
            }
            Action::Settle { outcome, carry, .. } => {
                self.tell(tab, job, id, Progress::Carry(carry.unwrap()));
                self.tell(tab, job, id, Progress::Ended(round_status(&outcome)));
                self.tabs[tab].rounds.remove(&job);
                self.after(1, tab, job, Operation::Apply(Step::End(id)));
                self.after(2, tab, job, Operation::Unlock);
            }
            Action::Wake(key) => {
                let (&woken, _) = self.tabs[tab].rounds.iter().find(|(_, round)| round.key == key)?;
                self.after(0, tab, woken, Operation::Tick);
            }
            Action::WakeAt { at, .. } if at < Instant::NEVER => {
                self.agenda.retain(|(due, _), item| {
                    *due == self.now || !matches!(item, (t, j, Operation::Tick) if (*t, *j) == (tab, job))
                });
                self.after(self.until(at), tab, job, Operation::Tick);
            }
            _ => {}
        }
        None
    }

    fn tell(&mut self, tab: usize, job: usize, id: RoundId, progress: Progress) {
        if self.tabs[tab].queue.handle(job, id, progress, at(self.now)) == Reaction::Abort {
            self.after(0, tab, job, Operation::Abort);
        }
    }

    fn transmit(&mut self, tab: usize, job: usize, kind: RequestKind, request: AttemptId) {
        self.tabs[tab].rounds.get_mut(&job).unwrap().request = Some(request);
        let latency = self.rng.u32(1..SETTLE);
        self.after(latency, tab, job, Operation::Arrive(kind, Some(request)));
    }
}
