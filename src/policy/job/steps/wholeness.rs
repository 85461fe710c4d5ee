//! Whether a 2xx is the answer that was asked for, and all of it.

use super::verdict::Heard;
use crate::policy::body::{Interest, Shape};
use crate::policy::classify::{Assessment, Head};
use crate::policy::dialect::Finish;
use crate::policy::job::state::answer::Answer;
use crate::policy::job::turn::Turn;
use crate::policy::sdk::is_inference_route;
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Reason, Verdict};

impl Turn<'_> {
    /// What the body of an answer that does not call itself a stream must be looked at for.
    pub fn interest_in(&self, head: &Head) -> Option<Interest> {
        if self.job.plan.effect != Effect::Generate || !head.is_ok() || head.status == 202 {
            self.may_be_a_portals(head).then_some(Interest::Page)
        } else if head.has_type("json") || self.wants_events() {
            Some(Interest::Structure)
        } else {
            Some(Interest::Text)
        }
    }

    /// A captive portal answers every request with its page, and the write never leaves the building.
    pub fn may_be_a_portals(&self, head: &Head) -> bool {
        let plan = &self.job.plan;
        let wants_only_json =
            || plan.headers.mentions("accept", "json") && !plan.headers.mentions("accept", "html");
        plan.effect.changes_state()
            && head.is_ok()
            && head.is_page()
            && head.job_state().is_none()
            && wants_only_json()
    }

    /// `json` is the body, if the driver was asked to parse it.
    pub fn judge_plain(&self, answer: &Answer, json: &Value) -> (Assessment, Heard) {
        let head = &answer.head;
        let mut found = Assessment::of_answer(head, json, false, self.context());
        let Some(watch) = answer.watch.as_deref().filter(|_| !found.is_failure()) else {
            return (found, Heard::All);
        };
        let (shape, has_ended) = (watch.shape(), answer.has_ended());
        let flaw = match shape {
            Shape::Page if self.job.plan.effect.changes_state() => Reason::Network,
            Shape::Blank | Shape::Unclear if self.job.plan.effect.changes_state() && !has_ended => {
                Reason::Network
            }
            _ if self.job.plan.effect.changes_state() => return (found, Heard::All),
            Shape::Page | Shape::Markup if head.is_page() && self.expects_json(head) => Reason::ServerError,
            Shape::Page if head.has_type("json") && self.expects_json(head) => Reason::ServerError,
            Shape::Blank if has_ended && self.expects_json(head) => Reason::Incomplete,
            Shape::Json if has_ended && head.has_type("json") && watch.is_unclosed() => Reason::Incomplete,
            Shape::Json if has_ended && json.is_map() => return self.judge_json(head, json),
            // Text that a model wrote may look like any provider's JSON.
            Shape::Json if has_ended && (head.has_type("json") || *json != Value::Absent) => {
                return self.judge_json(head, &watch.json());
            }
            _ => return (found, Heard::All),
        };
        found.fail(Verdict::Doubtful, flaw, true);
        (found, Heard::Part)
    }

    /// With no `finish` the answer was cut, and `fault` is what to call that.
    pub fn judge_finish(&self, head: &Head, finish: Option<&Finish>, fault: Reason) -> (Assessment, Heard) {
        let error = finish.and_then(Finish::error);
        let mut found =
            Assessment::of_answer(head, error.unwrap_or(&Value::Absent), error.is_some(), self.context());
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
                self.spoil(&mut found, fault);
                (None, Heard::Part)
            }
        };
        found.cause.provider_code = code.cloned();
        (found, heard)
    }

    fn judge_json(&self, head: &Head, json: &Value) -> (Assessment, Heard) {
        self.judge_finish(head, Some(&Finish::of_plain(json)), Reason::Incomplete)
    }

    fn expects_json(&self, head: &Head) -> bool {
        let plan = &self.job.plan;
        head.status == 200
            && (plan.headers.mentions("accept", "json") || is_inference_route(plan.destination.url.path()))
    }
}
