//! What one user does about one job, and what kind of site it is.

use crate::common::{ms, value};
use crate::scenario::{Luck, one_in, pick, up_to};
use crate::world::{HOME, Spec};
use fastrand::Rng;
use resilient_fetch::policy::base::clock::{Instant, as_millis};
use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::call::plan::Mode;
use resilient_fetch::policy::http::host::Runtime;
use serde_json::json;
use std::time::Duration;

pub const JOB_ID: &str = "booking";
pub const SHORT_TTL: Duration = Duration::from_secs(3600);
/// From then on nothing goes wrong, though copies that are late still land.
pub const HEALS_AFTER: Duration = Duration::from_secs(40);
/// By then every call has ended.
pub const QUIET_AFTER: Duration = Duration::from_secs(600);
const STARTED_AT: f64 = 1.8e12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Node,
    Page,
    PageOnAnotherOrigin,
}

/// How the ledger comes to forget the job, before the user's last acts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Forgetting {
    Never,
    Expiry,
    Restart,
}

#[derive(Debug)]
pub struct Schedule {
    pub place: Place,
    pub effect: Effect,
    pub attempt_headers: bool,
    pub has_layer: bool,
    /// An old proxy, on some of the ways to the server or on all, drops the token's header.
    pub dropped_tokens: Luck,
    pub in_transaction: bool,
    pub has_short_ttl: bool,
    pub forgetting: Forgetting,
    /// In order. A call's number is its place here.
    pub acts: Vec<Act>,
}

#[derive(Clone, Debug)]
pub struct Act {
    pub at: Instant,
    pub tab: usize,
    /// How often the tab has been reloaded by then. A reload ends its calls, and all that its client knew.
    pub reloads: u32,
    pub mode: Mode,
    pub body: &'static str,
    pub resumes: bool,
    pub knows_start: bool,
    pub deadline: Duration,
    pub max_attempts: u32,
    pub aborts_after: Option<Duration>,
}

impl Schedule {
    pub fn random(rng: &mut Rng) -> Schedule {
        let place = pick(rng, &[Place::Node, Place::Page, Place::Page, Place::PageOnAnotherOrigin]);
        let effect = pick(rng, &[Effect::Write, Effect::Write, Effect::Idempotent]);
        // An `idempotent` write is sent again on trust, which only a ledger that remembers it can honour.
        let may_forget = effect == Effect::Write && one_in(rng, 5);
        let forgetting = if may_forget {
            pick(rng, &[Forgetting::Expiry, Forgetting::Restart])
        } else {
            Forgetting::Never
        };
        let mut schedule = Schedule {
            place,
            effect,
            attempt_headers: place != Place::PageOnAnotherOrigin || rng.bool(),
            has_layer: one_in(rng, 4),
            dropped_tokens: if one_in(rng, 5) { Luck::OneIn(rng.u32(1..3)) } else { Luck::Never },
            in_transaction: rng.bool(),
            has_short_ttl: forgetting == Forgetting::Expiry || one_in(rng, 3),
            forgetting,
            acts: Vec::new(),
        };
        // A layer would make up a key.
        schedule.has_layer &= schedule.is_keyed();
        let mut at = Instant::ZERO;
        for _ in 0..rng.u8(1..5) {
            schedule.add_act(at, rng);
            let longest = pick(rng, &[300, 3000, 12_000]);
            at = at + up_to(rng, longest);
        }
        let last_at = Instant::ZERO + if schedule.forgets() { 2 * SHORT_TTL } else { QUIET_AFTER };
        schedule.add_act(last_at, rng);
        let last = schedule.acts.last_mut().unwrap();
        (last.deadline, last.max_attempts, last.aborts_after) = (ms(60_000), 3, None);
        last.resumes |= forgetting != Forgetting::Never;
        last.knows_start = true;
        schedule
    }

    fn add_act(&mut self, at: Instant, rng: &mut Rng) {
        let is_first = self.acts.is_empty();
        let tab = usize::from(!is_first && self.is_keyed() && one_in(rng, 4));
        let earlier = self.acts.iter().rfind(|act| act.tab == tab);
        let reloads = earlier.map_or(0, |act| act.reloads + u32::from(one_in(rng, 3)));
        let body = self.acts.last().map_or("first", |act| act.body);
        self.acts.push(Act {
            at,
            tab,
            reloads,
            mode: if !is_first && one_in(rng, 3) {
                Mode::Check
            } else {
                pick(rng, &[Mode::Send, Mode::Send, Mode::Fetch])
            },
            body: if !is_first && one_in(rng, 4) {
                pick(rng, &["first", "corrected", "corrected"])
            } else {
                body
            },
            resumes: reloads > 0 || tab > 0 && rng.bool(),
            knows_start: (reloads > 0 || tab > 0) && !one_in(rng, 6),
            deadline: ms(pick(rng, &[500, 3000, 10_000, 200_000])),
            max_attempts: rng.u32(1..4),
            aborts_after: one_in(rng, 8).then(|| up_to(rng, 2000)),
        });
    }

    pub fn is_keyed(&self) -> bool {
        self.attempt_headers || self.effect == Effect::Idempotent
    }

    pub fn forgets(&self) -> bool {
        self.forgetting != Forgetting::Never
    }

    pub fn runtime(&self) -> Runtime {
        match self.place {
            Place::Node => Runtime::Server,
            Place::Page => Runtime::Browser { origin: HOME.into() },
            Place::PageOnAnotherOrigin => Runtime::Browser { origin: "http://app.test".into() },
        }
    }

    pub fn spec(&self, act: &Act) -> Spec {
        let init = json!({
            "jobId": JOB_ID,
            "effect": self.effect.word(),
            "lookup": "/jobs/{jobId}",
            "attemptHeaders": self.attempt_headers,
            "resume": (act.resumes && !act.is_check()).then_some(true),
            "startedAt": act.knows_start.then_some(STARTED_AT),
            "deadlineMs": as_millis(act.deadline),
            "attemptTimeoutMs": 2000,
            "maxAttempts": act.max_attempts,
        });
        let (method, body) = if act.is_check() { ("GET", "") } else { ("POST", act.body) };
        Spec { mode: act.mode, method, body, init: value(init), ..Spec::plain() }
    }
}

impl Act {
    pub fn is_check(&self) -> bool {
        self.mode == Mode::Check
    }

    pub fn shares_page_with(&self, other: &Act) -> bool {
        (self.tab, self.reloads) == (other.tab, other.reloads)
    }
}
