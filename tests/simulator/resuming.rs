//! A long answer whose connection is cut anywhere, from servers that resume it well or badly.

use crate::common::{at, headers, ms, value};
use crate::world::{Answer, Call, Chunk, Ending, Feed, HOME, Happening, Model, Moment, Reply, Spec, World};
use fastrand::Rng;
use resilient_fetch::policy::base::vocabulary::State;
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::call::plan::Mode;
use resilient_fetch::policy::http::classify::Head;
use resilient_fetch::policy::http::headers::Headers;
use resilient_fetch::policy::http::host::Runtime;
use resilient_fetch::policy::job::{Action, protocol::Purpose};
use serde_json::json;
use std::rc::Rc;
use std::time::Duration;

/// What a server does with `Last-Event-ID`.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Manner {
    GoesOn,
    RepeatsTheLast,
    ReplaysAll,
    SkipsOne,
    BeginsAnother,
    Forgets,
}

#[derive(Clone, Copy, PartialEq)]
enum Sabotage {
    /// The driver passes bytes on as they come, halves of events too.
    NothingIsRecut,
}

struct Source {
    manner: Manner,
    /// It is this package's `resumable`.
    is_own: bool,
    line_end: &'static str,
    events: usize,
    cuts_left: u32,
    has_refused: bool,
    sabotage: Option<Sabotage>,
    rng: Rng,
    call: Option<Call>,
}

impl Source {
    fn event(&self, number: usize, answer: &str) -> String {
        let data = format!(r#"{{"choices":[{{"index":0,"delta":{{"content":"{answer}{number}"}}}}]}}"#);
        let data = if number == self.events { "[DONE]" } else { &data };
        format!("id: run.{number}{0}data: {data}{0}{0}", self.line_end)
    }

    fn text_after(&self, last: usize, answer: &str) -> String {
        let events: String = (last + 1..=self.events).map(|number| self.event(number, answer)).collect();
        if self.is_own { format!(": resumable run\n\n{events}: end succeeded\n\n") } else { events }
    }

    /// Each cut comes after a whole new event, so that the reconnect before it has brought something.
    fn stream(&mut self, mut text: String, needed: usize) -> Reply {
        let new_at = text.find(&format!("id: run.{}{}", needed + 1, self.line_end)).unwrap_or(text.len());
        let cut_at = new_at + self.rng.usize(1..700);
        let mut ending = Ending::Whole;
        if self.cuts_left > 0 && cut_at + 60 < text.len() {
            self.cuts_left -= 1;
            text.truncate(cut_at);
            ending = self.rng.choice([Ending::Cut, Ending::Cut, Ending::Stall, Ending::Whole]).unwrap();
        }
        let size = self.rng.usize(1..400) + text.len() / 20;
        let pieces = text.as_bytes().chunks(size).enumerate();
        let chunks =
            pieces.map(|(index, bytes)| Chunk::new(ms(index as u32), str::from_utf8(bytes).unwrap().into()));
        let headers = headers(json!({ "content-type": "text/event-stream" }));
        let head = Head { status: 200, redirected: false, redirected_to: None, has_body: true, headers };
        Reply::Answer(Answer { head, chunks: chunks.collect(), ending })
    }
}

impl Model for Source {
    fn respond(&mut self, _: Moment, _: &Call, purpose: Purpose, request: &Outgoing) -> (Duration, Reply) {
        assert_eq!(request.headers.get("idempotency-key"), Some("turn"));
        assert_eq!(request.method == "POST", purpose == Purpose::Send);
        let last = request.headers.text("last-event-id").trim_start_matches("run.").parse().unwrap_or(0);
        self.has_refused = purpose == Purpose::Lookup && !self.has_refused && self.rng.u8(..4) == 0;
        let reply = match self.manner {
            _ if self.has_refused && self.rng.bool() => Reply::Error("ECONNREFUSED"),
            _ if self.has_refused => Reply::status(503),
            _ if purpose == Purpose::Send => self.stream(self.text_after(0, "a"), 1),
            Manner::GoesOn => self.stream(self.text_after(last, "a"), last + 1),
            Manner::RepeatsTheLast => self.stream(self.text_after(last - 1, "a"), last + 1),
            Manner::ReplaysAll => self.stream(self.text_after(0, "a"), last + 1),
            Manner::SkipsOne => self.stream(self.text_after(last + 1, "a"), last + 2),
            Manner::BeginsAnother => self.stream(self.text_after(0, "b"), last + 1),
            Manner::Forgets => Reply::status(404),
        };
        (ms(5), reply)
    }

    fn ended(&mut self, call: Call) {
        self.call = Some(call);
    }

    fn alter_actions(&self, _: &Call, actions: &mut Vec<Action>) {
        actions.retain(|action| self.sabotage.is_none() || !matches!(action, Action::ReplaceHeld(..)));
    }
}

struct Ended {
    call: Call,
    text: String,
    expected: String,
    cuts_left: u32,
}

fn play(seed: u64, manner: Manner, events: usize, cuts: u32, sabotage: Option<Sabotage>) -> Ended {
    let mut rng = Rng::with_seed(seed);
    // Only ids that count can show a gap.
    let is_own = manner == Manner::SkipsOne || rng.bool();
    let line_end = if is_own { "\n" } else { rng.choice(["\n", "\r\n", "\r"]).unwrap() };
    let init = json!({ "jobId": "turn", "effect": "generate", "resumable": true, "idleTimeoutMs": 500 });
    let spec = Spec {
        mode: rng.choice([Mode::Fetch, Mode::Stream, Mode::Send]).unwrap(),
        method: "POST",
        url: format!("{HOME}/chat"),
        headers: Headers::default(),
        body: "question",
        init: value(init),
        parent_headers: Headers::default(),
        redirect: None,
        binds_redirects: false,
        round: None,
    };
    let source = Source {
        manner,
        is_own,
        line_end,
        events,
        cuts_left: cuts,
        has_refused: false,
        sabotage,
        rng,
        call: None,
    };
    let mut world = World::new(json!({}), Runtime::Server, source, seed);
    world.at(at(0), Happening::Call(Rc::new(spec), 0));
    world.finish();
    assert!(world.client.is_idle());
    let call = world.model.call.take().unwrap();
    let bytes: Vec<u8> = call.received.iter().flat_map(|(_, piece)| piece.bytes()).copied().collect();
    // A cut may fall between the two halves of a line end, and the last comment may come after the last event.
    let plain = |text: &str| text.replace("\r\n", "\r").replace(": end succeeded\n\n", "");
    let (text, expected) = (plain(str::from_utf8(&bytes).unwrap()), plain(&world.model.text_after(0, "a")));
    Ended { call, text, expected, cuts_left: world.model.cuts_left }
}

#[test]
fn an_answer_of_2000_events_that_is_cut_200_times_arrives_whole_from_one_post() {
    for seed in 0..12 {
        let Ended { call, text, expected, cuts_left } = play(seed, Manner::GoesOn, 2000, 200, None);
        assert_eq!((call.state(), call.sends().count(), cuts_left), (State::Succeeded, 1, 0), "seed {seed}");
        assert!(text == expected && call.feed == Feed::Whole, "seed {seed}");
    }
}

#[test]
fn repeats_are_dropped() {
    for (seed, manner) in (0..1000).zip([Manner::RepeatsTheLast, Manner::ReplaysAll].into_iter().cycle()) {
        let Ended { call, text, expected, .. } = play(seed, manner, 30, 4, None);
        assert_eq!((call.state(), text), (State::Succeeded, expected), "seed {seed}");
    }
}

#[test]
fn what_does_not_follow_on_is_never_joined() {
    let manners = [Manner::SkipsOne, Manner::BeginsAnother, Manner::Forgets];
    for (seed, manner) in (0..1000).zip(manners.into_iter().cycle()) {
        let Ended { call, text, expected, .. } = play(seed, manner, 30, 1, None);
        assert_eq!((call.state(), call.sends().count()), (State::Failed, 1), "seed {seed}");
        assert!(expected.starts_with(&text) && call.feed == Feed::Cut, "seed {seed}: {text}");
    }
}

#[test]
fn a_driver_that_passes_on_half_an_event_is_caught() {
    let Ended { text, expected, .. } = play(0, Manner::GoesOn, 200, 10, Some(Sabotage::NothingIsRecut));
    assert_ne!(text, expected);
}
