//! One action, many calls: a double click shares a job, and a later call inherits what is known about its id.

use super::{Action, Answer, Doubt, JobKey, Stage, Turn};
use crate::policy::clock::NEVER;
use crate::policy::plan::Mode;
use crate::policy::protect::endpoints::Target;
use crate::policy::status::Cause;
use crate::policy::table::Evictable;
use crate::policy::text::hash;
use crate::policy::vocabulary::{Effect, Phase, Reason, State, StoppedBy};

/// On Workers no call may wake another, so one that waits for its twin looks this often.
const POLL: f64 = 25.0;

/// What a client knows about one job id under one credential.
#[derive(Clone, Copy, Default)]
pub struct Memory {
    fingerprint: u64,
    running: Option<JobKey>,
    applied: bool,
    doubt: Option<Doubt>,
    target: Option<Target>,
    reason: Option<Reason>,
    http_status: Option<u16>,
}

impl Evictable for Memory {
    const PER_BUCKET: usize = 100;

    /// Forgetting a doubt risks a blind repeat, so doubts go last.
    fn worth(&self) -> Option<u8> {
        self.running.is_none().then_some(if self.doubt.is_some() { 2 } else { self.applied.into() })
    }
}

#[derive(Default)]
pub struct Claim {
    fingerprint: u64,
    /// This job is the one that speaks for its id.
    held: bool,
    /// Another job speaks for the id, so this one's statuses are for its own caller only.
    pub overshadowed: bool,
    /// The same request succeeded in an earlier call, so this one cannot end `failed`.
    pub applied_before: bool,
}

impl Turn<'_> {
    pub(super) fn prepare(&mut self) {
        let job = &self.job;
        let (fingerprint, scope) = (job.plan.options.job_id.is_some(), job.scoped);
        if job.plan.mode == Mode::Check {
            self.begin_check();
        } else if fingerprint || scope || job.needs_reading {
            let key_to_scope = scope.then(|| job.plan.key.clone());
            self.act(Action::Prepare { limit: job.plan.options.max_replay_bytes, fingerprint, key_to_scope });
        } else {
            self.begin();
        }
    }

    pub(super) fn on_prepared(&mut self, fingerprint: &str, scoped_key: &str, replayable: bool) {
        self.job.replayable = replayable;
        self.job.claim.fingerprint = hash(0, fingerprint);
        if !scoped_key.is_empty() {
            self.job.plan.key = scoped_key.into();
        }
        if self.job.plan.options.job_id.is_some() { self.claim_id() } else { self.begin() }
    }

    pub(super) fn claim_id(&mut self) {
        let (memory, fingerprint) = (self.recall(), self.job.claim.fingerprint);
        let same_request = memory.fingerprint == fingerprint;
        if self.job.stage == Stage::Behind
            && !self.job.plan.options.resume
            && !self.job.round.is_some_and(|carry| carry.doubtful)
        {
            self.job.doubt = None;
        }
        self.job.working = false;
        let is_write = self.job.plan.effect == Effect::Write;
        if !same_request && (memory.running.is_some() || memory.applied && is_write) {
            (self.job.claim.overshadowed, self.job.doubt) = (true, None);
            self.job.cause = Cause::of(Reason::KeyConflict);
            return self.stop(StoppedBy::NotRetryable);
        }
        if let Some(twin) = memory.running {
            return self.meet(twin);
        }
        self.job.claim.overshadowed = false;
        if memory.applied && is_write {
            self.job.cause = Cause { http_status: memory.http_status, ..Cause::default() };
            return self.succeed(Answer::Lookup);
        }
        self.job.claim.applied_before = memory.applied && same_request;
        let overruled = self.job.round.is_some_and(|carry| carry.overruled);
        if let Some(doubt) = memory.doubt.filter(|_| self.job.plan.effect.changes_state() && !overruled) {
            let accepted = doubt.accepted || self.job.doubt.is_some_and(|carried| carried.accepted);
            // Another tab may have sent it since.
            let since = if self.job.round.is_some() { self.now.steady } else { doubt.since };
            self.job.doubt = Some(Doubt { since, accepted, altered: !same_request });
            self.job.pinned = memory.target.or(self.job.pinned);
            self.job.cause.reason = if same_request { memory.reason } else { Some(Reason::KeyConflict) };
        }
        let (key, job) = (self.memory_key(), self.job.key);
        if let Some(memory) = self.client.memories.entry(key) {
            memory.running = Some(job);
            // A doubt stays with the request that it is about.
            if memory.doubt.is_none() {
                (memory.fingerprint, memory.applied) = (fingerprint, self.job.claim.applied_before);
            }
            self.job.claim.held = true;
        }
        self.begin();
    }

    /// The same request is already under way.
    fn meet(&mut self, twin: JobKey) {
        let (caller, mode) = ((self.job.key, self.job.deadline + self.job.reserve), self.job.plan.mode);
        let is_workers = self.client.host.is_workers;
        self.job.claim.overshadowed = true;
        match self.client.job(twin) {
            Some(leader) if !is_workers && !leader.delivered => {
                leader.callers.push(caller);
                if mode == Mode::Send {
                    leader.plan.mode = mode;
                }
                self.act(Action::Join(twin));
                self.enter(Stage::Closed, NEVER);
            }
            // A stream that has begun cannot be replayed to a second reader.
            _ if !is_workers => self.settle(State::Pending, Some(Phase::Streaming), None, Answer::Nothing),
            _ if self.job.plan.effect.changes_state() => {
                self.job.doubt = Some(Doubt { since: self.now.steady, accepted: false, altered: false });
                self.job.working = true;
                self.enter(Stage::Behind, self.now.steady + POLL);
                self.publish(Phase::Waiting, None);
            }
            _ => self.begin(),
        }
    }

    fn begin(&mut self) {
        match self.job.doubt {
            Some(_) => self.resolve_doubt(),
            None if self.job.attempts >= self.job.plan.options.max_attempts => {
                // Only an SDK's own retry has no attempts, and it retries after its timeout.
                self.job.cause.reason = Some(Reason::Timeout);
                self.stop(StoppedBy::Attempts);
            }
            None => self.admit(),
        }
    }

    fn begin_check(&mut self) {
        let memory = self.recall();
        self.job.pinned = memory.target;
        self.job.claim.overshadowed = memory.running.is_some();
        self.look_up();
    }

    /// Stores how the job stands for later calls with its id. `state` is `None` if it vanished.
    pub(super) fn remember(&mut self, state: Option<State>) {
        let held = core::mem::take(&mut self.job.claim.held);
        let is_check = self.job.plan.mode == Mode::Check;
        if !held && !is_check {
            return;
        }
        let (key, job) = (self.memory_key(), &self.job);
        let Some(memory) = self.client.memories.get(key) else { return };
        if is_check {
            if memory.running.is_none() && memory.doubt.is_some() {
                memory.applied = state == Some(State::Succeeded);
                memory.doubt = memory.doubt.filter(|_| job.doubt.is_some());
            }
            return;
        }
        memory.running = None;
        if !job.plan.effect.changes_state() {
            return;
        }
        let vanished = state.is_none() && job.attempts > 0;
        memory.doubt =
            job.doubt.or(vanished.then_some(Doubt { since: 0.0, accepted: false, altered: false }));
        if let Some(doubt) = memory.doubt.as_mut().filter(|_| vanished) {
            doubt.since = self.now.steady;
        }
        if !job.doubt.is_some_and(|doubt| doubt.altered) && !job.lookups.found_other_request {
            (memory.fingerprint, memory.reason) = (job.claim.fingerprint, job.cause.reason);
        }
        memory.applied |= state == Some(State::Succeeded) || job.lookups.found_other_request;
        (memory.target, memory.http_status) =
            (job.pinned.or(Some(job.attempt.target).filter(|_| vanished)), job.cause.http_status);
    }

    fn recall(&mut self) -> Memory {
        let key = self.memory_key();
        self.client.memories.get(key).map_or_else(Memory::default, |memory| *memory)
    }

    fn memory_key(&self) -> u64 {
        hash(self.job.plan.credential, &self.job.plan.job_id)
    }
}
