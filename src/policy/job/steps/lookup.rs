//! Asks the server what became of a doubtful write.

use super::succession::Legacy;
use crate::policy::classify::Head;
use crate::policy::clock::Instant;
use crate::policy::job::protocol::{Action, Errand, News};
use crate::policy::job::state::attempt::{Inquiry, InquirySeries, Topic};
use crate::policy::job::state::evidence::{Evidence, Question, Version};
use crate::policy::job::state::phase::{Goal, Phase, Purpose, Reading, Signed, Source};
use crate::policy::job::state::{answer::Answer, lookups::Finding, timers::Timer};
use crate::policy::job::turn::Turn;
use crate::policy::options::Lookup;
use crate::policy::plan::Mode;
use crate::policy::protect::endpoints::Target;
use crate::policy::status::Cause;
use crate::policy::trail::location_in;
use crate::policy::url::{Url, is_absolute};
use crate::policy::value::Value;
use crate::policy::vocabulary::{Reason, StatusPhase, StoppedBy};
use crate::policy::wait::retry_after;
use std::time::Duration;

/// One look-up that hangs must leave time for another.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(2);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: u8 = 5;
/// How this package's ledger names the request that it holds.
const FINGERPRINT: &str = "x-job-fingerprint";

impl Turn<'_> {
    pub fn look_up(&mut self) {
        if self.time_left().is_zero() {
            return self.stop(StoppedBy::Deadline);
        } else if self.job.reconnects.broken.is_some() {
            return self.reconnect();
        } else if let Some(operation) = &self.job.progress.operation {
            return self.poll(operation.location.url.clone());
        }
        let surveyed = self.surveyed_target();
        let target = surveyed.unwrap_or_else(|| self.choose(self.now.steady).target);
        let url = match &self.job.plan.options.lookup {
            Some(Lookup::Template(template)) => match self.composer(target).lookup_url(template) {
                Ok(url) => Some(url),
                Err(_) => return self.retry_or_stop(),
            },
            _ => None,
        };
        self.abandon_last_answer();
        self.release_slot();
        if surveyed.is_none() {
            self.job.progress.evidence.pin(target);
        }
        self.publish(StatusPhase::Checking, None);
        self.depart(target, Purpose::LookUp(url, InquirySeries::new(Topic::Lookup, self.now.steady)));
    }

    pub fn ask(&mut self, target: Target, url: Option<Url>, series: InquirySeries, signed: Signed) {
        let id = self.shared.next_attempt_id();
        if series.redirects == 0 {
            self.job.renewal.note_sent();
        }
        let outgoing = match &self.job.reconnects.broken {
            Some(broken) => Some(self.composer(target).sequel(&broken.sequel, &signed.headers)),
            None if series.topic == Topic::Lookup => {
                url.clone().map(|url| self.composer(target).lookup(url, &signed.headers))
            }
            None => {
                let operation = self.job.progress.operation.as_ref().filter(|_| series.topic == Topic::Poll);
                let body = operation.and_then(|operation| operation.location.body());
                url.clone().map(|url| self.composer(target).poll(url, body, &signed.headers))
            }
        };
        let inquiry = Inquiry { id, target, url, series, credentials: signed.credentials };
        if let Some(outgoing) = outgoing {
            return self.dispatch(Source::Lookup(inquiry), outgoing);
        }
        self.observe_lookup_function(&Source::Lookup(inquiry.clone()));
        self.act(Action::LookUp(id, self.job.plan.key.clone()));
        self.enter_until(Phase::LookingUp(inquiry), Timer::Attempt, self.lookup_ends_at());
    }

    pub fn on_lookup_news(&mut self, inquiry: Inquiry, news: News) {
        match news {
            News::Headers(head) => self.on_lookup_headers(inquiry, head),
            News::LookedUp { state, head } => {
                let answer = head.map(|head| Answer::new(inquiry.id, head, self.now.steady));
                self.on_finding(inquiry.series, Finding::parse(&state), answer);
            }
            News::NetworkError(_) => self.on_finding(inquiry.series, None, None),
            _ => self.stay(Phase::LookingUp(inquiry)),
        }
    }

    pub fn on_lookup_timeout(&mut self, inquiry: Inquiry) {
        self.act(Action::Abandon(inquiry.id));
        self.on_finding(inquiry.series, None, None);
    }

    /// A 200 in which `classify` finds a failure, or that it did not get to see, tells nothing.
    pub fn on_lookup_classified(&mut self, inquiry: Inquiry, answer: Answer, classification: Option<&Value>) {
        if classification.is_some_and(|classification| !classification.has("reason")) {
            self.verify(inquiry, answer);
        } else {
            self.on_finding(inquiry.series, None, Some(answer));
        }
    }

    pub fn on_fingerprinted(&mut self, Reading { source, mut answer, .. }: Reading, own: Option<String>) {
        let Source::Lookup(inquiry) = source else { return self.recover() };
        let is_own = own.as_deref() == answer.head.headers.get(FINGERPRINT);
        let evidence = &mut self.job.progress.evidence;
        if is_own {
            evidence.recognise();
        }
        if is_own || evidence.doubt().is_some_and(|doubt| doubt.about == Version::Earlier) {
            return self.on_finding(inquiry.series, Finding::of(&answer.head), Some(answer));
        }
        // A proxy may have changed the URL on its way. The ledger can tell, and runs nothing under a key that it holds.
        self.act(answer.abandon());
        self.job.progress.evidence.pin(inquiry.target);
        self.job.progress.evidence.contest();
        self.job.progress.cause = Cause::of(Reason::KeyConflict);
        self.retry_or_stop();
    }

    pub fn on_finding(
        &mut self,
        mut series: InquirySeries,
        mut finding: Option<Finding>,
        mut answer: Option<Answer>,
    ) {
        match series.topic {
            Topic::Reconnect => return self.on_fruitless_reconnect(None),
            Topic::Poll | Topic::Result => return self.on_failed_poll(Cause::of(Reason::Network), None),
            Topic::Lookup => self.observe_finding(finding),
        }
        if let Some(target) = self.surveyed_target() {
            let endpoints = self.shared.protection.endpoints.0.len();
            if matches!(finding, Some(Finding::Applied | Finding::Processing)) {
                self.job.progress.evidence.pin(target);
            } else if let Some(all) = self.job.lookups.survey(finding, series.began_at, endpoints) {
                (finding, series.began_at) = all;
            } else {
                self.act(answer.as_mut().and_then(Answer::abandon));
                return self.look_up();
            }
        }
        let progress = &mut self.job.progress;
        let Some(doubt) = progress.evidence.doubt() else { return self.recover() };
        self.job.lookups.note(finding);
        progress.evidence.note_working(finding == Some(Finding::Processing));
        if finding == Some(Finding::Applied) && !matches!(doubt.about, Version::Earlier | Version::Uncompared)
        {
            if self.follow_looked_up_job() {
                self.act(answer.as_mut().and_then(Answer::abandon));
                return self.look_up();
            }
            self.job.progress.cause = answer.as_ref().map(|answer| answer.head.cause()).unwrap_or_default();
            self.job.last_answer = answer;
            return self.succeed_with(Legacy::Found);
        }
        self.act(answer.as_mut().and_then(Answer::abandon));
        let wait = answer.and_then(|answer| retry_after(&answer.head.headers, self.calendar()));
        let progress = &mut self.job.progress;
        match finding {
            Some(Finding::Applied) if doubt.about == Version::Uncompared => self.retry_or_stop(),
            Some(Finding::Applied) => {
                progress.evidence = Evidence::OtherApplied;
                self.stop(StoppedBy::NotRetryable);
            }
            // The earlier request is out of the way, so the corrected one may go.
            Some(Finding::Rejected) if doubt.about == Version::Earlier || doubt.is_of_identity() => {
                progress.evidence.rule_out();
                self.retry_or_stop();
            }
            Some(Finding::Rejected) => {
                progress.evidence.rule_out();
                progress.cause.reason.get_or_insert(Reason::Rejected);
                progress.retry_at = None;
                self.stop(StoppedBy::NotRetryable);
            }
            Some(Finding::Absent) if self.job.plan.mode == Mode::Check => {
                self.stop(StoppedBy::UnsafeToRepeat)
            }
            Some(Finding::Absent) => {
                // The first request may still be on its way until then.
                let settle = if doubt.question == Question::SameUser {
                    Some(Duration::ZERO)
                } else {
                    self.job.plan.options.settle
                };
                let settle = settle.filter(|_| !progress.evidence.is_accepted());
                self.on_absent(series, settle.map_or(Instant::NEVER, |span| doubt.since + span), wait);
            }
            Some(Finding::Processing) | None => self.rest(wait, Instant::NEVER),
        }
    }

    /// Waits for the next look-up. `wait` is the server's; `settled_at` is when `absent` becomes believable.
    pub fn rest(&mut self, wait: Option<Duration>, settled_at: Instant) {
        let (now, deadline, left) = (self.now.steady, self.deadline(), self.time_left());
        let (job, never) = (&mut *self.job, Instant::NEVER);
        let backoff = job.plan.options.backoff;
        if deadline == never && settled_at == never && job.lookups.lead_nowhere() {
            return self.stop(StoppedBy::UnsafeToRepeat);
        }
        let at = match wait.filter(|wait| !wait.is_zero()) {
            Some(wait) if wait >= left => {
                job.progress.retry_at = job.progress.retry_at.max(Some(now + wait));
                return self.stop(StoppedBy::Deadline);
            }
            Some(wait) => now + backoff.pad(wait, left, &mut job.rng),
            None => {
                let at = job.lookups.backed_off(&backoff, now, &mut job.rng).min(settled_at);
                job.lookups.before_deadline(at, now, deadline)
            }
        };
        self.enter_until(Phase::BetweenLookups, Timer::Wait, at);
    }

    fn on_absent(&mut self, series: InquirySeries, settled_at: Instant, wait: Option<Duration>) {
        let evidence = &mut self.job.progress.evidence;
        if series.began_at >= settled_at {
            evidence.rule_out();
        }
        // One more look, once it has settled, can still turn `unknown` into `failed`.
        let may_yet_settle = evidence.doubt().is_some() && settled_at < self.deadline();
        match self.try_again() {
            Ok(()) => {}
            Err(why) if why == StoppedBy::UnsafeToRepeat || may_yet_settle => self.rest(wait, settled_at),
            Err(why) => self.stop(why),
        }
    }

    fn on_lookup_headers(&mut self, inquiry: Inquiry, head: Head) {
        let mut answer = Answer::new(inquiry.id, head, self.now.steady);
        let is_endpoints_refusal = self.surveyed_target().is_some() && !inquiry.credentials.are_the_users();
        if answer.head.status == 401 && !is_endpoints_refusal {
            self.act(answer.abandon());
            return match inquiry.url.filter(|_| self.may_renew(inquiry.credentials)) {
                Some(url) => self.renew(Errand::Lookup, url.href(), inquiry.credentials),
                None => self.give_up_signing(Errand::Lookup, inquiry.credentials),
            };
        }
        if inquiry.series.topic == Topic::Reconnect {
            self.note_credentials(inquiry.credentials, &answer.head);
            return self.on_reconnect_headers(inquiry.id, &answer.head);
        }
        if let Some(url) = self.see_other(&inquiry, &answer.head) {
            self.act(answer.abandon());
            let is_result = inquiry.series.topic == Topic::Poll && answer.head.status == 303;
            let topic = if is_result { Topic::Result } else { inquiry.series.topic };
            let series = InquirySeries { topic, redirects: inquiry.series.redirects + 1, ..inquiry.series };
            return self.depart(inquiry.target, Purpose::LookUp(Some(url), series));
        }
        // Not at a 303: if its target always gave a 401, each would look like a new expiry.
        self.note_credentials(inquiry.credentials, &answer.head);
        if inquiry.series.topic != Topic::Lookup {
            return self.on_poll_headers(inquiry, answer);
        }
        match Finding::of(&answer.head) {
            Some(Finding::Applied) if self.job.plan.options.has_classify => {
                self.begin_reading(Box::new(Reading {
                    source: Source::Lookup(inquiry),
                    answer,
                    goal: Goal::Peek,
                    fault: None,
                }));
            }
            Some(Finding::Applied | Finding::Processing) => self.verify(inquiry, answer),
            // The server knew the job, or it would not have said where to look.
            Some(Finding::Absent) if inquiry.series.redirects > 0 => {
                self.on_finding(inquiry.series, None, Some(answer))
            }
            finding => self.on_finding(inquiry.series, finding, Some(answer)),
        }
    }

    /// Where a 303 says that the job's result is. A poll follows any redirect.
    fn see_other(&self, inquiry: &Inquiry, head: &Head) -> Option<Url> {
        let is_followed =
            head.status == 303 || inquiry.series.topic != Topic::Lookup && location_in(head).is_some();
        let location = head
            .headers
            .get("location")
            .filter(|_| is_followed && inquiry.series.redirects < MOST_REDIRECTS)?;
        self.url_from(location, inquiry.url.as_ref()?)
    }

    /// After a reload the client cannot know whether the request has been edited. A ledger can.
    fn verify(&mut self, inquiry: Inquiry, answer: Answer) {
        let plan = &self.job.plan;

        let can_compare =
            plan.options.resume && plan.mode != Mode::Check && answer.head.headers.has(FINGERPRINT);
        let Some(url) = can_compare.then(|| self.composer(inquiry.target).attempt_url().ok()).flatten()
        else {
            return self.on_finding(inquiry.series, Finding::of(&answer.head), Some(answer));
        };
        self.act(Action::Fingerprint(url.href().into()));
        let reading = Reading { source: Source::Lookup(inquiry), answer, goal: Goal::Peek, fault: None };
        self.enter_until(Phase::Verifying(Box::new(reading)), Timer::Attempt, self.lookup_ends_at());
    }

    /// The endpoint to ask next, for a write that may be at any.
    fn surveyed_target(&self) -> Option<Target> {
        let (job, endpoints) = (&*self.job, &self.shared.protection.endpoints);
        let is_relative = matches!(&job.plan.options.lookup, Some(Lookup::Template(it)) if !is_absolute(it));
        let is_anywhere = job.plan.destination.relative.is_some()
            && job.progress.evidence.doubt().is_some_and(|it| it.target.is_none());
        if !is_relative || !is_anywhere || endpoints.0.len() < 2 || job.progress.operation.is_some() {
            return None;
        }
        endpoints.target_at(job.lookups.next_endpoint())
    }

    pub fn lookup_ends_at(&self) -> Instant {
        self.now.steady + (self.time_left() / 2).clamp(SHORTEST_TIMEOUT, LONGEST_TIMEOUT)
    }
}
