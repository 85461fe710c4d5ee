//! One refresh serves all of an owner's calls: a refresh token often works only once.

use super::renewal::Refreshes;
use crate::policy::base::{BoundedMap, Evictable, Instant, Worth};
use crate::policy::job::protocol::RefreshLock;
use crate::policy::limits::JobKey;
use std::time::Duration;

/// A refresh that hangs must not block its owner for ever.
const LEASE: Duration = Duration::from_secs(30);
/// How long a refresh is awaited once it may have been dropped.
const ORPHAN_LEASE: Duration = Duration::from_secs(5);
/// What one tab writes to `localStorage` takes a moment to reach the others.
const HANDOVER: Duration = Duration::from_millis(250);

/// Tabs of different releases share its name.
pub fn lock_for(owner: &str) -> RefreshLock {
    RefreshLock { name: format!("resilient-fetch:refresh:{owner}"), lease: LEASE, handover: HANDOVER }
}

#[derive(Default)]
struct Session {
    refreshes: Refreshes,
    running: Option<Running>,
    waiters: Vec<JobKey>,
    /// The end of the backoff after a refresh that failed.
    not_before: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Running {
    ticket: u32,
    started_by: JobKey,
    expires_at: Instant,
}

impl Evictable for Session {
    const CAPACITY: usize = 4096;

    fn worth(&self) -> Worth {
        if self.running.is_some() { Worth::High } else { Worth::Low }
    }
}

/// A job's place in a refresh.
pub struct Wait {
    /// The ticket of the refresh that the job must start, if none is running.
    pub start: Option<u32>,
    pub until: Instant,
}

/// By a hash of the owner.
#[derive(Default)]
pub struct Sessions {
    sessions: BoundedMap<Session>,
    last_ticket: u32,
}

impl Sessions {
    pub fn refreshes(&self, owner: u64) -> Refreshes {
        self.sessions.get(owner).map(|session| session.refreshes).unwrap_or_default()
    }

    pub fn note_accepted(&mut self, owner: u64, asked_at: u64) {
        if let Some(Session { refreshes, .. }) = self.sessions.get_mut(owner) {
            refreshes.is_proved |= asked_at > refreshes.ended_at;
        }
    }

    pub fn wait(&mut self, owner: u64, job: JobKey, now: Instant) -> Wait {
        let session = self.sessions.entry(owner);
        if let Err(place) = session.waiters.binary_search(&job) {
            session.waiters.insert(place, job);
        }
        if let Some(running) = session.running.filter(|running| running.expires_at > now) {
            return Wait { start: None, until: running.expires_at };
        }
        if let Some(until) = session.not_before.filter(|at| *at > now) {
            return Wait { start: None, until };
        }
        self.last_ticket = self.last_ticket.wrapping_add(1);
        let running = Running { ticket: self.last_ticket, started_by: job, expires_at: now + LEASE };
        session.running = Some(running);
        Wait { start: Some(running.ticket), until: running.expires_at }
    }

    /// The first call to hear of a failure chooses the backoff for all.
    pub fn back_off(&mut self, owner: u64, until: Instant) -> Instant {
        *self.sessions.entry(owner).not_before.get_or_insert(until)
    }

    pub fn stop_waiting(&mut self, owner: u64, job: JobKey) {
        if let Some(session) = self.sessions.get_mut(owner) {
            session.waiters.retain(|waiter| *waiter != job);
        }
    }

    /// On Workers a refresh vanishes with the call that started it.
    pub fn note_vanished(&mut self, owner: u64, job: JobKey) {
        if let Some(session) = self.sessions.get_mut(owner) {
            session.running.take_if(|running| running.started_by == job);
        }
    }

    /// On Workers a call that ends often ends its request, and the refresh that it started with it.
    pub fn note_ended(&mut self, owner: u64, job: JobKey, now: Instant) {
        let running = self.sessions.get_mut(owner).and_then(|session| session.running.as_mut());
        if let Some(running) = running.filter(|running| running.started_by == job) {
            running.expires_at = running.expires_at.min(now + ORPHAN_LEASE);
        }
    }

    /// Gives the jobs that were waiting.
    pub fn finish(&mut self, ticket: u32, refreshes: Refreshes) -> Vec<JobKey> {
        let has_ticket = |session: &&mut Session| session.running.is_some_and(|it| it.ticket == ticket);
        let Some(session) = self.sessions.values_mut().find(has_ticket) else { return Vec::new() };
        session.refreshes = refreshes;
        (session.running, session.not_before) = (None, None);
        std::mem::take(&mut session.waiters)
    }
}
