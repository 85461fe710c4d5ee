//! The stored form of a job. Every later release must read what this one writes.

use crate::policy::clock::Ms;
use crate::policy::job::Carry;
use crate::policy::options::is_job_id;
use crate::policy::protect::endpoints::Target;
use crate::policy::status::Cause;
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Phase, Reason, StoppedBy};
use alloc::{string::String, vec::Vec};

pub const FORMAT_VERSION: f64 = 1.0;

/// JSON has no infinity, so this stands for any larger number. It is the largest that still counts in ones.
const LARGEST: f64 = 9_007_199_254_740_991.0;

crate::words!(Stage {
    Queued = "queued",
    /// In a round, with no send in flight.
    Running = "running",
    /// Stored before a send leaves, and until its result is.
    Sending = "sending",
    /// The server has the job, and there is no way to ask it for more.
    Accepted = "accepted",
    Succeeded = "succeeded",
    Failed = "failed",
    Unknown = "unknown",
    Cancelled = "cancelled",
});

crate::words!(Unreadable {
    Corrupt = "corrupt_record",
    Newer = "newer_record",
});

/// What the job's rounds run on, fixed when it is added.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Terms {
    pub effect: Effect,
    pub has_lookup: bool,
    pub deadline: Ms,
    pub attempts_per_round: u32,
    pub regenerations: u32,
    pub settle: Option<Ms>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub terms: Terms,
    /// Its place in line. It also tells this job from a later one under the same id.
    pub order: f64,
    pub added_at: Ms,
    pub expires_at: Ms,
    pub stage: Stage,
    /// What a `Running` job is doing.
    pub phase: Option<Phase>,
    /// When it was last put off, or finished.
    pub decided_at: Ms,
    /// Rounds that have failed, which set the backoff.
    pub rounds: u32,
    /// The end of the backoff, which a person or a returning network may cut short.
    pub due_at: Ms,
    /// The end of the server's wait, which nothing cuts short.
    pub not_before: Ms,
    /// When the server may first have seen the key.
    pub key_since: Option<Ms>,
    pub sent_at: Ms,
    pub carry: Carry,
    /// Billed attempts before the last `retry`, which the cap no longer counts.
    pub billed_before: u32,
    pub cause: Cause,
    pub stopped_by: Option<StoppedBy>,
    /// A newer job is in its slot.
    pub outdated: bool,
    pub cancel_wanted: bool,
    /// It was sent again by force while in doubt, so it can never be known to have failed.
    pub forced: bool,
}

impl Stage {
    pub fn is_in_round(self) -> bool {
        matches!(self, Stage::Running | Stage::Sending)
    }

    pub fn is_finished(self) -> bool {
        self != Stage::Queued && !self.is_in_round()
    }

    pub fn gave_up(self) -> bool {
        matches!(self, Stage::Failed | Stage::Unknown)
    }
}

/// Reads fields strictly: a damaged `doubtful` that was read as `false` would license a blind repeat.
struct Fields<'a>(&'a Value);

impl Fields<'_> {
    fn number(&self, name: &str) -> Option<f64> {
        self.0.get(name).number().filter(|number| (0.0..=LARGEST).contains(number))
    }

    fn count(&self, name: &str) -> Option<u32> {
        self.number(name).map(|number| number as u32)
    }

    fn flag(&self, name: &str) -> Option<bool> {
        self.0.get(name).bool()
    }

    fn optional(&self, name: &str) -> Option<Option<f64>> {
        if self.0.has(name) { self.number(name).map(Some) } else { Some(None) }
    }
}

pub fn read_cause(from: &Value) -> Cause {
    Cause {
        reason: Reason::parse(from.text_of("reason")),
        http_status: from.get("httpStatus").number().map(|status| status as u16),
        provider_code: from.get("providerCode").text().map(String::from),
        request_id: from.get("requestId").text().map(String::from),
    }
}

fn is_map_of_text(value: &Value) -> bool {
    value.is_map() && value.entries().iter().all(|(_, value)| value.text().is_some())
}

/// The client checks the options at each round, but the wording is used before that, in the list.
fn is_request(request: &Value) -> bool {
    let options = request.get("options");
    ["url", "method", "fingerprint"].iter().all(|name| request.get(name).text().is_some())
        && is_map_of_text(request.get("headers"))
        && Fields(request).optional("bodyBytes").is_some()
        && options.is_map()
        && ["locale", "action"].iter().all(|name| matches!(options.get(name), Value::Absent | Value::Text(_)))
        && (*options.get("messages") == Value::Absent || is_map_of_text(options.get("messages")))
}

impl Record {
    /// Reads a whole stored record, parsed from JSON. The policy's own part of it is `job`.
    pub fn read(stored: &Value) -> Result<Record, Unreadable> {
        let (version, history) = (stored.number_of("version"), stored.get("history"));
        if version > FORMAT_VERSION {
            return Err(Unreadable::Newer);
        }
        let is_whole = version == FORMAT_VERSION
            && stored.get("jobId").text().is_some_and(is_job_id)
            && matches!(stored.get("owner"), Value::Null | Value::Text(_))
            && matches!(stored.get("slot"), Value::Absent | Value::Text(_))
            && matches!(history, Value::List(attempts) if attempts.iter().all(Value::is_map))
            && is_request(stored.get("request"));
        Record::read_job(stored.get("job")).filter(|_| is_whole).ok_or(Unreadable::Corrupt)
    }

    fn read_job(job: &Value) -> Option<Record> {
        let fields = Fields(job);
        let target = Target {
            endpoint: fields.optional("endpoint")?.map(|index| index as u32 as usize),
            key: fields.optional("endpointKey")?.map(|id| id as u32),
        };
        Some(Record {
            terms: Terms {
                effect: Effect::parse(job.text_of("effect"))?,
                has_lookup: fields.flag("hasLookup")?,
                deadline: fields.number("deadlineMs")?,
                attempts_per_round: fields.count("maxAttempts")?,
                regenerations: fields.count("maxRegenerations")?,
                settle: fields.optional("settleMs")?,
            },
            order: fields.number("order")?,
            added_at: fields.number("addedAt")?,
            expires_at: fields.number("expiresAt")?,
            stage: Stage::parse(job.text_of("stage"))?,
            phase: Phase::parse(job.text_of("phase")),
            decided_at: fields.number("decidedAt")?,
            rounds: fields.count("rounds")?,
            due_at: fields.number("dueAt")?,
            not_before: fields.number("notBefore")?,
            key_since: fields.optional("keySince")?,
            sent_at: fields.number("sentAt")?,
            carry: Carry {
                attempts: fields.count("attempts")?,
                possibly_billed: fields.count("possiblyBilled")?,
                doubtful: fields.flag("doubtful")?,
                accepted: fields.flag("accepted")?,
                overruled: fields.flag("overruled")?,
                target: fields.flag("pinned")?.then_some(target),
            },
            billed_before: fields.count("billedBefore")?,
            cause: read_cause(job),
            stopped_by: StoppedBy::parse(job.text_of("stoppedBy")),
            outdated: fields.flag("outdated")?,
            cancel_wanted: fields.flag("cancelWanted")?,
            forced: fields.flag("forced")?,
        })
    }

    /// The `job` part of the stored record.
    pub fn fields(&self) -> Vec<(&'static str, Value)> {
        let (terms, carry, cause) = (&self.terms, &self.carry, &self.cause);
        let target = carry.target.unwrap_or_default();
        let numbers = [
            ("deadlineMs", terms.deadline),
            ("order", self.order),
            ("addedAt", self.added_at),
            ("expiresAt", self.expires_at),
            ("decidedAt", self.decided_at),
            ("dueAt", self.due_at),
            ("notBefore", self.not_before),
            ("sentAt", self.sent_at),
        ];
        let counts = [
            ("maxAttempts", Some(terms.attempts_per_round)),
            ("maxRegenerations", Some(terms.regenerations)),
            ("rounds", Some(self.rounds)),
            ("attempts", Some(carry.attempts)),
            ("possiblyBilled", Some(carry.possibly_billed)),
            ("billedBefore", Some(self.billed_before)),
            ("endpoint", target.endpoint.map(|index| index as u32)),
            ("endpointKey", target.key),
            ("httpStatus", cause.http_status.map(u32::from)),
        ];
        let flags = [
            ("hasLookup", terms.has_lookup),
            ("doubtful", carry.doubtful),
            ("accepted", carry.accepted),
            ("overruled", carry.overruled),
            ("pinned", carry.target.is_some()),
            ("outdated", self.outdated),
            ("cancelWanted", self.cancel_wanted),
            ("forced", self.forced),
        ];
        let texts = [
            ("stage", Some(self.stage.word())),
            ("effect", Some(terms.effect.word())),
            ("phase", self.phase.map(Phase::word)),
            ("stoppedBy", self.stopped_by.map(StoppedBy::word)),
            ("reason", cause.reason.map(Reason::word)),
            ("providerCode", cause.provider_code.as_deref()),
            ("requestId", cause.request_id.as_deref()),
        ];
        let spans = [("settleMs", terms.settle), ("keySince", self.key_since)];
        let number = |number: f64| Value::Number(number.clamp(0.0, LARGEST));
        let mut fields = Vec::new();
        let mut add = |name, value: Option<Value>| fields.extend(value.map(|value| (name, value)));
        texts.iter().for_each(|(name, text)| add(*name, text.map(|text| Value::Text(text.into()))));
        numbers.iter().for_each(|(name, value)| add(name, Some(number(*value))));
        spans.iter().for_each(|(name, span)| add(name, span.map(number)));
        counts.iter().for_each(|(name, count)| add(name, count.map(|count| number(count.into()))));
        flags.iter().for_each(|(name, flag)| add(name, Some(Value::Bool(*flag))));
        fields
    }
}
