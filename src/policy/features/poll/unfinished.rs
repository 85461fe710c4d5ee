//! The jobs that a server was still working on when their calls ended. The same call again goes on polling.

use super::Operation;
use crate::policy::base::{BoundedMap, Evictable, Worth};
use crate::policy::call::Identity;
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

#[derive(Default)]
pub struct UnfinishedJobs(BoundedMap<Option<Unfinished>>);

impl UnfinishedJobs {
    pub fn get(&self, identity: &Identity) -> Option<Unfinished> {
        self.0.get(key(identity))?.clone()
    }

    /// `None` says that the job has ended.
    pub fn set(&mut self, identity: &Identity, job: Option<Unfinished>) {
        match job {
            Some(_) => *self.0.entry(key(identity)) = job,
            None => self.0.remove(key(identity)),
        }
    }
}

/// A location may be all that it takes to read the result, so only the same caller's same request finds it.
fn key(identity: &Identity) -> u64 {
    identity.job ^ identity.request.rotate_left(1)
}
