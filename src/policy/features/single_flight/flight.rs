//! The calls that share one job, and what they tell each other.

use crate::policy::base::{AttemptRecord, KeyMap, Status, StoppedBy};
use crate::policy::job::claims::{Limits, Sharing};
use crate::policy::job::permits::BreakerPass;
use crate::policy::job::{Answer, Attempt, AttemptId, End, Job, Progress, Reporter, claims};
use crate::policy::limits::JobKey;
use std::rc::Rc;
use std::time::Duration;

/// Two calls of one double click have deadlines a moment apart. They end together.
const WORTH_GOING_ON: Duration = Duration::from_millis(25);

#[derive(Default)]
pub struct Flights {
    /// By [`Identity::job`]. A job has one from when there is something to share.
    by_job: KeyMap<Flight>,
    /// Each call reads its own at the start of its next turn.
    /// By [`JobKey`].
    pub notices: KeyMap<Vec<Notice>>,
}

#[derive(Default)]
pub struct Flight {
    pub offer: Offer,
    /// What a call that joins must catch up on.
    pub history: Vec<(AttemptId, AttemptRecord)>,
    /// How far the job had come when its leader ended, for a successor that is still reading an answer.
    pub left_off: Option<Box<Progress>>,
    /// All but the leader.
    pub members: Vec<Member>,
}

/// Whether a call that joins now can have the leader's answer.
#[derive(Default)]
pub enum Offer {
    /// None has come, or the last was a failure.
    #[default]
    NotYet,
    Open(Rc<SharedAnswer>),
    /// Its events are going to a caller, and cannot be replayed.
    Streaming(AttemptId),
    /// Its body is going to a caller.
    Taken(AttemptId),
}

pub struct SharedAnswer {
    pub progress: Progress,
    pub attempt: Attempt,
    pub answer: Answer,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub job: JobKey,
    /// An answer of the leader's that it is reading in its own way. The job may have moved on since.
    pub reading: Option<AttemptId>,
    pub limits: Limits,
}

pub enum Notice {
    Status(Box<Status>),
    Record(AttemptId, Box<AttemptRecord>),
    /// A success has come, for each call to read in its own way.
    Answer(Rc<SharedAnswer>),
    /// The leader has gone, and this call has its duties to the client.
    Lead {
        reporter: Reporter,
        owned: Option<AttemptId>,
        breaker: Option<BreakerPass>,
    },
    /// Go on from where the leader left off, with its request if that is still on its way.
    Resume(Box<Progress>, Option<Box<Attempt>>),
    /// The job has ended for all.
    Ended(Box<Progress>, Option<Answer>, End),
    /// The leader has ended with nothing to share. Start again from what the client remembers.
    Vacant(Box<Progress>),
}

impl Flights {
    pub fn is_empty(&self) -> bool {
        self.by_job.is_empty() && self.notices.is_empty()
    }
}

impl Flight {
    /// Those that are waiting to hear from the leader.
    pub fn followers(&self) -> Vec<JobKey> {
        self.members.iter().filter(|member| member.reading.is_none()).map(|member| member.job).collect()
    }

    pub fn has(&self, job: JobKey) -> bool {
        self.members.iter().any(|member| member.job == job)
    }
}

/// Whether a call with these limits can go on with a job that one with the `other` leaves for this reason.
pub fn outlasts(limits: Limits, other: Limits, why: StoppedBy, progress: &Progress) -> bool {
    match why {
        StoppedBy::Abort => true,
        StoppedBy::Deadline => {
            limits.deadline > other.deadline + WORTH_GOING_ON
                && progress.retry_at.is_none_or(|at| at < limits.deadline)
        }
        StoppedBy::Attempts => limits.max_attempts > other.max_attempts.max(progress.attempts),
        StoppedBy::UnsafeToRepeat => limits.can_look_up && !other.can_look_up,
        _ => false,
    }
}

pub fn of(job: &Job) -> Option<&Flight> {
    let identity = job.caller.identity.as_ref()?;
    job.shared.extensions.get::<Flights>()?.by_job.get(identity.job)
}

/// That of a job whose id is claimed.
pub fn open(job: &mut Job) -> Option<&mut Flight> {
    let id = claims::claim_of(job)?.identity.job;
    Some(job.shared.extension::<Flights>().by_job.get_or(id, Flight::default))
}

/// The flight, if there is one and this call leads it.
pub fn led(job: &mut Job) -> Option<&mut Flight> {
    if of(job).is_some() && claims::is_holder(job) { open(job) } else { None }
}

pub fn close(job: &mut Job) -> Option<Flight> {
    let id = job.caller.identity?.job;
    job.shared.extensions.get_mut::<Flights>()?.by_job.remove(id).map(|flight| *flight)
}

pub fn remove_member(job: &mut Job, member: JobKey) {
    if of(job).is_some_and(|flight| flight.has(member)) {
        let is_alone = open(job).is_some_and(|flight| {
            flight.members.retain(|other| other.job != member);
            flight.members.is_empty()
        });
        if let Some(claim) =
            claims::claim_mut(job).filter(|claim| is_alone && claim.sharing == Sharing::Shared)
        {
            claim.sharing = Sharing::Possible;
        }
    }
}

pub fn tell(job: &mut Job, other: JobKey, notice: Notice) {
    job.shared.extension::<Flights>().notices.get_or(other.0, Vec::new).push(notice);
    job.wake(Some(other));
}
