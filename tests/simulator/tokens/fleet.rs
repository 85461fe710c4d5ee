//! Ten isolates share a provider through the real coordinator.

use super::*;

#[test]
fn a_pool_does_as_well_as_one_clients() {
    finishes(1.05, 0.96, |rng| pool(rng).in_a_fleet());
}

#[test]
fn a_declared_limit_is_kept_as_by_one_client() {
    finishes(1.02, 0.80, |rng| declared(rng).in_a_fleet());
}

/// A time that has been given cannot be taken back, so where news comes late a fleet falls short of one client.
#[test]
fn elsewhere_no_job_is_lost_and_isolates_make_no_more_calls_than_on_their_own() {
    for draw in [photos, slow_answers, no_headers] {
        let scores = |options: serde_json::Value| -> (usize, f64) {
            let run = |seed| {
                Batch { options: options.clone(), ..draw(&mut Rng::with_seed(seed)).in_a_fleet() }.run(seed)
            };
            (0..draws() / 2)
                .map(run)
                .fold((0, 0.0), |(lost, calls), it| (lost + it.lost, calls + it.calls_a_job))
        };
        let (with, without) = (scores(json!({ "fleet": "fn" })), scores(json!({})));
        println!("{with:.3?}, and {without:.3?} on their own");
        assert!(with.0 == 0 && with.1 <= 1.02 * without.1);
    }
}
