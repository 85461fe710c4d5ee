//! No job overtakes one that it must follow, and none waits for one that it need not.

use crate::common::at;
use crate::stored::queued;
use fastrand::Rng;
use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::queue::{Address, Record, Release, Schedule, Settings, Stage, Task};

const PATHS: &[&str] = &["/a", "/a/1", "/a/1/x", "/a/10", "/b", "/b/1"];

struct Job {
    record: Record,
    address: Address,
    is_running: bool,
}

fn draw(rng: &mut Rng, order: u64) -> Job {
    let group = rng.choice([None, None, Some("g"), Some("h")]).unwrap().map(String::from);
    let address = Address {
        method: rng.choice(["POST", "PUT"]).unwrap().into(),
        url: [rng.choice(["https://a.test", "https://b.test"]).unwrap(), rng.choice(PATHS).unwrap()].concat(),
        waits_for_nothing: group.is_none() && rng.u8(..8) == 0,
        group,
    };
    let effect = rng.choice([Effect::Write, Effect::Idempotent, Effect::Generate]).unwrap();
    Job { record: queued(effect, order), address, is_running: false }
}

/// The rule as the manual states it.
fn holds(earlier: &Job, later: &Job) -> bool {
    let (a, b) = (&earlier.address, &later.address);
    let is_under = |url: &str, above: &str| url.starts_with(&format!("{above}/"));
    let is_same_resource = is_under(&a.url, &b.url)
        || is_under(&b.url, &a.url)
        || a.url == b.url && (a.method != "POST" || b.method != "POST");
    let are_writes = [earlier, later].iter().all(|job| job.record.options.effect.changes_state());
    let is_same_group = a.group.is_some() && a.group == b.group;
    !b.waits_for_nothing
        && match earlier.record.stage {
            Stage::Queued => is_same_group || are_writes && is_same_resource,
            stage => is_same_group && stage == Stage::Failed,
        }
}

fn note(schedule: &mut Schedule, number: usize, job: &Job) {
    schedule.line_up(number, Some((&job.record, &job.address)), at(0));
    schedule.note(number, Some(job.record.clone()), None, at(0));
}

#[test]
fn exactly_the_jobs_that_nothing_holds_are_running() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let mut schedule = Schedule::new(Settings { concurrency: 100, ..Settings::default() });
        let mut jobs: Vec<Job> = (1..=30).map(|order| draw(rng, order)).collect();
        jobs.iter().enumerate().rev().for_each(|(number, job)| note(&mut schedule, number, job));
        loop {
            while let Some(Task::Take { job, .. }) = schedule.next(Some(at(0)), at(0)) {
                jobs[job].is_running = true;
            }
            for (number, job) in jobs.iter().enumerate().filter(|(_, job)| job.record.stage == Stage::Queued)
            {
                let is_held = jobs[..number].iter().any(|earlier| holds(earlier, job));
                assert_eq!(job.is_running, !is_held, "seed {seed}, job {number}");
            }
            let may_change =
                |number: &usize| jobs[*number].is_running || jobs[*number].record.stage == Stage::Failed;
            let Some(number) = rng.choice((0..jobs.len()).filter(may_change).collect::<Vec<_>>()) else {
                break;
            };
            let job = &mut jobs[number];
            job.record.stage =
                if job.is_running && rng.u8(..4) == 0 { Stage::Failed } else { Stage::Cancelled };
            job.is_running = false;
            note(&mut schedule, number, job);
            schedule.release(number, Release::Done, at(0));
        }
        assert_eq!(schedule.pending(), 0, "seed {seed}");
    }
}
