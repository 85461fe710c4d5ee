//! One action, many calls: only one at a time holds an id, and it inherits what earlier ones found out.

use crate::policy::identity::Identity;
use crate::policy::job::shared::{groups::Group, groups::Seat, memory::Known};
use crate::policy::job::state::evidence::{Doubt, Evidence, Question, ServersWord, Version};
use crate::policy::job::state::{progress::Progress, report::Voice};
use crate::policy::job::turn::Turn;
use crate::policy::plan::{IdSource, Mode};
use crate::policy::status::Cause;
use crate::policy::vocabulary::{Effect, Reason, StoppedBy};

impl Turn<'_> {
    pub fn claim_id(&mut self) {
        let Some(identity) = self.job.caller.identity.filter(|_| !self.holds_id()) else {
            return self.begin();
        };
        if self.job.plan.effect == Effect::Idempotent && self.shared.memory.has_applied_another(&identity) {
            // It would report the other request's success.
            self.job.plan.options.lookup = None;
        }
        if self.shared.groups.contains_key(&identity.job) {
            return self.meet(identity);
        } else if self.is_running_under_other_credentials(&identity) {
            return match self.job.interrupted {
                Some(why) => self.leave_pending(why),
                None => self.go_apart(),
            };
        }
        let (effect, is_over) = (self.job.plan.effect, self.job.interrupted.is_some());
        self.job.report.voice = if is_over { Voice::Aside } else { self.job.report.voice.on_its_own() };
        let is_new = self.job.plan.id_source == IdSource::Generated && !self.job.progress.has_tried();
        let known = if effect.changes_state() && !is_new {
            self.shared.memory.recall(&identity)
        } else {
            Known::Nothing
        };
        match known {
            Known::Applied(ending, _) if effect == Effect::Write => {
                self.job.progress.cause = Cause { reason: None, ..ending.cause() };
                self.job.last_answer = None;
                return self.succeed();
            }
            Known::OtherApplied if effect == Effect::Write => {
                return self.stop_for_key_conflict(Evidence::NotApplied);
            }
            Known::Applied(_, target) => self.job.progress.evidence = Evidence::AppliedEarlier(target),
            // Whoever made the other request, this one may follow it.
            Known::InDoubt(Doubt { question: Question::SameUser, about: Version::Earlier, .. }, _)
                if effect == Effect::Idempotent => {}
            Known::InDoubt(doubt, ending) => self.inherit_doubt(doubt, ending.reason),
            Known::OtherApplied | Known::Failed(_) | Known::Nothing => {}
        }
        if !is_over {
            self.lead(identity);
        }
        self.begin();
    }

    /// Whether the job may send. One that shares another's job may not, nor one that was given up for vanished.
    pub fn holds_id(&self) -> bool {
        let plan = &self.job.plan;
        self.job.caller.identity.is_none()
            || plan.id_source == IdSource::Borrowed
            || plan.mode == Mode::Check
            || self.leads()
    }

    /// A request with other content holds the id. This one may still have gone through before it.
    pub fn yield_to_other_request(&mut self, identity: &Identity) {
        let evidence = match self.shared.memory.recall(identity) {
            _ if !self.job.plan.effect.changes_state() => Evidence::NotApplied,
            Known::InDoubt(doubt, _)
                if doubt.about != Version::Earlier || self.shared.memory.has_applied_another(identity) =>
            {
                Evidence::InDoubt(doubt)
            }
            Known::Applied(_, target) => Evidence::AppliedEarlier(target),
            _ => self.job.progress.evidence,
        };
        self.stop_for_key_conflict(evidence);
    }

    fn stop_for_key_conflict(&mut self, evidence: Evidence) {
        self.job.report.voice = Voice::Aside;
        self.job.progress.evidence = evidence;
        self.job.progress.cause = Cause::of(Reason::KeyConflict);
        self.stop(StoppedBy::NotRetryable);
    }

    pub fn begin_check(&mut self) {
        let Some(identity) = self.job.caller.identity else { return self.begin() };
        let known = self.shared.memory.recall_id(&identity);
        if self.shared.groups.contains_key(&identity.job)
            || matches!(known, Known::Applied(..) | Known::OtherApplied)
        {
            self.job.report.voice = Voice::Aside;
        }
        if let Known::InDoubt(doubt, ending) = known {
            self.inherit_doubt(doubt, ending.reason);
        }
        self.begin();
    }

    /// Keeps `progress` for later calls with this id.
    pub fn remember(&mut self, progress: Option<&Progress>) {
        if self.job.progress.operation.is_some() {
            self.remember_operation(&progress.unwrap_or(&self.job.progress).clone());
        }
        let (plan, progress) = (&self.job.plan, progress.unwrap_or(&self.job.progress));
        let Some(identity) = self.job.caller.identity.filter(|_| plan.effect.changes_state()) else { return };
        let is_news = progress.has_tried() && progress.evidence == Evidence::Applied;
        if plan.mode != Mode::Check && (self.holds_id() || is_news) {
            self.shared.memory.remember(&identity, plan, progress);
        } else if plan.mode == Mode::Check && !self.shared.groups.contains_key(&identity.job) {
            self.shared.memory.resolve(&identity, progress);
        }
    }

    /// With no owner, that may be this user's own write under an older token.
    fn is_running_under_other_credentials(&self, identity: &Identity) -> bool {
        let running = self.shared.actions.get(&identity.action).and_then(|job| self.shared.groups.get(job));
        running.is_some_and(|group| group.identity.keeper == identity.keeper)
            && self.job.plan.effect.changes_state()
    }

    fn lead(&mut self, identity: Identity) {
        let plan = &self.job.plan;
        if plan.effect.changes_state() {
            self.shared.memory.mark_as_running(&plan.job_id);
            if plan.id_source == IdSource::Chosen {
                self.shared.actions.insert(identity.action, identity.job);
            }
        }
        let group = Group::led_by(self.as_member(Seat::Leading), identity, self.can_share());
        self.shared.groups.insert(identity.job, group);
    }

    fn inherit_doubt(&mut self, mut doubt: Doubt, reason: Option<Reason>) {
        let round = self.job.plan.round.as_ref();
        if round.is_some_and(|round| round.carry.overruled) {
            return;
        }
        // Another tab may have sent a stored job since.
        if round.is_some() {
            doubt.since = self.now.steady;
        }
        let progress = &mut self.job.progress;
        progress.evidence.cast_doubt(Doubt { word: doubt.word.min(ServersWord::Accepted), ..doubt });
        progress.cause.reason = match doubt.about {
            _ if doubt.question == Question::SameUser => {
                progress.cause.provider_code = Some("owner_needed".into());
                Some(Reason::KeyConflict)
            }
            Version::Earlier | Version::Uncompared => Some(Reason::KeyConflict),
            // The person may have signed in since.
            _ => reason.filter(|reason| *reason != Reason::Auth),
        };
    }
}
