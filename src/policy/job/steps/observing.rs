//! Tells the client's observers of each request, answer and wait. Nothing here changes what a job does.

use crate::policy::clock::Instant;
use crate::policy::job::protocol::{Action, AttemptId, Event};
use crate::policy::job::state::attempt::Topic;
use crate::policy::job::state::lookups::Finding;
use crate::policy::job::state::observed::OpenRequest;
use crate::policy::job::state::phase::{Phase, Source};
use crate::policy::job::state::{place::Brake, progress::Numbering, timers::Timer};
use crate::policy::job::turn::Turn;
use crate::policy::observation::{Additions, Announcement, Observation, RequestKind, WaitCause};
use crate::policy::outgoing::Outgoing;
use crate::policy::status::AttemptRecord;
use crate::policy::vocabulary::{Reason, StatusPhase, StoppedBy};

impl Turn<'_> {
    pub fn observe_event(&mut self, event: &Event) {
        let Some(observed) = &mut self.job.observed else { return };
        if let Event::Request(id, news) = event
            && let Some(request) = observed.request(*id)
        {
            request.note(news);
        } else if let (Phase::New, Event::Start | Event::Abort) = (&self.job.phase, event) {
            let plan = &self.job.plan;
            let (method, url) = (plan.method.clone(), plan.destination.url.for_log().into());
            self.act(Action::Observe(Observation::Start { method, url, effect: plan.effect }));
        }
    }

    pub fn announce_request(&mut self, source: &Source, outgoing: &Outgoing) -> Option<Box<Announcement>> {
        let observation = self.open_request(source, &outgoing.method, outgoing.url.for_log())?;
        let additions = match self.takes_added_headers(source, outgoing) {
            true => Additions::Taken { key_header: self.job.plan.options.key_header().into() },
            false => Additions::Refused,
        };
        Some(Box::new(Announcement { observation, additions }))
    }

    pub fn observe_lookup_function(&mut self, source: &Source) {
        let observation = self.open_request(source, "GET", "");
        self.act(observation.map(Action::Observe));
    }

    pub fn observe_finding(&mut self, finding: Option<Finding>) {
        let last = self.job.observed.as_mut().and_then(|observed| observed.requests.last_mut());
        if let Some(lookup) = last.filter(|request| request.kind == RequestKind::Lookup) {
            lookup.finding = finding;
        }
    }

    pub fn observe_record(&mut self, id: AttemptId, record: &AttemptRecord) {
        for OpenRequest { kind, .. } in self.take_requests(|open| open == id) {
            let record = Box::new(record.clone());
            self.act(Action::Observe(Observation::Answer { id, kind, finding: None, record }));
        }
    }

    /// Ends every request but this one and a hedge's rival.
    pub fn observe_answers(&mut self, under_way: Option<AttemptId>) {
        let rivals = self.job.race.rival.as_ref().and_then(|rival| rival.phase.request());
        for request in self.take_requests(|id| Some(id) != under_way && Some(id) != rivals) {
            let (OpenRequest { id, kind, finding, .. }, record) = (&request, self.record_of(&request));
            self.act(Action::Observe(Observation::Answer {
                id: *id,
                kind: *kind,
                finding: *finding,
                record,
            }));
        }
    }

    pub fn observe_end_of_turn(&mut self) {
        let why = self.job.observed.as_ref().and_then(|_| self.wait_cause());
        self.observe_answers(self.job.phase.request());
        if let (Some(observed), Some(why)) = (&mut self.job.observed, why)
            && observed.wait.replace(why) != Some(why)
        {
            let span = self.wait_ends_at().map(|at| at.since(self.now.steady));
            self.act(Action::Observe(Observation::Wait { why, span }));
        }
    }

    fn open_request(&mut self, source: &Source, method: &str, url: &str) -> Option<Observation> {
        self.job.observed.as_ref()?;
        self.observe_answers(None);
        let (id, kind, attempt) = (source.id(), self.kind_of(source), self.job.progress.attempts);
        let observed = self.job.observed.as_mut()?;
        observed.wait = None;
        observed.requests.push(OpenRequest {
            id,
            kind,
            attempt,
            method: method.into(),
            url: url.into(),
            endpoint: source.target().endpoint,
            sent_at: self.now.steady,
            heard: None,
            error_code: None,
            finding: None,
        });
        Some(Observation::Request { id, kind, attempt, method: method.into(), url: url.into() })
    }

    fn take_requests(&mut self, is_over: impl Fn(AttemptId) -> bool) -> Vec<OpenRequest> {
        self.job.observed.as_mut().map(|observed| observed.take(is_over)).unwrap_or_default()
    }

    fn kind_of(&self, source: &Source) -> RequestKind {
        match source {
            Source::Attempt(attempt) if self.is_hedge(attempt) => RequestKind::Hedge,
            Source::Attempt(_) => RequestKind::Attempt,
            Source::Lookup(inquiry) => match inquiry.series.topic {
                Topic::Lookup => RequestKind::Lookup,
                Topic::Reconnect => RequestKind::Resume,
                Topic::Poll | Topic::Result => RequestKind::Poll,
            },
        }
    }

    /// As with the attempt headers. A browser may redirect a poll or a download to a store whose preflight refuses them.
    fn takes_added_headers(&self, source: &Source, outgoing: &Outgoing) -> bool {
        let (plan, host) = (&self.job.plan, &self.shared.host);
        if source.attempt().is_some() {
            return outgoing.headers.has("x-attempt");
        }
        let may_meet_a_store =
            outgoing.follows_redirects(plan) && (source.is_poll() || !plan.options.resumable);
        plan.sends_attempt_headers_to(outgoing.url.origin(), host)
            && self.job.progress.numbering == Numbering::AsPlanned
            && !(host.is_browser() && may_meet_a_store)
    }

    fn record_of(&self, request: &OpenRequest) -> Box<AttemptRecord> {
        let silence = (self.job.interrupted != Some(StoppedBy::Abort)).then_some(Reason::Timeout);
        let ((result, cause), duration) = (request.ending(silence), self.now.steady.since(request.sent_at));
        Box::new(AttemptRecord {
            attempt: request.attempt,
            result,
            cause,
            started_at: (self.now.wall - duration).rounded_up(),
            duration,
            server_wait: None,
            error_code: request.error_code.clone(),
            endpoint: request.endpoint,
            key_index: None,
            hedge: request.kind == RequestKind::Hedge,
            key_set_aside: false,
            fleet_unreachable: false,
            job_id: self.job.plan.job_id.clone(),
            method: request.method.clone(),
            url: request.url.clone(),
        })
    }

    fn wait_cause(&self) -> Option<WaitCause> {
        Some(match self.job.phase {
            Phase::Backoff if self.job.report.phase() == Some(StatusPhase::Waiting) => WaitCause::Limit,
            Phase::Backoff => WaitCause::Backoff,
            Phase::Admitting => match self.job.place.brake {
                Some(Brake::Lane(..)) => WaitCause::Cooldown,
                Some(Brake::Budget(_)) => WaitCause::RetryBudget,
                None if self.job.progress.retry_at > Some(self.now.steady) => WaitCause::Cooldown,
                None => WaitCause::Limit,
            },
            Phase::AdmittingPoll => WaitCause::Cooldown,
            Phase::Behind | Phase::Following => WaitCause::SameId,
            Phase::Offline => WaitCause::Offline,
            Phase::Refreshing(..) => WaitCause::Refresh,
            Phase::BetweenLookups if self.job.progress.operation.is_some() => WaitCause::Poll,
            Phase::BetweenLookups => WaitCause::Lookup,
            Phase::Reconnecting => WaitCause::Resume,
            _ => return None,
        })
    }

    fn wait_ends_at(&self) -> Option<Instant> {
        let at = match self.job.phase {
            Phase::Backoff | Phase::BetweenLookups | Phase::Reconnecting => self.job.timers.get(Timer::Wait),
            Phase::Admitting | Phase::AdmittingPoll => {
                self.job.progress.retry_at.filter(|at| *at > self.now.steady)?
            }
            _ => return None,
        };
        Some(at).filter(|at| *at < Instant::NEVER)
    }
}
