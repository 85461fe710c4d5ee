//! The calls that are running under one id. One leads, and makes the requests; the others follow.

use crate::policy::clock::Instant;
use crate::policy::identity::Identity;
use crate::policy::job::protocol::AttemptId;
use crate::policy::job::state::{
    answer::Answer, attempt::Attempt, place::BreakerPass, progress::Progress, report::Voice,
};
use crate::policy::protect::line::JobKey;
use crate::policy::status::{AttemptRecord, Status};
use crate::policy::vocabulary::StoppedBy;
use std::time::Duration;

/// Two calls of one double click have deadlines a moment apart. They end together.
const WORTH_GOING_ON: Duration = Duration::from_millis(25);

pub struct Group {
    pub leader: JobKey,
    pub identity: Identity,
    pub takes_followers: bool,
    pub offer: Offer,
    /// What a call that joins must catch up on.
    pub status: Option<Status>,
    pub history: Vec<(AttemptId, AttemptRecord)>,
    /// How far the job had come when its leader ended, for a successor that is still reading an answer.
    pub left_off: Option<Box<Progress>>,
    /// The leader is one of them.
    members: Vec<Member>,
}

/// Whether a call that joins now can have the leader's answer.
pub enum Offer {
    /// None has come, or the last was a failure.
    NotYet,
    Open(Box<SharedAnswer>),
    /// Its events are going to a caller, and cannot be replayed.
    Streaming(AttemptId),
    /// Its body is going to a caller.
    Taken(AttemptId),
}

#[derive(Clone)]
pub struct SharedAnswer {
    pub progress: Progress,
    pub attempt: Attempt,
    pub answer: Answer,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub job: JobKey,
    pub seat: Seat,
    pub deadline: Instant,
    pub max_attempts: u32,
    pub can_look_up: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seat {
    Following,
    /// It is reading this answer of the leader's in its own way, and the job may have moved on since.
    Reading(AttemptId),
    Leading,
}

/// What one call tells another. It is read at the start of that call's next turn.
pub enum Notice {
    Status(Status),
    Record(AttemptId, AttemptRecord),
    /// A success has come, for each call to read in its own way.
    Answer(Box<SharedAnswer>),
    /// The leader has gone, and this call leads now.
    Lead(Baton),
    /// Go on from where the leader left off, with its request if that is still on its way.
    Resume(Box<Progress>, Option<Attempt>),
    /// The job has ended for all. With no `StoppedBy`, a look-up found it applied.
    Ended(Box<Progress>, Option<Answer>, Option<StoppedBy>),
    /// The leader has ended with nothing to share. Start again from what the client remembers.
    Vacant(Box<Progress>),
}

/// A leader's duties to the client.
#[derive(Clone, Copy)]
pub struct Baton {
    pub voice: Voice,
    pub attempt: Option<AttemptId>,
    pub breaker: Option<BreakerPass>,
}

impl Member {
    /// Whether it can go on with a job that `other` leaves for this reason.
    pub fn outlasts(&self, other: &Member, why: StoppedBy, progress: &Progress) -> bool {
        match why {
            StoppedBy::Abort => true,
            StoppedBy::Deadline => {
                self.deadline > other.deadline + WORTH_GOING_ON
                    && progress.retry_at.is_none_or(|at| at < self.deadline)
            }
            StoppedBy::Attempts => self.max_attempts > other.max_attempts.max(progress.attempts),
            StoppedBy::UnsafeToRepeat => self.can_look_up && !other.can_look_up,
            _ => false,
        }
    }
}

impl Group {
    pub fn led_by(leader: Member, identity: Identity, takes_followers: bool) -> Group {
        let (offer, members) = (Offer::NotYet, vec![leader]);
        Group {
            leader: leader.job,
            identity,
            takes_followers,
            offer,
            status: None,
            history: Vec::new(),
            left_off: None,
            members,
        }
    }

    pub fn seat(&mut self, member: Member) {
        self.remove(member.job);
        self.members.push(member);
    }

    pub fn remove(&mut self, job: JobKey) {
        self.members.retain(|member| member.job != job);
    }

    pub fn promote(&mut self, job: JobKey) {
        self.leader = job;
        self.members
            .iter_mut()
            .filter(|member| member.job == job)
            .for_each(|member| member.seat = Seat::Leading);
    }

    pub fn let_followers_read(&mut self, answer: AttemptId) {
        let followers = self.members.iter_mut().filter(|member| member.seat == Seat::Following);
        followers.for_each(|member| member.seat = Seat::Reading(answer));
    }

    pub fn has(&self, job: JobKey) -> bool {
        self.members.iter().any(|member| member.job == job)
    }

    pub fn others(&self, own: JobKey) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| member.job != own)
    }

    pub fn followers(&self) -> Vec<JobKey> {
        self.others(self.leader)
            .filter(|member| member.seat == Seat::Following)
            .map(|member| member.job)
            .collect()
    }
}
