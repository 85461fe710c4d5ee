//! Servers and traffic drawn from seeds, so that the cool-down is tuned to none of them.

use super::servers::*;
use super::trial::{Request, Trial};
use crate::common::ms;
use fastrand::Rng;
use serde_json::json;

const DRAWS: u64 = 24;

/// Evenly spread over the orders of magnitude.
fn between(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(rng.f64())
}

fn rule(rng: &mut Rng, limit: Limit) -> Rule {
    let hint = rng.choice([Hint::Bare, Hint::OneSecond, Hint::TrueWait]).unwrap();
    Rule::new(limit, rng.choice([429, 503]).unwrap(), hint)
}

/// `server` is given the rate that it should take. Traffic is from half to three times that, steady or in a rush.
fn draw(seed: u64, server: fn(&mut Rng, f64) -> Vec<Limit>) -> Trial {
    let rng = &mut Rng::with_seed(seed);
    let per_second = between(rng, 2.0, 100.0);
    let rules: Vec<Rule> = server(rng, per_second).into_iter().map(|limit| rule(rng, limit)).collect();
    let seconds = between(rng, 10.0, 60.0);
    let jobs = (per_second * between(rng, 0.5, 3.0) * seconds).min(2000.0) as usize;
    let work = ms(between(rng, 1.0, 2000.0));
    let by_id = |number| Request::get(format!("/items/{number}"));
    Trial {
        seed,
        round_trip: ms(between(rng, 5.0, 300.0)),
        work: Box::new(move || work),
        request: if rng.bool() { by_id } else { |_| Request::get("/items".into()) },
        init: json!({ "deadlineMs": between(rng, 10_000.0, 60_000.0).round() }),
        ..Trial::new(rules, jobs, if rng.u8(..4) == 0 { 1.0 } else { seconds })
    }
}

fn does_no_harm(first_seed: u64, share: f64, server: fn(&mut Rng, f64) -> Vec<Limit>) {
    let (mut done, mut done_without, mut calls, mut calls_without) = (0, 0, 0, 0);
    for seed in first_seed..first_seed + DRAWS {
        let (with, without) = (draw(seed, server).run(), draw(seed, server).unprotected().run());
        if with.done * 100 < without.done * 99 {
            println!(
                "seed {seed}: {} done of {}, and {} with no protection",
                with.done, with.jobs, without.done
            );
        }
        (done, done_without) = (done + with.done, done_without + without.done);
        (calls, calls_without) = (calls + with.calls, calls_without + without.calls);
    }
    println!("{done} done in {calls} calls, and {done_without} in {calls_without} with no protection");
    assert!(done as f64 >= share * done_without as f64);
}

fn any_bucket(rng: &mut Rng, per_second: f64) -> Limit {
    bucket(per_second, between(rng, 1.0, 3.0 * per_second).round())
}

#[test]
fn random_shedding() {
    does_no_harm(0, 0.99, |rng, _| vec![noise(between(rng, 0.02, 0.5), rng.u64(..))]);
}

#[test]
fn buckets() {
    does_no_harm(100, 0.99, |rng, per_second| vec![any_bucket(rng, per_second)]);
}

#[test]
fn buckets_with_noise() {
    does_no_harm(200, 0.99, |rng, per_second| {
        vec![noise(between(rng, 0.02, 0.3), rng.u64(..)), any_bucket(rng, per_second)]
    });
}

#[test]
fn fixed_windows() {
    does_no_harm(300, 0.99, |rng, per_second| {
        let seconds = between(rng, 1.0, 30.0);
        vec![fixed_window((per_second * seconds) as usize, seconds)]
    });
}

#[test]
fn sliding_windows() {
    does_no_harm(400, 0.99, |rng, per_second| {
        let seconds = between(rng, 1.0, 30.0);
        vec![sliding_window((per_second * seconds) as usize, seconds, Counts::Accepted)]
    });
}

#[test]
fn windows_that_count_refused_calls() {
    does_no_harm(500, 0.99, |rng, per_second| {
        let seconds = between(rng, 1.0, 30.0);
        vec![sliding_window((per_second * seconds) as usize, seconds, Counts::RefusedToo)]
    });
}

#[test]
fn limits_on_concurrency() {
    does_no_harm(600, 0.99, |rng, per_second| {
        let workers = between(rng, 1.0, 2.0 * per_second).round();
        vec![sliding_window(workers as usize, workers / per_second, Counts::Accepted)]
    });
}

#[test]
fn limits_that_move() {
    does_no_harm(700, 0.99, |rng, per_second| {
        let (period, factor) = (between(rng, 3.0, 20.0), between(rng, 0.2, 5.0));
        let rate = move |now: f64| per_second * if (now / period) as u32 % 2 == 1 { factor } else { 1.0 };
        vec![moving_bucket(rate, between(rng, 1.0, per_second).round())]
    });
}

#[test]
fn outages_that_end() {
    does_no_harm(800, 0.99, |rng, _| {
        let from = 8.0 * rng.f64() * rng.f64();
        vec![outage(from, from + between(rng, 0.2, 20.0))]
    });
}

#[test]
fn a_stranger_who_never_slows_down() {
    does_no_harm(900, 0.95, |rng, per_second| {
        let limit = any_bucket(rng, per_second);
        vec![shared_with_stranger(limit, per_second * between(rng, 0.2, 2.0), rng.u64(..))]
    });
}
