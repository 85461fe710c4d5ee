//! One send, from its leaving to the headers of its answer.

use super::verdict::Ending;
use crate::policy::classify::{Assessment, Head};
use crate::policy::clock::Instant;
use crate::policy::headers::Headers;
use crate::policy::host::Runtime;
use crate::policy::job::protocol::{Action, News, Parcel};
use crate::policy::job::state::attempt::{Attempt, Content, Credentials, Redirects, Stage};
use crate::policy::job::state::phase::{Phase, Purpose, Signed, Source};
use crate::policy::job::state::progress::{Numbering, Outlook};
use crate::policy::job::state::{answer::Answer, upload::Upload};
use crate::policy::job::turn::Turn;
use crate::policy::outgoing::{Numbers, Outgoing};
use crate::policy::plan::Redirect;
use crate::policy::protect::endpoints::Target;
use crate::policy::status::Cause;
use crate::policy::trail::{Hop, Trail, location_in};
use crate::policy::url::Url;
use crate::policy::vocabulary::{Effect, Reason, StoppedBy, Verdict};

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
        // An upload can outgrow its copy after its attempt has been judged.
        if self.job.upload == Upload::Spent {
            return self.stop(StoppedBy::BodyNotReplayable);
        }
        let mut attempt = self.begin_attempt(target, &url, credentials);
        let numbers = Numbers { attempt: self.job.progress.attempts, timeout: self.timeout_of(&attempt) };
        let needs_key = self.job.progress.evidence.is_contested();
        let numbers = Some(numbers).filter(|_| self.job.progress.numbering == Numbering::AsPlanned);
        let mut outgoing = self.composer(target).attempt(url, &login, numbers, needs_key);
        let chosen = self.job.plan.redirect;
        // Node keeps a copy of all that it has streamed, in case of a redirect, unless redirects are errors.
        if self.job.upload == Upload::Once && self.shared.host.runtime == Runtime::Server && chosen.is_none()
        {
            outgoing.redirect.get_or_insert(Redirect::Error);
        }
        attempt.redirects = self.arrange_redirects(target, &mut outgoing, &login);
        self.job.upload.note_sent();
        self.note_sent(&attempt);
        self.dispatch(Source::Attempt(attempt), outgoing);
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
            News::NetworkError(rejection) => self.on_rejection(attempt, &rejection),
            _ => self.stay(Phase::Sending(attempt)),
        }
    }

    /// In a browser, a redirect may lead to an origin whose preflight refuses the attempt headers.
    pub fn numbers_may_fail(&self, target: Target) -> bool {
        let (plan, host) = (&self.job.plan, &self.shared.host);
        host.is_browser()
            && plan.effect == Effect::Read
            && self.job.progress.numbering == Numbering::AsPlanned
            && plan.sends_attempt_headers_to(self.origin_name(target), host)
    }

    pub fn has_attempts_left(&self) -> bool {
        self.job.progress.attempts < self.job.plan.options.max_attempts
    }

    /// A request that goes once more after a 401 is no attempt.
    pub fn next_attempt_number(&self) -> u32 {
        self.job.progress.attempts.saturating_add((!self.job.renewal.owes_send()).into())
    }

    fn begin_attempt(&mut self, target: Target, url: &Url, credentials: Credentials) -> Attempt {
        let attempt = Attempt {
            id: self.shared.next_attempt_id(),
            number: self.next_attempt_number(),
            content: Content::Awaited,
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
        if attempt.is_first {
            self.note_first_attempt(target);
        }
        self.set_last_answer_aside();
        let progress = &mut self.job.progress;
        progress.routing.note_sent(target);
        (progress.attempts, progress.last_target) = (attempt.number, Some(target));
        (progress.cause, progress.retry_at, progress.outlook) = (Cause::default(), None, Outlook::Open);
        progress.evidence.note_working(false);
        self.job.renewal.note_sent();
        self.job.report.owned = Some(attempt.id);
        attempt
    }

    fn arrange_redirects(&self, target: Target, outgoing: &mut Outgoing, login: &Headers) -> Redirects {
        let (plan, host) = (&self.job.plan, &self.shared.host);
        if let Some(trail) = Trail::take_over(outgoing, plan, login, host) {
            Redirects::ByClient(Box::new(trail))
        } else if !outgoing.follows_redirects(plan) {
            Redirects::NotFollowed
        } else if self.numbers_may_fail(target)
            && !self.has_attempts_left()
            && host.is_same_site(outgoing.url.origin())
        {
            // No attempt is left to try without the headers, so they must not be redirected.
            outgoing.redirect = Some(Redirect::Manual);
            let repeat = self.composer(target).attempt(outgoing.url.clone(), login, None, false);
            Redirects::ByRepeat(Box::new(repeat))
        } else {
            Redirects::ByFetch
        }
    }

    fn hop(&mut self, mut attempt: Attempt, outgoing: Outgoing) {
        self.act(Action::Abandon(attempt.id));
        attempt.id = self.shared.next_attempt_id();
        self.job.report.owned = Some(attempt.id);
        self.dispatch(Source::Attempt(attempt), outgoing);
    }

    fn on_headers(&mut self, mut attempt: Attempt, mut head: Head) {
        match &mut attempt.redirects {
            Redirects::ByClient(trail) => {
                match trail.follow(&head, self.job.upload.can_be_repeated(), &self.shared.host) {
                    Hop::Arrived => trail.mark(&mut head),
                    Hop::Broken => return self.on_bad_redirect(attempt),
                    Hop::Next(outgoing) => return self.hop(attempt, outgoing),
                }
            }
            Redirects::ByRepeat(repeat) if head.status == 0 || location_in(&head).is_some() => {
                let repeat = Outgoing::clone(repeat);
                return self.hop(Attempt { redirects: Redirects::ByFetch, ..attempt }, repeat);
            }
            _ => {}
        }
        self.note_credentials(attempt.credentials, &head);
        let answer = Answer::new(attempt.id, head, self.now.steady);
        if answer.head.status < 400 {
            self.offer(&attempt, &answer);
        }
        self.read_answer(attempt, answer);
    }
}
