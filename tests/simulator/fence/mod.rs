//! The fence, from end to end: real clients in pages that reload, a real layer and the real ledger, with a network
//! between them that delays, doubles and loses requests. docs/protocol.md has the rules.

mod network;
mod pages;
mod rules;
mod schedule;
mod server;

use crate::scenario::{Luck, assert_often_seen, schedules};
use crate::world::trace;
use fastrand::Rng;
use network::{History, Network};
use resilient_fetch::policy::base::vocabulary::State;
use rules::{Rule, broken_rules};
use schedule::{Place, Schedule};
use std::collections::BTreeMap;

/// The mistakes that broke simpler protocols.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Trap {
    /// A key that has expired, or that a restart has lost, passes for one that never came.
    MemoryIsOverstated,
    LayerRepeatsWithToken,
    UnseenResendsAreIgnored,
    TokenNeverChanges,
    RefusalDeletesFence,
    SettlingDeletesFence,
    LocksAreIgnored,
    TokenNeedsPreflight,
    TokenIsFingerprinted,
    /// A refusal for the token that was just sent ends the job, with no fence.
    DroppedTokenIsFinal,
    /// The client takes a write that went without its key for one that had it.
    KeyIsMissedUnseen,
    PlainLookupsFence,
    FenceExpiresWithKey,
}

impl Trap {
    /// It saves playing schedules in which a rare trap cannot be sprung.
    fn bears_on(self, schedule: &Schedule) -> bool {
        let is_in_browser = schedule.place != Place::Node;
        match self {
            Trap::SettlingDeletesFence => {
                let (first, count) = (&schedule.acts[0], schedule.acts.len());
                !schedule.in_transaction && first.max_attempts == 1 && count > 2
            }
            Trap::DroppedTokenIsFinal => is_in_browser && schedule.dropped_tokens == Luck::OneIn(2),
            _ => true,
        }
    }
}

fn play(seed: u64, trap: Option<Trap>) -> History {
    let mut rng = Rng::with_seed(seed);
    Network::new(Schedule::random(&mut rng), trap, rng).run()
}

/// Something that must happen now and then, or the rules about it would hold for want of a case.
type Sighting = (&'static str, fn(&History) -> bool);

const SIGHTINGS: &[Sighting] = &[
    ("a copy shut out", |history| history.server.copies_shut_out > 0),
    ("a success with a token", |history| history.server.applied.iter().any(|it| it.request.has_token())),
    ("a success through a layer with a token", |history| {
        history.schedule.has_layer && history.server.applied.iter().any(|it| it.request.has_token())
    }),
    ("a corrected body applied", |history| {
        history.server.applied.iter().any(|it| it.request.body != "first")
    }),
    ("a check that says failed", |history| {
        history.ended().any(|(act, ending)| act.is_check() && ending.state == State::Failed)
    }),
    ("a handler cut off", |history| history.server.was_cut_off),
    ("a success forgotten", |history| history.schedule.forgets() && !history.server.applied.is_empty()),
];

#[test]
fn the_fence_holds_in_100_000_schedules() {
    let count = schedules(100_000);
    let mut seen = vec![0; SIGHTINGS.len()];
    let mut failures: BTreeMap<Rule, Vec<(u64, u64)>> = BTreeMap::new();
    let first = std::env::var("FIRST_SEED").map_or(0, |text| text.parse().unwrap());
    for seed in first..first + count {
        let history = play(seed, None);
        for rule in broken_rules(&history) {
            failures.entry(rule).or_default().push((history.steps, seed));
        }
        for (times, (_, is_seen)) in seen.iter_mut().zip(SIGHTINGS) {
            *times += u64::from(is_seen(&history));
        }
    }
    for (rule, seeds) in &failures {
        let (_, seed) = *seeds.iter().min().unwrap();
        println!("BROKEN {rule:?}, {} times. Shortest: seed {seed}", seeds.len());
        println!("Others: {:?}", seeds.iter().take(20).map(|(_, seed)| seed).collect::<Vec<_>>());
        trace::turn_on();
        let History { schedule, endings, .. } = play(seed, None);
        println!("{schedule:?}\n{endings:?}");
    }
    assert!(failures.is_empty(), "broken: {:?}", failures.keys());
    for (times, (what, _)) in seen.into_iter().zip(SIGHTINGS) {
        assert_often_seen(what, times, count);
    }
}

/// Longer searches have found these.
#[test]
fn rare_schedules_keep_the_rules() {
    let seeds = [
        (135_545, "a check hears of its fence after a send from its own page has succeeded"),
        (361_204, "a resumed call shares the job of one that is refused, and is left with its doubt"),
    ];
    for (seed, what) in seeds {
        assert_eq!(broken_rules(&play(seed, None)), [], "{what}");
    }
}

#[test]
fn each_trap_is_caught() {
    let traps = [
        (Trap::MemoryIsOverstated, Rule::NothingAfterFailed),
        (Trap::LayerRepeatsWithToken, Rule::NothingAfterFailed),
        (Trap::UnseenResendsAreIgnored, Rule::NothingAfterFailed),
        (Trap::TokenNeverChanges, Rule::NothingAfterFailed),
        (Trap::RefusalDeletesFence, Rule::NothingAfterFailed),
        (Trap::SettlingDeletesFence, Rule::NothingAfterFailed),
        (Trap::LocksAreIgnored, Rule::NothingAfterFailed),
        (Trap::TokenNeedsPreflight, Rule::GetsThroughOnceHealed),
        (Trap::TokenIsFingerprinted, Rule::NothingAfterFailed),
        (Trap::DroppedTokenIsFinal, Rule::NothingAfterFailed),
        (Trap::KeyIsMissedUnseen, Rule::AppliedOnce),
        (Trap::PlainLookupsFence, Rule::OnlyMarksFence),
        (Trap::FenceExpiresWithKey, Rule::NothingAfterFailed),
    ];
    let is_missed = |&(trap, rule): &(Trap, Rule)| {
        let breaks = |seed, trap| broken_rules(&play(seed, trap)).contains(&rule);
        let seeds = (0..).filter(|&seed| trap.bears_on(&Schedule::random(&mut Rng::with_seed(seed))));
        let seed = seeds.take(20_000).find(|&seed| breaks(seed, Some(trap)) && !breaks(seed, None));
        println!("{trap:?} breaks {rule:?} with seed {seed:?}");
        seed.is_none()
    };
    assert_eq!(traps.into_iter().filter(is_missed).collect::<Vec<_>>(), []);
}
