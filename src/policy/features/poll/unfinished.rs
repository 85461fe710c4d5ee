//! The jobs that a server was still working on when their calls ended. The same call again goes on polling.

use super::{Operation, operation};
use crate::policy::base::{BoundedMap, Evictable, Worth};
use crate::policy::call::Mode;
use crate::policy::job::{Job, claims};
use crate::policy::limits::Target;

#[derive(Clone)]
pub struct Unfinished {
    pub operation: Box<Operation>,
    /// The endpoint and key that the job was accepted under.
    pub target: Option<Target>,
}

impl Evictable for Option<Unfinished> {
    const CAPACITY: usize = 10_000;

    fn worth(&self) -> Worth {
        Worth::High
    }
}

type UnfinishedJobs = BoundedMap<Option<Unfinished>>;

pub fn recall(job: &Job) -> Option<Unfinished> {
    let key = key(job)?;
    job.shared.extensions.get::<UnfinishedJobs>()?.get(key)?.clone()
}

/// Keeps the job for a later call with its id, unless it has ended.
pub fn remember(job: &mut Job) {
    let Some(operation) = operation::of(job).filter(|_| claims::may_send(job)) else { return };
    let Some(key) = key(job) else { return };
    if job.progress.evidence.is_working() {
        let (operation, target) = (Box::new(operation.clone()), job.progress.evidence.pinned());
        *job.shared.extension::<UnfinishedJobs>().entry(key) = Some(Unfinished { operation, target });
    } else {
        job.shared.extension::<UnfinishedJobs>().remove(key);
    }
}

/// A location may be all that it takes to read the result, so only the same caller's same request finds it.
fn key(job: &Job) -> Option<u64> {
    let identity = job.caller.identity.filter(|_| job.plan.mode == Mode::Send && job.plan.round.is_none())?;
    Some(identity.job ^ identity.request.rotate_left(1))
}
