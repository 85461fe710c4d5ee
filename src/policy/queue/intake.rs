//! What may be stored, and how a new job begins.

use super::{Record, Settings, Stage, Terms};
use crate::policy::clock::Ms;
use crate::policy::job::Carry;
use crate::policy::options::field::{Checked, Field, Mistake};
use crate::policy::plan::CREDENTIAL_HEADERS;
use crate::policy::status::Cause;
use crate::policy::text::{is_one_of, mentions};
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, State};

/// Parts of the name of a header or query parameter that give a credential away.
const CREDENTIAL_SIGNS: &str = "authorization|api-key|api_key|apikey|secret|password|csrf|xsrf|subscription-key|\
    access_token|auth_token|session-token|security-token|private-token";
/// How Google's API keys begin. They go in a parameter whose name, `key`, is common.
const GOOGLE_KEY: &str = "AIza";
const LONGEST_SLOT: usize = 255;

/// Refuses what cannot be stored, or must not be. `headers` and `query` map names to values.
pub fn check_request(init: &Value, headers: &Value, query: &Value) -> Checked {
    Field::each("", init, &mut |field| match (field.name, field.value) {
        ("slot", _) => {
            field.require((1..=LONGEST_SLOT).contains(&field.text().len()), "a string of 1 to 255 characters")
        }
        ("backoff" | "messages", _)
        | (_, Value::Null | Value::Bool(_) | Value::Number(_) | Value::Text(_)) => Ok(()),
        ("signal", _) => Err(field.mistake("cannot be stored; use queue.cancel(jobId)", "")),
        _ => {
            Err(field
                .mistake("cannot be stored; the queue takes plain data, and the rest from its client", ""))
        }
    })?;
    for (place, given) in [("header \"", headers), ("query parameter \"", query)] {
        for (name, value) in given.entries() {
            let is_google_key = name == "key" && value.text().is_some_and(|key| key.starts_with(GOOGLE_KEY));
            if is_one_of(name, CREDENTIAL_HEADERS) || mentions(name, CREDENTIAL_SIGNS) || is_google_key {
                let cure =
                    "\" is a credential, which is never stored; give it in the queue's \"headers\" option";
                return Err(Mistake::new(&[place, name, cure]));
            }
        }
    }
    Ok(())
}

/// What is known of earlier calls with the new job's id.
#[derive(Clone, Copy, Debug, Default)]
pub struct Earlier {
    /// The caller's `resume`.
    pub resumed: bool,
    pub state: Option<State>,
    pub retry_at: Ms,
    pub carry: Option<Carry>,
}

crate::words!(
    /// What comes of adding a job whose id is already stored.
    Meeting {
        Replace = "replace",
        Same = "same",
        Conflict = "conflict",
    }
);

impl Record {
    pub fn new(terms: Terms, earlier: Earlier, order: f64, settings: &Settings, now: Ms) -> Record {
        let may_be_applied = match earlier.state {
            Some(State::Pending | State::Unknown) => true,
            // The client answers for it from memory, but a reload must not lead to a repeat.
            Some(State::Succeeded) => terms.effect == Effect::Write,
            _ => false,
        };
        let doubtful = terms.effect.changes_state() && (earlier.resumed || may_be_applied);
        let Carry { accepted, target, .. } = earlier.carry.filter(|_| doubtful).unwrap_or_default();
        Record {
            terms,
            order,
            added_at: now,
            expires_at: now + settings.max_age,
            stage: Stage::Queued,
            phase: None,
            decided_at: now,
            rounds: 0,
            due_at: 0.0,
            not_before: earlier.retry_at,
            key_since: doubtful.then_some(now),
            sent_at: now,
            carry: Carry { doubtful, accepted, target, ..Carry::default() },
            billed_before: 0,
            cause: Cause::default(),
            stopped_by: None,
            outdated: false,
            cancel_wanted: false,
            forced: false,
        }
    }

    pub fn meet(&self, same_request: bool) -> Meeting {
        match self.stage {
            Stage::Failed | Stage::Cancelled => Meeting::Replace,
            _ if same_request => Meeting::Same,
            _ => Meeting::Conflict,
        }
    }
}
