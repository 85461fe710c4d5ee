//! Many calls on one client: limits hold, nothing starves, and an outage is not made worse.

use crate::common::{at, ms};
use crate::world::{Call, Happening, Model, Moment, Reply, Spec, World};
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::State;
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::http::host::Runtime;
use resilient_fetch::policy::job::protocol::Purpose;
use serde_json::{Value as Json, json};
use std::time::Duration;

/// Answers by a rule of the time, and keeps count.
pub struct Origin<F> {
    rule: F,
    latency: Duration,
    pub sends: usize,
    pub done: usize,
    pub last_end: Instant,
}

impl<F: FnMut(Instant, &Call) -> Reply> Model for Origin<F> {
    fn respond(&mut self, now: Moment, call: &Call, _: Purpose, _: &Outgoing) -> (Duration, Reply) {
        self.sends += 1;
        (self.latency, (self.rule)(now.at, call))
    }

    fn ended(&mut self, call: Call) {
        self.done += usize::from(call.state() == State::Succeeded);
        self.last_end = call.ended_at;
    }
}

pub fn origin<F: FnMut(Instant, &Call) -> Reply>(latency: Duration, rule: F) -> Origin<F> {
    Origin { rule, latency, sends: 0, done: 0, last_end: Instant::ZERO }
}

fn crowd<M: Model>(options: Json, runtime: Runtime, jobs: usize, within: Duration, model: M) -> World<M> {
    let (mut world, spec) =
        (World::new(options, runtime, model, 1), Spec::get(json!({ "deadlineMs": 20_000 })));
    for number in 0..jobs {
        world.at(Instant::ZERO + within * number as u32 / jobs as u32, Happening::Call(spec.clone(), number));
    }
    world
}

fn verdict(accepted: bool) -> Reply {
    if accepted { Reply::status(200) } else { Reply::of(429, json!({ "retry-after": "1" })) }
}

fn token_bucket(per_second: f64, burst: f64) -> impl FnMut(Instant, &Call) -> Reply {
    let (mut tokens, mut updated_at) = (burst, Instant::ZERO);
    move |now, _| {
        (tokens, updated_at) = (burst.min(tokens + now.since(updated_at).as_secs_f64() * per_second), now);
        let accepted = tokens >= 1.0;
        tokens -= f64::from(u8::from(accepted));
        verdict(accepted)
    }
}

#[test]
fn an_outage_costs_about_one_call_a_job() {
    for within in [ms(0), ms(4000)] {
        let mut world =
            crowd(json!({}), Runtime::Server, 1000, within, origin(ms(5), |_, _| Reply::status(503)));
        world.finish();
        assert!(world.model.sends <= if within.is_zero() { 1250 } else { 1100 }, "{}", world.model.sends);
    }
}

#[test]
fn one_failure_in_ten_is_retried_through() {
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let flaky = origin(ms(5), move |_, _| Reply::status(if rng.u8(..10) == 0 { 500 } else { 200 }));
        let mut world = crowd(json!({}), Runtime::Server, 1000, ms(4000), flaky);
        world.finish();
        assert!(world.model.done >= 997, "seed {seed}: {}", world.model.done);
    }
}

#[test]
fn the_pace_is_learned_at_any_limit_and_latency() {
    for limit in [2, 10, 50, 200, 1000] {
        for (latency, runtime) in [
            (ms(2), Runtime::Server),
            (ms(50), Runtime::Server),
            (ms(300), Runtime::Server),
            (ms(20), Runtime::Workers),
        ] {
            let (jobs, rule) = (limit * 10, token_bucket(limit as f64, limit as f64));
            let mut world = crowd(json!({}), runtime, jobs, ms(1000), origin(latency, rule));
            world.finish();
            let Origin { sends, done, last_end, .. } = world.model;
            let summary =
                format!("{limit}/s at {latency:?}: {done} of {jobs} done with {sends} calls by {last_end:?}");
            assert!(done * 1000 >= jobs * 999, "{summary}");
            // A limit below the first guess is overshot once.
            assert!(sends * 10 <= jobs * if limit < 10 { 25 } else { 16 }, "{summary}");
        }
    }
}

#[test]
fn the_pace_is_learned_from_a_fixed_window_and_from_a_small_burst() {
    let mut counts = [0; 30];
    let window = move |now: Instant, _: &Call| {
        let count = &mut counts[now.since(Instant::ZERO).as_secs() as usize];
        *count += 1;
        verdict(*count <= 50)
    };
    let mut world = crowd(json!({}), Runtime::Server, 500, ms(1000), origin(ms(20), window));
    world.finish();
    assert_eq!(world.model.done, 500);
    let mut world = crowd(json!({}), Runtime::Server, 300, ms(1000), origin(ms(20), token_bucket(50.0, 5.0)));
    world.finish();
    assert_eq!(world.model.done, 300);
}

#[test]
fn slots_and_the_rate_hold_and_calls_go_in_order() {
    for (runtime, overtaking) in [(Runtime::Server, 0), (Runtime::Workers, 10)] {
        let mut sends = Vec::new();
        let recorder = origin(ms(100), |now, call| {
            sends.push((now, call.number));
            Reply::status(200)
        });
        let options = json!({ "maxConcurrent": 5, "rateLimit": { "perSecond": 40, "burst": 10 } });
        let mut world = crowd(options, runtime, 500, ms(50), recorder);
        world.finish();
        assert_eq!(world.model.done, 500);
        assert!(sends.windows(6).all(|six| six[5].0.since(six[0].0) >= ms(100)), "more than 5 at once");
        assert!(sends.windows(52).all(|run| run[51].0.since(run[0].0) >= ms(1000)), "over the rate");
        assert!(sends.iter().enumerate().all(|(place, (_, number))| place.abs_diff(*number) <= overtaking));
    }
}

#[test]
fn on_workers_vanished_calls_give_back_their_slots_and_places() {
    let mut world = crowd(
        json!({ "maxConcurrent": 1 }),
        Runtime::Workers,
        50,
        ms(50),
        origin(ms(100), |_, _| Reply::status(200)),
    );
    world.at(at(60), Happening::Vanish);
    world.finish();
    assert_eq!((world.vanished, world.model.done), (8, 42));
    assert!(world.model.last_end < at(5000 + 42 * 110));
    world.at(at(120_000), Happening::Call(Spec::get(json!({})), 1));
    world.finish();
    assert!(world.client.is_idle());
}
