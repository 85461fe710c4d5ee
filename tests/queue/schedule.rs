//! Which job goes next.

use crate::common::{at, ms};
use crate::stored::queued;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::queue::{Found, Purpose, Queue, Record, Release, Schedule, Settings, Task};

fn with_orders(orders: &[u64]) -> Schedule {
    let mut schedule = Schedule::new(Settings { concurrency: 2, ..Settings::default() });
    for (job, order) in orders.iter().enumerate() {
        schedule.note(job, Some(queued(Effect::Write, *order)), None, at(0));
    }
    schedule
}

fn tasks(schedule: &mut Schedule, now: Instant) -> Vec<Task> {
    std::iter::from_fn(|| schedule.next(Some(now), now)).collect()
}

fn round(job: usize) -> Task {
    Task::Take { job, purpose: Purpose::Round }
}

#[test]
fn the_oldest_go_first_and_one_that_is_locked_or_faulty_takes_no_place() {
    let mut schedule = with_orders(&[4, 2, 1, 3]);
    assert_eq!(tasks(&mut schedule, at(0)), [round(2), round(1)]);
    schedule.release(2, Release::Locked, at(0));
    schedule.release(1, Release::Fault, at(0));
    assert_eq!(tasks(&mut schedule, at(0)), [round(3), round(0)]);
    assert_eq!(schedule.wake_at(), at(2000));
}

#[test]
fn offline_nothing_is_sent_but_jobs_still_expire() {
    let mut schedule = with_orders(&[1]);
    schedule.set_online(false, at(0));
    assert_eq!(tasks(&mut schedule, at(0)), [Task::Probe { job: 0 }]);
    schedule.probed(0, false, at(0));
    assert_eq!(tasks(&mut schedule, at(0)), []);
    let expiry = schedule.wake_at();
    assert_eq!(expiry, at(23 * 3_600_000));
    assert_eq!(tasks(&mut schedule, expiry), [Task::Take { job: 0, purpose: Purpose::Maintenance }]);
}

#[test]
fn offline_the_jobs_take_turns_to_probe_until_one_is_answered() {
    let mut schedule = with_orders(&[1, 2]);
    schedule.set_online(false, at(0));
    assert_eq!(tasks(&mut schedule, at(0)), [Task::Probe { job: 1 }]);
    schedule.probed(1, false, at(0));
    assert_eq!(tasks(&mut schedule, at(999)), []);
    assert_eq!(tasks(&mut schedule, at(1000)), [Task::Probe { job: 0 }]);
    schedule.probed(0, true, at(1000));
    let at_once = |job| Task::Take { job, purpose: Purpose::ImmediateRound };
    assert_eq!(tasks(&mut schedule, at(1000)), [at_once(0), at_once(1)]);
}

#[test]
fn a_401_from_before_the_new_login_does_not_pause() {
    let mut schedule = with_orders(&[1, 2]);
    tasks(&mut schedule, at(0));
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
        schedule.note(0, Some(Record { due_at: at(due_at), ..queued(Effect::Write, 1) }), None, at(0));
    }
    assert_eq!((tasks(&mut schedule, at(999)), schedule.wake_at()), (vec![], at(1000)));
    assert_eq!(tasks(&mut schedule, at(1000)), [round(0)]);
}

#[test]
fn the_owner_is_polled_only_while_another_has_a_job() {
    let mut queue = Queue::new(Settings::default());
    for (found, after) in [(Found::Foreign, 1000), (Found::Nothing, 30_000)] {
        queue.note(0, found, at(0));
        assert_eq!(queue.wake(false, at(0)).after, ms(after));
    }
}
