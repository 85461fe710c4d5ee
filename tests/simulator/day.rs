//! A day of questions with peaks and an outage, then ten times that. Work and memory are counted, not timed.

use crate::common::ms;
use crate::crowds::origin;
use crate::world::{Happening, Reply, Spec, World};
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::http::host::Runtime;
use serde_json::json;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

const HOUR: Duration = Duration::from_secs(3600);

thread_local! {
    /// This thread's heap in use, and its peak.
    static HEAP: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

fn count(change: isize) {
    let (used, peak) = HEAP.get();
    HEAP.set((used + change, peak.max(used + change)));
}

// SAFETY: it only forwards to the system allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Returns the events handled and the peak heap.
fn day(scale: usize) -> (u64, isize) {
    HEAP.set((0, 0));
    let started = std::time::Instant::now();
    let noon = Instant::ZERO + 12 * HOUR;
    let outage = noon..noon + HOUR / 6;
    let model = origin(ms(2000), move |now, _| Reply::status(if outage.contains(&now) { 503 } else { 200 }));
    let mut world =
        World::new(json!({ "maxConcurrent": 100 * scale, "breaker": true }), Runtime::Server, model, 1);
    let (spec, steady) = (Spec::get(json!({})), 38_000 * scale);
    for hour in 0..24 {
        for number in 0..500 * scale {
            world.at(Instant::ZERO + hour * HOUR, Happening::Call(spec.clone(), number));
        }
        for number in (0..steady).skip(hour as usize).step_by(24) {
            let at = Instant::ZERO + hour * HOUR + HOUR * number as u32 / steady as u32;
            world.at(at, Happening::Call(spec.clone(), number));
            world.run_until(at);
        }
    }
    world.finish();
    let (jobs, peak) = (50_000 * scale, HEAP.get().1);
    let (done, sends, events) = (world.model.done, world.model.sends, world.now.turn);
    println!(
        "{jobs} questions: {done} answered, {sends} sends, {events} events, {peak} bytes, {:?}",
        started.elapsed()
    );
    assert!(done * 100 >= jobs * 98 && sends <= jobs);
    (events, peak)
}

#[test]
fn ten_times_the_load_costs_no_more_than_ten_times_the_work_and_memory() {
    let ((events, peak), (more_events, higher_peak)) = (day(1), day(10));
    assert!(more_events * 100 <= events * 1010, "{events} {more_events}");
    assert!(higher_peak <= peak * 11, "{peak} {higher_peak}");
}
