//! A crowd of accepted jobs, whose polls meet a server's limit.

use super::servers::{Counts, Hint, Rule, bucket, fixed_window, noise, outage, sliding_window};
use super::trial::seconds;
use crate::common::ms;
use crate::world::{Call, HOME, Happening, Model, Moment, Reply, Spec, World};
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::State;
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::http::host::Runtime;
use resilient_fetch::policy::job::protocol::Purpose;
use serde_json::{Value as Json, json};
use std::rc::Rc;
use std::time::Duration;

const JOBS: usize = 200;
const SEEDS: u64 = 4;

type RuleForSeed = fn(u64) -> Rule;

struct Farm {
    rule: Rule,
    ends_at: Vec<Instant>,
    score: Score,
}

#[derive(Debug, Default)]
struct Score {
    done: usize,
    refused: usize,
    /// From the end of each job that was done, until it was heard of.
    lateness: Duration,
    worst_lateness: Duration,
}

impl Model for Farm {
    fn respond(&mut self, now: Moment, call: &Call, purpose: Purpose, _: &Outgoing) -> (Duration, Reply) {
        let reply = if purpose == Purpose::Send {
            assert_eq!(call.sends().count(), 0, "an accepted job was sent again");
            Reply::of(202, json!({ "location": format!("/jobs/{}", call.number) }))
        } else if let Some(refusal) = self.rule.refusal(seconds(now.at)) {
            self.score.refused += 1;
            refusal
        } else {
            Reply::status(if now.at < self.ends_at[call.number] { 202 } else { 200 })
        };
        (ms(40), reply)
    }

    fn ended(&mut self, call: Call) {
        if call.state() == State::Succeeded {
            let late = call.ended_at.since(self.ends_at[call.number]);
            self.score.done += 1;
            self.score.lateness += late;
            self.score.worst_lateness = self.score.worst_lateness.max(late);
        }
    }
}

/// The jobs start within 10 s, take up to a minute, and may take two.
fn score(rule: RuleForSeed, options: &Json, runtime: &Runtime) -> Score {
    let init = json!({ "poll": true, "effect": "generate", "deadlineMs": 120_000 });
    let spec =
        Spec { method: "POST", url: format!("{HOME}/jobs"), ..Rc::into_inner(Spec::get(init)).unwrap() };
    let spec = Rc::new(spec);
    (0..SEEDS).fold(Score::default(), |score, seed| {
        let mut rng = Rng::with_seed(seed);
        let farm = Farm { rule: rule(seed), ends_at: Vec::new(), score };
        let mut world = World::new(options.clone(), runtime.clone(), farm, seed);
        for number in 0..JOBS {
            let starts_at = Instant::ZERO + ms(10_000.0 * rng.f64());
            world.model.ends_at.push(starts_at + ms(60_000.0 * rng.f64()));
            world.at(starts_at, Happening::Call(spec.clone(), number));
        }
        world.finish();
        world.model.score
    })
}

fn on_and_off(name: &str, rule: RuleForSeed, runtime: Runtime) -> (Score, Score) {
    let [on, off] = [json!({}), json!({ "cooldown": false })].map(|options| score(rule, &options, &runtime));
    println!("{name}\n  on  {on:?}\n  off {off:?}");
    assert!(on.done * 100 >= off.done * 99, "{name}: {on:?} against {off:?}");
    (on, off)
}

#[test]
fn under_a_limit_as_many_jobs_are_done_with_half_the_refusals() {
    let limits: [(&str, RuleForSeed); 6] = [
        ("bucket", |_| Rule::new(bucket(20.0, 20.0), 429, Hint::OneSecond)),
        ("slow bucket", |_| Rule::new(bucket(4.0, 10.0), 429, Hint::OneSecond)),
        ("bare bucket", |_| Rule::new(bucket(20.0, 5.0), 503, Hint::Bare)),
        ("fixed window", |_| Rule::new(fixed_window(100, 10.0), 429, Hint::TrueWait)),
        ("refusals count", |_| Rule::new(sliding_window(20, 1.0, Counts::RefusedToo), 429, Hint::OneSecond)),
        ("outage", |_| Rule::new(outage(15.0, 45.0), 503, Hint::OneSecond)),
    ];
    for (name, rule) in limits {
        let (on, off) = on_and_off(name, rule, Runtime::Server);
        assert!(on.refused * 2 <= off.refused, "{name}: {on:?} against {off:?}");
    }
}

#[test]
fn noise_delays_the_news_of_a_job_by_less_than_a_second() {
    let noises: [(&str, RuleForSeed); 2] = [
        ("1 in 20", |seed| Rule::new(noise(0.05, seed), 503, Hint::OneSecond)),
        ("1 in 4", |seed| Rule::new(noise(0.25, seed), 503, Hint::OneSecond)),
    ];
    for (name, rule) in noises {
        let (on, off) = on_and_off(name, rule, Runtime::Server);
        assert!(on.lateness < off.lateness + ms(1000) * on.done as u32, "{name}: {on:?} against {off:?}");
    }
}

#[test]
fn long_jobs_do_not_starve_short_ones() {
    let rule = |_| Rule::new(bucket(20.0, 20.0), 429, Hint::OneSecond);
    let on = score(rule, &json!({}), &Runtime::Server);
    // The server can answer every job once in 10 s.
    assert!(on.worst_lateness < ms(20_000), "{on:?}");
}

#[test]
fn on_workers_where_no_call_wakes_another_the_line_still_moves() {
    let (on, off) =
        on_and_off("Workers", |_| Rule::new(bucket(20.0, 20.0), 429, Hint::OneSecond), Runtime::Workers);
    assert!(on.refused * 2 <= off.refused, "{on:?} against {off:?}");
}
