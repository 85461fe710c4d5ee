//! One send: its headers going out, and the judgement of what came back.

use super::body::{Body, Purpose};
use super::{Action, Answer, AttemptHeaders, Doubt, Stage, Turn};
use crate::policy::classify::{Assessment, Context, Head, error_body::reports_error, identifier};
use crate::policy::clock::{Ms, round_up};
use crate::policy::plan::Mode;
use crate::policy::protect::endpoints::Target;
use crate::policy::status::Record;
use crate::policy::text::is_one_of;
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Phase, Reason, State, StoppedBy, Verdict};
use alloc::string::String;

/// Node refuses some headers only when it dispatches the request.
const REFUSED_BY_RUNTIME: &str = "UND_ERR_INVALID_ARG|UND_ERR_NOT_SUPPORTED";

#[derive(Default)]
pub struct Attempt {
    /// Counts this call's sends; zero before the first.
    pub number: u32,
    pub target: Target,
    pub sent_at: Ms,
    pub times_out_at: Ms,
    /// The breaker's round, until the attempt has been reported to it.
    pub round: Option<u32>,
    pub head: Option<Head>,
    pub body: Body,
    /// The caller's `classify` has passed this answer.
    pub vetted: bool,
    pub key_set_aside: bool,
    key_index: Option<usize>,
    error_code: Option<String>,
}

impl Turn<'_> {
    pub(super) fn send(&mut self, target: Target) {
        let (now, left, route) = (self.now.steady, self.time_left(), self.route(target));
        let plan = &self.job.plan;
        // A look-up needs time of its own.
        let timeout = plan
            .options
            .attempt_timeout
            .unwrap_or(if plan.can_look_up() { left * 0.75 } else { left })
            .min(left);
        let (number, key_index) = (self.job.attempt.number + 1, route.key_index);
        self.job.attempt = Attempt {
            number,
            target,
            key_index,
            sent_at: now,
            times_out_at: now + timeout,
            ..Attempt::default()
        };
        self.job.attempts = self.job.attempts.saturating_add(1);
        (self.job.cause, self.job.retry_at, self.job.working) = (Default::default(), None, false);
        self.note_sent();
        self.enter(Stage::Sending, now + timeout);
        self.publish(Phase::Sending, None);
        self.act(Action::Send(route, self.attempt_headers(target, timeout)));
    }

    fn attempt_headers(&self, target: Target, timeout: Ms) -> AttemptHeaders {
        let plan = &self.job.plan;
        let is_same_site = || self.client.host.is_same_site(self.origin_name(target));
        let enabled = plan.options.attempt_headers.unwrap_or_else(is_same_site);
        let own = (self.job.attempts, plan.options.max_attempts);
        let (attempt, most) = plan.numbering.map_or(own, |parent| (parent.attempt, parent.max_attempts));
        let has_key = plan.insists_on_key || enabled && plan.effect.changes_state();
        AttemptHeaders {
            numbers: enabled.then_some((attempt, most, timeout)),
            idempotency_key: has_key.then(|| plan.key.clone()),
        }
    }

    pub(super) fn on_network_error(&mut self, code: &str) {
        self.job.attempt.error_code = identifier(code);
        if is_one_of(code, REFUSED_BY_RUNTIME) {
            self.record(&Assessment::unanswered(Verdict::Unsent, Some(Reason::InvalidRequest)));
            return self.refuse_mistake();
        }
        self.conclude(Assessment::of_network_error(code, self.job.plan.follows_redirects));
    }

    pub(super) fn on_no_answer(&mut self) {
        let reason = (self.job.interrupted != Some(StoppedBy::Abort)).then_some(Reason::Timeout);
        self.act(Action::Abandon);
        self.conclude(Assessment::unanswered(Verdict::Doubtful, reason));
    }

    pub(super) fn on_withheld(&mut self) {
        if self.job.stage == Stage::Sending {
            self.job.attempts -= 1;
        }
        self.stop(StoppedBy::Abort);
    }

    /// Decides what the answer means, given as much of its body as was read. `ruling` is `None` if the driver was
    /// never asked to inspect it, or did not finish in time.
    pub(super) fn judge(&mut self, json: &Value, ruling: Option<&Value>) {
        let (plan, attempt) = (&self.job.plan, &self.job.attempt);
        let Some(head) = &attempt.head else { return };
        let hidden_error = plan.effect == Effect::Generate && head.is_ok() && reports_error(json);
        let mut found = Assessment::of_answer(head, json, hidden_error, self.context());
        match ruling {
            Some(ruling) => found.overrule(ruling),
            // The caller has said that this server's successes need checking.
            None if plan.options.has_classify && !attempt.vetted && !found.is_failure() => {
                found.fail(Verdict::Doubtful, Reason::Timeout, true);
            }
            None => {}
        }
        self.job.attempt.vetted = true;
        if found.verdict == Verdict::Succeeded {
            let body = &self.job.attempt.body;
            if body.purpose == Purpose::Stream && body.fault.is_none() && body.stream.is_none() {
                return self.begin_stream(found.cause);
            }
            let wrong_type = self.job.wants_events() && body.purpose != Purpose::Stream;
            if let Some(fault) = body.fault.or(wrong_type.then_some(Reason::NotEventStream)) {
                self.spoil(&mut found, fault);
            }
        }
        self.conclude(found);
    }

    /// A success whose body is of no use. A write has been applied all the same.
    pub(super) fn spoil(&self, found: &mut Assessment, fault: Reason) {
        if self.job.plan.effect.changes_state() {
            found.cause.reason = Some(if fault == Reason::Timeout { Reason::Incomplete } else { fault });
        } else {
            found.fail(Verdict::Doubtful, fault, fault.is_passing());
        }
    }

    pub(super) fn context(&self) -> Context {
        Context {
            effect: self.job.plan.effect,
            in_browser: self.client.host.page_origin.is_some(),
            wall: self.now.wall,
        }
    }

    /// Ends the attempt, and moves the job on.
    pub(super) fn conclude(&mut self, mut found: Assessment) {
        let (now, effect) = (self.now.steady, self.job.plan.effect);
        let was_doubted = self.job.doubt.is_some() || self.job.pinned.is_some();
        let conflicts = found.cause.http_status == Some(409) && found.cause.reason == Some(Reason::Conflict);
        if was_doubted && conflicts && found.verdict == Verdict::Refused {
            (found.verdict, found.passing) = (Verdict::Doubtful, self.server_allows_retry());
        }
        if self.job.interrupted == Some(StoppedBy::Abort)
            && found.verdict == Verdict::Doubtful
            && self.job.attempt.body.fault.is_some()
        {
            found.cause.reason = found
                .cause
                .reason
                .filter(|reason| *reason != Reason::Timeout && *reason != Reason::Incomplete);
        }
        let attempt = &self.job.attempt;
        let billed_below =
            attempt.head.as_ref().is_some_and(|head| head.headers.has("x-job-possibly-billed"));
        let unanswered = found.verdict == Verdict::Doubtful && !attempt.body.is_whole_answer();
        let billed = effect == Effect::Generate && (unanswered || billed_below && found.is_failure());
        self.job.possibly_billed += u32::from(billed);
        self.note_result(&found);
        self.record(&found);
        (self.job.cause, self.job.retry_at) = (found.cause.clone(), found.wait.map(|wait| now + wait));

        let accepted = found.verdict == Verdict::Accepted;
        if accepted || found.verdict == Verdict::Doubtful && effect.changes_state() {
            let accepted = accepted || found.running || self.job.doubt.is_some_and(|doubt| doubt.accepted);
            self.job.doubt = Some(Doubt { since: now, accepted, altered: false });
            self.job.pinned = Some(self.job.attempt.target);
            self.job.working = found.verdict == Verdict::Accepted || found.running;
        }
        let polls = self.job.plan.mode == Mode::Send
            && self.job.plan.options.has_lookup
            && self.job.interrupted.is_none();
        match found.verdict {
            Verdict::Succeeded => self.succeed(self.job.attempt.body.answer()),
            Verdict::Accepted if polls => self.poll_accepted(found.wait),
            Verdict::Accepted => self.settle(State::Pending, Some(Phase::Accepted), None, Answer::Body),
            _ => self.after_failure(&found, billed),
        }
    }

    fn record(&mut self, found: &Assessment) {
        let attempt = &mut self.job.attempt;
        let duration = self.now.steady - attempt.sent_at;
        let record = Record {
            attempt: self.job.attempts,
            verdict: found.verdict,
            cause: found.cause.clone(),
            started_at: round_up(self.now.wall - duration),
            duration,
            server_wait: found.wait,
            error_code: attempt.error_code.take(),
            key_index: attempt.key_index,
            key_set_aside: attempt.key_set_aside,
            fleet_unreachable: self.job.fleet.unreachable,
        };
        self.act(Action::Log(record));
    }
}
