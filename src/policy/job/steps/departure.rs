//! The last questions before any request leaves: its credentials, who is signed in, and a stored job's keeper.

use crate::policy::audience::Reach;
use crate::policy::carry::{Carry, Checkpoint};
use crate::policy::headers::Headers;
use crate::policy::identity::Login;
use crate::policy::job::protocol::{Action, Identify};
use crate::policy::job::state::attempt::{Credentials, Signature};
use crate::policy::job::state::phase::{Departure, Phase, Purpose, Signed};
use crate::policy::job::turn::Turn;
use crate::policy::options::login::HeaderSource;
use crate::policy::plan::Round;
use crate::policy::protect::endpoints::Target;
use crate::policy::status::Cause;
use crate::policy::vocabulary::{Reason, StoppedBy};

impl Turn<'_> {
    pub fn depart(&mut self, target: Target, purpose: Purpose) {
        let departure = Departure { target, purpose, generation: self.refreshes().generation };
        let url = departure.purpose.url().filter(|_| {
            self.asks_headers() && self.reach(&departure).is_some_and(|reach| reach != Reach::Withheld)
        });
        if let Some(headers) = self.job.caller.fresh_headers.take().filter(|_| url.is_some()) {
            self.on_authorized(departure, Some(Login { headers, ..Login::default() }));
        } else if url.is_some() || self.asks_owner() {
            self.act(Action::Identify(Identify {
                headers_for: url.map(|url| url.href().into()),
                owner: self.asks_owner(),
            }));
            self.enter(Phase::Authorizing(departure));
        } else {
            self.on_authorized(departure, Some(Login::default()));
        }
    }

    pub fn on_authorized(&mut self, departure: Departure, login: Option<Login>) {
        let Some(login) = login else { return self.on_unsigned(departure) };
        if self.is_another_owner(&login) {
            self.job.progress.cause = Cause::of(Reason::Auth);
            return self.stop_for_sign_in();
        }
        let signed = self.sign(&departure, login);
        if self.job.plan.round.as_ref().is_some_and(|round| round.has_gate) {
            self.act(Action::Gate(departure.purpose.errand(), self.checkpoint_before(&departure)));
            self.enter(Phase::AtGate(departure, signed));
        } else {
            self.launch(departure, signed);
        }
    }

    pub fn launch(&mut self, Departure { target, purpose, .. }: Departure, signed: Signed) {
        match purpose {
            _ if self.time_left().is_zero() => self.stop(StoppedBy::Deadline),
            Purpose::LookUp(url, series) => self.ask(target, url, series, signed),
            Purpose::Send(url) if self.holds_id() => self.send(target, url, signed),
            Purpose::Send(_) => {
                self.give_back();
                self.release_slot();
                self.claim_id();
            }
        }
    }

    pub fn asks_headers(&self) -> bool {
        self.shared.login.headers == HeaderSource::Function
            || self.job.plan.round.as_ref().is_some_and(|round| round.has_headers)
    }

    /// A stored job's keeper watches its owner itself.
    pub fn asks_owner(&self) -> bool {
        self.shared.login.has_owner() && self.job.plan.round.is_none()
    }

    pub fn is_another_owner(&self, login: &Login) -> bool {
        self.asks_owner() && login.owner != self.job.caller.owner
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let polled = self.job.progress.operation.as_ref().map(|operation| operation.polled());
        Checkpoint { carry: self.job.progress.carry(), absent: self.job.lookups.said_absent(), polled }
    }

    fn checkpoint_before(&self, departure: &Departure) -> Checkpoint {
        let Checkpoint { mut carry, absent, polled } = self.checkpoint();
        if let Purpose::Send(_) = departure.purpose {
            carry = Carry { attempts: self.next_attempt_number(), target: Some(departure.target), ..carry };
        }
        Checkpoint { carry, absent, polled }
    }

    /// `None` for a request that no login is for, such as one to a standby or to a look-up on another origin.
    fn reach(&self, departure: &Departure) -> Option<Reach> {
        let (shared, url) = (&*self.shared, departure.purpose.url()?);
        let composer = self.composer(departure.target);
        let has_own_headers = self.job.plan.round.as_ref().is_some_and(Round::has_own_headers);
        let is_listed =
            shared.audience.lists(url.origin()) && composer.is_own_origin(url) && !has_own_headers;
        if !composer.is_signed(url) && !is_listed {
            None
        } else if has_own_headers {
            Some(Reach::Allowed)
        } else {
            Some(shared.audience.reach(url.origin(), &shared.protection.endpoints, &shared.host))
        }
    }

    fn sign(&self, departure: &Departure, asked: Login) -> Signed {
        let has_headers = self.shared.login.headers != HeaderSource::None;
        let unsigned = |credentials| Signed { headers: Headers::default(), credentials };
        match self.reach(departure) {
            None => return unsigned(Credentials::Foreign),
            Some(Reach::Withheld) if !has_headers => return unsigned(Credentials::Foreign),
            Some(Reach::Withheld) => return unsigned(Credentials::Withheld),
            Some(Reach::IfUrlIsRead) if has_headers && !asked.has_read_url => {
                return unsigned(Credentials::Withheld);
            }
            Some(_) => {}
        }
        let headers = match &self.shared.login.headers {
            HeaderSource::Fixed(headers) if !self.asks_headers() => headers.clone(),
            _ => asked.headers,
        };
        // A pooled key goes over them, and is set aside if it is refused.
        let credentials = if departure.target.key.is_none() && self.can_renew() {
            Credentials::Own(Signature {
                headers: self.shared.identifier().hash(&headers),
                generation: departure.generation,
            })
        } else if departure.target.key.is_none() && !headers.is_empty() {
            Credentials::Fixed
        } else {
            Credentials::Foreign
        };
        Signed { headers, credentials }
    }

    /// `headers` or `owner` threw, so the request stays unsent.
    fn on_unsigned(&mut self, Departure { target, purpose, .. }: Departure) {
        match purpose {
            _ if self.job.plan.round.is_some() => self.stop(StoppedBy::Abort),
            Purpose::Send(url) => self.skip_attempt(target, &url),
            Purpose::LookUp(_, series) => self.on_finding(series, None, None),
        }
    }
}
