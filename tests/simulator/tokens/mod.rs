//! Batches finish against limits that are counted in tokens, with few refusals and little of the allowance unused.

mod batch;
mod fleet;
mod providers;

use crate::common::ms;
use crate::world::HOME;
use batch::{Batch, Kind, Prompt, Score, between};
use fastrand::Rng;
use providers::*;
use resilient_fetch::policy::http::host::Runtime;
use serde_json::json;

/// `DRAWS=200 cargo test --test simulator tokens::` searches for longer.
fn draws() -> u64 {
    std::env::var("DRAWS").map_or(10, |count| count.parse().unwrap())
}

/// No job is lost in any draw. Gives the worst of each other figure.
fn finishes(most_calls: f64, least_share: f64, draw: impl Fn(&mut Rng) -> Batch) -> Score {
    let mut worst = Score { share_used: f64::MAX, ..Score::default() };
    for seed in 0..draws() {
        let score = draw(&mut Rng::with_seed(seed)).run(seed);
        worst = Score {
            lost: worst.lost.max(score.lost),
            calls_a_job: worst.calls_a_job.max(score.calls_a_job),
            share_used: worst.share_used.min(score.share_used),
            slowest_long: worst.slowest_long.max(score.slowest_long),
            slowest: worst.slowest.max(score.slowest),
            most_added: worst.most_added.max(score.most_added),
        };
    }
    println!("{worst:.3?}");
    assert!(worst.lost == 0 && worst.calls_a_job <= most_calls && worst.share_used >= least_share);
    worst
}

fn about(rng: &mut Rng, limit: f64) -> f64 {
    (limit * between(rng, 0.95, 1.15)).round()
}

fn prompts(rng: &mut Rng, count: usize, change: impl Fn(&mut Rng, usize, &mut Prompt)) -> Vec<Prompt> {
    let draw = |number| {
        let mut prompt = Prompt::draw(rng);
        change(rng, number, &mut prompt);
        prompt
    };
    (0..count).map(draw).collect()
}

fn usual(rng: &mut Rng, count: usize) -> Vec<Prompt> {
    prompts(rng, count, |_, _, _| {})
}

fn pool(rng: &mut Rng) -> Batch {
    Batch::new(OpenAi::new(about(rng, 90_000.0), 3500.0), usual(rng, 1000))
}

#[test]
fn a_pool_of_workers_starves_no_prompt() {
    for runtime in [Runtime::Server, Runtime::Workers] {
        let worst = finishes(1.05, 0.96, |rng| Batch { runtime: runtime.clone(), ..pool(rng) });
        assert!(worst.slowest_long <= ms(20_000) && worst.slowest <= ms(30_000));
    }
}

#[test]
fn all_at_once() {
    finishes(2.25, 0.96, |rng| Batch {
        workers: None,
        ..Batch::new(OpenAi::new(about(rng, 90_000.0), 500.0), usual(rng, 800))
    });
}

fn photos(rng: &mut Rng) -> Batch {
    let prompts = prompts(rng, 400, |rng, _, prompt| match prompt.kind {
        Kind::Long => (prompt.usage.input, prompt.estimate) = (1620.0, 1040.0),
        _ => prompt.estimate *= between(rng, 0.8, 1.4),
    });
    Batch::new(Anthropic::new(about(rng, 40_000.0), 16_000.0, 1000.0), prompts)
}

#[test]
fn japanese_text_and_photos() {
    finishes(1.05, 0.95, photos);
}

fn slow_answers(rng: &mut Rng) -> Batch {
    let prompts = prompts(rng, 250, |rng, _, prompt| {
        let output = if prompt.kind == Kind::Long { 1500.0 } else { between(rng, 200.0, 700.0) };
        prompt.usage = Usage { input: 200.0, max_tokens: 4096.0, output, takes: 0.02 * output };
        prompt.estimate = 220.0;
    });
    Batch::new(Anthropic::new(80_000.0, about(rng, 16_000.0), 1000.0), prompts)
}

#[test]
fn slow_answers_use_up_the_output_allowance() {
    finishes(1.12, 0.94, slow_answers);
}

fn no_headers(rng: &mut Rng) -> Batch {
    let mut prompts = usual(rng, 500);
    (prompts[rng.usize(..250)].kind, prompts[rng.usize(250..500)].kind) = (Kind::NoQuota, Kind::NoQuota);
    Batch::new(Gemini::new(about(rng, 50_000.0)), prompts)
}

#[test]
fn no_headers_and_a_model_with_no_quota() {
    finishes(1.08, 0.90, no_headers);
}

fn declared(rng: &mut Rng) -> Batch {
    let prompts = prompts(rng, 700, |rng, number, prompt| {
        let (kind, cost) = match prompt.kind {
            _ if number >= 600 => (Kind::Short, 10.0),
            _ if number % 200 == 100 => (Kind::TooLarge, 70_000.0),
            Kind::Long => (Kind::Long, 9000.0),
            kind => (kind, between(rng, 400.0, 1000.0)),
        };
        (prompt.kind, prompt.cost, prompt.usage.input, prompt.estimate) = (kind, Some(cost), cost, 20.0);
    });
    let provider =
        OpenAi { reports: Reports::Nothing, charge: |usage| usage.input, ..OpenAi::new(60_000.0, 60.0) };
    let options = json!({ "rateLimit": { "tokensPerMinute": 60_000, "perMinute": 60 } });
    Batch { options, ..Batch::new(provider, prompts) }
}

#[test]
fn a_declared_limit_and_costs() {
    finishes(1.02, 0.80, declared);
}

#[test]
fn a_healthy_server_is_not_slowed() {
    // The last charges only what is used, so the estimates of the first 300 calls are over its limit.
    let servers: [(Reports, f64, Charge); 4] = [
        (Reports::Nothing, 150e6, |usage| usage.max_tokens),
        (Reports::Junk, 150e6, |usage| usage.max_tokens),
        (Reports::Truly, 30e6, |usage| usage.max_tokens),
        (Reports::Truly, 2e6, |usage| usage.input + usage.output),
    ];
    for (reports, tokens, charge) in servers {
        let worst = finishes(1.0, 0.0, |rng| {
            let prompts = prompts(rng, 900, |rng, number, prompt| {
                prompt.usage.max_tokens = 16_000.0;
                prompt.starts_at = if number < 300 { 0.0 } else { between(rng, 0.0, 30.0) };
            });
            Batch {
                workers: None,
                ..Batch::new(OpenAi { reports, charge, ..OpenAi::new(tokens, 30_000.0) }, prompts)
            }
        });
        assert!(worst.most_added <= ms(5));
    }
}

#[test]
fn twelve_requests_a_minute() {
    finishes(2.2, 0.93, |rng| {
        let prompts = prompts(rng, 40, |rng, _, prompt| prompt.starts_at = between(rng, 0.0, 20.0));
        Batch { workers: None, ..Batch::new(OneAtATime { seconds: 5.0, taken: Vec::new() }, prompts) }
    });
}

#[test]
fn a_days_requests_can_be_used_to_the_last() {
    finishes(1.05, 0.95, |rng| Batch::new(Groq::new(about(rng, 30_000.0), 1000.0, 400.0), usual(rng, 400)));
}

#[test]
fn a_standby_takes_what_the_first_endpoint_has_no_room_for() {
    finishes(1.05, 0.90, |rng| {
        let mut batch = Batch::new(OpenAi::new(about(rng, 40_000.0), 3500.0), usual(rng, 800));
        batch.providers.push(Box::new(OpenAi::new(about(rng, 40_000.0), 3500.0)));
        batch.options =
            json!({ "endpoints": [{ "baseUrl": HOME }, { "baseUrl": "http://other.test", "weight": 0 }] });
        batch
    });
}

#[test]
fn tokens_that_are_reset_each_minute() {
    for reports in [Reports::Truly, Reports::Remainders, Reports::Junk] {
        finishes(1.25, 0.90, |rng| Batch::new(Azure::new(about(rng, 60_000.0), reports), usual(rng, 500)));
    }
}

/// Where they are the tighter limit, only refusals show it, as with twelve a minute.
#[test]
fn a_minutes_requests_that_are_in_no_header() {
    for (tokens, most_calls) in [(12_000.0, 1.5), (30_000.0, 2.2)] {
        finishes(most_calls, 0.90, |rng| {
            Batch::new(Groq::new(about(rng, tokens), 30.0, 14_400.0), usual(rng, 300))
        });
    }
}

#[test]
fn a_wait_of_a_day_costs_only_the_job_that_is_told_it() {
    for seed in 0..draws() {
        let rng = &mut Rng::with_seed(seed);
        let provider =
            WithWildWait(Azure::new(60_000.0, Reports::Remainders), Some(between(rng, 0.0, 200.0)));
        let score = Batch::new(provider, usual(rng, 500)).run(seed);
        assert!(score.lost == 1 && score.calls_a_job <= 1.25 && score.share_used >= 0.9, "{score:?}");
    }
}

#[test]
fn a_wait_that_is_only_one_calls_holds_the_others_for_a_moment() {
    let worst = finishes(1.05, 0.0, |rng| Batch::new(Shedding(0.02, rng.fork()), usual(rng, 1000)));
    assert!(worst.most_added <= ms(5000));
}

#[test]
fn beside_a_stranger_as_many_jobs_are_done_as_with_no_pacing() {
    for strangers_share in [0.3, 0.6, 1.5] {
        let done = |options: serde_json::Value| -> usize {
            let done_in = |seed| {
                let rng = &mut Rng::with_seed(seed);
                let provider = OpenAi::new(about(rng, 90_000.0), 3500.0);
                let shared = WithStranger { provider, interval: 1.0 / (3.0 * strangers_share), next_at: 0.0 };
                500 - Batch { options: options.clone(), ..Batch::new(shared, usual(rng, 500)) }.run(seed).lost
            };
            (0..draws()).map(done_in).sum()
        };
        let (with, without) = (done(json!({})), done(json!({ "cooldown": false, "retryBudget": false })));
        println!("{with} done, and {without} with no pacing");
        assert!(with * 100 >= without * 95);
    }
}
