//! Plays many schedules of one kind, and holds each to every rule.

use super::{History, Sabotage, Scenario, Wish};
use crate::rules::{Breach, Rule, breaches};
use crate::world::trace;
use fastrand::Rng;
use std::collections::BTreeMap;

pub type Area = fn(&mut Rng) -> Scenario;

/// Something that must happen now and then, or the rules about it would hold for want of a case.
pub type Sighting = (&'static str, fn(&History) -> bool);

/// `SCHEDULES` in the environment replaces `count`, for a longer search.
pub fn schedules(count: u64) -> u64 {
    std::env::var("SCHEDULES").map_or(count, |text| text.parse().unwrap())
}

pub fn assert_often_seen(what: &str, times: u64, count: u64) {
    println!("{what}: {times} of {count} schedules");
    assert!(times * 500 >= count, "too seldom seen: {what}");
}

pub fn explore(area: Area, count: u64, sightings: &[Sighting]) {
    let count = schedules(count);
    let (started, mut turns) = (std::time::Instant::now(), 0);
    let mut seen = vec![0; sightings.len()];
    let mut failures: BTreeMap<Rule, Vec<Failure>> = BTreeMap::new();
    for seed in 0..count {
        let history =
            std::panic::catch_unwind(|| play(area, seed, None)).unwrap_or_else(|_| replay(area, seed));
        turns += history.turns;
        let found = breaches(&history);
        for &Breach { rule, call } in &found {
            failures.entry(rule).or_default().push(Failure { turns: history.turns, seed, call });
        }
        for (times, (_, is_seen)) in seen.iter_mut().zip(sightings) {
            *times += u64::from(found.is_empty() && is_seen(&history));
        }
    }
    for (rule, failures) in &failures {
        let shortest = failures.iter().min().unwrap();
        println!("BROKEN {rule:?}, {} times. Shortest: {shortest:?}", failures.len());
        replay(area, shortest.seed);
    }
    assert!(failures.is_empty(), "broken: {:?}", failures.keys());
    println!("{turns} turns in {:.1?} for {count} schedules", started.elapsed());
    for (times, (what, _)) in seen.into_iter().zip(sightings) {
        assert_often_seen(what, times, count);
    }
}

pub fn assert_caught(area: Area, sabotage: Sabotage, rule: Rule) {
    let breaks =
        |seed, sabotage| breaches(&play(area, seed, sabotage)).iter().any(|breach| breach.rule == rule);
    let is_caught = (0..5000).any(|seed| breaks(seed, Some(sabotage)) && !breaks(seed, None));
    assert!(is_caught, "{sabotage:?} never broke {rule:?}");
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Failure {
    turns: u64,
    seed: u64,
    call: Option<usize>,
}

fn play(area: Area, seed: u64, sabotage: Option<Sabotage>) -> History {
    let mut rng = Rng::with_seed(seed);
    area(&mut rng).play(sabotage, &mut rng)
}

fn replay(area: Area, seed: u64) -> History {
    trace::turn_on();
    let Scenario { runtime, options, wishes, .. } = area(&mut Rng::with_seed(seed));
    println!("seed {seed}: {runtime:?} {options}");
    for Wish { mode, effect, id, body, deadline, max_attempts, init, .. } in wishes {
        println!("  {mode:?} {effect:?} {id} {body}, {deadline:?}, {max_attempts} attempts, {init}");
    }
    let history = play(area, seed, None);
    println!("{:?}\n{:?}", history.commits, history.logins);
    history
}
