//! Writes actions as `pkg-template/driver/protocol.ts` reads them: each a list of its name and its arguments.

use super::output::{
    ITEM, flag, list, mark, number, object, some_number, some_text, some_word, text, utf8, word,
};
use crate::policy::clock::Now;
use crate::policy::job::{Action, Carry, Route};
use crate::policy::protect::fleet_link::Question;
use crate::policy::status::{Cause, Outcome, Record, Status};

fn name(action: &Action) -> &'static str {
    match action {
        Action::Prepare { .. } => "prepare",
        Action::Join(_) => "join",
        Action::Wake(_) => "wake",
        Action::Consult(_) => "consult",
        Action::Send(..) => "send",
        Action::Read { .. } => "read",
        Action::Events(_) => "events",
        Action::Release => "release",
        Action::Inspect { .. } => "inspect",
        Action::LookUp(..) => "lookUp",
        Action::FallBack(_) => "fallBack",
        Action::Abandon => "abandon",
        Action::Publish { .. } => "publish",
        Action::Log(_) => "log",
        Action::Progress { .. } => "progress",
        Action::BreakerChanged(..) => "breaker",
        Action::Settle { .. } => "settle",
        Action::Deliver(_) => "deliver",
        Action::Detach(..) => "detach",
        Action::Close { .. } => "close",
        Action::WakeAt { .. } => "wakeAt",
    }
}

pub fn write(action: &Action, now: Now) {
    list(ITEM, || {
        word(ITEM, name(action));
        arguments(action, now);
    });
}

fn arguments(action: &Action, now: Now) {
    match action {
        Action::Prepare { limit, fingerprint, key_to_scope } => {
            number(ITEM, *limit);
            flag(ITEM, *fingerprint);
            some_text(ITEM, key_to_scope.as_deref());
        }
        Action::Join(job) | Action::Wake(job) => number(ITEM, job.0 as f64),
        Action::Consult(asked) => question(asked, now),
        Action::Send(to, headers) => {
            route(to);
            list(ITEM, || {
                if let Some((attempt, most, time_left)) = headers.numbers {
                    number(ITEM, attempt.into());
                    number(ITEM, most.into());
                    number(ITEM, time_left);
                }
            });
            some_text(ITEM, headers.idempotency_key.as_deref());
        }
        Action::Read { with_bytes: holds } | Action::Close { whole: holds } => flag(ITEM, *holds),
        Action::Events(events) => utf8(ITEM, events),
        Action::Release | Action::Abandon => {}
        Action::Inspect { json, classify } => {
            flag(ITEM, *json);
            flag(ITEM, *classify);
        }
        Action::LookUp(to, id) => {
            route(to);
            text(ITEM, id);
        }
        Action::FallBack(failed) => outcome(failed),
        Action::Publish { status: shown, shared } => {
            object(ITEM, || status(shown));
            flag(ITEM, *shared);
        }
        Action::Log(attempt) => record(attempt),
        Action::Progress { carry: carried, rest, absent } => {
            carry(carried);
            flag(ITEM, *absent);
            some_number(ITEM, *rest);
        }
        Action::BreakerChanged(origin, state) => object(ITEM, || {
            text("origin", origin);
            word("state", state.word());
        }),
        Action::Settle { outcome: settled, carry: carried, gave_up } => {
            outcome(settled);
            carry(carried);
            flag(ITEM, *gave_up);
        }
        Action::Deliver(answer) => word(ITEM, answer.word()),
        Action::Detach(caller, pending) => {
            number(ITEM, caller.0 as f64);
            outcome(pending);
        }
        Action::WakeAt { at, background } => {
            number(ITEM, *at);
            flag(ITEM, *background);
        }
    }
}

fn index(name: &'static str, index: Option<usize>) {
    some_number(name, index.map(|index| index as f64));
}

fn route(route: &Route) {
    object(ITEM, || {
        index("endpoint", route.endpoint);
        index("keyIndex", route.key_index);
        mark("withCredentials", route.with_credentials);
        mark("holdsRedirects", route.holds_redirects);
    });
}

fn cause(cause: &Cause) {
    some_word("reason", cause.reason.map(|reason| reason.word()));
    some_number("httpStatus", cause.http_status.map(f64::from));
    some_text("providerCode", cause.provider_code.as_deref());
    some_text("requestId", cause.request_id.as_deref());
}

fn status(status: &Status) {
    word("state", status.state.word());
    some_word("phase", status.phase.map(|phase| phase.word()));
    word("next", status.next.word());
    number("attempts", status.attempts.into());
    some_number("retryAt", status.retry_at);
    cause(&status.cause);
}

fn outcome(outcome: &Outcome) {
    object(ITEM, || {
        status(&outcome.status);
        number("possiblyBilled", outcome.possibly_billed.into());
        some_word("stoppedBy", outcome.stopped_by.map(|stopped_by| stopped_by.word()));
        mark("retriedAbove", outcome.retried_above);
        mark("fallback", outcome.fallback);
    });
}

fn record(record: &Record) {
    object(ITEM, || {
        number("attempt", record.attempt.into());
        word("result", record.verdict.word());
        cause(&record.cause);
        number("startedAt", record.started_at);
        number("durationMs", record.duration);
        some_number("retryAfterMs", record.server_wait);
        some_text("errorCode", record.error_code.as_deref());
        index("keyIndex", record.key_index);
        mark("keySetAside", record.key_set_aside);
        mark("fleetUnreachable", record.fleet_unreachable);
    });
}

fn carry(carry: &Carry) {
    object(ITEM, || {
        number("attempts", carry.attempts.into());
        number("possiblyBilled", carry.possibly_billed.into());
        mark("doubtful", carry.doubtful);
        mark("accepted", carry.accepted);
        if let Some(target) = carry.target {
            object("target", || {
                index("endpoint", target.endpoint);
                some_number("key", target.key.map(f64::from));
            });
        }
    });
}

/// Isolates share no clock, so times go as ages.
fn question(question: &Question, now: Now) {
    object(ITEM, || {
        text("origin", &question.origin);
        number("lane", question.lane.into());
        number("timeLeftMs", question.time_left);
        list("reports", || {
            for report in &question.reports {
                object(ITEM, || {
                    text("origin", &report.origin);
                    number("lane", report.lane.into());
                    number("ticket", report.ticket);
                    mark("isRetry", report.is_retry);
                    word("health", report.health.word());
                    some_number("holdMs", report.hold);
                    mark("refused", report.refused);
                    number("sentAgoMs", now.steady - report.sent_at);
                    number("endedAgoMs", now.steady - report.ended_at);
                });
            }
        });
    });
}
