//! Writes what `pkg-template/queue/policy.ts` reads.

use crate::policy::queue::{Record, RoundPlan, Ruling, Task};
use crate::policy::status::Status;
use crate::policy::value::Value;
use crate::web::output::{
    ITEM, flag, list, mark, number, object, some_number, some_text, some_word, text, word,
};

pub fn change(record: &Record) {
    object(ITEM, || {
        object("job", || {
            for (name, value) in record.fields() {
                match value {
                    Value::Bool(value) => flag(name, value),
                    Value::Number(value) => number(name, value),
                    _ => text(name, value.text().unwrap_or("")),
                }
            }
        });
        flag("needsBody", record.needs_body());
        flag("holdsSlot", record.holds_slot());
    });
}

pub fn ruling(ruling: Ruling) {
    object(ITEM, || match ruling {
        Ruling::Nothing => {}
        Ruling::Begin(plan) => round(&plan),
        Ruling::Open => flag("open", true),
        Ruling::Pause => flag("pause", true),
        Ruling::Delete => flag("remove", true),
        Ruling::Refuse(code, message) => list("refusal", || {
            word(ITEM, code);
            word(ITEM, message);
        }),
    });
}

fn round(plan: &RoundPlan) {
    object("round", || {
        number("order", plan.order);
        number("beganAt", plan.began_at);
        number("deadlineMs", plan.deadline);
        number("maxAttempts", plan.max_attempts.into());
        number("maxRegenerations", plan.max_regenerations.into());
        mark("asWrite", plan.as_write);
        object("carry", || {
            for (name, count) in
                [("attempts", plan.carry.attempts), ("possiblyBilled", plan.carry.possibly_billed)]
            {
                number(name, count.into());
            }
            mark("doubtful", plan.carry.doubtful);
            mark("accepted", plan.carry.accepted);
            mark("overruled", plan.carry.overruled);
            if let Some(target) = plan.carry.target {
                object("target", || {
                    some_number("endpoint", target.endpoint.map(|index| index as f64));
                    some_number("key", target.key.map(f64::from));
                });
            }
        });
    });
}

pub fn status(record: &Record, status: &Status) {
    object(ITEM, || {
        let words = [
            ("state", Some(status.state.word())),
            ("phase", status.phase.map(|phase| phase.word())),
            ("reason", status.cause.reason.map(|reason| reason.word())),
            ("next", Some(status.next.word())),
            ("stoppedBy", record.stopped_by.map(|stopped_by| stopped_by.word())),
        ];
        words.iter().for_each(|(name, value)| some_word(name, *value));
        number("attempts", status.attempts.into());
        some_number("retryAt", status.retry_at);
        some_number("httpStatus", status.cause.http_status.map(f64::from));
        some_text("providerCode", status.cause.provider_code.as_deref());
        some_text("requestId", status.cause.request_id.as_deref());
        number("possiblyBilled", record.carry.possibly_billed.into());
        number("addedAt", record.added_at);
    });
}

pub fn task(job: usize, task: Task) {
    list(ITEM, || {
        number(ITEM, job as f64);
        let name = match task {
            Task::Round { hurried: false } => "round",
            Task::Round { hurried: true } => "hurry",
            Task::Chore => "chore",
            Task::Abort => "abort",
            Task::Answer => "answer",
        };
        word(ITEM, name);
    });
}
