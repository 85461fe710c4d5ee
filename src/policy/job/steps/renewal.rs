//! After a 401: newer headers if there are any, else one refresh for all of the owner's calls, and the request once more.

use crate::policy::classify::Head;
use crate::policy::identity::Login;
use crate::policy::job::protocol::{Action, Errand, Identify, Refresh};
use crate::policy::job::shared::sessions::lock_for;
use crate::policy::job::state::phase::{Phase, Unauthorized};
use crate::policy::job::state::renewal::{Refreshes, Remedy};
use crate::policy::job::state::{attempt::Credentials, progress::Outlook, timers::Timer, upload::Upload};
use crate::policy::job::turn::{POLL, Turn};
use crate::policy::status::Cause;
use crate::policy::vocabulary::{Reason, StatusPhase, StoppedBy};

impl Turn<'_> {
    /// Whether anything could change the credentials.
    pub fn can_renew(&self) -> bool {
        self.has_refresh() || self.asks_headers()
    }

    pub fn is_renewable(&self, refused: Credentials) -> bool {
        matches!(refused, Credentials::Own(_)) && self.job.renewal.is_possible()
    }

    pub fn may_renew(&self, refused: Credentials) -> bool {
        self.is_renewable(refused) && self.job.interrupted.is_none()
    }

    pub fn renew(&mut self, errand: Errand, url: &str, refused: Credentials) {
        let Credentials::Own(signature) = refused else { return self.give_up_signing(errand, refused) };
        self.release_slot();
        self.reauthorize(Unauthorized { errand, url: url.into(), signature });
    }

    pub fn on_reauthorized(&mut self, refused: Unauthorized, login: Option<Login>) {
        if login.as_ref().is_some_and(|login| self.is_another_owner(login)) {
            return self.give_up_signing(refused.errand, Credentials::Foreign);
        }
        // A `headers` that throws has nothing new. A refresh may mend it.
        let hash = |login: Option<Login>| {
            login.map_or(refused.signature.headers, |login| self.shared.identifier().hash(&login.headers))
        };
        let (headers, refreshes) = (self.asks_headers().then(|| hash(login)), self.refreshes());
        match self.job.renewal.remedy(refused.signature, headers, refreshes) {
            Remedy::Resend => self.resend(refused.errand),
            Remedy::Refresh if self.has_refresh() => self.await_refresh(refused, refreshes.generation),
            Remedy::RefreshLater(reason) => self.refresh_later(refused, refreshes.generation, reason),
            Remedy::Refresh | Remedy::GiveUp => self.give_up_signing(refused.errand, Credentials::Foreign),
        }
    }

    fn refresh_later(&mut self, refused: Unauthorized, generation: u32, reason: Reason) {
        let (session, job) = (self.session_key(), &mut *self.job);
        job.progress.cause.reason = Some(reason);
        let delay = job.renewal.delays.next(&job.plan.options.backoff, &mut job.rng);
        let at = self.shared.sessions.back_off(session, self.now.steady + delay);
        if job.renewal.failures >= job.plan.options.max_attempts {
            self.stop_renewing(StoppedBy::Attempts);
        } else if at >= self.deadline() {
            self.stop_renewing(StoppedBy::Deadline);
        } else {
            self.publish(StatusPhase::Backoff, Some(at));
            self.await_refresh(refused, generation);
        }
    }

    /// `generation` refreshes had ended when the wait began.
    pub fn await_refresh(&mut self, refused: Unauthorized, generation: u32) {
        if self.refreshes().generation != generation {
            return self.reauthorize(refused);
        }
        let wait = self.shared.sessions.wait(self.session_key(), self.job.key, self.now.steady);
        if let Some(ticket) = wait.start {
            let owner = self.job.caller.owner.as_deref().unwrap_or("");
            let lock = self.shared.host.is_browser().then(|| lock_for(owner));
            self.act(Action::Refresh(Refresh { ticket, lock }));
        }
        let until = if self.shared.host.is_workers() { self.now.steady + POLL } else { wait.until };
        self.enter_until(Phase::Refreshing(refused, generation), Timer::Wait, until);
    }

    pub fn note_credentials(&mut self, credentials: Credentials, head: &Head) {
        if let Credentials::Own(signature) = credentials
            && head.status != 401
        {
            self.job.renewal.note_accepted();
            self.shared.sessions.note_accepted(self.session_key(), signature.generation);
        }
    }

    /// A send's 401 is the cause already. A look-up's becomes it only now.
    pub fn give_up_signing(&mut self, errand: Errand, refused: Credentials) {
        let cause = &mut self.job.progress.cause;
        if errand == Errand::Lookup {
            *cause = Cause { http_status: Some(401), ..Cause::default() };
        }
        cause.reason = Some(Reason::Auth);
        refused.explain(cause);
        self.stop_for_sign_in();
    }

    /// Nobody has refused the login, so to sign in again would not help.
    pub fn on_renewal_too_late(&mut self) {
        if self.job.renewal.failures == 0 {
            self.job.progress.cause.reason = Some(Reason::Timeout);
        }
        self.stop_renewing(StoppedBy::Deadline);
    }

    fn stop_renewing(&mut self, why: StoppedBy) {
        if self.leave_job(why) {
            return self.leave_pending(why);
        }
        self.job.progress.evidence.note_working(false);
        self.stop(why);
    }

    /// Whatever the server last said, nobody is following the job any more.
    pub fn stop_for_sign_in(&mut self) {
        let progress = &mut self.job.progress;
        (progress.retry_at, progress.outlook) = (None, Outlook::Hopeless);
        progress.evidence.note_working(false);
        self.stop(StoppedBy::NotRetryable);
    }

    pub fn refreshes(&self) -> Refreshes {
        if self.has_refresh() {
            self.shared.sessions.refreshes(self.session_key())
        } else {
            Refreshes::default()
        }
    }

    pub fn session_key(&self) -> u64 {
        self.shared.identifier().hash(&self.job.caller.owner)
    }

    pub fn has_refresh(&self) -> bool {
        self.shared.login.has_refresh || self.job.plan.round.as_ref().is_some_and(|round| round.has_refresh)
    }

    fn reauthorize(&mut self, refused: Unauthorized) {
        if !self.asks_headers() && !self.asks_owner() {
            return self.on_reauthorized(refused, Some(Login::default()));
        }
        let headers_for = self.asks_headers().then(|| refused.url.clone());
        self.act(Action::Identify(Identify { headers_for, owner: self.asks_owner() }));
        self.enter(Phase::Reauthorizing(refused));
    }

    pub fn resend(&mut self, errand: Errand) {
        // The refresh was still worth making: the caller's next upload would meet the same 401.
        if errand == Errand::Send && self.job.upload == Upload::Spent {
            return self.stop(StoppedBy::BodyNotReplayable);
        }
        self.job.renewal.owe(errand);
        if errand == Errand::Lookup {
            return self.look_up();
        }

        self.abandon_last_answer();
        self.admit();
    }
}
