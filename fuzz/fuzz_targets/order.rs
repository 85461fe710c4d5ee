//! The queue's order, for any addresses: no job overtakes one that it must wait for, and every job gets its turn.

#![no_main]

mod input;

use input::{Input, NOW, common};
use resilient_fetch::policy::queue::{Address, Found, Queue, Release, Settings, Task};
use serde_json::json;

struct Job {
    address: Address,
    origin: &'static str,
    segments: Vec<String>,
    is_write: bool,
}

impl Job {
    fn new(input: &mut Input) -> Job {
        let origin = input.pick(&["", "https://a.test", "https://b.test"]);
        let segment = |_| input.text().replace(['/', '?', '#', ':'], "") + "s";
        let mut segments: Vec<_> = (0..3).map(segment).collect();
        segments.truncate(usize::from(input.byte() % 4));
        let url = format!("{origin}/{}{}", segments.join("/"), input.pick(&["", "/", "?a=/b", "#/c"]));
        let group = input.pick(&[None, None, Some("one"), Some("other")]).map(String::from);
        let waits_for_nothing = group.is_none() && input.byte() >= 0xe0;
        let method = input.pick(&["POST", "PUT", "GET"]);
        let address = Address { method: method.into(), url, group, waits_for_nothing };
        Job { address, origin, segments, is_write: method != "GET" }
    }

    fn waits_for(&self, earlier: &Job) -> bool {
        let (own, other) = (&self.address, &earlier.address);
        let is_nested = self.segments.iter().zip(&earlier.segments).all(|(one, other)| one == other);
        let are_posts = self.segments == earlier.segments && own.method == "POST" && other.method == "POST";
        let clashes =
            self.is_write && earlier.is_write && self.origin == earlier.origin && is_nested && !are_posts;
        !own.waits_for_nothing && (clashes || own.group.is_some() && own.group == other.group)
    }

    fn found(&self, order: usize) -> Found {
        let stored = json!({
            "stage": "queued", "effect": if self.is_write { "write" } else { "read" }, "deadlineMs": 60_000,
            "order": order, "addedAt": 0, "expiresAt": 2e12, "decidedAt": 0, "dueAt": 0, "notBefore": 0, "sentAt": 0,
            "maxAttempts": 1, "maxRegenerations": 1, "rounds": 0, "attempts": 0, "possiblyBilled": 0, "billedBefore": 0,
            "hasLookup": false, "doubtful": false, "accepted": false, "overruled": false, "pinned": false,
            "outdated": false, "cancelWanted": false, "forced": false,
        });
        let job = Box::new(common::value(stored).read().unwrap());
        Found::Own { job, slot: None, address: self.address.clone() }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = input!(bytes, [], &["a", "b", "%2f", "é"]);
    let jobs: Vec<_> = (0..input.byte() % 10).map(|_| Job::new(&mut input)).collect();
    let mut queue = Queue::new(Settings { concurrency: 10, ..Settings::default() });
    // A store gives its records in any order.
    let mut unread: Vec<_> = (0..jobs.len()).collect();
    while !unread.is_empty() {
        let job = unread.swap_remove(usize::from(input.byte()) % unread.len());
        queue.note(job, jobs[job].found(job + 1), NOW);
    }
    let (mut left, mut running): (Vec<_>, Vec<_>) = ((0..jobs.len()).collect(), Vec::new());
    while !left.is_empty() {
        while let Some(task) = queue.schedule.next(Some(NOW), NOW) {
            let Task::Take { job, .. } = task else { panic!("{task:?}") };
            running.push(job);
        }
        let is_free =
            |job: &usize| !left.iter().any(|other| other < job && jobs[*job].waits_for(&jobs[*other]));
        running.sort();
        assert_eq!(running, left.iter().copied().filter(is_free).collect::<Vec<_>>());
        // It ends, or is taken away while it waits.
        let job = left.remove(usize::from(input.byte()) % left.len());
        queue.note(job, Found::Nothing, NOW);
        if running.extract_if(.., |other| *other == job).count() > 0 {
            queue.schedule.release(job, Release::Done, NOW);
        }
    }
});
