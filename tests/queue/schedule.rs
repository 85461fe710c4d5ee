//! Which job goes next.

use crate::stored::queued;
use resilient_fetch::policy::queue::{Record, Release, Schedule, Settings, Task};
use resilient_fetch::policy::vocabulary::Effect;

fn with_orders(orders: &[f64]) -> Schedule {
    let mut schedule = Schedule::new(Settings { concurrency: 2, ..Settings::default() });
    for (job, order) in orders.iter().enumerate() {
        schedule.note(job, Some(queued(Effect::Write, *order)), None, 0.0);
    }
    schedule
}

fn tasks(schedule: &mut Schedule, now: f64) -> Vec<(usize, Task)> {
    std::iter::from_fn(|| schedule.next(now, now)).collect()
}

const ROUND: Task = Task::Round { hurried: false };

#[test]
fn the_oldest_go_first_and_one_that_is_locked_or_faulty_takes_no_place() {
    let mut schedule = with_orders(&[4.0, 2.0, 1.0, 3.0]);
    assert_eq!(tasks(&mut schedule, 0.0), [(2, ROUND), (1, ROUND)]);
    schedule.release(2, Release::Locked, 0.0);
    schedule.release(1, Release::Fault, 0.0);
    assert_eq!(tasks(&mut schedule, 0.0), [(3, ROUND), (0, ROUND)]);
    assert_eq!(schedule.wake_at(true, 0.0), 2000.0);
}

#[test]
fn offline_nothing_is_sent_but_jobs_still_expire() {
    let mut schedule = with_orders(&[1.0]);
    schedule.set_online(false, 0.0);
    assert_eq!(tasks(&mut schedule, 0.0), []);
    let expiry = schedule.wake_at(true, 0.0);
    assert_eq!((expiry, tasks(&mut schedule, expiry)), (23.0 * 3_600_000.0, vec![(0, Task::Chore)]));
}

#[test]
fn a_401_from_before_the_new_login_does_not_pause() {
    let mut schedule = with_orders(&[1.0, 2.0]);
    tasks(&mut schedule, 0.0);
    schedule.pause(0);
    assert!(schedule.is_paused());
    schedule.resume();
    schedule.pause(1);
    assert!(!schedule.is_paused());
}

#[test]
fn a_job_that_is_put_off_many_times_is_due_once_at_the_last_time() {
    let mut schedule = with_orders(&[]);
    for due_at in 1..=1000 {
        schedule.note(0, Some(Record { due_at: due_at.into(), ..queued(Effect::Write, 1.0) }), None, 0.0);
    }
    assert_eq!((tasks(&mut schedule, 999.0), schedule.wake_at(true, 999.0)), (vec![], 1000.0));
    assert_eq!(tasks(&mut schedule, 1000.0), [(0, ROUND)]);
}
