//! A download that is cut goes on by `Range`, and never joins the bytes of two versions.

use crate::common::{at, headers};
use crate::scenario::{one_in, pick, up_to};
use crate::world::{Answer, Call, Chunk, Ending, Feed, Happening, Model, Moment, Reply, Spec, World};
use fastrand::Rng;
use resilient_fetch::policy::base::vocabulary::State;
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::call::plan::Mode;
use resilient_fetch::policy::http::classify::Head;
use resilient_fetch::policy::http::host::Runtime;
use resilient_fetch::policy::job::protocol::Purpose;
use resilient_fetch::policy::job::{Action, Event, RequestEvent};
use serde_json::json;
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

const BLOCKS: u64 = 20;
const BLOCK_BYTES: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sabotage {
    VersionsLookAlike,
    OffsetsLookRight,
    RangesAreDropped,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rule {
    OneVersionInOrder,
    ProgressRises,
    /// If cuts and stalls are all that goes wrong.
    ArrivesOnce,
}

/// It serves a file whose every block says its version and place.
struct Mirror {
    version: u32,
    /// It may also change the file, ignore or misread a range, or give no answer.
    is_fickle: bool,
    blocks_served: u64,
    loaded: RefCell<Vec<f64>>,
    sabotage: Option<Sabotage>,
    call: Option<Call>,
    rng: Rng,
}

fn first_block_of(request: &Outgoing) -> Option<u64> {
    let offset = request.headers.get("range")?.strip_prefix("bytes=")?.strip_suffix('-')?;
    Some(offset.parse::<u64>().unwrap() / BLOCK_BYTES)
}

fn content_range(first: u64, end: u64) -> String {
    format!("bytes {}-{}/{}", first * BLOCK_BYTES, end * BLOCK_BYTES - 1, BLOCKS * BLOCK_BYTES)
}

impl Mirror {
    fn serve(&mut self, from: Option<u64>) -> Reply {
        let first = from.unwrap_or(0);
        let end = BLOCKS.min(first + self.rng.u64(1..8));
        let fields = json!({
            "etag": format!("\"{}\"", self.version),
            "content-length": ((BLOCKS - first) * BLOCK_BYTES).to_string(),
            "content-range": from.map(|first| content_range(first, BLOCKS)),
        });
        let status = if from.is_some() { 206 } else { 200 };
        let block = |place| Chunk {
            after: Duration::from_millis(place - first),
            text: format!("{} {place}", self.version),
            length: BLOCK_BYTES,
        };
        let chunks = (first..end).map(block).collect();
        self.blocks_served += end - first;
        let ending =
            if end == BLOCKS { Ending::Whole } else { pick(&mut self.rng, &[Ending::Cut, Ending::Stall]) };
        let head = Head { status, has_body: true, headers: headers(fields), ..Head::default() };
        Reply::Answer(Answer { head, chunks, ending })
    }

    fn has_succeeded(&self) -> bool {
        self.call.as_ref().unwrap().state() == State::Succeeded
    }

    fn breaches(&self) -> Vec<Rule> {
        let call = self.call.as_ref().unwrap();
        let blocks: Vec<_> =
            call.received.iter().filter_map(|(_, piece)| piece.chunk().text.split_once(' ')).collect();
        let is_in_order =
            blocks.iter().enumerate().all(|(index, block)| *block == (blocks[0].0, &*index.to_string()));
        let is_whole = blocks.len() as u64 == BLOCKS && call.feed == Feed::Whole;
        let rules = [
            (Rule::OneVersionInOrder, is_in_order && is_whole == self.has_succeeded()),
            (Rule::ProgressRises, self.loaded.borrow().is_sorted_by(|earlier, later| earlier < later)),
            (Rule::ArrivesOnce, self.is_fickle || is_whole && self.blocks_served == BLOCKS),
        ];
        rules.into_iter().filter(|(_, holds)| !holds).map(|(rule, _)| rule).collect()
    }
}

impl Model for Mirror {
    fn respond(&mut self, _: Moment, _: &Call, _: Purpose, request: &Outgoing) -> (Duration, Reply) {
        let from = first_block_of(request).filter(|_| self.sabotage != Some(Sabotage::RangesAreDropped));
        self.version += u32::from(self.is_fickle && one_in(&mut self.rng, 12));
        let reply = match self.rng.u8(..24) {
            _ if !self.is_fickle => self.serve(from),
            0 => Reply::Error("ECONNRESET"),
            1 if from.is_some() => Reply::Silence,
            2 => Reply::of(503, json!({ "retry-after": "2" })),
            3 => self.serve(None),
            4 => self.serve(from.map(|first| first - 1)),
            _ => self.serve(from),
        };
        (up_to(&mut self.rng, 50), reply)
    }

    fn ended(&mut self, call: Call) {
        self.call = Some(call);
    }

    fn alter_event(&self, call: &Call, event: &mut Event) {
        let Event::Request(_, RequestEvent::Headers(head)) = event else { return };
        match (self.sabotage, first_block_of(&call.requests.last().unwrap().request)) {
            (Some(Sabotage::VersionsLookAlike), _) => head.headers.set("etag", "\"any\""),
            (Some(Sabotage::OffsetsLookRight), Some(first)) if first < BLOCKS => {
                head.headers.set("content-range", content_range(first, BLOCKS));
            }
            _ => {}
        }
    }

    fn alter_actions(&self, _: &Call, actions: &mut Vec<Action>) {
        for action in actions {
            if let Action::Progress(progress) = action {
                self.loaded.borrow_mut().push(progress.loaded);
            }
        }
    }
}

fn play(seed: u64, sabotage: Option<Sabotage>) -> Mirror {
    let rng = &mut Rng::with_seed(seed);
    let (is_fickle, loaded) = (rng.bool(), RefCell::default());
    let mirror =
        Mirror { version: 0, is_fickle, blocks_served: 0, loaded, sabotage, call: None, rng: rng.fork() };
    let init = json!({ "deadlineMs": 600_000, "idleTimeoutMs": 5000, "onProgress": "fn" });
    let spec =
        Spec { mode: pick(rng, &[Mode::Fetch, Mode::Send]), ..Rc::into_inner(Spec::get(init)).unwrap() };
    let mut world = World::new(json!({}), Runtime::Server, mirror, seed);
    world.at(at(0), Happening::Call(Rc::new(spec), 0));
    world.finish();
    world.model
}

#[test]
fn a_download_is_one_version_in_order_or_it_fails() {
    let (mut failed, mut began_again) = (0, 0);
    for seed in 0..5000 {
        let mirror = play(seed, None);
        assert_eq!(mirror.breaches(), [], "seed {seed}");
        assert!(!mirror.has_succeeded() || mirror.loaded.borrow().last() == Some(&2e6), "seed {seed}");
        failed += u32::from(!mirror.has_succeeded());
        began_again += u32::from(mirror.has_succeeded() && mirror.blocks_served > BLOCKS);
    }
    assert!(failed > 100 && began_again > 100, "{failed} failed, and {began_again} began again");
}

#[test]
fn each_sabotage_is_caught() {
    for (sabotage, rule) in [
        (Sabotage::VersionsLookAlike, Rule::OneVersionInOrder),
        (Sabotage::OffsetsLookRight, Rule::OneVersionInOrder),
        (Sabotage::RangesAreDropped, Rule::ArrivesOnce),
    ] {
        assert!((0..500).any(|seed| play(seed, Some(sabotage)).breaches().contains(&rule)), "{sabotage:?}");
    }
}
