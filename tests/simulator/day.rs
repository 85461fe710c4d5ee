//! A day of questions with peaks and an outage, then ten times that. Work and memory are counted, not timed.

use crate::crowds::origin;
use crate::world::{Happening, Reply, Spec, World};
use serde_json::json;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

const HOUR: f64 = 3_600_000.0;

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
    let outage = 12.0 * HOUR..12.0 * HOUR + 600_000.0;
    let model = origin(2000.0, move |now, _| Reply::status(if outage.contains(&now) { 503 } else { 200 }));
    let mut world = World::new(json!({ "maxConcurrent": 100 * scale, "breaker": true }), false, model, 1);
    let (spec, steady) = (Spec::get(json!({})), 38_000 * scale);
    for hour in 0..24 {
        for number in 0..500 * scale {
            world.at(f64::from(hour) * HOUR, Happening::Call(spec.clone(), number));
        }
        for number in (0..steady).skip(hour as usize).step_by(24) {
            let at = (f64::from(hour) + number as f64 / steady as f64) * HOUR;
            world.at(at, Happening::Call(spec.clone(), number));
            world.run_until(at);
        }
    }
    world.finish();
    let (jobs, peak) = (50_000 * scale, HEAP.get().1);
    let (done, sends, events) = (world.model.done, world.model.sends, world.events_handled);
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
