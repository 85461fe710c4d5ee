//! What a server's answer about a job says, in any provider's words.

use super::{Subject, items};
use crate::policy::base::{Cause, Reason, Value};
use crate::policy::http::classify::Context;
use crate::policy::http::classify::error_body::has_any_field;
use crate::policy::http::{Assessment, Head, identifier};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stand {
    Running,
    Done,
    /// It is over, with part of a result.
    Limited,
    Failed,
    /// It was cancelled or turned down, or none of its items was done.
    Rejected,
    /// Its word is not known, so it is taken to be running.
    Unclear,
}

/// In lower case, with no spaces, dashes or underscores. Any word that ends in `failed` is a failure too.
const WORDS: &[(Stand, &[&str])] = &[
    (Stand::Running, &["notstarted", "accepted", "pending", "queued", "inqueue", "starting", "validating"]),
    (Stand::Running, &["running", "processing", "inprogress", "finalizing", "cancelling", "canceling"]),
    (
        Stand::Running,
        &["started", "waiting", "scheduled", "validatingfiles", "creating", "updating", "deleting"],
    ),
    (
        Stand::Done,
        &["succeeded", "completed", "successful", "complete", "done", "finished", "ended", "ready"],
    ),
    (Stand::Done, ENVELOPE_WORDS),
    (Stand::Limited, &["incomplete", "partiallysucceeded"]),
    (Stand::Failed, &["failure", "error", "expired"]),
    (Stand::Rejected, &["canceled", "cancelled", "aborted", "rejected"]),
];
/// Many APIs say these of every request that they could answer, so any other sign of the job outranks them.
const ENVELOPE_WORDS: &[&str] = &["ok", "success"];
/// Google's enums repeat their type in each value.
const PREFIXES: &[&str] = &["jobstate", "batchstate"];

/// Each holds a percentage.
const PERCENTS: &[&str] = &["percentComplete", "metadata.progressPercent", "metadata.progressPercentage"];
/// In `google.rpc.Code`.
const CANCELLED: f64 = 1.0;

pub struct Report {
    pub stand: Stand,
    /// The server's own word for where it stands.
    pub word: Option<String>,
    /// Why it did not end cleanly, where that is said beside the word.
    pub detail: Option<String>,
    /// Its word may speak of the request, and not of the job.
    pub may_be_envelope: bool,
    pub progress: Option<f64>,
}

impl Report {
    pub fn read(status: u16, json: &Value, subject: Subject) -> Report {
        let word = status_in(json).and_then(Value::text);
        let may_be_envelope = word.is_some_and(is_envelope_word);
        let is_not_yet = status == 202 && (subject == Subject::Result || may_be_envelope);
        // Google leaves `done` out until it is true, and the state in `metadata` may run ahead of it or behind.
        let is_in_metadata = own_statuses(json).next().is_none();
        let is_undone = json.has("done") || is_in_metadata && is_operation(json.text_of("name"));
        let stand = match (word.and_then(stand_of), json.is_true("done")) {
            (_, true) if json.get("error").number_of("code") == CANCELLED => Stand::Rejected,
            (Some(Stand::Running), true) if !is_in_metadata => Stand::Running,
            (None | Some(Stand::Running), true) => Stand::Done,
            (Some(Stand::Done), false) if is_undone || is_not_yet => Stand::Running,
            (Some(stand), _) => stand,
            (None, _) if status == 202 || is_undone => Stand::Running,
            (None, _) if subject == Subject::Monitor || has_status(json) => Stand::Unclear,
            (None, _) => Stand::Done,
        };
        let loss = items::loss(json).filter(|_| matches!(stand, Stand::Done | Stand::Limited));
        let stand = match stand {
            Stand::Done if has_error(json) => Stand::Failed,
            _ if loss.is_some() && items::are_any_done(json) => Stand::Limited,
            _ if loss.is_some() => Stand::Rejected,
            stand => stand,
        };
        let details = [json.text_of("error_type"), json.get("incomplete_details").text_of("reason")];
        Report {
            stand,
            word: word.and_then(identifier),
            detail: details.into_iter().chain(loss.map(items::Loss::word)).find_map(identifier),
            may_be_envelope,
            progress: progress_in(json),
        }
    }

    /// The cause of a job that has ended so.
    pub fn cause(&self, head: &Head, json: &Value, context: Context) -> Cause {
        let (cause, reason) = match self.stand {
            Stand::Limited => (head.cause(), Some(Reason::Incomplete)),
            Stand::Failed | Stand::Rejected => {
                let error = Assessment::of_answer(head, json, true, context).cause;
                let reason = error.reason.filter(|_| self.stand == Stand::Failed).or(Some(Reason::Rejected));
                // With no error in it, what passes for a code is the record's own `type`.
                let is_own_type = error.provider_code.as_deref() == Some(json.text_of("type"));
                (Cause { provider_code: error.provider_code.filter(|_| !is_own_type), ..error }, reason)
            }
            Stand::Running | Stand::Done | Stand::Unclear => return head.cause(),
        };
        let provider_code = self.detail.clone().or(cause.provider_code).or(self.word.clone());
        Cause { reason, provider_code, ..cause }
    }
}

pub fn has_status(json: &Value) -> bool {
    status_in(json).is_some() || json.has("done")
}

pub fn says_unfinished(json: &Value) -> bool {
    matches!(Report::read(200, json, Subject::Result).stand, Stand::Running | Stand::Unclear)
}

pub fn is_operation(name: &str) -> bool {
    name.rsplit('/').nth(1) == Some("operations")
}

pub fn provisioning_state(json: &Value) -> Option<&Value> {
    ["properties.provisioningState", "provisioningState"].iter().find_map(|path| json.find(path).pop())
}

/// Whether JSON ended cleanly, and is not whole. The driver gives it as text.
pub fn is_torn(head: &Head, json: &Value) -> bool {
    head.has_type("json") && json.text().is_some_and(|text| text.trim_start().starts_with('{'))
}

/// The field that counts. A success counts only if no other field gainsays it.
fn status_in(json: &Value) -> Option<&Value> {
    let mut statuses = own_statuses(json);
    // OpenAI's `metadata` is the caller's own, so it counts only where there is nothing else.
    let Some(first) = statuses.next() else { return json.find("metadata.state").pop() };
    let stand = |status: &Value| status.text().and_then(stand_of);
    let gainsays = |other: &&Value| match stand(other) {
        Some(stand) => stand != Stand::Done,
        None => first.text().is_some_and(is_envelope_word),
    };
    statuses.find(gainsays).filter(|_| stand(first) == Some(Stand::Done)).or(Some(first))
}

fn own_statuses(json: &Value) -> impl Iterator<Item = &Value> {
    let keys = ["status", "state", "processing_status"].into_iter().filter(|key| json.has(key));
    keys.map(|key| json.get(key)).chain(provisioning_state(json))
}

fn stand_of(word: &str) -> Option<Stand> {
    let word = spelling(word);
    let word = PREFIXES.iter().find_map(|prefix| word.strip_prefix(prefix)).unwrap_or(&word);
    let listed = WORDS.iter().find(|(_, words)| words.contains(&word)).map(|(stand, _)| *stand);
    listed.or(word.ends_with("failed").then_some(Stand::Failed))
}

fn is_envelope_word(word: &str) -> bool {
    ENVELOPE_WORDS.contains(&spelling(word).as_str())
}

fn spelling(word: &str) -> String {
    word.to_ascii_lowercase().replace(['_', '-', ' '], "")
}

/// Servers write `false`, `0`, `""` and `{}` where they mean none.
fn has_error(json: &Value) -> bool {
    match json.get("error") {
        Value::Text(text) => !text.is_empty(),
        Value::Number(code) => *code != 0.0,
        error => error.bool() == Some(true) || has_any_field(error) || !error.items().is_empty(),
    }
}

/// From 0 to 1.
pub fn share(amount: f64) -> Option<f64> {
    amount.is_finite().then(|| amount.clamp(0.0, 1.0))
}

fn progress_in(json: &Value) -> Option<f64> {
    // A `progress` of 1 is taken for a percentage: a job that is still running is not wholly done.
    let own = json.get("progress").number().map(|amount| if amount < 1.0 { amount * 100.0 } else { amount });
    let named = || PERCENTS.iter().find_map(|path| json.find(path).first()?.number());
    share(own.or_else(named).or_else(|| last_bar(json.text_of("logs")))? / 100.0)
}

/// Replicate has only the progress bars that a model prints, such as ` 42%|████`.
fn last_bar(logs: &str) -> Option<f64> {
    let before = logs.rsplit('|').skip(1).find_map(|piece| piece.strip_suffix('%'))?;
    let digits = before.rsplit(|letter: char| !letter.is_ascii_digit()).next()?;
    digits.parse::<u8>().ok().map(f64::from)
}
