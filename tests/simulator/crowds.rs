//! Many calls on one client: limits hold, nothing starves, and an outage is not made worse.

use crate::world::{Call, Happening, Model, Reply, Spec, World};
use resilient_fetch::policy::vocabulary::State;
use serde_json::{Value as Json, json};

/// Answers by a rule of the time, and keeps count.
pub struct Origin<F> {
    rule: F,
    latency: f64,
    pub sends: usize,
    pub done: usize,
    pub last_end: f64,
}

impl<F: FnMut(f64, &Call) -> Reply> Model for Origin<F> {
    fn send(&mut self, now: f64, call: &Call) -> (f64, Reply) {
        self.sends += 1;
        (self.latency, (self.rule)(now, call))
    }

    fn ended(&mut self, now: f64, call: &Call) {
        self.done += usize::from(call.outcome.as_ref().unwrap().status.state == State::Succeeded);
        self.last_end = now;
    }
}

pub fn origin<F: FnMut(f64, &Call) -> Reply>(latency: f64, rule: F) -> Origin<F> {
    Origin { rule, latency, sends: 0, done: 0, last_end: 0.0 }
}

fn crowd<M: Model>(options: Json, is_workers: bool, jobs: usize, within: f64, model: M) -> World<M> {
    let (mut world, spec) =
        (World::new(options, is_workers, model, 1), Spec::get(json!({ "deadlineMs": 20_000 })));
    for number in 0..jobs {
        world.at(number as f64 * within / jobs as f64, Happening::Call(spec.clone(), number));
    }
    world
}

fn verdict(accepted: bool) -> Reply {
    if accepted { Reply::status(200) } else { Reply::of(429, json!({ "retry-after": "1" })) }
}

fn token_bucket(per_second: f64, burst: f64) -> impl FnMut(f64, &Call) -> Reply {
    let (mut tokens, mut updated_at) = (burst, 0.0);
    move |now, _| {
        (tokens, updated_at) = (burst.min(tokens + (now - updated_at) * per_second / 1000.0), now);
        let accepted = tokens >= 1.0;
        tokens -= f64::from(u8::from(accepted));
        verdict(accepted)
    }
}

#[test]
fn an_outage_costs_about_one_call_a_job() {
    for within in [0.0, 4000.0] {
        let mut world = crowd(json!({}), false, 1000, within, origin(5.0, |_, _| Reply::status(503)));
        world.finish();
        assert!(world.model.sends <= if within > 0.0 { 1100 } else { 1250 }, "{}", world.model.sends);
    }
}

#[test]
fn one_failure_in_ten_is_retried_through() {
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let flaky = origin(5.0, move |_, _| Reply::status(if rng.u8(..10) == 0 { 500 } else { 200 }));
        let mut world = crowd(json!({}), false, 1000, 4000.0, flaky);
        world.finish();
        assert!(world.model.done >= 997, "seed {seed}: {}", world.model.done);
    }
}

#[test]
fn the_pace_is_learned_at_any_limit_and_latency() {
    for limit in [2, 10, 50, 200, 1000] {
        for (latency, is_workers) in [(2.0, false), (50.0, false), (300.0, false), (20.0, true)] {
            let (jobs, rule) = (limit * 10, token_bucket(limit as f64, limit as f64));
            let mut world = crowd(json!({}), is_workers, jobs, 1000.0, origin(latency, rule));
            world.finish();
            let Origin { sends, done, last_end, .. } = world.model;
            let summary = format!(
                "{limit}/s at {latency} ms: {done} of {jobs} done with {sends} calls in {last_end} ms"
            );
            // A limit below the first guess is overshot once.
            assert!(done == jobs && sends * 10 <= jobs * if limit < 10 { 20 } else { 16 }, "{summary}");
        }
    }
}

#[test]
fn the_pace_is_learned_from_a_fixed_window_and_from_a_small_burst() {
    let mut counts = [0; 30];
    let window = move |now: f64, _: &Call| {
        counts[now as usize / 1000] += 1;
        verdict(counts[now as usize / 1000] <= 50)
    };
    let mut world = crowd(json!({}), false, 500, 1000.0, origin(20.0, window));
    world.finish();
    assert_eq!(world.model.done, 500);
    let mut world = crowd(json!({}), false, 300, 1000.0, origin(20.0, token_bucket(50.0, 5.0)));
    world.finish();
    assert_eq!(world.model.done, 300);
}

#[test]
fn slots_and_the_rate_hold_and_calls_go_in_order() {
    for is_workers in [false, true] {
        let mut sends = Vec::new();
        let recorder = origin(100.0, |now, call| {
            sends.push((now, call.number));
            Reply::status(200)
        });
        let options = json!({ "maxConcurrent": 5, "rateLimit": { "perSecond": 40, "burst": 10 } });
        let mut world = crowd(options, is_workers, 500, 50.0, recorder);
        world.finish();
        assert_eq!(world.model.done, 500);
        assert!(sends.windows(6).all(|six| six[5].0 - six[0].0 > 99.999), "more than 5 at once");
        assert!(sends.windows(52).all(|run| run[51].0 - run[0].0 >= 1000.0), "over the rate");
        let overtaking = if is_workers { 10 } else { 0 };
        assert!(sends.iter().enumerate().all(|(place, (_, number))| place.abs_diff(*number) <= overtaking));
    }
}

#[test]
fn on_workers_vanished_calls_give_back_their_slots_and_places() {
    let mut world =
        crowd(json!({ "maxConcurrent": 1 }), true, 50, 50.0, origin(100.0, |_, _| Reply::status(200)));
    world.at(60.0, Happening::Vanish);
    world.finish();
    assert_eq!((world.vanished, world.model.done), (8, 42));
    assert!(world.model.last_end < 5000.0 + 42.0 * 110.0);
    world.at(120_000.0, Happening::Call(Spec::get(json!({})), 1));
    world.finish();
    assert_eq!((world.client.live_jobs(), world.client.slots_in_use, world.client.waiting), (0, 0, 0));
}
