//! A double click is one job. The later call follows the first, and reads the same answer in its own way.

use crate::policy::identity::Identity;
use crate::policy::job::protocol::{Action, AttemptId, Loan, Parcel};
use crate::policy::job::shared::groups::{Group, Member, Notice, Offer, Seat, SharedAnswer};
use crate::policy::job::state::answer::Answer;
use crate::policy::job::state::evidence::{Doubt, Evidence};
use crate::policy::job::state::{
    attempt::Attempt, phase::Phase, progress::Progress, report::Voice, timers::Timer,
};
use crate::policy::job::turn::{POLL, Turn};
use crate::policy::protect::line::JobKey;
use crate::policy::vocabulary::{Reason, State, StatusPhase, StoppedBy, Verdict};

impl Turn<'_> {
    /// Another call holds the id.
    pub fn meet(&mut self, identity: Identity) {
        let Some(group) = self.shared.groups.get(&identity.job) else { return self.begin() };
        if group.identity.request != identity.request {
            return self.yield_to_other_request(&identity);
        }
        // To follow a job that was begun afresh would undo this call's own attempts, and their cause.
        let is_behind =
            group.status.as_ref().map_or(0, |status| status.attempts) < self.job.progress.attempts;
        let is_shareable = group.takes_followers
            && !is_behind
            && self.can_share()
            && group.identity.variant == identity.variant;
        let is_new = |id: AttemptId| !self.job.report.has_logged(id);
        match (&group.offer, self.job.interrupted) {
            (Offer::Streaming(id), _) if is_shareable && is_new(*id) => {
                self.unseat();
                self.job.report.voice = Voice::Aside;
                self.job.last_answer = None;
                self.settle(
                    self.outcome(State::Pending, Some(StatusPhase::Streaming), None),
                    Parcel::Nothing,
                );
            }
            (_, Some(why)) => self.leave_pending(why),
            (Offer::Taken(id), _) if is_new(*id) => self.go_apart(),
            _ if !is_shareable => self.go_apart(),
            (Offer::Open(shared), _) if is_new(shared.answer.id) => {
                let (shared, leader) = (shared.clone(), group.leader);
                self.follow(Seat::Reading(shared.answer.id));
                self.act(Action::Lend(Loan { request: shared.answer.id, from: leader, to: self.job.key }));
                self.read_shared(*shared);
            }
            _ => self.follow(Seat::Following),
        }
    }

    /// On Workers one call may not touch another's I/O. A stored job's keeper must see every request.
    pub fn can_share(&self) -> bool {
        !self.shared.host.is_workers() && self.job.plan.round.is_none()
    }

    /// The leader's answer is a success so far. Each follower now judges it for itself.
    pub fn offer(&mut self, attempt: &Attempt, answer: &Answer) {
        if !self.leads() || !self.can_share() {
            return;
        }
        let shared = SharedAnswer {
            progress: self.job.progress.clone(),
            attempt: attempt.clone(),
            answer: answer.unread(),
        };
        for follower in self.followers() {
            self.act(Action::Lend(Loan { request: answer.id, from: self.job.key, to: follower }));
            self.tell(follower, Notice::Answer(Box::new(shared.clone())));
        }
        if let Some(group) = self.led_group() {
            group.let_followers_read(answer.id);
            group.offer = Offer::Open(Box::new(shared));
        }
    }

    pub fn set_offer(&mut self, offer: Offer) {
        if let Some(group) = self.led_group() {
            group.offer = offer;
        }
    }

    pub fn read_notices(&mut self) {
        for notice in self.take_notices() {
            if !matches!(self.job.phase, Phase::Following) {
                continue;
            }
            match notice {
                Notice::Status(status) => self.echo(status),
                Notice::Record(id, record) => {
                    // No status follows the leader's last attempt. A 401 is no cause while a refresh may mend it.
                    let is_cause =
                        record.result != Verdict::Succeeded && record.cause.reason != Some(Reason::Auth);
                    if is_cause && !self.job.report.has_logged(id) {
                        self.job.progress.cause = record.cause.clone();
                    }
                    self.log(id, record);
                }
                Notice::Answer(shared) => self.read_shared(*shared),
                Notice::Resume(progress, attempt) => self.resume(*progress, attempt),
                Notice::Ended(progress, answer, why) => self.end_with_leader(*progress, answer, why),
                Notice::Vacant(leader) => self.fill_vacancy(*leader),
                Notice::Lead(_) => {}
            }
        }
    }

    /// The caller has had enough of a job that goes on for another.
    pub fn leave_pending(&mut self, why: StoppedBy) {
        self.job.report.voice = Voice::Echo;
        self.job.last_answer = None;
        self.unseat();
        if self.job.plan.effect.changes_state() && self.job.progress.evidence.doubt().is_none() {
            self.job.progress.evidence.cast_doubt(Doubt::new(self.now.steady, None));
        }
        let shown = || self.group().and_then(|group| group.status.as_ref()?.phase);
        let phase = self.job.report.phase().or_else(shown).or(Some(StatusPhase::Waiting));
        self.settle(self.outcome(State::Pending, phase, Some(why)), Parcel::Nothing);
    }

    /// The refusal that a call has read may be old news: its job may have sent the write again since.
    pub fn doubt_if_overtaken(&mut self) {
        let progress = &self.job.progress;
        let Some(identity) = self.job.caller.identity.filter(|_| progress.has_tried() && !self.holds_id())
        else {
            return;
        };
        let has_gone_on = |group: &Group| {
            !group.has(self.job.key)
                || group.status.as_ref().is_some_and(|status| status.attempts > progress.attempts)
        };
        if self.job.plan.effect.changes_state()
            && progress.evidence == Evidence::NotApplied
            && (self.group().is_some_and(has_gone_on) || !self.shared.memory.recall(&identity).is_clear())
        {
            self.job.progress.evidence.cast_doubt(Doubt::new(self.now.steady, None));
        }
    }

    /// Takes what the leader has learned. A doubt that this call came with outlives the leader's refusals.
    pub fn adopt(&mut self, progress: Progress) {
        let own = std::mem::replace(&mut self.job.progress, progress).evidence;
        if self.job.progress.evidence == Evidence::NotApplied && own.doubt().is_some() {
            self.job.progress.evidence = own;
        }
    }

    /// Adds the shared job's attempts to this call's history.
    pub fn log_history(&mut self) {
        for (id, record) in self.group().map(|group| group.history.clone()).unwrap_or_default() {
            self.log(id, record);
        }
    }

    pub fn group(&self) -> Option<&Group> {
        self.shared.groups.get(&self.job.caller.identity?.job)
    }

    pub fn leads(&self) -> bool {
        self.group().is_some_and(|group| group.leader == self.job.key)
    }

    pub fn led_group(&mut self) -> Option<&mut Group> {
        self.shared
            .groups
            .get_mut(&self.job.caller.identity?.job)
            .filter(|group| group.leader == self.job.key)
    }

    /// None, unless this call leads.
    pub fn followers(&mut self) -> Vec<JobKey> {
        self.led_group().map(|group| group.followers()).unwrap_or_default()
    }

    pub fn tell(&mut self, other: JobKey, notice: Notice) {
        self.shared.notices.entry(other).or_default().push(notice);
        self.wake(Some(other));
    }

    pub fn as_member(&self, seat: Seat) -> Member {
        let plan = &self.job.plan;
        let (max_attempts, can_look_up) = (plan.options.max_attempts, plan.can_look_up());
        Member { job: self.job.key, seat, deadline: self.deadline(), max_attempts, can_look_up }
    }

    pub fn unseat(&mut self) {
        if let Some(group) =
            self.job.caller.identity.and_then(|identity| self.shared.groups.get_mut(&identity.job))
        {
            group.remove(self.job.key);
        }
    }

    /// A write waits for its turn. Anything else is harmless to make twice.
    pub fn go_apart(&mut self) {
        self.unseat();
        self.job.report.voice = Voice::Aside;
        if self.job.plan.effect.changes_state() {
            self.enter_until(Phase::Behind, Timer::Wait, self.now.steady + POLL);
            self.publish(StatusPhase::Waiting, None);
        } else {
            self.job.caller.identity = None;
            self.begin();
        }
    }

    fn follow(&mut self, seat: Seat) {
        let member = self.as_member(seat);
        let Some(group) =
            self.job.caller.identity.and_then(|identity| self.shared.groups.get_mut(&identity.job))
        else {
            return;
        };
        group.seat(member);
        let (leader, status) = (group.leader, group.status.clone());
        let judged = group.history.last().map(|(_, record)| record.cause.clone());
        self.job.report.voice = Voice::Echo;
        self.abandon_last_answer();
        self.enter(Phase::Following);
        self.act(Action::Join(leader));
        self.log_history();
        if let Some(status) = status {
            self.echo(status);
        }
        // A leader that has left may have shown that answer last when it had only its headers.
        let cause = &mut self.job.progress.cause;
        if let Some(judged) =
            judged.filter(|judged| judged.request_id.is_some() && judged.request_id == cause.request_id)
        {
            *cause = judged;
        }
    }

    fn read_shared(&mut self, SharedAnswer { progress, mut attempt, answer }: SharedAnswer) {
        self.adopt(progress);
        self.job.last_answer = None;
        attempt.times_out_at = self.attempt_ends_at(attempt.sent_at);
        self.read_answer(attempt, answer);
    }

    fn end_with_leader(&mut self, progress: Progress, answer: Option<Answer>, why: Option<StoppedBy>) {
        self.adopt(progress);
        let own = self.job.last_answer.take();
        self.job.last_answer = match (own, answer) {
            // A read that it gave up may still report, and would be taken for one of the new view's.
            (Some(own), Some(shared)) if own.id == shared.id && !own.is_whole() => Some(own),
            (own, shared) => shared.or(own.filter(Answer::is_stream)),
        };
        match why {
            Some(why) => self.stop(why),
            None => self.succeed(),
        }
    }
}
