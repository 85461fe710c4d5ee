//! An event stream may be tried again until its first event has gone to the caller, and never after.

use super::body::{Purpose, WINDOW_BYTES};
use super::{Action, Answer, Stage, Turn};
use crate::policy::classify::Assessment;
use crate::policy::clock::NEVER;
use crate::policy::plan::Mode;
use crate::policy::protect::breaker::Health;
use crate::policy::status::Cause;
use crate::policy::stream::{Rules, dialect::Meaning};
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Phase, Reason, Verdict};

impl Turn<'_> {
    pub(super) fn begin_stream(&mut self, cause: Cause) {
        self.job.attempt.body.stream = Some(Default::default());
        self.job.cause = cause;
        if self.job.plan.mode != Mode::Send {
            self.publish(Phase::Streaming, None);
            if !core::mem::replace(&mut self.job.delivered, true) {
                self.act(Action::Deliver(Answer::Events));
            }
        }
        self.read_stream();
    }

    /// The idle timer runs only while a read is waiting: a slow reader is not a silent server.
    pub(super) fn read_stream(&mut self) {
        if !self.job.attempt.body.reading {
            let limit = if self.job.delivered { NEVER } else { self.job.attempt.times_out_at };
            self.enter(Stage::Reading, limit.min(self.now.steady + self.job.plan.options.idle_timeout));
            self.read();
        }
    }

    pub(super) fn on_stream_chunk(&mut self, bytes: &[u8], backlog: f64) {
        let (plan, body) = (&self.job.plan, &mut self.job.attempt.body);
        let Some(stream) = &mut body.stream else { return };
        let rules = Rules {
            max_event_bytes: plan.options.max_event_bytes as usize,
            generates: plan.effect == Effect::Generate,
            caller_ends_it: plan.options.has_end_rule,
            parse_json: self.client.host.parse_json,
        };
        self.actions.push(Action::Events(stream.feed(bytes, &rules)));
        let failed = matches!(stream.ending, Some(Meaning::Error(_) | Meaning::Blocked(_)));
        let (ended, too_large) = (stream.ending.is_some(), stream.too_large);
        if self.job.delivered {
            // A preamble that came in one chunk with an error has not been handed over, so it need not be.
            body.committed |=
                if failed { stream.has_content } else { stream.has_events || body.held > WINDOW_BYTES };
            let only_keep_alives = !failed && stream.is_between_events();
            if body.committed && !failed {
                self.report_health(Health::Up);
            }
            if self.job.attempt.body.committed || only_keep_alives {
                self.release();
            }
        }
        if ended {
            self.end_stream(false, Reason::Incomplete);
        } else if too_large {
            self.break_off(Reason::TooLarge);
        } else if backlog < WINDOW_BYTES || self.job.attempt.body.held > 0.0 {
            self.read_stream();
        } else {
            self.job.timer = NEVER;
        }
    }

    pub(super) fn on_last_event(&mut self) {
        let body = &mut self.job.attempt.body;
        if let (Purpose::Stream, Some(stream)) = (body.purpose, &mut body.stream) {
            stream.ending = Some(Meaning::End);
            self.end_stream(false, Reason::Incomplete);
        }
    }

    /// Judges the stream as it stands. `fault` is what to call it if it is not whole and gave no cause itself.
    pub(super) fn end_stream(&mut self, clean_end: bool, fault: Reason) {
        let (context, attempt) = (self.context(), &self.job.attempt);
        let (Some(head), Some(stream)) = (&attempt.head, &attempt.body.stream) else { return };
        let (whole, committed) =
            (stream.is_whole(clean_end, self.job.plan.options.has_end_rule), attempt.body.committed);
        let error = if let Some(Meaning::Error(json)) = &stream.ending { Some(json) } else { None };
        let mut found =
            Assessment::of_answer(head, error.unwrap_or(&Value::Absent), error.is_some(), context);
        let mut spoiled = None;
        match &stream.ending {
            Some(Meaning::Blocked(code)) => {
                found.fail(Verdict::Doubtful, Reason::Rejected, false);
                found.cause.provider_code = code.clone();
            }
            Some(Meaning::StoppedShort(code)) => {
                found.cause.reason = Some(Reason::Incomplete);
                found.cause.provider_code = code.clone();
            }
            None if !whole => {
                spoiled =
                    Some(if committed && fault == Reason::Timeout { Reason::Incomplete } else { fault });
            }
            _ => {}
        }
        if let Some(fault) = spoiled {
            self.spoil(&mut found, fault);
        }
        if found.is_failure() && committed {
            found.verdict = Verdict::Doubtful;
        }
        let body = &mut self.job.attempt.body;
        (body.whole, body.fault) = (spoiled.is_none(), spoiled);
        if !whole {
            self.abandon_body();
        }
        self.conclude(found);
    }
}
