//! A stream of jobs against a server, and what came of it.

use super::servers::Rule;
use crate::common::{ms, value};
use crate::world::{Call, HOME, Happening, Model, Moment, Reply, Spec, World};
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::State;
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::call::plan::Mode;
use resilient_fetch::policy::http::headers::Headers;
use resilient_fetch::policy::http::host::Runtime;
use resilient_fetch::policy::job::protocol::Purpose;
use serde_json::{Value as Json, json};
use std::rc::Rc;
use std::time::Duration;

pub struct Trial {
    pub rules: Vec<Rule>,
    /// The calls that the rules are for.
    pub covers: fn(&Call) -> bool,
    pub round_trip: Duration,
    /// How much longer an accepted call takes.
    pub work: Box<dyn FnMut() -> Duration>,
    pub jobs: usize,
    /// They start at random within this many seconds.
    pub seconds: f64,
    pub request: fn(usize) -> Request,
    pub init: Json,
    pub options: Json,
    pub runtime: Runtime,
    pub seed: u64,
}

pub struct Request {
    pub method: &'static str,
    pub path: String,
    pub body: &'static str,
}

impl Request {
    pub fn get(path: String) -> Request {
        Request { method: "GET", path, body: "" }
    }
}

#[derive(Debug, Default)]
pub struct Score {
    pub jobs: usize,
    pub done: usize,
    pub unknown: usize,
    pub calls: usize,
    /// The longest that a job took which the rules are not for.
    pub longest_bystander: Duration,
}

impl Score {
    pub fn calls_a_job(&self) -> f64 {
        self.calls as f64 / self.jobs as f64
    }
}

pub fn seconds(at: Instant) -> f64 {
    at.since(Instant::ZERO).as_secs_f64()
}

impl Trial {
    pub fn new(rules: impl Into<Vec<Rule>>, jobs: usize, seconds: f64) -> Trial {
        Trial {
            rules: rules.into(),
            covers: |_| true,
            round_trip: ms(40),
            work: Box::new(|| Duration::ZERO),
            jobs,
            seconds,
            request: |_| Request::get("/items".into()),
            init: json!({}),
            options: json!({}),
            runtime: Runtime::Server,
            seed: 1,
        }
    }

    pub fn unprotected(self) -> Trial {
        Trial { options: json!({ "cooldown": false, "retryBudget": false }), ..self }
    }

    pub fn run(self) -> Score {
        let Trial { jobs, seconds, request, seed, .. } = self;
        let (options, runtime, init) = (self.options.clone(), self.runtime.clone(), value(self.init.clone()));
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut world = World::new(options, runtime, (self, Score { jobs, ..Score::default() }), seed);
        for number in 0..jobs {
            let Request { method, path, body } = request(number);
            let spec = Spec {
                mode: Mode::Send,
                method,
                url: format!("{HOME}{path}"),
                headers: Headers::default(),
                body,
                init: init.clone(),
                parent_headers: Headers::default(),
                redirect: None,
                binds_redirects: false,
                round: None,
            };
            world
                .at(Instant::ZERO + ms(1000.0 * seconds * rng.f64()), Happening::Call(Rc::new(spec), number));
        }
        world.finish();
        world.model.1
    }
}

impl Model for (Trial, Score) {
    fn respond(&mut self, now: Moment, call: &Call, _: Purpose, _: &Outgoing) -> (Duration, Reply) {
        let (trial, score) = self;
        score.calls += 1;
        if let Some(earlier) = call.sends().last()
            && let Some(wait) = earlier.answer().and_then(|answer| answer.head.headers.get("retry-after"))
        {
            let allowed_at = earlier.replies_at + Duration::from_secs(wait.parse().unwrap());
            assert!(now.at >= allowed_at, "a job was retried before its own wait was over");
        }
        let rules = trial.rules.iter_mut().filter(|_| (trial.covers)(call));
        match rules.filter_map(|rule| rule.refusal(seconds(now.at))).next() {
            Some(refusal) => (trial.round_trip, refusal),
            None => (trial.round_trip + (trial.work)(), Reply::status(200)),
        }
    }

    fn ended(&mut self, call: Call) {
        let (trial, score) = self;
        score.done += usize::from(call.state() == State::Succeeded);
        score.unknown += usize::from(call.state() == State::Unknown);
        if !(trial.covers)(&call) {
            score.longest_bystander = score.longest_bystander.max(call.ended_at.since(call.started_at));
        }
    }
}
