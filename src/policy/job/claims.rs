//! One action, many calls: only one at a time holds an id, and may send.

use super::Job;
use crate::policy::base::{Instant, KeyMap, Status, Worth};
use crate::policy::call::{IdSource, Identity, Mode};
use crate::policy::limits::JobKey;

pub struct Claim {
    pub holder: JobKey,
    pub identity: Identity,
    pub limits: Limits,
    /// The last that its holder showed.
    pub status: Option<Status>,
    pub sharing: Sharing,
}

/// How far a call will go.
#[derive(Clone, Copy)]
pub struct Limits {
    pub deadline: Instant,
    pub max_attempts: u32,
    pub can_look_up: bool,
}

impl Limits {
    pub fn of(job: &Job) -> Limits {
        Limits {
            deadline: job.deadline.at(),
            max_attempts: job.plan.options.max_attempts,
            can_look_up: job.plan.can_look_up(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    Possible,
    /// Another call has joined the holder's job.
    Shared,
    RuledOut,
}

#[derive(Default)]
pub struct Claims {
    by_job: KeyMap<Claim>,
    /// The [`Identity::job`] of each write under a chosen id, by its [`Identity::action`].
    by_action: KeyMap<u64>,
}

impl Claims {
    pub fn get(&self, identity: &Identity) -> Option<&Claim> {
        self.by_job.get(identity.job)
    }

    /// With no owner, that may be this user's own write under an older token.
    pub fn has_same_write(&self, identity: &Identity) -> bool {
        let claim = self.by_action.get(identity.action).and_then(|job| self.by_job.get(*job));
        claim.is_some_and(|claim| claim.identity.stored_owner == identity.stored_owner)
    }

    pub fn is_empty(&self) -> bool {
        self.by_job.is_empty()
    }
}

/// The claim on the job's id, whoever holds it.
pub fn claim_of(job: &Job) -> Option<&Claim> {
    job.shared.claims.get(job.caller.identity.as_ref()?)
}

pub fn claim_mut(job: &mut Job) -> Option<&mut Claim> {
    job.shared.claims.by_job.get_mut(job.caller.identity.as_ref()?.job)
}

pub fn is_holder(job: &Job) -> bool {
    claim_of(job).is_some_and(|claim| claim.holder == job.key)
}

/// One that shares another's job may not, nor one that was given up for vanished.
pub fn may_send(job: &Job) -> bool {
    job.caller.identity.is_none()
        || job.plan.id_source == IdSource::Borrowed
        || job.plan.mode == Mode::Check
        || is_holder(job)
}

pub fn take(job: &mut Job, identity: Identity) {
    let sharing = if job.plan.round.is_some() { Sharing::RuledOut } else { Sharing::Possible };
    let claim = Claim { holder: job.key, identity, limits: Limits::of(job), status: None, sharing };
    let (plan, shared) = (&job.plan, &mut *job.shared);
    if plan.effect.changes_state() {
        shared.memory.mark_as_write(&plan.job_id, Worth::Low);
        if plan.id_source == IdSource::Chosen {
            shared.claims.by_action.insert(identity.action, identity.job);
        }
    }
    shared.claims.by_job.insert(identity.job, claim);
}

pub fn release(job: &mut Job) {
    if let Some(identity) = job.caller.identity.filter(|_| is_holder(job)) {
        job.shared.claims.by_job.remove(identity.job);
        job.shared.claims.by_action.remove(identity.action);
    }
}

/// Keeps what the job has come to, for later calls with its id.
pub fn remember(job: &mut Job) {
    let (is_holder, is_running) = (may_send(job), claim_of(job).is_some());
    let (plan, progress) = (&job.plan, &job.progress);
    let Some(identity) = job.caller.identity.filter(|_| plan.effect.changes_state()) else { return };
    let is_new = progress.has_tried() && progress.evidence.is_applied();
    if plan.mode != Mode::Check && (is_holder || is_new) {
        job.shared.memory.remember(&identity, plan, progress);
    } else if plan.mode == Mode::Check && !is_running {
        job.shared.memory.resolve(&identity, progress);
    }
}
