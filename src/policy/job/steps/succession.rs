//! What becomes of a shared job when the call that leads it leaves or ends.

use crate::policy::job::protocol::{Action, Loan};
use crate::policy::job::shared::groups::{Baton, Member, Notice, Offer, Seat};
use crate::policy::job::state::{
    attempt::Attempt, evidence::Evidence, phase::Phase, progress::Progress, report::Voice, timers::Timer,
};
use crate::policy::job::turn::Turn;
use crate::policy::protect::line::JobKey;
use crate::policy::vocabulary::{Reason, StoppedBy};

/// How a job has ended, for the calls that follow it.
#[derive(Clone, Copy, PartialEq)]
pub enum Legacy {
    Stopped(StoppedBy),
    /// A look-up found it applied.
    Found,
    /// Its answer was a success, which the others have been offered.
    Answered,
    /// It has nothing for them.
    Nothing,
}

impl Turn<'_> {
    /// Leaves a request that is under way to another call, if one will wait for it. Says whether it did.
    pub fn leave_request(&mut self, phase: &Phase, why: StoppedBy) -> bool {
        let Some(attempt) = phase.attempt() else { return false };
        if !self.leads() {
            return self.leader_outlasts(why);
        }
        let seat =
            if matches!(phase, Phase::Sending(_)) { Seat::Following } else { Seat::Reading(attempt.id) };
        let Some(heir) = self.heir(seat, why) else { return false };
        self.pass_baton(heir, self.job.report.voice);
        if seat == Seat::Following {
            self.act(Action::Lend(Loan { request: attempt.id, from: self.job.key, to: heir }));
            self.tell(heir, Notice::Resume(Box::new(self.job.progress.clone()), Some(attempt.clone())));
        }
        true
    }

    /// Hands a job over between requests, where the reason to stop is only this call's. Says whether it did.
    pub fn leave_job(&mut self, why: StoppedBy) -> bool {
        let Some(heir) = self.heir(Seat::Following, why).filter(|_| !self.has_given_content()) else {
            return false;
        };
        self.give_back();
        self.release_slot();
        self.pass_baton(heir, self.job.report.voice);
        self.tell(heir, Notice::Resume(Box::new(self.job.progress.clone()), None));
        true
    }

    /// Lets go of the id, now that the job has its verdict.
    pub fn release_id(&mut self, legacy: Legacy) {
        self.inherit_later_attempts();
        self.remember(None);
        self.disband(legacy);
    }

    pub fn disband(&mut self, legacy: Legacy) {
        let (own, progress) = (self.job.key, self.job.progress.clone());
        let Some(group) = self.led_group() else { return self.unseat() };
        let still_reading =
            group.others(own).find(|member| member.seat != Seat::Following).map(|member| member.job);
        if let Some(heir) = still_reading.filter(|_| !matches!(legacy, Legacy::Answered | Legacy::Found)) {
            group.left_off = Some(Box::new(progress));
            return self.pass_baton(heir, Voice::Successor);
        }
        let (followers, id) = (group.followers(), group.identity);
        self.shared.groups.remove(&id.job);
        self.shared.actions.remove(&id.action);
        for follower in followers {
            let notice = match legacy {
                // That this caller has gone, or has seen part of a stream, is no verdict for another.
                Legacy::Stopped(why) if why != StoppedBy::Abort && !self.has_given_content() => {
                    self.ending_for(follower, Some(why))
                }
                Legacy::Found => self.ending_for(follower, None),
                _ => Notice::Vacant(Box::new(progress.clone())),
            };
            self.tell(follower, notice);
        }
    }

    /// A successor inherits the attempts that were made while it read its answer, and any doubt about them.
    pub fn inherit_later_attempts(&mut self) {
        let Some(left_off) = self.led_group().and_then(|group| group.left_off.take()) else { return };
        if left_off.attempts <= self.job.progress.attempts || self.job.progress.evidence == Evidence::Applied
        {
            return;
        }
        self.log_history();
        if !self.has_given_content() {
            self.job.progress.cause = left_off.cause.clone();
            self.job.progress.last_target = left_off.last_target;
        }
        let progress = &mut self.job.progress;
        if let Some(doubt) = left_off.evidence.doubt().filter(|_| self.job.plan.effect.changes_state()) {
            progress.evidence.cast_doubt(doubt);
        }
        progress.catch_up(*left_off);
    }

    /// The leader has ended with nothing to share.
    pub fn fill_vacancy(&mut self, leader: Progress) {
        // A leader that read on in an earlier answer has an older cause than this call's history.
        let own = &self.job.progress;
        let has_latest_cause = own.attempts >= leader.attempts && own.cause.reason.is_some();
        // A 401 that the leader was mending is no reason to sign in.
        let last = self.job.report.last_failure.take().filter(|last| last.cause.reason != Some(Reason::Auth));
        if let Some(last) = last.filter(|last| last.attempt >= leader.attempts) {
            self.job.progress.cause = last.cause;
            self.job.progress.last_target.iter_mut().for_each(|target| target.endpoint = last.endpoint);
        } else if leader.evidence != Evidence::Applied && !has_latest_cause {
            self.job.progress.cause = leader.cause.clone();
        }
        self.job.progress.catch_up(leader);
        self.claim_id();
    }

    /// The baton counts at once, whatever the notices before it lead to.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        let notices = self.shared.notices.remove(&self.job.key).unwrap_or_default();
        for notice in &notices {
            if let Notice::Lead(Baton { voice, attempt, breaker }) = *notice {
                (self.job.report.voice, self.job.report.owned, self.job.place.breaker) =
                    (voice, attempt, breaker);
            }
        }
        notices
    }

    /// Goes on from where the last leader left off.
    pub fn resume(&mut self, progress: Progress, attempt: Option<Attempt>) {
        self.adopt(progress);
        let Some(mut attempt) = attempt else { return self.begin() };
        self.job.last_answer = None;
        self.job.upload.note_sent();
        attempt.times_out_at = self.attempt_ends_at(attempt.sent_at);
        self.act(Action::Await(attempt.id));
        let times_out_at = attempt.times_out_at;
        self.enter_until(Phase::Sending(attempt), Timer::Attempt, times_out_at);
    }

    fn ending_for(&mut self, follower: JobKey, why: Option<StoppedBy>) -> Notice {
        let answer =
            self.job.last_answer.as_ref().filter(|answer| !answer.is_stream()).map(|answer| answer.unread());
        self.act(
            answer
                .as_ref()
                .map(|answer| Action::Lend(Loan { request: answer.id, from: self.job.key, to: follower })),
        );
        Notice::Ended(Box::new(self.job.progress.clone()), answer, why)
    }

    fn heir(&self, seat: Seat, why: StoppedBy) -> Option<JobKey> {
        let group = self.group().filter(|group| group.leader == self.job.key)?;
        let outlasts = |other: &&Member| {
            other.seat == seat && other.outlasts(&self.as_member(Seat::Leading), why, &self.job.progress)
        };
        group.others(self.job.key).find(outlasts).map(|member| member.job)
    }

    fn leader_outlasts(&self, why: StoppedBy) -> bool {
        let Some(group) = self.group().filter(|group| group.has(self.job.key)) else { return false };
        let own = self.as_member(Seat::Following);
        group
            .others(own.job)
            .any(|other| other.job == group.leader && other.outlasts(&own, why, &self.job.progress))
    }

    fn pass_baton(&mut self, heir: JobKey, voice: Voice) {
        let own = self.job.key;
        let Some(group) = self.led_group() else { return };
        group.remove(own);
        group.promote(heir);
        // The heir may already have given part of the answer to its caller.
        if let Offer::Open(shared) = &group.offer {
            group.offer = Offer::Taken(shared.answer.id);
        }
        if self.shared.slots.remove(&own) {
            self.shared.slots.insert(heir);
        }
        let baton =
            Baton { voice, attempt: self.job.report.owned.take(), breaker: self.job.place.breaker.take() };
        self.tell(heir, Notice::Lead(baton));
    }
}
