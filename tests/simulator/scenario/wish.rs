//! What a caller asks for, in the terms that the rules need.

use super::{SETTLE, Sabotage, one_in, pick};
use crate::common::{headers, ms, value};
use crate::world::{HOME, Spec};
use fastrand::Rng;
use resilient_fetch::policy::base::backoff::Jitter;
use resilient_fetch::policy::base::clock::{Instant, as_millis};
use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::call::plan::{Mode, Redirect, Round};
use serde_json::{Value as Json, json};
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Wish {
    pub at: Instant,
    pub mode: Mode,
    pub effect: Effect,
    pub url: String,
    pub id: &'static str,
    pub body: &'static str,
    pub account: Option<&'static str>,
    pub authorization: Option<&'static str>,
    pub redirect: Option<Redirect>,
    /// The input is a `Request`, whose redirects only `fetch` can follow.
    pub binds_redirects: bool,
    pub deadline: Duration,
    pub max_attempts: u32,
    /// A layer above makes the retries.
    pub has_retrying_parent: bool,
    /// It is a round of a job in a queue, which has a gate.
    pub is_stored: bool,
    /// The options that no rule looks at.
    pub init: Json,
}

impl Wish {
    pub fn random(rng: &mut Rng, effect: Effect) -> Wish {
        Wish {
            at: Instant::ZERO,
            mode: pick(rng, &[Mode::Fetch, Mode::Send]),
            effect,
            url: format!("{HOME}/"),
            id: "action",
            body: "first",
            account: None,
            authorization: None,
            redirect: rng.bool().then_some(Redirect::Manual),
            binds_redirects: rng.bool(),
            deadline: ms(pick(rng, &[300, 5000, 20_000, 60_000])),
            max_attempts: rng.u32(1..7),
            has_retrying_parent: one_in(rng, 8),
            is_stored: false,
            init: json!({
                "attemptTimeoutMs": rng.bool().then_some(1000),
                "lookup": (effect.changes_state() && rng.bool()).then_some("/jobs/{jobId}"),
                "settleMs": rng.bool().then_some(as_millis(SETTLE)),
                "backoff": { "baseMs": pick(rng, &[0, 100, 1000]), "jitter": pick(rng, Jitter::ALL) },
            }),
        }
    }

    pub fn attempts_allowed(&self) -> usize {
        if self.has_retrying_parent { 1 } else { self.max_attempts as usize }
    }

    pub fn spec(&self, sabotage: Option<Sabotage>) -> Spec {
        let mut init = self.init.clone();
        init["jobId"] = self.id.into();
        init["effect"] = self.effect.word().into();
        init["deadlineMs"] = as_millis(self.deadline).into();
        init["maxAttempts"] = self.max_attempts.into();
        if sabotage == Some(Sabotage::AbsentIsBelievedAtOnce) {
            init["settleMs"] = 0.into();
        }
        if sabotage == Some(Sabotage::WritesPassForReads) {
            init["effect"] = "read".into();
        }
        Spec {
            mode: self.mode,
            method: "POST",
            url: self.url.clone(),
            headers: headers(
                json!({ "accept": "application/json", "stripe-account": self.account, "authorization": self.authorization }),
            ),
            body: self.body,
            init: value(init),
            parent_headers: self.has_retrying_parent.then_some(("x-max-attempts", "4")).into_iter().collect(),
            redirect: self.redirect,
            binds_redirects: self.binds_redirects,
            round: self.is_stored.then(|| Round { has_gate: true, ..Round::default() }),
        }
    }
}
