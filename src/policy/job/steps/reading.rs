//! Reads as much of an answer as its verdict needs, and judges it.

use super::verdict::{Ending, Heard};
use crate::policy::body::{Shape, Watch};
use crate::policy::classify::{Assessment, Context, KeyUse};
use crate::policy::job::protocol::{Action, Inspection, News, PollFunction};
use crate::policy::job::state::answer::{Answer, Delivery, WINDOW_BYTES};
use crate::policy::job::state::phase::{Goal, Phase, Reading, Source};
use crate::policy::job::state::{attempt::Attempt, reconnects::Body, timers::Timer};
use crate::policy::job::turn::Turn;
use crate::policy::plan::Mode;
use crate::policy::poll::PollUrl;
use crate::policy::stream::Framing;
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Reason, Verdict};
use crate::policy::wait::date::Calendar;
use std::time::Duration;

/// The longest wait for enough of a body to classify it.
const PEEK_TIME: Duration = Duration::from_secs(1);

impl Turn<'_> {
    pub fn read_answer(&mut self, mut attempt: Attempt, mut answer: Answer) {
        self.lift_default_timeout(&mut attempt);
        let (plan, head) = (&self.job.plan, &answer.head);
        let may_hide_error = plan.effect == Effect::Generate && head.has_type("json");
        // To a read, a file of rows is a download like any other.
        let is_download = plan.effect == Effect::Read && !self.wants_events();
        let framing = Framing::of(head).filter(|framing| {
            head.has_body && head.status != 202 && !(is_download && *framing == Framing::Lines)
        });
        let goal = match framing {
            _ if !head.is_ok() => Goal::Peek,
            Some(framing) => Goal::Stream(framing),
            None if plan.mode == Mode::Send || self.wants_events() => Goal::Whole,
            None if plan.mode == Mode::Sdk && may_hide_error => Goal::Whole,
            None if self.may_be_a_portals(head) || self.times_content() => Goal::Start,
            None => Goal::Peek,
        };
        let interest = self.interest_in(head).filter(|_| framing.is_none());
        let needs_body = match goal {
            Goal::Peek => {
                head.status >= 400 || may_hide_error || plan.options.has_classify || interest.is_some()
            }
            goal => !matches!(goal, Goal::Stream(_)),
        };
        answer.watch = interest.map(|interest| Box::new(Watch::new(interest, self.shared.host.parse_json)));
        let reading = Box::new(Reading { source: Source::Attempt(attempt), answer, goal, fault: None });
        if needs_body { self.begin_reading(reading) } else { self.inspect(reading) }
    }

    pub fn begin_reading(&mut self, mut reading: Box<Reading>) {
        if !reading.answer.is_open() {
            return self.inspect(reading);
        }
        let until = reading
            .times_out_at()
            .or(Some(self.lookup_ends_at()))
            .filter(|_| reading.goal != Goal::Peek)
            .unwrap_or(self.now.steady + PEEK_TIME);
        self.act(reading.answer.read());
        let stalls_at = self.stalls_at(&reading.answer);
        self.enter_until(Phase::Reading(reading), Timer::Attempt, until);
        self.job.timers.set(Timer::Idle, stalls_at);
    }

    pub fn on_reading_news(&mut self, mut reading: Box<Reading>, news: News) {
        reading.note(&news);
        self.note_plain_content(&mut reading);
        match (reading.goal, reading.answer.held()) {
            (Goal::Whole, 1..) if reading.fault.is_some() => {
                self.on_whole_body_lost(reading, Reason::Incomplete)
            }
            _ if !reading.answer.is_open() || self.has_seen_enough(&reading) => self.inspect(reading),
            (Goal::Peek | Goal::Start, WINDOW_BYTES..) => self.inspect(reading),
            // Only `classify` still wants more, and it has no claim on the whole attempt's time.
            (Goal::Start, _) if !reading.answer.watch.as_deref().is_some_and(Watch::wants_bytes) => {
                reading.goal = Goal::Peek;
                self.begin_reading(reading);
            }
            (Goal::Whole, held) if held > self.job.plan.options.max_body_bytes => {
                self.act(reading.break_off(Reason::TooLarge));
                self.inspect(reading);
            }
            _ => {
                self.act(reading.answer.read());
                self.job.timers.set(Timer::Idle, self.stalls_at(&reading.answer));
                if reading.attempt().is_none() && reading.goal == Goal::Whole {
                    self.job.timers.set(Timer::Attempt, self.lookup_ends_at());
                }
                self.stay(Phase::Reading(reading));
            }
        }
    }

    pub fn on_read_timeout(&mut self, mut reading: Box<Reading>, timer: Timer) {
        if reading.goal != Goal::Peek {
            self.act(reading.break_off(Reason::Timeout));
        }
        if timer == Timer::Idle && reading.goal == Goal::Whole && reading.answer.held() > 0 {
            return self.on_whole_body_lost(reading, Reason::Timeout);
        }
        self.inspect(reading);
    }

    fn on_whole_body_lost(&mut self, reading: Box<Reading>, fault: Reason) {
        if reading.attempt().is_none() {
            self.inspect(reading);
        } else if let Err(Body::Held(reading)) = self.resume_download(Body::Held(reading), fault) {
            self.inspect(reading);
        }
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
            found.cause.provider_code = None;
        } else {
            found.fail(Verdict::Doubtful, fault, fault.is_transient());
        }
    }

    pub fn calendar(&self) -> Calendar {
        self.shared.host.calendar(self.now.wall)
    }

    pub fn context(&self) -> Context {
        let plan = &self.job.plan;
        let origin = self.origin_name(self.job.progress.last_target.unwrap_or_default());
        let is_offered =
            plan.effect.changes_state() && plan.sends_attempt_headers_to(origin, &self.shared.host);
        Context {
            effect: plan.effect,
            key: match (plan.insists_on_key, is_offered) {
                (true, _) => KeyUse::ReliedOn,
                (_, true) => KeyUse::Offered,
                _ => KeyUse::Unsent,
            },
            in_browser: self.shared.host.is_browser(),
            calendar: self.calendar(),
        }
    }

    /// The caller holds an event stream, or is waiting for one.
    pub fn wants_events(&self) -> bool {
        self.job.plan.mode == Mode::Stream || self.job.delivery > Delivery::Nothing
    }

    /// A short body may yet turn out to be an error, so it has not won a race until it is judged.
    fn note_plain_content(&mut self, Reading { source, answer, .. }: &mut Reading) {
        let Source::Attempt(attempt) = source else { return };
        let is_content = !matches!(answer.shape(), Some(Shape::Blank | Shape::Unclear | Shape::Stream(_)));
        if answer.head.is_ok() && answer.held() > 0 && is_content {
            self.note_content(attempt);
            if answer.held() > WINDOW_BYTES {
                self.win(attempt);
            }
        }
    }

    /// Whether the first bytes have said all that they were read for.
    fn has_seen_enough(&self, Reading { answer, goal, .. }: &Reading) -> bool {
        match answer.shape() {
            None | Some(Shape::Blank | Shape::Unclear) => false,
            Some(Shape::Stream(_)) => true,
            _ => *goal != Goal::Whole && !answer.head.has_type("json") && !self.job.plan.options.has_classify,
        }
    }

    pub fn inspect(&mut self, reading: Box<Reading>) {
        let (plan, answer) = (&self.job.plan, &reading.answer);
        let is_json = answer.has_ended() && answer.shape() == Some(Shape::Json);
        let may_explain = answer.head.status >= 400 || plan.effect == Effect::Generate && is_json;
        let (polls, is_poll) = (self.poll_options(), reading.source.is_poll());
        let may_report = polls.is_some() && answer.has_ended() && (is_poll || reading.attempt().is_some());
        let json = may_report || may_explain && (1..=WINDOW_BYTES).contains(&answer.held());
        let poll = polls.filter(|_| may_report).and_then(|options| match is_poll {
            true => options.has_read.then_some(PollFunction::Read),
            false => (options.url == PollUrl::Function && answer.head.is_ok()).then_some(PollFunction::Url),
        });
        let classify = plan.options.has_classify && !is_poll;
        if !json && !classify {
            return self.judge_uninspected(*reading);
        }
        let soonest = self.now.steady + PEEK_TIME;
        let limit = reading.times_out_at().or(is_poll.then(|| self.lookup_ends_at()));
        let until = limit.map_or(soonest, |at| at.max(soonest));
        self.act(Action::Inspect(Inspection { request: answer.id, json, classify, poll }));
        self.enter_until(Phase::Inspecting(reading), Timer::Attempt, until);
    }

    /// `classification` is `None` if the driver was never asked to inspect the answer, or did not finish in time.
    fn judge(
        &mut self,
        Reading { source, mut answer, goal, fault }: Reading,
        json: &Value,
        classification: Option<&Value>,
    ) {
        let asked = classification.unwrap_or(&Value::Absent).get("poll");
        let is_poll = source.is_poll();
        let attempt = match source {
            Source::Attempt(attempt) => attempt,
            Source::Lookup(inquiry) if is_poll => {
                return self.on_poll_read(inquiry, answer, json, asked, fault);
            }
            Source::Lookup(inquiry) => return self.on_lookup_classified(inquiry, answer, classification),
        };
        let plan = &self.job.plan;
        let framing = match (goal, answer.shape()) {
            (Goal::Stream(framing), _) | (_, Some(Shape::Stream(framing))) => Some(framing),
            _ => None,
        };
        let (mut found, heard) = self.judge_plain(&answer, json);
        match classification {
            Some(classification) => found.overrule(classification),
            // The caller has said that this server's successes need checking.
            None if plan.options.has_classify && !found.is_failure() => {
                found.fail(Verdict::Doubtful, Reason::Timeout, true)
            }
            None => {}
        }
        if found.verdict == Verdict::Succeeded {
            if let (Some(framing), None) = (framing, fault) {
                return self.begin_stream(attempt, answer, framing, found.cause);
            }
            let wrong_type = self.wants_events() && framing.is_none();
            if let Some(fault) = fault.or(wrong_type.then_some(Reason::NotEventStream)) {
                self.spoil(&mut found, fault);
            }
        }
        self.find_operation(&attempt, &answer, json, classification.unwrap_or(&Value::Absent), &mut found);
        // The rest of a body cannot overturn what the caller has ruled.
        answer.watch.take_if(|_| classification.is_some_and(|ruling| ruling.is_true("applied")));
        let is_read = answer.is_whole() || goal == Goal::Peek && answer.held() >= WINDOW_BYTES;
        let heard = if is_read { heard } else { Heard::Part };
        self.conclude(Ending { answer: Some(answer), heard, ..Ending::unanswered(attempt, found) });
    }
}
