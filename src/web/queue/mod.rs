//! The exports of the queue's module. `pkg-template/queue/policy.ts` is the other side.

mod read;
mod write;

use super::input;
use super::output::{self, ITEM};
use crate::policy::clock::{LONG_AGO, Ms};
use crate::policy::queue::{
    Event, FORMAT_VERSION, Moment, Record, Release, Ruling, Schedule, Settings, check_request,
};
use crate::policy::text::hash;
use alloc::boxed::Box;

/// The driver holds the address that this writes, and passes it to one export at a time.
#[unsafe(no_mangle)]
extern "C" fn queue_new() {
    let Some(settings) = output::checked(Settings::read(&input::pop())) else { return };
    output::number(ITEM, Box::into_raw(Box::new(Schedule::new(settings))) as usize as f64);
    output::number(ITEM, settings.max_request_bytes);
}

#[unsafe(no_mangle)]
extern "C" fn queue_free(_: Box<Schedule>) {}

#[unsafe(no_mangle)]
extern "C" fn request_check() {
    let (query, headers, init) = (input::pop(), input::pop(), input::pop());
    output::checked(check_request(&init, &headers, &query));
}

/// Writes why the record cannot be read, if so.
#[unsafe(no_mangle)]
extern "C" fn record_check() {
    output::some_word(ITEM, Record::read(&input::pop()).err().map(|fault| fault.word()));
}

#[unsafe(no_mangle)]
extern "C" fn record_meet(same_request: bool) {
    output::some_word(ITEM, Record::read(&input::pop()).ok().map(|record| record.meet(same_request).word()));
}

/// `adding` counts the jobs that are on their way to the store. Writes nothing if the queue is full.
#[unsafe(no_mangle)]
extern "C" fn record_new(schedule: &mut Schedule, now: Ms, adding: u32) {
    let (earlier, terms) = (read::earlier(&input::pop()), read::terms(&input::pop()));
    if schedule.pending().saturating_add(adding) < schedule.settings.max_jobs {
        write::change(&Record::new(terms, earlier, schedule.next_order(now), &schedule.settings, now));
        output::number(ITEM, FORMAT_VERSION);
    }
}

/// Writes the ruling, then the change to store, if any.
#[unsafe(no_mangle)]
extern "C" fn record_apply(schedule: &mut Schedule, now: Ms, job: usize, seed: u32) {
    let (given, Ok(before)) = (input::pop(), Record::read(&input::pop())) else { return };
    let event = read::event(&given, &mut || schedule.next_order(now));
    let is_behind = matches!(event, Event::Take { .. }) && schedule.is_behind(job);
    let held = given.is_true("held") || !schedule.can_send() || is_behind;
    let mut record = before.clone();
    let ruling = record.apply(event, Moment { settings: &schedule.settings, now, held, seed: seed.into() });
    if ruling == Ruling::Pause {
        schedule.pause(job);
    }
    write::ruling(match (ruling, given.get("leftMs").number()) {
        (Ruling::Begin(round), Some(left)) => Ruling::Begin(round.within(left)),
        _ => ruling,
    });
    if record != before {
        write::change(&record);
    }
}

/// Writes whether the round with this `order`, if one is running, is to be aborted.
#[unsafe(no_mangle)]
extern "C" fn job_note(schedule: &mut Schedule, now: Ms, job: usize, order: f64) {
    let (slot, record) = (input::pop(), Record::read(&input::pop()).ok());
    output::flag(ITEM, record.as_ref().is_some_and(|record| record.calls_off(order)));
    schedule.note(job, record, slot.text().map(|slot| hash(0, slot)), now);
}

#[unsafe(no_mangle)]
extern "C" fn job_status(schedule: &mut Schedule, now: Ms) {
    let Ok(record) = Record::read(&input::pop()) else { return };
    write::status(&record, &record.status(schedule.is_online(), schedule.is_paused(), now));
}

#[unsafe(no_mangle)]
extern "C" fn job_urge(schedule: &mut Schedule, now: Ms, job: usize, urged: bool) {
    schedule.urge(job, urged, now);
}

/// `rest` is NaN when the round goes on.
#[unsafe(no_mangle)]
extern "C" fn job_rest(schedule: &mut Schedule, now: Ms, job: usize, rest: Ms) {
    schedule.rest(job, if rest.is_nan() { LONG_AGO } else { now + rest });
}

#[unsafe(no_mangle)]
extern "C" fn job_release(schedule: &mut Schedule, now: Ms, job: usize) {
    let release = input::pop().text().and_then(Release::parse);
    schedule.release(job, release.unwrap_or(Release::Fault), now);
}

#[unsafe(no_mangle)]
extern "C" fn queue_set_online(schedule: &mut Schedule, now: Ms, online: bool) {
    schedule.set_online(online, now);
}

#[unsafe(no_mangle)]
extern "C" fn queue_resume(schedule: &mut Schedule) {
    schedule.resume();
}

/// Writes each task that can start now, among those that were due by `horizon`.
#[unsafe(no_mangle)]
extern "C" fn queue_tasks(schedule: &mut Schedule, now: Ms, horizon: Ms) {
    while let Some((job, task)) = schedule.next(horizon, now) {
        write::task(job, task);
    }
}

#[unsafe(no_mangle)]
extern "C" fn queue_outlook(schedule: &mut Schedule, now: Ms, waits_for_locks: bool) {
    output::object(ITEM, || {
        let wake_at = schedule.wake_at(waits_for_locks, now);
        output::some_number("wakeAt", wake_at.is_finite().then_some(wake_at.max(now)));
        output::number("pending", schedule.pending().into());
        output::flag("paused", schedule.is_paused());
    });
}
