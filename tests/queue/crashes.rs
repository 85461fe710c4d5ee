//! The promises, checked against the origin's ledger with a tab killed between any two steps.

use crate::world::{Job, World};
use resilient_fetch::policy::base::vocabulary::Effect::{self, *};
use resilient_fetch::policy::queue::Stage;

const fn job(effect: Effect, has_lookup: bool, slot: Option<&'static str>) -> Job {
    Job { effect, has_lookup, slot }
}

const JOBS: &[Job] = &[
    job(Write, true, Some("seat")),
    job(Write, false, None),
    job(Generate, false, Some("draft")),
    job(Write, true, Some("seat")),
    job(Idempotent, false, None),
    job(Write, true, None),
    job(Generate, false, Some("draft")),
    job(Write, true, Some("seat")),
];

fn broken_promise(world: &World) -> Option<String> {
    let ledger = &world.origin.ledger;
    for (job, record) in &world.store {
        let (applied, writes) =
            (ledger.iter().filter(|other| *other == job).count(), record.options.effect.changes_state());
        let is_settled = |other: &usize| world.store[other].stage != Stage::Unknown;
        let mut later = ledger.iter().skip_while(|other| *other != job);
        let slot = world.jobs[*job].slot;
        let overtook = later.any(|other| {
            slot.is_some() && world.jobs[*other].slot == slot && other < job && is_settled(other)
        });
        let promise = match record.stage {
            stage if !stage.is_finished() => "every job finishes",
            _ if writes && applied > 1 => "no write is applied twice",
            Stage::Succeeded if applied == 0 => "succeeded means applied",
            Stage::Failed | Stage::Cancelled if writes && applied > 0 => {
                "failed and cancelled mean not applied"
            }
            Stage::Unknown if !writes => "only a write is unknown",
            _ if writes && overtook => "the writes of a slot are applied in order",
            _ if !writes && world.unanswered[*job] > 1 + record.options.regenerations => {
                "a generate keeps its cap"
            }
            _ => continue,
        };
        return Some(format!("{promise}: job {job}, ledger {ledger:?}, {record:?}"));
    }
    (world.early_sends > 0).then(|| "no send comes before the server's wait is over".into())
}

fn run(seed: u64, fatal: &[u32], records_sends: bool) -> World {
    let mut world = World::new(seed, JOBS);
    world.records_sends = records_sends;
    world.run(fatal);
    world
}

#[test]
fn a_tab_killed_before_any_step_breaks_no_promise() {
    let mut verdicts = Vec::new();
    for seed in 0..20 {
        for fatal in 0..=run(seed, &[], true).steps_taken {
            let world = run(seed, &[fatal], true);
            assert_eq!(broken_promise(&world), None, "seed {seed}, killed at step {fatal}");
            verdicts.extend(world.store.values().map(|record| record.stage));
        }
    }
    for stage in [Stage::Succeeded, Stage::Failed, Stage::Unknown, Stage::Cancelled] {
        assert!(verdicts.contains(&stage), "no job ended {stage:?}");
    }
}

#[test]
fn nor_do_many_kills_in_one_run() {
    for seed in 0..2000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let fatal: Vec<_> = (0..12).map(|_| rng.u32(0..250)).collect();
        assert_eq!(broken_promise(&run(seed, &fatal, true)), None, "seed {seed}");
    }
}

#[test]
fn the_checks_catch_a_queue_that_does_not_record_its_sends() {
    let mut broken = (0..20)
        .flat_map(|seed| (0..100).filter_map(move |fatal| broken_promise(&run(seed, &[fatal], false))));
    assert!(broken.any(|promise| promise.starts_with("no write is applied twice")));
}
