//! A slow attempt gets a second beside it. The first to bring content wins, and a failure leaves the other to go on.

use super::verdict::Ending;
use crate::policy::classify::Assessment;
use crate::policy::clock::Instant;
use crate::policy::job::protocol::{Action, Event};
use crate::policy::job::state::race::{HedgeChance, Rival};
use crate::policy::job::state::{
    answer::Answer, attempt::Attempt, phase::Phase, timers::Timers, upload::Upload,
};
use crate::policy::job::turn::Turn;
use crate::policy::options::Hedge;
use crate::policy::protect::breaker::{BreakerState, Health};
use crate::policy::protect::endpoints::Target;
use crate::policy::status::Cause;
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Reason, StoppedBy, Verdict};
use std::mem::swap;
use std::time::Duration;

/// A server that has refused a call this recently needs no extra ones.
const REFUSING: Duration = Duration::from_secs(5);

impl Turn<'_> {
    /// A stored job's keeper knows of one request at a time.
    pub fn may_ever_hedge(&self) -> bool {
        let plan = &self.job.plan;
        plan.options.hedge != Hedge::Off && !plan.effect.changes_state() && plan.round.is_none()
    }

    pub fn hedge_due_at(&self, attempt: &Attempt) -> Option<Instant> {
        let delay = match (self.job.race.chance, self.job.plan.options.hedge) {
            _ if !self.may_ever_hedge() => None,
            (HedgeChance::Taken(_), _) | (_, Hedge::Off) => None,
            (HedgeChance::Missed(number), _) if number == attempt.number => None,
            (_, Hedge::After(delay)) => Some(delay),
            (_, Hedge::Learned) => self.shared.content_times.get(self.job.race.start?.peers)?.hedge_delay(),
        };
        Some(attempt.sent_at + delay?)
    }

    pub fn hedge(&mut self) {
        let Some(&Attempt { number, target: slow, .. }) = self.job.phase.attempt() else { return };
        let Some(target) = self.hedge_target(slow).filter(|_| self.can_spare_a_hedge()) else {
            self.job.race.chance = HedgeChance::Missed(number);
            return;
        };
        self.job.race.chance = HedgeChance::Taken(self.next_attempt_number());
        self.shared.hedge_credit.spend();
        // A later call with the id could not follow two attempts.
        if let Some(group) = self.led_group() {
            group.takes_followers = false;
        }
        let timers = Timers::default();
        let blank = Rival { phase: Phase::Changing, timers, breaker: None, owned: None, target: Some(slow) };
        self.job.race.rival = Some(Box::new(blank));
        self.turn_to_rival();
        self.take_second_slot();
        self.pass_brake(target);
        self.depart_to_send(target);
    }

    pub fn is_hedge(&self, attempt: &Attempt) -> bool {
        self.job.race.chance == HedgeChance::Taken(attempt.number)
    }

    pub fn was_hedged(&self) -> bool {
        matches!(self.job.race.chance, HedgeChance::Taken(_))
    }

    pub fn has_rival(&self) -> bool {
        self.job.race.rival.is_some()
    }

    pub fn is_for_rival(&self, event: &Event) -> bool {
        self.job.race.rival.as_ref().is_some_and(|rival| match event {
            Event::Request(id, _) => rival.phase.request() == Some(*id),
            Event::Identified(_) => matches!(rival.phase, Phase::Authorizing(_)),
            _ => false,
        })
    }

    pub fn rivals_next_timer(&self) -> Instant {
        self.job.race.rival.as_ref().map_or(Instant::NEVER, |rival| rival.timers.earliest())
    }

    /// The two attempts change places.
    pub fn turn_to_rival(&mut self) {
        let job = &mut *self.job;
        let Some(rival) = &mut job.race.rival else { return };
        swap(&mut job.phase, &mut rival.phase);
        swap(&mut job.timers, &mut rival.timers);
        swap(&mut job.place.breaker, &mut rival.breaker);
        swap(&mut job.report.owned, &mut rival.owned);
        swap(&mut job.progress.last_target, &mut rival.target);
    }

    /// The attempt in hand has failed, and the other is now the job's only one.
    pub fn leave_it_to_rival(&mut self) {
        self.report_health(Health::Unclear);
        self.set_last_answer_aside();
        self.turn_to_rival();
        self.end_race();
    }

    pub fn win(&mut self, winner: &Attempt) {
        if self.has_rival() && self.is_hedge(winner) {
            self.tally(Some(winner.target), &|tally| tally.hedges_won += 1);
        }
        self.dismiss_rival();
    }

    /// Aborts the other attempt. It says nothing of its server.
    pub fn dismiss_rival(&mut self) {
        if !self.has_rival() {
            return;
        }
        self.turn_to_rival();
        self.report_health(Health::Unclear);
        let reason = (self.job.interrupted == Some(StoppedBy::Deadline)).then_some(Reason::Timeout);
        let phase = self.take_phase();
        if let Some(loser) = phase.attempt() {
            let found = self.judge_loser(phase.answer(), reason);
            let is_billed = self.job.plan.effect == Effect::Generate && found.verdict == Verdict::Doubtful;
            let progress = &mut self.job.progress;
            progress.possibly_billed = progress.possibly_billed.saturating_add(is_billed.into());
            if let Some(wait) = found.wait {
                progress.routing.note_failure(loser.target, self.now.steady + wait);
            }
            self.act(Action::Abandon(loser.id));
            self.record(&Ending::unanswered(loser.clone(), found));
        } else if let Some(loser) = phase.attempt_being_rewritten() {
            self.record(&Ending::unanswered(loser.clone(), Assessment::unanswered(Verdict::Unsent, reason)));
        }
        self.turn_to_rival();
        self.end_race();
    }

    /// The job is ending, and its caller is to hear of the attempt that went first.
    pub fn dismiss_hedge(&mut self) {
        let rival = self.job.race.rival.as_ref().and_then(|rival| rival.phase.attempt());
        if rival.is_some_and(|attempt| !self.is_hedge(attempt)) {
            self.turn_to_rival();
        }
        self.dismiss_rival();
    }

    fn judge_loser(&self, answer: Option<&Answer>, reason: Option<Reason>) -> Assessment {
        let mut unfinished = Assessment::unanswered(Verdict::Doubtful, reason);
        let Some(answer) = answer else { return unfinished };
        let (found, _) = self.judge_plain(answer, &Value::Absent);
        if !answer.head.is_ok() {
            return found;
        }
        unfinished.cause = Cause { reason, provider_code: None, ..found.cause };
        unfinished
    }

    fn end_race(&mut self) {
        self.job.race.rival = None;
        self.release_second_slot();
    }

    fn can_spare_a_hedge(&self) -> bool {
        let job = &self.job;
        let may_regenerate = job.progress.possibly_billed < job.plan.options.max_regenerations;
        let is_alone =
            self.group().is_none_or(|group| self.leads() && group.others(job.key).next().is_none());
        self.shared.hedge_credit.covers_one()
            && self.has_attempts_left()
            && (job.plan.effect != Effect::Generate || may_regenerate)
            && job.upload == Upload::Replayable
            && job.report.owned.is_some()
            && !self.has_given_content()
            && is_alone
            && self.has_free_slot()
    }

    /// The next endpoint that can take a call now, which may be the slow one again.
    fn hedge_target(&self, slow: Target) -> Option<Target> {
        let is_calm = |target: Target| {
            let origin = self.shared.origins.get(self.origin_key(target));
            self.governor(target).is_none()
                && origin.is_none_or(|origin| {
                    origin.breaker.state() == BreakerState::Closed
                        && origin.refused_at.is_none_or(|at| self.now.steady.since(at) > REFUSING)
                })
        };
        let endpoints = &self.shared.protection.endpoints;
        let others = slow.endpoint.into_iter().flat_map(|index| endpoints.targets_from(index + 1));
        let next = others.chain([slow]).find(|target| self.is_ready(*target) && is_calm(*target));
        next.filter(|_| is_calm(slow))
    }
}
