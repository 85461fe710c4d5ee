//! A server that goes wrong in every way, and keeps a true record of what it applied. Each origin has its own ledger.

use super::{Wish, one_in, pick, streams, up_to};
use crate::world::{Answer, Chunk, Ending, HOME, Moment, Reply};
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::call::plan::Redirect;
use resilient_fetch::policy::http::classify::Head;
use std::time::Duration;

/// The server applies a request within this time of its being sent, if at all.
pub const SETTLE: Duration = Duration::from_secs(3);
/// Where redirects lead.
pub const ELSEWHERE: &str = "http://elsewhere.test";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keys {
    /// Each copy of a `write` is applied.
    Ignored,
    /// As this package's ledger, it runs nothing under a key that it holds, and a look-up names the request.
    Honoured,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Bodies {
    Plain,
    EventStreams,
    /// A write is answered before it commits, and only a body that ends cleanly says that it has.
    Uncommitted,
}

/// An id, for one caller.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub id: &'static str,
    pub user: Option<String>,
    pub account: Option<String>,
}

#[derive(Debug)]
pub struct Commit {
    pub job: Job,
    pub body: &'static str,
    pub origin: String,
    pub sent: Moment,
    /// It may be well after the client has stopped waiting.
    pub applied_at: Instant,
}

pub struct Server {
    pub keys: Keys,
    pub bodies: Bodies,
    /// Of a hundred sends, how many go well for certain. The others get any fate.
    pub health: u32,
    pub commits: Vec<Commit>,
    answers: u32,
    rng: Rng,
}

impl Server {
    pub fn new(rng: &mut Rng) -> Server {
        let (keys, bodies) = (Keys::Ignored, Bodies::Plain);
        Server { keys, bodies, health: 0, commits: Vec::new(), answers: 0, rng: rng.fork() }
    }

    pub fn send(&mut self, now: Moment, job: Job, wish: &Wish, request: &Outgoing) -> Reply {
        let origin = request.url.origin();
        let held = self.find(&job, origin);
        let (applied_at, reply) = self.fate(now.at, wish, request, held.is_some());
        let Some(applied_at) = applied_at.filter(|_| wish.effect.changes_state()) else { return reply };
        match held.filter(|_| self.keys == Keys::Honoured || wish.effect == Effect::Idempotent) {
            None => self.commits.push(Commit {
                job,
                body: wish.body,
                origin: origin.into(),
                sent: now,
                applied_at,
            }),
            Some(first) if self.commits[first].body == wish.body => {
                self.commits[first].applied_at = self.commits[first].applied_at.min(applied_at);
            }
            Some(_) if matches!(reply, Reply::Answer(_)) => {
                return self.answer(422, &[("x-job-state", "failed"), ("x-job-reason", "key_conflict")]);
            }
            Some(_) => {}
        }
        reply
    }

    pub fn look_up(&mut self, now: Instant, job: Job, request: &Outgoing) -> Reply {
        let commit = self.find(&job, request.url.origin()).map(|index| &self.commits[index]);
        let applied = commit.filter(|commit| commit.applied_at <= now).map(|commit| commit.body);
        match (self.rng.u8(..10), applied) {
            (0, _) => Reply::Error(""),
            (1, _) => Reply::Silence,
            (2, _) => self.answer(500, &[]),
            (3, _) => self.answer(200, &[("content-type", "text/html")]),
            (_, Some(body)) if self.keys == Keys::Honoured => {
                self.answer(200, &[("x-job-fingerprint", body)])
            }
            (4, Some(_)) => self.answer(303, &[("location", ELSEWHERE)]),
            (_, Some(_)) => self.answer(200, &[]),
            (4, None) if commit.is_none() => self.answer(200, &[("x-job-state", "failed")]),
            (5, None) if commit.is_some() => self.answer(202, &[]),
            _ => self.answer(404, &[]),
        }
    }

    /// What a `lookup` function makes of the job. `None` if it hangs.
    pub fn tell_function(&mut self, now: Instant, job: &Job) -> Option<&'static str> {
        let applied_at = self.find(job, HOME).map(|index| self.commits[index].applied_at);
        Some(match (self.rng.u8(..6), applied_at) {
            (0, _) => return None,
            (1, _) => "nonsense",
            (_, Some(at)) if at <= now => "applied",
            (2, Some(_)) => "processing",
            (2, None) => "rejected",
            _ => "absent",
        })
    }

    pub fn answer(&mut self, status: u16, fields: &[(&str, &str)]) -> Reply {
        Reply::Answer(self.plain(status, fields))
    }

    fn find(&self, job: &Job, origin: &str) -> Option<usize> {
        self.commits.iter().position(|commit| commit.job == *job && commit.origin == origin)
    }

    /// When the request is applied, if ever, and what the client hears.
    fn fate(
        &mut self,
        now: Instant,
        wish: &Wish,
        request: &Outgoing,
        is_known: bool,
    ) -> (Option<Instant>, Reply) {
        let rng = &mut self.rng;
        let late = now + SETTLE.mul_f64(rng.f64());
        let wait = [("retry-after", pick(rng, &["1", "2.5", "40"]))];
        let maybe = pick(rng, &[None, Some(now), Some(late)]);
        let status = pick(rng, &[500, 502, 503, 504]);
        let fetch_follows = request.redirect.or(wish.redirect) != Some(Redirect::Manual);
        match if rng.u32(..100) < self.health { 0 } else { rng.u8(..19) } {
            0 | 1 if self.bodies == Bodies::Uncommitted => {
                let answer = self.plain(201, &[("x-job-commit", "pending")]);
                (if answer.ending == Ending::Whole { Some(now) } else { maybe }, Reply::Answer(answer))
            }
            0 | 1 => (Some(now), self.success(wish.effect)),
            2 => (Some(late), self.answer(202, &[])),
            3 => (maybe, Reply::Error(pick(rng, &["ECONNRESET", "ECONNRESET", "overloaded"]))),
            4 => (maybe, Reply::Silence),
            5 => (maybe, self.answer(status, &[])),
            6 => (maybe, self.answer(504, &wait)),
            7 => (None, self.answer(429, &wait)),
            8 => (None, self.answer(503, &wait)),
            9 => {
                let status = pick(&mut self.rng, &[400, 402, 403, 404]);
                (None, self.answer(status, &[]))
            }
            // Saved, redirected, and then the second request goes wrong.
            10 if fetch_follows => (maybe, Reply::Error("ECONNREFUSED")),
            10 => (None, Reply::Error("ECONNREFUSED")),
            11 => (maybe, self.after_redirect(429, &[])),
            12 if wish.effect.changes_state() => {
                (maybe, self.after_redirect(200, &[("content-type", "text/html")]))
            }
            13 if is_known => (None, self.answer(409, &[])),
            14 if !fetch_follows => (Some(now), self.answer(303, &[("location", ELSEWHERE)])),
            // A call that reads the whole of this body judges it later than one that does not.
            15 => (None, self.answer(200, &[("x-job-state", "failed"), ("x-job-reason", "overloaded")])),
            16 if wish.effect.changes_state() => (None, self.portal()),
            17 if !fetch_follows => (None, Reply::Error("CERT_HAS_EXPIRED")),
            _ => (maybe, self.answer(502, &[("x-job-state", "unknown")])),
        }
    }

    fn success(&mut self, effect: Effect) -> Reply {
        if self.bodies == Bodies::Plain {
            return self.answer(201, &[]);
        }
        let is_mislabelled = effect == Effect::Generate && one_in(&mut self.rng, 4);
        let label = if is_mislabelled {
            pick(&mut self.rng, &["text/plain", "text/plain", "application/x-ndjson"])
        } else {
            "text/event-stream"
        };
        let head = self.head(200, &[("content-type", label)]);
        Reply::Answer(streams::random(head, &mut self.rng))
    }

    /// A captive portal's page.
    fn portal(&mut self) -> Reply {
        let mut answer = self.plain(200, &[("content-type", "text/html")]);
        answer.chunks[0].text = "<!doctype html><title>Sign in</title>".into();
        Reply::Answer(answer)
    }

    fn after_redirect(&mut self, status: u16, fields: &[(&str, &str)]) -> Reply {
        let mut answer = self.plain(status, fields);
        answer.head.redirected = true;
        Reply::Answer(answer)
    }

    fn plain(&mut self, status: u16, fields: &[(&str, &str)]) -> Answer {
        let text = if status >= 400 { format!(r#"{{"error":{{"code":"e{status}"}}}}"#) } else { "{}".into() };
        let after = if self.rng.bool() { Duration::ZERO } else { up_to(&mut self.rng, 1500) };
        let ending =
            pick(&mut self.rng, &[Ending::Whole, Ending::Whole, Ending::Whole, Ending::Cut, Ending::Stall]);
        Answer { head: self.head(status, fields), chunks: vec![Chunk::new(after, text)], ending }
    }

    fn head(&mut self, status: u16, fields: &[(&str, &str)]) -> Head {
        self.answers += 1;
        let mut head = Head {
            status,
            redirected: false,
            redirected_to: None,
            has_body: true,
            headers: fields.iter().copied().collect(),
        };
        head.headers.set("x-request-id", format!("r{}", self.answers));
        head
    }
}
