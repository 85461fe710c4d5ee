//! Whether a 2xx is the answer that was asked for, and all of it.

use crate::policy::base::{Effect, Reason, Value, Verdict};
use crate::policy::http::body::{Interest, Shape};
use crate::policy::http::dialect::Finish;
use crate::policy::http::sdk::is_inference_route;
use crate::policy::http::{Assessment, Head};
use crate::policy::job::{Answer, Heard, Job};
use crate::policy::limits::Target;

/// What the body of an answer that does not call itself a stream must be looked at for.
pub fn interest_in(job: &Job, head: &Head) -> Option<Interest> {
    if job.plan.effect != Effect::Generate || !head.is_ok() || head.status == 202 {
        may_be_a_portals(job, head).then_some(Interest::Page)
    } else if head.has_type("json") || job.wants_events() {
        Some(Interest::Structure)
    } else {
        Some(Interest::Text)
    }
}

/// A captive portal answers every request with its page, and the write never leaves the building.
pub fn may_be_a_portals(job: &Job, head: &Head) -> bool {
    let plan = &job.plan;
    let wants_only_json =
        || plan.headers.mentions("accept", "json") && !plan.headers.mentions("accept", "html");
    plan.effect.changes_state()
        && head.is_ok()
        && head.is_page()
        && head.job_state().is_none()
        && wants_only_json()
}

/// `json` is the body, if the driver was asked to parse it.
pub fn judge_plain(job: &Job, target: Target, answer: &Answer, json: &Value) -> (Assessment, Heard) {
    let head = &answer.head;
    let mut found = Assessment::of_answer(head, json, false, job.context(target));
    let Some(watch) = answer.watch.as_deref().filter(|_| !found.is_failure()) else {
        return (found, Heard::All);
    };
    let judge_json =
        |json| judge_finish(job, target, head, Some(&Finish::of_plain(json)), Reason::Incomplete);
    let (is_write, has_ended) = (job.plan.effect.changes_state(), answer.has_ended());
    let flaw = match watch.shape() {
        Shape::Page if is_write => Reason::Network,
        Shape::Blank | Shape::Unclear if is_write && !has_ended => Reason::Network,
        _ if is_write => return (found, Heard::All),
        Shape::Page | Shape::Markup if head.is_page() && expects_json(job, head) => Reason::ServerError,
        Shape::Page if head.has_type("json") && expects_json(job, head) => Reason::ServerError,
        Shape::Blank if has_ended && expects_json(job, head) => Reason::Incomplete,
        Shape::Json if has_ended && head.has_type("json") && watch.is_unclosed() => Reason::Incomplete,
        Shape::Json if has_ended && json.is_map() => return judge_json(json),
        // Text that a model wrote may look like any provider's JSON.
        Shape::Json if has_ended && (head.has_type("json") || *json != Value::Absent) => {
            return judge_json(&watch.json());
        }
        _ => return (found, Heard::All),
    };
    found.fail(Verdict::Doubtful, flaw, true);
    (found, Heard::Part)
}

/// With no `finish` the answer was cut, and `fault` is what to call that.
pub fn judge_finish(
    job: &Job,
    target: Target,
    head: &Head,
    finish: Option<&Finish>,
    fault: Reason,
) -> (Assessment, Heard) {
    let error = finish.and_then(Finish::error);
    let mut found =
        Assessment::of_answer(head, error.unwrap_or(&Value::Absent), error.is_some(), job.context(target));
    let (code, heard) = match finish {
        Some(Finish::Ordinary | Finish::Error(_)) => return (found, Heard::All),
        Some(Finish::Limited(word)) => {
            found.cause.reason = Some(Reason::Incomplete);
            (Some(word), Heard::All)
        }
        Some(Finish::Failed(word)) => {
            found.fail(Verdict::Doubtful, Reason::ServerError, true);
            (Some(word), Heard::Part)
        }
        Some(Finish::Aborted(word)) => {
            found.fail(Verdict::Doubtful, Reason::Incomplete, false);
            (Some(word), Heard::Part)
        }
        Some(Finish::Blocked(word)) => {
            found.fail(Verdict::Doubtful, Reason::Rejected, false);
            (word.as_ref(), Heard::All)
        }
        None => {
            spoil(job, &mut found, fault);
            (None, Heard::Part)
        }
    };
    found.cause.provider_code = code.cloned();
    (found, heard)
}

/// A success whose body is of no use. A write has been applied all the same.
pub fn spoil(job: &Job, found: &mut Assessment, fault: Reason) {
    if job.plan.effect.changes_state() {
        found.cause.reason = Some(if fault == Reason::Timeout { Reason::Incomplete } else { fault });
        found.cause.provider_code = None;
    } else {
        found.fail(Verdict::Doubtful, fault, fault.is_transient());
    }
}

fn expects_json(Job { plan, .. }: &Job, head: &Head) -> bool {
    head.status == 200
        && (plan.headers.mentions("accept", "json") || is_inference_route(plan.destination.url.path()))
}
