//! Random fault schedules against a server that keeps a ledger, checked against the five promises.

use crate::common::value;
use crate::world::{Call, Ending, Happening, Model, Reply, Spec, World};
use fastrand::Rng;
use resilient_fetch::policy::classify::Head;
use resilient_fetch::policy::plan::Mode;
use resilient_fetch::policy::status::Record;
use resilient_fetch::policy::value::Value;
use resilient_fetch::policy::vocabulary::{Effect, State};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// The server applies a request within this time of its being sent, if at all.
const SETTLE_MS: f64 = 3000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Promise {
    OneDeadline,
    NoBlindRepeat,
    NoFalseVerdict,
    NeverEarlyOrMultiplied,
    CauseSurvives,
}

/// A rule broken on purpose, to show that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sabotage {
    TimersRunLate,
    AbsentIsBelievedAtOnce,
    ServerErrorsAreRefusals,
    WaitsAreIgnored,
    RequestIdsAreLost,
}

struct Ledger {
    rng: Rng,
    effect: Effect,
    deadline: f64,
    max_attempts: usize,
    sabotage: Option<Sabotage>,
    /// When each copy of the write is applied, which may be in the future.
    commits: Vec<f64>,
    /// For each call, when the server's last wait ends.
    waits: BTreeMap<usize, f64>,
    broken: BTreeSet<Promise>,
    states: Vec<State>,
}

impl Ledger {
    fn check(&mut self, holds: bool, promise: Promise) {
        if !holds {
            self.broken.insert(promise);
        }
    }

    fn commit(&mut self, at: f64) {
        match self.commits.first_mut() {
            Some(first) if self.effect == Effect::Idempotent => *first = first.min(at),
            _ => self.commits.push(at),
        }
    }

    fn is_applied(&self, now: f64) -> bool {
        self.commits.iter().any(|at| *at <= now)
    }

    fn answer(&mut self, status: u16, mut headers: serde_json::Value, redirected: bool) -> Reply {
        headers["x-request-id"] = json!(format!("r{}", self.rng.u16(..)));
        let ending = *self
            .rng
            .choice(&[Ending::Whole, Ending::Whole, Ending::Whole, Ending::Cut, Ending::Stall])
            .unwrap();
        let json = value(if status >= 400 {
            json!({ "error": { "code": format!("e{status}") } })
        } else {
            json!({})
        });
        Reply::Answer {
            head: Head { status, redirected, has_body: true, headers: value(headers) },
            json,
            ending,
        }
    }
}

impl Model for Ledger {
    fn send(&mut self, now: f64, call: &Call) -> (f64, Reply) {
        self.check(self.effect != Effect::Write || self.commits.is_empty(), Promise::NoBlindRepeat);
        let is_due = self.waits.get(&call.number).is_none_or(|until| now >= *until);
        self.check(is_due && call.sends.len() < self.max_attempts, Promise::NeverEarlyOrMultiplied);

        let late = now + self.rng.f64() * SETTLE_MS;
        let wait = json!({ "retry-after": self.rng.choice(["1", "2.5", "40"]) });
        let maybe = self.rng.choice([None, Some(now), Some(late)]).unwrap();
        let status = self.rng.choice([500, 502, 503, 504]).unwrap();
        let (commit, reply) = match self.rng.u8(..15) {
            0 | 1 => (Some(now), self.answer(201, json!({}), false)),
            2 => (Some(late), self.answer(202, json!({}), false)),
            3 => (maybe, Reply::Error("ECONNRESET")),
            4 => (maybe, Reply::Silence),
            5 => (maybe, self.answer(status, json!({}), false)),
            6 => (maybe, self.answer(504, wait, false)),
            7 => (None, self.answer(429, wait, false)),
            8 => (None, self.answer(503, wait, false)),
            9 => (None, self.answer(status - 100, json!({}), false)),
            // Saved, redirected, and then the second request goes wrong.
            10 if call.number.is_multiple_of(2) => (maybe, Reply::Error("ECONNREFUSED")),
            10 => (None, Reply::Error("ECONNREFUSED")),
            11 => (maybe, self.answer(429, json!({}), true)),
            12 if self.effect.changes_state() => {
                (maybe, self.answer(200, json!({ "content-type": "text/html" }), true))
            }
            13 if !self.commits.is_empty() => (None, self.answer(409, json!({}), false)),
            _ => (maybe, self.answer(502, json!({ "x-job-state": "unknown" }), false)),
        };
        commit.inspect(|at| self.commit(*at));
        (self.rng.f64() * 400.0, reply)
    }

    fn look_up(&mut self, now: f64) -> (f64, Reply) {
        let reply = match self.rng.u8(..10) {
            0 => Reply::Error(""),
            1 => Reply::Silence,
            2 => Reply::status(500),
            3 => Reply::of(200, json!({ "content-type": "text/html" })),
            _ if self.is_applied(now) => Reply::status(200),
            4 if self.commits.is_empty() => Reply::of(200, json!({ "x-job-state": "failed" })),
            5 if !self.commits.is_empty() => Reply::status(202),
            _ => Reply::status(404),
        };
        (self.rng.f64() * 2000.0, reply)
    }

    fn classify(&self, call: &Call) -> Value {
        let is_server_error = matches!(&call.reply, Reply::Answer { head, .. } if head.status >= 500);
        let misjudges = is_server_error && self.sabotage == Some(Sabotage::ServerErrorsAreRefusals);
        value(if misjudges { json!({ "applied": false, "retry": false }) } else { json!(null) })
    }

    fn arrived(&mut self, now: f64, call: &Call, head: &mut Head) {
        if let Ok(seconds) = head.headers.text_of("retry-after").parse::<f64>() {
            self.waits.insert(call.number, now + seconds * 1000.0);
        }
        let hidden = match self.sabotage {
            Some(Sabotage::WaitsAreIgnored) => "retry-after",
            Some(Sabotage::RequestIdsAreLost) => "x-request-id",
            _ => return,
        };
        head.headers =
            Value::Map(head.headers.entries().iter().filter(|(name, _)| name != hidden).cloned().collect());
    }

    fn logged(&mut self, call: &Call, record: &Record) {
        if let Reply::Answer { head, json, .. } = &call.reply {
            let cause = &record.cause;
            let has_code = !call.saw_whole_body
                || cause.provider_code.as_deref() == json.get("error").get("code").text();
            let has_id = cause.request_id.as_deref() == head.headers.get("x-request-id").text();
            self.check(cause.http_status == Some(head.status) && has_id && has_code, Promise::CauseSurvives);
        }
    }

    fn ended(&mut self, now: f64, call: &Call) {
        let status = &call.outcome.as_ref().unwrap().status;
        self.states.push(status.state);
        self.check(now <= call.started_at + self.deadline, Promise::OneDeadline);
        let is_true = match (status.state, self.effect.changes_state()) {
            (State::Succeeded, true) => self.is_applied(now),
            (State::Failed | State::Cancelled, true) => self.commits.is_empty(),
            (State::Succeeded, false) => call.saw_whole_body,
            (State::Unknown, false) => false,
            _ => true,
        };
        self.check(is_true, Promise::NoFalseVerdict);
        self.check(call.records.len() == call.sends.len(), Promise::CauseSurvives);
        if let (Some(last), State::Failed | State::Unknown) = (call.records.last(), status.state) {
            let (told, logged) = (&status.cause, &last.cause);
            let same = (told.http_status, &told.request_id, &told.provider_code)
                == (logged.http_status, &logged.request_id, &logged.provider_code);
            self.check(same, Promise::CauseSurvives);
        }
    }

    fn timer_lateness(&self) -> f64 {
        if self.sabotage == Some(Sabotage::TimersRunLate) { 50.0 } else { 0.0 }
    }
}

fn run_schedule(seed: u64, sabotage: Option<Sabotage>) -> Ledger {
    let mut rng = Rng::with_seed(seed);
    let effect = *rng
        .choice(&[Effect::Read, Effect::Generate, Effect::Idempotent, Effect::Write, Effect::Write])
        .unwrap();
    let deadline = rng.choice([300.0, 5000.0, 20_000.0, 60_000.0]).unwrap();
    let (own_attempts, parent_retries) = (rng.usize(1..7), rng.u8(..8) == 0);
    let settle = if sabotage == Some(Sabotage::AbsentIsBelievedAtOnce) { 0.0 } else { SETTLE_MS };
    let init = json!({
        "jobId": "action",
        "effect": effect.word(),
        "deadlineMs": deadline,
        "maxAttempts": own_attempts,
        "attemptTimeoutMs": rng.bool().then_some(1000),
        "lookup": (effect.changes_state() && rng.bool()).then_some("/{jobId}"),
        "settleMs": rng.bool().then_some(settle),
        "classify": (sabotage == Some(Sabotage::ServerErrorsAreRefusals)).then_some("fn"),
        "backoff": { "baseMs": rng.choice([0, 100, 1000]), "jitter": rng.choice(["none", "equal", "full", "decorrelated"]) },
    });
    let options = json!({ "cooldown": rng.bool(), "maxConcurrent": 1, "breaker": rng.bool().then_some(json!({ "failures": 2, "openMs": 2000 })) });
    let ledger = Ledger {
        rng: rng.fork(),
        effect,
        deadline,
        max_attempts: if parent_retries { 1 } else { own_attempts },
        sabotage,
        commits: Vec::new(),
        waits: BTreeMap::new(),
        broken: BTreeSet::new(),
        states: Vec::new(),
    };
    let mut world = World::new(options, rng.u8(..5) == 0, ledger, seed);
    let aborts = rng.u8(..3) == 0;
    for number in 0..rng.usize(1..4) {
        // A caller of `fetch` learns of its own abort in mid-body from the read, not from the outcome.
        let may_fetch = effect.changes_state() || !aborts;
        let spec = Spec {
            mode: if may_fetch && rng.bool() { Mode::Fetch } else { Mode::Send },
            method: "POST",
            init: value(init.clone()),
            parent_headers: value(json!({ "x-max-attempts": parent_retries.then_some("4") })),
            follows_redirects: number.is_multiple_of(2),
        };
        let spread = rng.choice([100.0, 5000.0, 90_000.0]).unwrap();
        world.at(rng.f64() * spread, Happening::Call(Rc::new(spec), number));
    }
    if aborts {
        world.at(rng.f64() * 4000.0, Happening::Abort);
    }
    if rng.u8(..4) == 0 {
        world.at(rng.f64() * 6000.0, Happening::ClockJump(rng.choice([-3.6e6, 1500.0, 3.6e6]).unwrap()));
    }
    world.finish();
    world.model
}

#[test]
fn the_five_promises_hold_in_100_000_fault_schedules() {
    let mut counts = [0; State::ALL.len()];
    for seed in 0..100_000 {
        let ledger = run_schedule(seed, None);
        assert!(
            ledger.broken.is_empty(),
            "seed {seed} broke {:?}: {:?} {:?}",
            ledger.broken,
            ledger.effect,
            ledger.states
        );
        ledger.states.iter().for_each(|state| counts[*state as usize] += 1);
    }
    // A client that always said `unknown` would keep every promise.
    assert!(counts.iter().all(|count| *count > 1000), "{counts:?}");
}

#[test]
fn each_deliberately_broken_rule_is_caught() {
    for (sabotage, promise) in [
        (Sabotage::TimersRunLate, Promise::OneDeadline),
        (Sabotage::AbsentIsBelievedAtOnce, Promise::NoBlindRepeat),
        (Sabotage::ServerErrorsAreRefusals, Promise::NoFalseVerdict),
        (Sabotage::WaitsAreIgnored, Promise::NeverEarlyOrMultiplied),
        (Sabotage::RequestIdsAreLost, Promise::CauseSurvives),
    ] {
        assert!(
            (0..5000).any(|seed| run_schedule(seed, Some(sabotage)).broken.contains(&promise)),
            "{sabotage:?}"
        );
    }
}
