//! A batch of prompts against a provider, and what came of it.

use super::providers::{Gemini, Provider, Usage, is_taken};
use crate::common::{at, ms, value};
use crate::world::{Call, HOME, Happening, Model, Moment, Reply, Spec, World};
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::{Reason, State};
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::http::host::Runtime;
use resilient_fetch::policy::job::protocol::Purpose;
use resilient_fetch::policy::limits::fleet_link::{Grant, Question};
use resilient_fetch::policy::server::fleet::{Coordinator, Limits};
use serde_json::{Value as Json, json};
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(300);

pub fn between(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low + (high - low) * rng.f64()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Short,
    Long,
    /// It goes to a model that refuses everything.
    NoQuota,
    TooLarge,
}

#[derive(Clone, Copy)]
pub struct Prompt {
    pub kind: Kind,
    pub usage: Usage,
    /// The driver's count of its input.
    pub estimate: f64,
    pub cost: Option<f64>,
    /// In seconds, where there is no pool.
    pub starts_at: f64,
}

impl Prompt {
    /// One in ten is long, at random.
    pub fn draw(rng: &mut Rng) -> Prompt {
        let (kind, input) = if rng.u8(..10) == 0 {
            (Kind::Long, 3000.0)
        } else {
            (Kind::Short, between(rng, 100.0, 300.0).round())
        };
        let usage = Usage {
            input,
            max_tokens: 100.0,
            output: between(rng, 20.0, 100.0),
            takes: between(rng, 0.3, 0.8),
        };
        Prompt { kind, usage, estimate: input * between(rng, 0.9, 1.1) + 20.0, cost: None, starts_at: 0.0 }
    }
}

pub struct Batch {
    /// One for each endpoint.
    pub providers: Vec<Box<dyn Provider>>,
    pub prompts: Vec<Prompt>,
    /// Each takes the next prompt.
    pub workers: Option<usize>,
    pub options: Json,
    pub runtime: Runtime,
    /// They are given the prompts in turn.
    pub clients: usize,
    pub fleet: Limits,
}

#[derive(Debug, Default)]
pub struct Score {
    /// Of the jobs that could be done.
    pub lost: usize,
    pub calls_a_job: f64,
    pub share_used: f64,
    pub slowest_long: Duration,
    pub slowest: Duration,
    /// The longest that a job waited for its first call.
    pub most_added: Duration,
}

struct Run {
    batch: Batch,
    coordinator: Coordinator,
    rng: Rng,
    score: Score,
    calls: usize,
    ended: usize,
}

impl Batch {
    pub fn new(provider: impl Provider + 'static, prompts: Vec<Prompt>) -> Batch {
        let providers: Vec<Box<dyn Provider>> = vec![Box::new(provider)];
        let (options, runtime) = (json!({}), Runtime::Server);
        Batch { providers, prompts, workers: Some(30), options, runtime, clients: 1, fleet: Limits::DEFAULT }
    }

    /// Ten isolates, whose coordinator is given the `rateLimit`.
    pub fn in_a_fleet(self) -> Batch {
        let (fleet, options) = (Limits::read(&value(self.options)).unwrap(), json!({ "fleet": "fn" }));
        Batch { options, runtime: Runtime::Workers, clients: 10, fleet, ..self }
    }

    pub fn run(self, seed: u64) -> Score {
        let (prompts, workers) = (self.prompts.clone(), self.workers.unwrap_or(self.prompts.len()));
        let (options, runtime) = (self.options.clone(), self.runtime.clone());
        let origin = if self.providers.len() > 1 { "" } else { HOME };
        let (clients, coordinator, rng) = (self.clients as u64, Coordinator::default(), Rng::with_seed(seed));
        let run = Run { batch: self, coordinator, rng, score: Score::default(), calls: 0, ended: 0 };
        let (run, mut now) = (Rc::new(RefCell::new(run)), Instant::ZERO);
        let open = |client| World::new(options.clone(), runtime.clone(), run.clone(), seed + (client << 32));
        let mut worlds: Vec<_> = (0..clients).map(open).collect();
        for (number, prompt) in prompts.iter().enumerate() {
            while number >= workers + run.borrow().ended {
                now = step(&mut worlds).unwrap();
            }
            let model = if prompt.kind == Kind::NoQuota { "pro" } else { "flash" };
            let body =
                json!({ "model": model, "estimate": prompt.estimate, "max_tokens": prompt.usage.max_tokens });
            let spec = Spec {
                method: "POST",
                url: format!("{origin}/v1/chat"),
                body: body.to_string().leak(),
                init: value(json!({ "effect": "generate", "cost": prompt.cost })),
                ..Spec::plain()
            };
            let starts_at = at(1000.0 * prompt.starts_at).max(now);
            worlds[number % clients as usize].at(starts_at, Happening::Call(Rc::new(spec), number));
        }
        while step(&mut worlds).is_some() {}
        worlds.into_iter().for_each(|mut world| world.finish());
        let Run { batch, score, calls, .. } = Rc::into_inner(run).unwrap().into_inner();
        let share_used =
            batch.providers.iter().map(|provider| provider.share_used()).fold(f64::MAX, f64::min);
        Score { calls_a_job: calls as f64 / prompts.len() as f64, share_used, ..score }
    }
}

/// Runs whatever happens next in any of them, and gives its time.
fn step(worlds: &mut [World<Rc<RefCell<Run>>>]) -> Option<Instant> {
    let now = worlds.iter().filter_map(World::next_at).min()?;
    worlds.iter_mut().for_each(|world| world.run_until(now));
    Some(now)
}

impl Model for Rc<RefCell<Run>> {
    fn respond(&mut self, now: Moment, call: &Call, _: Purpose, request: &Outgoing) -> (Duration, Reply) {
        self.borrow_mut().respond(now, call, request)
    }

    fn ended(&mut self, call: Call) {
        self.borrow_mut().ended(call)
    }

    fn consult(&mut self, now: Moment, _: &Call, question: Question) -> Option<(Duration, Option<Grant>)> {
        let Run { coordinator, batch, rng, .. } = &mut *self.borrow_mut();
        Some((ms(between(rng, 2.0, 10.0)), Some(coordinator.ask(&question, batch.fleet, now.at))))
    }
}

impl Run {
    fn respond(&mut self, now: Moment, call: &Call, request: &Outgoing) -> (Duration, Reply) {
        self.calls += 1;
        if let Some(earlier) =
            call.sends().last().filter(|earlier| earlier.request.url.href() == request.url.href())
        {
            let stated = |name| earlier.answer()?.head.headers.get(name)?.parse::<f64>().ok();
            let wait = stated("retry-after-ms").or(stated("retry-after").map(|seconds| 1000.0 * seconds));
            assert!(now.at >= earlier.replies_at + ms(wait.unwrap_or(0.0)), "a retry was early");
        }
        let (prompt, seconds) = (self.batch.prompts[call.number], now.at.since(Instant::ZERO).as_secs_f64());
        let provider = &mut self.batch.providers[usize::from(request.url.origin() != HOME)];
        let reply = if prompt.kind == Kind::NoQuota {
            Gemini::refusal(seconds)
        } else {
            provider.serve(seconds, prompt.usage)
        };
        (
            ms(between(&mut self.rng, 30.0, 50.0)
                + if is_taken(&reply) { 1000.0 * prompt.usage.takes } else { 0.0 }),
            reply,
        )
    }

    fn ended(&mut self, call: Call) {
        self.ended += 1;
        let (took, sends, score) =
            (call.ended_at.since(call.started_at), call.sends().count(), &mut self.score);
        assert!(took <= DEADLINE && sends <= 4);
        let (kind, reason) =
            (self.batch.prompts[call.number].kind, call.outcome.as_ref().unwrap().status.cause.reason);
        match kind {
            Kind::NoQuota => assert_eq!((call.state(), reason), (State::Failed, Some(Reason::RateLimited))),
            Kind::TooLarge => {
                assert_eq!((reason, sends), (Some(Reason::TooLarge), 0));
                assert!(took <= if self.batch.clients > 1 { ms(10) } else { Duration::ZERO });
            }
            Kind::Short | Kind::Long => score.lost += usize::from(call.state() != State::Succeeded),
        }
        score.slowest = score.slowest.max(took);
        if kind == Kind::Long {
            score.slowest_long = score.slowest_long.max(took);
        }
        if let Some(first) = call.sends().next() {
            score.most_added = score.most_added.max(first.sent.at.since(call.started_at));
        }
    }
}
