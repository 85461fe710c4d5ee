//! Servers that once made protection worse than none, each with the figures that it must meet.

use super::servers::Hint::{Bare, OneSecond, TrueWait};
use super::servers::{Rule, bucket, fixed_window, nginx, noise, outage, stray};
use super::trial::{Request, Score, Trial};
use crate::common::ms;
use resilient_fetch::policy::http::host::Runtime;
use serde_json::json;

/// On each of several seeds, and on Workers too.
fn scores(trial: impl Fn(u64) -> Trial) -> impl Iterator<Item = Score> {
    (0..6).map(move |seed| {
        let runtime = if seed == 0 { Runtime::Workers } else { Runtime::Server };
        let score = Trial { seed, runtime, ..trial(seed) }.run();
        println!("{score:?} {:.2}", score.calls_a_job());
        score
    })
}

/// `done` is a share of `possible`, the most that any client could finish.
fn meets(trial: impl Fn(u64) -> Trial, possible: usize, done: f64, calls_a_job: f64) {
    for score in scores(trial).collect::<Vec<_>>() {
        assert!(score.done as f64 >= done * possible as f64, "too few done: {score:?}");
        assert!(score.calls_a_job() <= calls_a_job, "too many calls: {score:?}");
    }
}

fn by_id(number: usize) -> Request {
    Request::get(format!("/items/{number}"))
}

#[test]
fn one_call_in_twenty_is_shed() {
    meets(|seed| Trial::new([Rule::new(noise(0.05, !seed), 503, OneSecond)], 9000, 180.0), 9000, 0.995, 1.1);
}

#[test]
fn one_call_in_four_is_shed() {
    meets(|seed| Trial::new([Rule::new(noise(0.25, !seed), 503, OneSecond)], 1800, 90.0), 1800, 0.98, 1.45);
}

#[test]
fn one_call_in_three_gets_a_bare_500() {
    meets(|seed| Trial::new([Rule::new(noise(1.0 / 3.0, !seed), 500, Bare)], 1200, 60.0), 1200, 0.97, 1.6);
}

#[test]
fn one_answer_asks_for_an_hour() {
    for from in [0.0, 20.0] {
        meets(|_| Trial::new([Rule::new(stray(from, 3600.0), 429, TrueWait)], 100, 200.0), 100, 0.98, 1.05);
    }
}

#[test]
fn a_crowd_meets_a_bucket() {
    meets(|_| Trial::new([Rule::new(bucket(50.0, 50.0), 429, OneSecond)], 500, 1.0), 500, 0.99, 1.25);
}

#[test]
fn twice_what_a_bucket_takes_goes_on_coming() {
    let trial = |_| Trial {
        init: json!({ "deadlineMs": 15_000 }),
        ..Trial::new([Rule::new(bucket(10.0, 10.0), 429, OneSecond)], 1800, 90.0)
    };
    meets(trial, 10 + 10 * 105, 0.9, 1.3);
}

#[test]
fn a_bucket_with_noise() {
    let rules = |seed: u64| {
        [Rule::new(noise(0.1, !seed), 503, OneSecond), Rule::new(bucket(20.0, 20.0), 429, OneSecond)]
    };
    meets(|seed| Trial::new(rules(seed), 800, 20.0), 800, 0.95, 1.7);
}

#[test]
fn a_slow_nginx_with_a_bare_429() {
    meets(|_| Trial::new([Rule::new(nginx(2.0, 6.0), 429, Bare)], 50, 0.0), 50, 0.94, 2.8);
}

#[test]
fn nginx_with_no_burst_and_a_bare_503() {
    meets(|_| Trial::new([Rule::new(nginx(10.0, 0.0), 503, Bare)], 300, 15.0), 300, 0.9, 2.0);
}

#[test]
fn a_long_fixed_window() {
    let trial = |_| Trial {
        init: json!({ "deadlineMs": 120_000 }),
        ..Trial::new([Rule::new(fixed_window(100, 30.0), 429, TrueWait)], 450, 90.0)
    };
    meets(trial, 450, 0.95, 1.5);
}

#[test]
fn a_crowd_meets_a_short_fixed_window() {
    for (calls, round_trip) in [(20, ms(5)), (30, ms(40)), (30, ms(400)), (50, ms(150))] {
        let rule = || Rule::new(fixed_window(calls, 1.0), 429, OneSecond);
        meets(|_| Trial { request: by_id, round_trip, ..Trial::new([rule()], 200, 0.0) }, 200, 1.0, 3.0);
    }
}

#[test]
fn a_limit_on_one_model_or_resource_holds_no_other() {
    let by_model = |number| Request {
        method: "POST",
        path: "/chat".into(),
        body: if number % 2 == 0 { r#"{"model":"large"}"# } else { r#"{"model":"small"}"# },
    };
    for request in [by_model, |number| by_id(number % 2)] {
        let trial = |_| Trial {
            request,
            covers: |call| call.number % 2 == 0,
            init: json!({ "effect": "read" }),
            ..Trial::new([Rule::new(bucket(2.0, 2.0), 429, OneSecond)], 800, 20.0)
        };
        scores(trial).for_each(|score| assert_eq!(score.longest_bystander, ms(40)));
    }
}

#[test]
fn one_limited_path_among_forty_free_ones() {
    for (hint, done) in [(TrueWait, 1.0), (OneSecond, 0.99), (Bare, 0.99)] {
        let trial = |_| Trial {
            request: |number| Request {
                method: "POST",
                ..by_id(if number % 2 == 0 { 0 } else { 1 + number / 2 % 40 })
            },
            covers: |call| call.number % 2 == 0,
            ..Trial::new([Rule::new(fixed_window(15, 5.0), 429, hint)], 600, 60.0)
        };
        meets(trial, 600, done, 1.4);
    }
}

#[test]
fn one_bucket_over_many_paths() {
    let by_name = |number: usize| {
        Request::get(number.to_string().bytes().map(|digit| format!("/{}", char::from(digit + 49))).collect())
    };
    for request in [by_id, by_name] {
        let rule = || Rule::new(bucket(20.0, 20.0), 429, OneSecond);
        meets(|_| Trial { request, ..Trial::new([rule()], 600, 10.0) }, 600, 0.97, 1.25);
    }
}

#[test]
fn an_outage_on_paths_that_each_hold_an_id() {
    let rule = || Rule::new(outage(0.0, f64::INFINITY), 503, OneSecond);
    meets(|_| Trial { request: by_id, ..Trial::new([rule()], 500, 10.0) }, 0, 1.0, 1.25);
}

#[test]
fn each_job_is_refused_once() {
    for (seconds, options) in [(0.0, json!({})), (0.0, json!({ "maxConcurrent": 20 })), (20.0, json!({}))] {
        let trial = |_| Trial {
            covers: |call| call.requests.is_empty(),
            options: options.clone(),
            request: by_id,
            ..Trial::new([Rule::new(outage(0.0, f64::INFINITY), 429, Bare)], 600, seconds)
        };
        meets(trial, 600, 1.0, 2.0);
    }
}

#[test]
fn a_blip_in_heavy_traffic() {
    meets(|_| Trial::new([Rule::new(outage(5.0, 7.0), 503, Bare)], 1000, 10.0), 1000, 0.99, 1.35);
}

#[test]
fn a_blip_under_a_page_of_calls() {
    for request in [|_| by_id(0), by_id] {
        meets(
            |_| Trial { request, ..Trial::new([Rule::new(outage(0.0, 3.0), 500, Bare)], 12, 0.0) },
            12,
            1.0,
            4.0,
        );
    }
}

#[test]
fn writes_that_cannot_finish_stay_unsent() {
    for spread in [0.0, 400.0] {
        let trial = |seed| {
            let mut rng = fastrand::Rng::with_seed(seed);
            Trial {
                request: |_| Request { method: "POST", path: "/bookings".into(), body: "{}" },
                work: Box::new(move || ms(960.0 + spread * (rng.f64() - 0.5))),
                init: json!({ "deadlineMs": 5000 }),
                options: json!({ "maxConcurrent": 10 }),
                ..Trial::new([], 1200, 60.0)
            }
        };
        for score in scores(trial) {
            assert!(score.done * 100 >= 90 * 650 && score.unknown * 100 <= 2 * score.jobs, "{score:?}");
        }
    }
}
