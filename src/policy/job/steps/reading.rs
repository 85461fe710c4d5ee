//! Reads as much of an answer as its verdict needs, and judges it.

use super::verdict::{Ending, Heard};
use crate::policy::classify::{Assessment, Context, error_body::reports_error};
use crate::policy::job::protocol::{Action, Inspection, News};
use crate::policy::job::state::answer::{Answer, Delivery, WINDOW_BYTES};
use crate::policy::job::state::phase::{Goal, Phase, Reading, Source};
use crate::policy::job::state::{attempt::Attempt, timers::Timer};
use crate::policy::job::turn::Turn;
use crate::policy::plan::Mode;
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Reason, Verdict};
use std::time::Duration;

/// The longest wait for enough of a body to classify it.
const PEEK_TIME: Duration = Duration::from_secs(1);

impl Turn<'_> {
    pub fn read_answer(&mut self, attempt: Attempt, answer: Answer) {
        let (plan, head) = (&self.job.plan, &answer.head);
        let may_hide_error = plan.effect == Effect::Generate && head.has_type("json");
        let goal = if !head.is_ok() {
            Goal::Peek
        } else if head.has_body && head.status != 202 && head.has_type("text/event-stream") {
            Goal::Stream
        } else if plan.mode == Mode::Send || self.wants_events() || plan.mode == Mode::Sdk && may_hide_error {
            Goal::Whole
        } else {
            Goal::Peek
        };
        let needs_body = match goal {
            Goal::Peek => head.status >= 400 || may_hide_error || plan.options.has_classify,
            goal => goal == Goal::Whole,
        };
        let reading = Box::new(Reading { source: Source::Attempt(attempt), answer, goal, fault: None });
        if needs_body { self.begin_reading(reading) } else { self.inspect(reading) }
    }

    pub fn begin_reading(&mut self, mut reading: Box<Reading>) {
        if !reading.answer.is_open() {
            return self.inspect(reading);
        }
        let until = reading
            .times_out_at()
            .filter(|_| reading.goal == Goal::Whole)
            .unwrap_or(self.now.steady + PEEK_TIME);
        self.act(reading.answer.read());
        self.enter_until(Phase::Reading(reading), Timer::Attempt, until);
    }

    pub fn on_reading_news(&mut self, mut reading: Box<Reading>, news: News) {
        reading.note(&news);
        match (reading.goal, reading.answer.held()) {
            _ if !reading.answer.is_open() => self.inspect(reading),
            (Goal::Peek, WINDOW_BYTES..) => self.inspect(reading),
            (Goal::Whole, held) if held > self.job.plan.options.max_body_bytes => {
                self.act(reading.break_off(Reason::TooLarge));
                self.inspect(reading);
            }
            _ => {
                self.act(reading.answer.read());
                self.stay(Phase::Reading(reading));
            }
        }
    }

    pub fn on_read_timeout(&mut self, mut reading: Box<Reading>) {
        if reading.goal == Goal::Whole {
            self.act(reading.break_off(Reason::Timeout));
        }
        self.inspect(reading);
    }

    pub fn on_inspecting_news(&mut self, mut reading: Box<Reading>, news: News) {
        if let News::Inspected { json, classification } = news {
            return self.judge(*reading, &json, Some(&classification));
        }
        reading.note(&news);
        self.stay(Phase::Inspecting(reading));
    }

    pub fn judge_uninspected(&mut self, reading: Reading) {
        self.judge(reading, &Value::Absent, None);
    }

    /// A success whose body is of no use. A write has been applied all the same.
    pub fn spoil(&self, found: &mut Assessment, fault: Reason) {
        if self.job.plan.effect.changes_state() {
            found.cause.reason = Some(if fault == Reason::Timeout { Reason::Incomplete } else { fault });
        } else {
            found.fail(Verdict::Doubtful, fault, fault.is_transient());
        }
    }

    pub fn context(&self) -> Context {
        Context {
            effect: self.job.plan.effect,
            in_browser: self.shared.host.is_browser(),
            wall: self.now.wall,
        }
    }

    /// The caller holds an event stream, or is waiting for one.
    pub fn wants_events(&self) -> bool {
        self.job.plan.mode == Mode::Stream || self.job.delivery > Delivery::Nothing
    }

    fn inspect(&mut self, reading: Box<Reading>) {
        let (plan, answer) = (&self.job.plan, &reading.answer);
        let may_explain = answer.head.status >= 400 || plan.effect == Effect::Generate;
        let (json, classify) =
            (may_explain && (1..=WINDOW_BYTES).contains(&answer.held()), plan.options.has_classify);
        if !json && !classify {
            return self.judge_uninspected(*reading);
        }
        let soonest = self.now.steady + PEEK_TIME;
        let until = reading.times_out_at().map_or(soonest, |at| at.max(soonest));
        self.act(Action::Inspect(Inspection { request: answer.id, json, classify }));
        self.enter_until(Phase::Inspecting(reading), Timer::Attempt, until);
    }

    /// `classification` is `None` if the driver was never asked to inspect the answer, or did not finish in time.
    fn judge(
        &mut self,
        Reading { source, answer, goal, fault }: Reading,
        json: &Value,
        classification: Option<&Value>,
    ) {
        let attempt = match source {
            Source::Attempt(attempt) => attempt,
            Source::Lookup(inquiry) => return self.on_lookup_classified(inquiry, answer, classification),
        };
        let plan = &self.job.plan;
        let hidden_error = plan.effect == Effect::Generate && answer.head.is_ok() && reports_error(json);
        let mut found = Assessment::of_answer(&answer.head, json, hidden_error, self.context());
        match classification {
            Some(classification) => found.overrule(classification),
            // The caller has said that this server's successes need checking.
            None if plan.options.has_classify && !found.is_failure() => {
                found.fail(Verdict::Doubtful, Reason::Timeout, true)
            }
            None => {}
        }
        if found.verdict == Verdict::Succeeded {
            if goal == Goal::Stream && fault.is_none() {
                return self.begin_stream(attempt, answer, found.cause);
            }
            let wrong_type = self.wants_events() && goal != Goal::Stream;
            if let Some(fault) = fault.or(wrong_type.then_some(Reason::NotEventStream)) {
                self.spoil(&mut found, fault);
            }
        }
        let heard = if answer.is_whole() || goal == Goal::Peek && answer.held() >= WINDOW_BYTES {
            Heard::All
        } else {
            Heard::Part
        };
        self.conclude(Ending { answer: Some(answer), heard, ..Ending::unanswered(attempt, found) });
    }
}
