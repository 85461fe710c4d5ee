//! What a client remembers of writes that have ended, for later calls with their ids.

use super::evidence::{Question, ServersWord, Version};
use super::progress::Start;
use super::{Doubt, Progress, Standing};
use crate::policy::base::{BoundedMap, Cause, Evictable, Instant, Reason, Worth};
use crate::policy::call::{IdSource, Identity, Lookup, Plan};
use crate::policy::limits::Target;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

const CAPACITY: usize = 10_000;

/// What is known of an id, as one request sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Known {
    #[default]
    Nothing,
    /// It was not applied.
    Failed(Ending),
    InDoubt(Doubt, Ending),
    /// Only that target can tell a repeat from a new write.
    Applied(Ending, Option<Target>),
    /// A request with other content was applied.
    OtherApplied,
}

impl Known {
    /// Whether no request with the id went through, as far as is known.
    pub fn is_clear(self) -> bool {
        matches!(self, Known::Nothing | Known::Failed(_))
    }

    /// When the job began, for a call that takes its `own` start to be this.
    pub fn start_of_job(self, own: Start) -> Start {
        match self {
            Known::InDoubt(_, ending) | Known::Applied(ending, _) | Known::Failed(ending)
                if own == Start::Unknown =>
            {
                ending.start
            }
            Known::InDoubt(_, ending) | Known::Applied(ending, _) => own.earlier(ending.start),
            Known::OtherApplied => Start::Unknown,
            Known::Failed(_) | Known::Nothing => own,
        }
    }

    /// A doubt about a request that has ended, so that nothing is still on its way.
    fn old_doubt(about: Version, question: Question, word: ServersWord, target: Option<Target>) -> Known {
        Known::InDoubt(Doubt { since: Instant::LONG_AGO, target, word, about, question }, Ending::default())
    }

    fn is_of_identity(self) -> bool {
        matches!(self, Known::InDoubt(doubt, _) if doubt.is_of_identity())
    }

    fn target(self) -> Option<Target> {
        match self {
            Known::InDoubt(Doubt { target, .. }, _) | Known::Applied(_, target) => target,
            _ => None,
        }
    }
}

/// The part of a cause that is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ending {
    pub reason: Option<Reason>,
    pub http_status: Option<u16>,
    pub retry_at: Option<Instant>,
    pub start: Start,
    /// What the server has under the id may be another request: it was resumed, or a ledger has said so.
    pub may_be_anothers: bool,
    /// Its call had a look-up route, where a ledger can say which request it holds.
    pub can_compare: bool,
}

impl Ending {
    /// Then a later call can find out whether it was another tab's content that was applied.
    fn has_fingerprint_in(self, found: &Progress) -> bool {
        self.can_compare && found.is_fingerprinted
    }

    pub fn cause(self) -> Cause {
        Cause { reason: self.reason, http_status: self.http_status, ..Cause::default() }
    }
}

#[derive(Clone, Copy, Default)]
struct Record {
    known: Known,
    /// The call that it is about.
    identity: Option<Identity>,
    /// A later record has a higher one.
    serial: u64,
    worth: Worth,
    /// It took the place of the success of a request with other content.
    follows_success: bool,
}

impl Evictable for Record {
    const CAPACITY: usize = CAPACITY;

    fn worth(&self) -> Worth {
        self.worth
    }
}

/// Some caller has used an id for a write.
#[derive(Default)]
struct Mark(Worth);

impl Evictable for Mark {
    const CAPACITY: usize = CAPACITY;

    fn worth(&self) -> Worth {
        self.0
    }
}

/// The last write that succeeded under an id with no owner.
#[derive(Clone, Copy, Default)]
struct Success {
    credentials: u64,
    request: u64,
    target: Option<Target>,
    is_chosen: bool,
}

impl Evictable for Success {
    const CAPACITY: usize = CAPACITY;

    fn worth(&self) -> Worth {
        if self.is_chosen { Worth::Medium } else { Worth::Low }
    }
}

#[derive(Default)]
pub struct Memory {
    by_caller: BoundedMap<Record>,
    /// Only doubts, which follow an action from one token to the next.
    by_action: BoundedMap<Record>,
    by_user: BoundedMap<Success>,
    by_id: BoundedMap<Mark>,
    last_serial: u64,
}

impl Memory {
    /// Two owners' stored jobs are two callers' jobs, though either is one with a direct call.
    pub fn set_apart(&self, mut identity: Identity, running_owner: Option<u64>) -> Identity {
        let kept = self.by_caller.get(identity.job).and_then(|record| record.identity?.stored_owner);
        if let Some(own) = identity.stored_owner
            && running_owner.or(kept).is_some_and(|other| other != own)
        {
            (identity.job, identity.action) = (identity.job ^ own, identity.action ^ own);
        }
        identity
    }

    pub fn recall(&self, identity: &Identity) -> Known {
        let own = self.by_caller.get(identity.job).copied().unwrap_or_default();
        let known = self.recall_request(identity, &own);
        let earlier = own.identity.unwrap_or(*identity);
        let is_same_user =
            earlier.credentials.zip(identity.credentials).is_none_or(|(one, other)| one == other);
        let anothers = self.by_user.get(identity.user).filter(|success| {
            identity.credentials.is_some_and(|credentials| credentials != success.credentials)
        });
        let is_uncompared =
            earlier.request == identity.request && earlier.body_instance != identity.body_instance;
        match (known, anothers) {
            (Known::InDoubt(doubt, ending), _) if is_uncompared => {
                Known::InDoubt(Doubt { about: Version::Uncompared, ..doubt }, ending)
            }
            (Known::InDoubt(..), _) => known,
            (_, Some(success)) if known.is_clear() || !is_same_user => {
                let about = match success.request == identity.request {
                    true if identity.body_instance != 0 => Version::Uncompared,
                    true => Version::This,
                    false => Version::Earlier,
                };
                Known::old_doubt(about, Question::SameUser, ServersWord::Nothing, success.target)
            }
            (Known::Applied(_, target), _) if is_uncompared => {
                Known::old_doubt(Version::Uncompared, Question::Applied, ServersWord::Accepted, target)
            }
            _ => known,
        }
    }

    fn recall_request(&self, identity: &Identity, own: &Record) -> Known {
        let is_for_this_owner = |record: &&Record| {
            let owners = record.identity.and_then(|other| other.stored_owner).zip(identity.stored_owner);
            owners.is_none_or(|(other, own)| other == own)
        };
        let under_other_token = self.by_action.get(identity.action).filter(is_for_this_owner);
        let is_same = own.identity.is_some_and(|other| other.request == identity.request);
        match (own.known, under_other_token) {
            (Known::Applied(..), _) if is_same => own.known,
            (known, Some(other)) if other.serial > own.serial || known.is_clear() && !is_same => other.known,
            (Known::InDoubt(doubt, ending), _) if !is_same => {
                Known::InDoubt(Doubt { about: Version::Earlier, ..doubt }, ending)
            }
            (Known::OtherApplied, Some(other)) if !is_same => other.known,
            // A ledger has refused one request, and has not said which it holds.
            (Known::OtherApplied, _) if !is_same => {
                Known::old_doubt(Version::Earlier, Question::Applied, ServersWord::Accepted, None)
            }
            (Known::Applied(..), _) => Known::OtherApplied,
            (known, _) => known,
        }
    }

    /// What is known of the id, whichever request it was for.
    pub fn recall_id(&self, identity: &Identity) -> Known {
        self.by_caller.get(identity.job).map_or(Known::Nothing, |record| record.known)
    }

    /// It changes whenever more becomes known of the id.
    pub fn revision(&self, identity: &Identity) -> u64 {
        self.by_caller.get(identity.job).map_or(0, |record| record.serial)
    }

    /// Whether the id has been applied with other content, as an `idempotent` write's may be.
    pub fn has_applied_another(&self, identity: &Identity) -> bool {
        self.by_caller.get(identity.job).is_some_and(|record| record.follows_success)
            || match self.recall(identity) {
                Known::InDoubt(doubt, _) => doubt.is_of_identity() && doubt.about != Version::This,
                known => known == Known::OtherApplied,
            }
    }

    /// Whether any caller is known to have used the id for a write.
    pub fn is_a_write(&self, job_id: &str) -> bool {
        self.by_id.get(FxBuildHasher.hash_one(job_id)).is_some()
    }

    pub fn mark_as_write(&mut self, job_id: &str, worth: Worth) {
        let mark = self.by_id.entry(FxBuildHasher.hash_one(job_id));
        mark.0 = mark.0.max(worth);
    }

    /// Keeps how a write has ended.
    pub fn remember(&mut self, identity: &Identity, plan: &Plan, progress: &Progress) {
        let (job_id, source) = (&plan.job_id, plan.id_source);
        let earlier = self.by_caller.get(identity.job).copied().unwrap_or_default();
        let Cause { reason, http_status, .. } = progress.cause;
        let may_be_anothers = plan.options.resume
            || reason == Some(Reason::KeyConflict)
            || progress.evidence.doubt().is_some_and(|doubt| doubt.question == Question::UnseenCopy)
            || matches!(earlier.known, Known::InDoubt(_, it) if it.may_be_anothers);
        let can_compare = matches!(plan.options.lookup, Some(Lookup::Template(_)));
        let Progress { retry_at, start, .. } = *progress;
        let ending = Ending { reason, http_status, retry_at, start, may_be_anothers, can_compare };
        let (known, about) = match (progress.evidence.standing(), earlier.known) {
            (Standing::Applied, known) => {
                (Known::Applied(ending, progress.last_target.or(known.target())), Some(*identity))
            }
            (Standing::InDoubt(doubt), _) if doubt.is_of_identity() => return,
            (Standing::OtherApplied, _) if self.recall(identity).is_of_identity() => return,
            // A doubt stays with the request that it is about.
            (Standing::InDoubt(doubt), Known::InDoubt(_, ending)) if doubt.about == Version::Earlier => {
                (Known::InDoubt(Doubt { about: Version::This, ..doubt }, ending), earlier.identity)
            }
            (Standing::InDoubt(Doubt { about: Version::Earlier, .. }), Known::OtherApplied) => return,
            (Standing::InDoubt(doubt), _) => {
                (Known::InDoubt(Doubt { about: Version::This, ..doubt }, ending), Some(*identity))
            }
            // After a reload, the request in doubt need not be the one that was applied.
            (Standing::OtherApplied, Known::InDoubt(doubt, ending))
                if !plan.options.resume
                    && !earlier.follows_success
                    && !ending.has_fingerprint_in(progress)
                    && earlier.identity != Some(*identity) =>
            {
                (Known::Applied(Ending::default(), doubt.target), earlier.identity)
            }
            (Standing::OtherApplied, _) => (Known::OtherApplied, Some(*identity)),
            (_, Known::Applied(..) | Known::OtherApplied) => return,
            _ => (Known::Failed(ending), Some(*identity)),
        };
        // Forgetting a doubt risks a blind repeat, so doubts go last. A generated id seldom comes back.
        let worth = match known {
            Known::InDoubt(..) => Worth::High,
            Known::Applied(..) | Known::OtherApplied if source == IdSource::Chosen => Worth::Medium,
            _ => Worth::Low,
        };
        self.mark_as_write(job_id, worth);
        let follows_success = self.has_applied_another(identity);
        let record = Record { known, identity: about, serial: 0, worth, follows_success };
        self.store(identity.job, record, source);
    }

    /// Keeps what `check` found out about a doubt.
    pub fn resolve(&mut self, identity: &Identity, progress: &Progress) {
        let Some(&earlier) = self.by_caller.get(identity.job) else { return };
        let ending =
            Ending { http_status: progress.cause.http_status, start: progress.start, ..Ending::default() };
        let (known, worth) = match (earlier.known, progress.evidence.standing()) {
            // A check has no request to compare, so the next call must ask which one was applied.
            (Known::InDoubt(doubt, ending), Standing::Applied)
                if ending.may_be_anothers
                    || earlier.follows_success
                    || ending.has_fingerprint_in(progress) =>
            {
                (Known::InDoubt(Doubt { word: ServersWord::Accepted, ..doubt }, ending), earlier.worth)
            }
            (Known::InDoubt(doubt, _), Standing::Applied) => {
                (Known::Applied(ending, doubt.target), Worth::Medium)
            }
            (Known::InDoubt(..), Standing::RuledOut(_)) => (Known::Failed(ending), Worth::Low),
            _ => return,
        };
        self.store(identity.job, Record { known, worth, ..earlier }, IdSource::Chosen);
    }

    fn store(&mut self, job: u64, record: Record, source: IdSource) {
        self.last_serial += 1;
        let record = Record { serial: self.last_serial, ..record };
        // A borrowed id may serve several requests, so it says nothing of the id as a whole.
        if source != IdSource::Borrowed {
            *self.by_caller.entry(job) = record;
        }
        let Some(Identity { action, user, credentials, request, .. }) = record.identity else { return };
        if let (Known::Applied(_, target), Some(credentials)) = (record.known, credentials)
            && source != IdSource::Borrowed
        {
            *self.by_user.entry(user) =
                Success { credentials, request, target, is_chosen: source == IdSource::Chosen };
        }
        if let Known::InDoubt(..) = record.known {
            *self.by_action.entry(action) = record;
        } else if self.by_action.get(action).is_some_and(|other| other.identity == record.identity) {
            // Another caller's doubt is not this one's to clear.
            self.by_action.remove(action);
        }
    }
}
