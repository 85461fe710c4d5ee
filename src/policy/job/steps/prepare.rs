//! Before a job can claim its id, it must know who is calling and what they ask for.

use crate::policy::clock::Instant;
use crate::policy::headers::Headers;
use crate::policy::identity::{BodyDigest, Login};
use crate::policy::job::protocol::{Action, Identify, KeyToScope, Parcel, Preparation, Prepared};
use crate::policy::job::state::evidence::Doubt;
use crate::policy::job::state::{phase::Phase, report::Voice, timers::Timer, upload::Upload};
use crate::policy::job::turn::Turn;
use crate::policy::multipart::boundary;
use crate::policy::plan::{IdSource, Mode, Round, RunRequest};
use crate::policy::protect::lane_key::{LaneSeed, Traffic};
use crate::policy::status::Cause;
use crate::policy::vocabulary::{Reason, StoppedBy};
use std::time::Duration;

/// How long a call that is already over may take to find out what an earlier call with its id did.
const GRACE: Duration = Duration::from_millis(100);

const UNREADABLE_BODY: &str = "option \"body\" could not be read, or \"scope\" has no crypto.subtle here";

impl Turn<'_> {
    pub fn start(&mut self) {
        if let Some(why) = self.job.interrupted
            && !self.allow_grace()
        {
            return self.stop(why);
        }
        // What becomes of a request to stop a run is not what becomes of the run.
        if self.job.plan.run_request == Some(RunRequest::Stop) {
            self.job.report.voice = Voice::Aside;
        }
        let by_headers = self.is_known_by_headers();
        let headers_for = by_headers.then(|| self.job.plan.destination.url.href().into());
        if self.asks_owner() || by_headers {
            self.stay(Phase::Identifying);
            self.act(Action::Identify(Identify { headers_for, owner: self.asks_owner() }));
        } else {
            self.on_identified(Some(Login::default()));
        }
    }

    pub fn on_identified(&mut self, login: Option<Login>) {
        let Some(Login { owner, headers, .. }) = login else {
            self.job.progress.cause = Cause::of(Reason::Auth);
            let why = if self.job.plan.round.is_some() { StoppedBy::Abort } else { StoppedBy::NotRetryable };
            return self.stop_unidentified(why);
        };
        let plan = &self.job.plan;
        let owner = plan.round.as_ref().map_or(owner, |round| round.owner.clone());
        let traffic = Traffic {
            method: &plan.method,
            url: &plan.destination.url,
            headers: &plan.headers,
            scope: plan.options.scope.as_deref(),
            owner: owner.as_deref().filter(|_| self.shared.login.has_owner()),
        };
        self.job.caller.lane = LaneSeed::of(traffic, &self.shared.login.rule);
        self.job.caller.owner = owner;
        self.job.caller.fresh_headers = self.is_known_by_headers().then(|| headers.clone());

        let needs_preparing = self.needs_identity()
            || plan.options.scope.is_some()
            || !matches!(&*plan.method, "GET" | "HEAD")
            || self.endpoints_change_body();
        if plan.mode == Mode::Check {
            self.identify(headers, BodyDigest::default());
            self.begin_check();
        } else if needs_preparing {
            self.act(Action::Prepare(self.preparation()));
            self.stay(Phase::Preparing(headers));
        } else {
            self.hold_back_sdk_retry();
            self.begin();
        }
    }

    pub fn on_prepared(&mut self, login: Headers, prepared: Option<Prepared>) {
        let Some(Prepared { digest, scoped_key, replayable, flows, model, size, instance }) = prepared else {
            self.doubt_if_id_is_known();
            return self.refuse(Parcel::Mistake { message: UNREADABLE_BODY });
        };
        self.job.deadline.allow_for_body(size as u64);
        self.job.upload = match replayable {
            _ if flows => Upload::Flowing,
            true => Upload::Replayable,
            false => Upload::Once,
        };
        if let Some(key) = scoped_key {
            self.job.plan.key = key;
        }
        if let Some(model) = model {
            self.job.caller.lane = self.job.caller.lane.with_model(&model);
            self.job.caller.model = Some(model);
        }
        if self.needs_identity() {
            self.identify(login, BodyDigest { text: &digest, instance });
        }
        self.hold_back_sdk_retry();
        self.claim_id();
    }

    /// The job's generated id may come back as a `jobId`, with the same body.
    pub fn on_uploaded(&mut self, digest: Option<&str>) {
        self.job.upload = if digest.is_some() { Upload::Replayable } else { Upload::Spent };
        if let Some(digest) = digest.filter(|_| self.job.caller.identity.is_some()) {
            self.identify(Headers::default(), BodyDigest { text: digest, instance: 0 });
            if let (Some(identity), Some(group)) = (self.job.caller.identity, self.led_group()) {
                group.identity = identity;
            }
        }
    }

    /// Whether an interrupted job goes on for a moment. To say `cancelled` of an id that went through would be false.
    pub fn allow_grace(&mut self) -> bool {
        if !self.may_repeat_a_write() {
            return false;
        }
        self.job.deadline.extend_to(Instant::NEVER);
        let timers = &mut self.job.timers;
        timers.set(Timer::Attempt, timers.get(Timer::Attempt).min(self.now.steady + GRACE));
        true
    }

    /// Ends a job that has not found out what the client remembers of it.
    pub fn stop_unidentified(&mut self, why: StoppedBy) {
        self.doubt_if_id_is_known();
        self.stop(self.job.interrupted.unwrap_or(why));
    }

    /// A stored job's next round finds out for itself.
    pub fn doubt_if_id_is_known(&mut self) {
        if self.may_repeat_a_write() && self.job.plan.round.is_none() {
            self.job.progress.evidence.cast_doubt(Doubt::new(self.now.steady, None));
            self.job.report.voice = Voice::Aside;
        }
    }

    /// On a server with no `owner`, a stored job's own `headers` are all that tell its caller.
    fn is_known_by_headers(&self) -> bool {
        self.job.plan.round.as_ref().is_some_and(Round::has_own_headers)
            && !self.shared.host.is_browser()
            && !self.shared.login.has_owner()
    }

    fn endpoints_change_body(&self) -> bool {
        self.job.plan.destination.relative.is_some() && self.shared.protection.endpoints.change_bodies()
    }

    fn may_repeat_a_write(&self) -> bool {
        let plan = &self.job.plan;
        plan.id_source == IdSource::Chosen
            && plan.effect.changes_state()
            && self.shared.memory.is_a_write(&plan.job_id)
    }

    /// The id of any write, and of any job that is polled, may come back as a `jobId`.
    fn needs_identity(&self) -> bool {
        self.job.plan.effect.changes_state()
            || self.job.plan.id_source == IdSource::Chosen
            || self.poll_options().is_some()
    }

    fn identify(&mut self, headers: Headers, digest: BodyDigest) {
        let login = Login { owner: self.job.caller.owner.clone(), headers, ..Login::default() };
        self.job.caller.identity = Some(self.shared.identify(&self.job.plan, &login, digest));
    }

    fn preparation(&self) -> Preparation {
        let plan = &self.job.plan;
        let url = || plan.destination.relative.as_deref().unwrap_or(plan.destination.url.href()).into();
        // A run has one key for all three methods.
        let method = if plan.run_request.is_some() { "POST" } else { &plan.method };
        Preparation {
            limit: plan.options.max_replay_bytes as f64,
            // An id that the caller gave may have been used before, and only the body tells for what.
            reads_ahead: self.shared.host.is_browser()
                || self.endpoints_change_body()
                || plan.id_source != IdSource::Generated && self.needs_identity(),
            needs_model: self.endpoints_change_body(),
            wants_digest: self.needs_identity(),
            boundary: boundary(plan.headers.text("content-type")).map(String::from),
            key_to_scope: plan.options.scope.as_ref().map(|_| KeyToScope {
                key: plan.key.clone(),
                method: method.into(),
                url: url(),
            }),
        }
    }
}
