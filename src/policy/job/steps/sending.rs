//! One send, from its leaving to the headers of its answer.

use super::verdict::Ending;
use crate::policy::classify::{Assessment, Head, identifier};
use crate::policy::clock::Instant;
use crate::policy::host::Runtime;
use crate::policy::job::protocol::{Action, News, Parcel};
use crate::policy::job::state::attempt::{Attempt, Credentials, Redirects, Stage};
use crate::policy::job::state::phase::{Phase, Purpose, Signed};
use crate::policy::job::state::{answer::Answer, progress::Outlook, timers::Timer, upload::Upload};
use crate::policy::job::turn::Turn;
use crate::policy::outgoing::{Hop, Numbers, Outgoing, Trail};
use crate::policy::plan::Redirect;
use crate::policy::protect::endpoints::Target;
use crate::policy::status::Cause;
use crate::policy::url::Url;
use crate::policy::vocabulary::{Reason, Verdict};

/// Node refuses some headers only when it dispatches the request.
const REFUSED_BY_RUNTIME: &[&str] = &["UND_ERR_INVALID_ARG", "UND_ERR_NOT_SUPPORTED"];

impl Turn<'_> {
    pub fn depart_to_send(&mut self, target: Target) {
        let Ok(url) = self.composer(target).attempt_url() else {
            return self.refuse(Parcel::Mistake { message: "the URL leaves its endpoint's baseUrl" });
        };
        self.take_probes(target);
        self.publish_sending(self.next_attempt_number());
        self.depart(target, Purpose::Send(url));
    }

    pub fn send(&mut self, target: Target, url: Url, Signed { headers: login, credentials }: Signed) {
        let mut attempt = self.begin_attempt(target, &url, credentials);
        let numbers = Numbers {
            attempt: self.job.progress.attempts,
            timeout: attempt.times_out_at.since(attempt.sent_at),
        };
        let needs_key = self.job.progress.evidence.is_contested();
        let mut outgoing = self.composer(target).attempt(url, &login, numbers, needs_key);
        let chosen = self.job.plan.redirect;
        // Node keeps a copy of all that it has streamed, in case of a redirect, unless redirects are errors.
        if self.job.upload == Upload::Once && self.shared.host.runtime == Runtime::Server && chosen.is_none()
        {
            outgoing.redirect.get_or_insert(Redirect::Error);
        }
        attempt.redirects = match Trail::take_over(&mut outgoing, chosen, &login, &self.shared.host) {
            Some(trail) => Redirects::ByClient(Box::new(trail)),
            None if outgoing.redirect.or(chosen).is_none_or(|mode| mode == Redirect::Follow) => {
                Redirects::ByFetch
            }
            None => Redirects::NotFollowed,
        };
        self.job.upload.note_sent();
        self.note_sent(&attempt);
        self.dispatch(attempt, outgoing);
    }

    /// An attempt with no credentials to leave with. It says nothing of the server.
    pub fn skip_attempt(&mut self, target: Target, url: &Url) {
        let attempt = self.begin_attempt(target, url, Credentials::Foreign);
        let found = Assessment::unanswered(Verdict::Unsent, Some(Reason::Auth));
        self.give_back();
        self.record(&Ending::unanswered(attempt, found.clone()));
        let progress = &mut self.job.progress;
        progress.cause = found.cause;
        progress.routing.note_failure(target, Instant::LONG_AGO);
        self.recover();
    }

    pub fn on_send_news(&mut self, attempt: Attempt, news: News) {
        match news {
            News::Headers(head) => self.on_headers(attempt, head),
            News::NetworkError(code) => self.on_network_error(attempt, &code),
            _ => self.stay(Phase::Sending(attempt)),
        }
    }

    pub fn on_no_answer(&mut self, attempt: Attempt) {
        self.give_up_on(attempt, Reason::Timeout);
    }

    /// A request that goes once more after a 401 is no attempt.
    pub fn next_attempt_number(&self) -> u32 {
        self.job.progress.attempts.saturating_add((!self.job.renewal.owes_send()).into())
    }

    pub fn attempt_ends_at(&self, sent_at: Instant) -> Instant {
        let (plan, deadline) = (&self.job.plan, self.deadline());
        match plan.options.attempt_timeout {
            Some(timeout) => deadline.min(sent_at + timeout),
            // A look-up needs time of its own.
            None if plan.can_look_up() && deadline < Instant::NEVER => deadline - self.time_left() / 4,
            None => deadline,
        }
    }

    fn begin_attempt(&mut self, target: Target, url: &Url, credentials: Credentials) -> Attempt {
        let attempt = Attempt {
            id: self.shared.next_attempt_id(),
            target,
            key_index: self.shared.protection.endpoints.key_index(target),
            url: url.for_log().into(),
            is_first: !self.job.progress.has_tried(),
            passes: std::mem::take(&mut self.job.place.passes),
            stage: Stage::Unanswered,
            sent_at: self.now.steady,
            times_out_at: self.attempt_ends_at(self.now.steady),
            credentials,
            redirects: Redirects::NotFollowed,
        };
        let number = self.next_attempt_number();
        let progress = &mut self.job.progress;
        (progress.attempts, progress.last_target) = (number, Some(target));
        (progress.cause, progress.retry_at, progress.outlook) = (Cause::default(), None, Outlook::Open);
        progress.evidence.note_working(false);
        self.job.renewal.note_sent();
        self.job.report.owned = Some(attempt.id);
        self.job.last_answer = None;
        attempt
    }

    fn dispatch(&mut self, attempt: Attempt, outgoing: Outgoing) {
        self.act(Action::Send(attempt.id, outgoing));
        let times_out_at = attempt.times_out_at;
        self.enter_until(Phase::Sending(attempt), Timer::Attempt, times_out_at);
    }

    fn on_headers(&mut self, mut attempt: Attempt, mut head: Head) {
        if let Redirects::ByClient(trail) = &mut attempt.redirects {
            match trail.follow(&head, self.job.upload == Upload::Replayable, &self.shared.host) {
                Hop::Arrived => head.redirected |= trail.was_redirected(),
                Hop::Broken => return self.give_up_on(attempt, Reason::Network),
                Hop::Next(outgoing) => {
                    self.act(Action::Abandon(attempt.id));
                    attempt.id = self.shared.next_attempt_id();
                    self.job.report.owned = Some(attempt.id);
                    return self.dispatch(attempt, outgoing);
                }
            }
        }
        self.note_credentials(attempt.credentials, &head);
        let answer = Answer::new(attempt.id, head, self.now.steady);
        if answer.head.status < 400 {
            self.offer(&attempt, &answer);
        }
        self.read_answer(attempt, answer);
    }

    fn on_network_error(&mut self, attempt: Attempt, code: &str) {
        let may_have_redirected = attempt.redirects.may_have_been_followed();
        let is_mistake = REFUSED_BY_RUNTIME.contains(&code);
        let found = if is_mistake {
            Assessment::unanswered(Verdict::Unsent, Some(Reason::InvalidRequest))
        } else {
            Assessment::of_network_error(code, may_have_redirected)
        };
        let ending = Ending { error_code: identifier(code), ..Ending::unanswered(attempt, found) };
        if is_mistake {
            self.record(&ending);
            self.refuse(Parcel::Mistake { message: "the runtime refused one of the headers" });
        } else {
            self.conclude(ending);
        }
    }

    fn give_up_on(&mut self, attempt: Attempt, reason: Reason) {
        self.act(Action::Abandon(attempt.id));
        self.conclude(Ending::unanswered(attempt, Assessment::unanswered(Verdict::Doubtful, Some(reason))));
    }
}
