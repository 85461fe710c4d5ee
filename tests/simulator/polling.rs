//! An accepted job is sent once and followed to its true end, whatever becomes of its polls.

use crate::common::{at, headers, ms};
use crate::scenario::{one_in, pick, up_to};
use crate::world::{Answer, Call, Chunk, Ending, Happening, Model, Moment, Reply, Spec, World};
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::{Effect, State};
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::http::classify::Head;
use resilient_fetch::policy::http::host::Runtime;
use resilient_fetch::policy::job::protocol::Purpose;
use resilient_fetch::policy::job::{Event, RequestEvent};
use serde_json::{Value as Json, json};
use std::rc::Rc;
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(600);
const WAIT: Duration = Duration::from_secs(7);

#[derive(Clone, Copy)]
enum Convention {
    Location,
    Azure,
    Google,
    Replicate,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Succeeds,
    Fails,
    /// The server forgets it, though it may have been done.
    Vanishes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sabotage {
    AcceptanceIsARefusal,
    FailedPollsAreResults,
    WaitsAreIgnored,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rule {
    OnePost,
    TrueVerdict,
    WaitsAreKept,
    FewPolls,
    HeardOfSoon,
}

struct Studio {
    convention: Convention,
    effect: Effect,
    fate: Fate,
    ends_at: Instant,
    is_flaky: bool,
    loses_acceptance: bool,
    sabotage: Option<Sabotage>,
    call: Option<Call>,
    rng: Rng,
}

fn answer(status: u16, fields: Json, body: Json) -> Answer {
    let mut head = Head { status, has_body: true, headers: headers(fields), ..Head::default() };
    head.headers.set("content-type", "application/json");
    Answer { head, chunks: vec![Chunk::new(Duration::ZERO, body.to_string())], ending: Ending::Whole }
}

impl Studio {
    fn accept(&self) -> Answer {
        match self.convention {
            Convention::Location => answer(202, json!({ "location": "/jobs/1" }), json!({})),
            Convention::Azure => answer(202, json!({ "operation-location": "/jobs/1" }), json!({})),
            Convention::Google => answer(200, json!({}), json!({ "name": "operations/1" })),
            Convention::Replicate => {
                answer(201, json!({}), json!({ "status": "starting", "urls": { "get": "/jobs/1" } }))
            }
        }
    }

    fn report(&self, now: Instant) -> Answer {
        let (status, body) = match (self.convention, Some(self.fate).filter(|_| now >= self.ends_at)) {
            (_, Some(Fate::Vanishes)) => (404, json!({})),
            (Convention::Location, None) => (202, json!({})),
            (Convention::Location, Some(Fate::Succeeds)) => (200, json!({ "picture": "a cat" })),
            (Convention::Google, None) => (200, json!({ "name": "operations/1" })),
            (Convention::Google, Some(Fate::Succeeds)) => (200, json!({ "done": true, "response": {} })),
            (Convention::Google, _) => (200, json!({ "done": true, "error": { "code": 13 } })),
            (_, None) => (200, json!({ "status": "processing" })),
            (_, Some(Fate::Succeeds)) => (200, json!({ "status": "succeeded" })),
            (_, Some(Fate::Fails)) => (200, json!({ "status": "failed" })),
        };
        answer(status, json!({}), body)
    }

    fn breaches(&self) -> Vec<Rule> {
        let call = self.call.as_ref().unwrap();
        let is_over = call.ended_at >= self.ends_at;
        let is_true = match call.state() {
            State::Succeeded => is_over && self.fate == Fate::Succeeds,
            State::Failed => is_over && self.fate == Fate::Fails && self.effect == Effect::Generate,
            State::Cancelled => false,
            State::Pending | State::Unknown => true,
        };
        let keeps_waits = call.requests.windows(2).all(|pair| {
            pair[0].heard().is_none_or(|answer| answer.head.status != 429)
                || pair[1].sent.at >= pair[0].replies_at + WAIT
        });
        let due = self.ends_at + self.ends_at.since(Instant::ZERO) / 10 + ms(1000);
        let may_be_late = self.is_flaky || self.fate == Fate::Vanishes;
        let gave_up = !is_over && !call.was_aborted() && call.ended_at + WAIT < Instant::ZERO + DEADLINE;
        let rules = [
            (Rule::OnePost, call.sends().count() == 1),
            (Rule::TrueVerdict, is_true),
            (Rule::WaitsAreKept, keeps_waits),
            // Ten in the first 5 s, and then ln(600 / 5) / ln(1.1).
            (Rule::FewPolls, call.requests.len() <= 64),
            (Rule::HeardOfSoon, !gave_up && (may_be_late || call.ended_at <= due)),
        ];
        rules.into_iter().filter(|(_, holds)| !holds).map(|(rule, _)| rule).collect()
    }
}

impl Model for Studio {
    fn respond(&mut self, now: Moment, _: &Call, purpose: Purpose, request: &Outgoing) -> (Duration, Reply) {
        let reply = match self.rng.u8(..12) {
            _ if purpose == Purpose::Send && self.loses_acceptance => Reply::Error("ECONNRESET"),
            _ if purpose == Purpose::Send => Reply::Answer(self.accept()),
            _ if request.url.path().starts_with("/by-ref") => {
                let replay = self.accept();
                Reply::Answer(Answer { head: Head { status: 200, ..replay.head }, ..replay })
            }
            0 if self.is_flaky => Reply::Error("ECONNRESET"),
            1 if self.is_flaky => Reply::Silence,
            2 if self.is_flaky => Reply::status(500),
            3 if self.is_flaky => Reply::of(429, json!({ "retry-after": WAIT.as_secs().to_string() })),
            4 if self.is_flaky => {
                let ending = pick(&mut self.rng, &[Ending::Cut, Ending::Stall]);
                Reply::Answer(Answer { ending, ..self.report(now.at) })
            }
            _ => Reply::Answer(self.report(now.at)),
        };
        (up_to(&mut self.rng, 50), reply)
    }

    fn look_up(&mut self, _: Moment, _: &Call) -> Option<(Duration, &'static str)> {
        Some((ms(10), "applied"))
    }

    fn ended(&mut self, call: Call) {
        self.call = Some(call);
    }

    fn alter_event(&self, call: &Call, event: &mut Event) {
        let Event::Request(_, RequestEvent::Headers(head)) = event else { return };
        match self.sabotage {
            Some(Sabotage::AcceptanceIsARefusal) if call.requests.len() == 1 => head.status = 429,
            Some(Sabotage::FailedPollsAreResults) if head.status == 500 => head.status = 200,
            Some(Sabotage::WaitsAreIgnored) => {
                head.headers = head.headers.filtered(|name| name != "retry-after")
            }
            _ => {}
        }
    }
}

fn play(seed: u64, sabotage: Option<Sabotage>) -> Studio {
    play_with(seed, |studio, _| studio.sabotage = sabotage)
}

fn play_with(seed: u64, change: impl FnOnce(&mut Studio, &mut Json)) -> Studio {
    use Convention::*;
    let rng = &mut Rng::with_seed(seed);
    let (effect, longest) =
        (pick(rng, &[Effect::Generate, Effect::Idempotent, Effect::Write]), pick(rng, &[5, 900]));
    let mut studio = Studio {
        convention: pick(rng, &[Location, Azure, Google, Replicate]),
        effect,
        fate: pick(rng, &[Fate::Succeeds, Fate::Fails, Fate::Vanishes]),
        ends_at: Instant::ZERO + up_to(rng, longest * 1000),
        is_flaky: rng.bool(),
        loses_acceptance: false,
        sabotage: None,
        call: None,
        rng: rng.fork(),
    };
    let mut init = json!({ "poll": true, "effect": effect.word(), "deadlineMs": DEADLINE.as_millis() });
    change(&mut studio, &mut init);
    let url = format!("{}/v1/jobs", crate::world::HOME);
    let spec = Spec { method: "POST", url, ..Rc::into_inner(Spec::get(init)).unwrap() };
    let mut world = World::new(json!({}), Runtime::Server, studio, seed);
    world.at(at(0), Happening::Call(Rc::new(spec), 0));
    if one_in(rng, 8) {
        world.at(at(100) + up_to(rng, 20_000), Happening::Abort(0));
    }
    world.finish();
    world.model
}

#[test]
fn a_job_is_sent_once_and_followed_to_its_true_end() {
    let mut states = Vec::new();
    for seed in 0..3000 {
        let studio = play(seed, None);
        assert_eq!(studio.breaches(), [], "seed {seed}");
        states.push(studio.call.unwrap().state());
    }
    for state in [State::Succeeded, State::Failed, State::Unknown, State::Pending] {
        assert!(states.iter().filter(|seen| **seen == state).count() > 100, "too seldom seen: {state:?}");
    }
}

#[test]
fn a_job_that_a_lookup_finds_accepted_is_not_taken_for_done() {
    for seed in 0..400 {
        let lookup = ["fn", "/by-ref/{jobId}"][seed as usize % 2];
        let poll = [json!(true), json!({ "url": "fn" })][seed as usize / 2 % 2].clone();
        let studio = play_with(seed, |studio, init| {
            (studio.convention, studio.effect) = (Convention::Replicate, Effect::Write);
            studio.loses_acceptance = true;
            (init["effect"], init["lookup"], init["poll"]) = ("write".into(), lookup.into(), poll);
        });
        let breaches = studio.breaches();
        assert!(!breaches.contains(&Rule::TrueVerdict) && !breaches.contains(&Rule::OnePost), "seed {seed}");
    }
}

#[test]
fn each_sabotage_is_caught() {
    for (sabotage, rule) in [
        (Sabotage::AcceptanceIsARefusal, Rule::OnePost),
        (Sabotage::FailedPollsAreResults, Rule::TrueVerdict),
        (Sabotage::WaitsAreIgnored, Rule::WaitsAreKept),
    ] {
        assert!((0..500).any(|seed| play(seed, Some(sabotage)).breaches().contains(&rule)), "{sabotage:?}");
    }
}
