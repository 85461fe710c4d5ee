//! The lines in which a job waits for the server's sake: a lane's cool-down, or else the retry budget.

use super::admission::next_look;
use crate::policy::clock::Instant;
use crate::policy::job::state::{place::Brake, progress::Outlook};
use crate::policy::job::turn::Turn;
use crate::policy::protect::budget::HANDFUL;
use crate::policy::protect::cooldown::{Applicant, LaneState};
use crate::policy::protect::endpoints::Target;
use crate::policy::protect::lane::{Lane, LanePass, Width};
use crate::policy::protect::line::{JobKey, Line};
use crate::policy::vocabulary::StoppedBy;

impl Turn<'_> {
    /// The narrowest of the job's lanes that holds calls back.
    pub fn governor(&self, target: Target) -> Option<(Brake, &Lane)> {
        let now = self.now.steady;
        for width in Width::NARROWEST_FIRST {
            let key = self.lane_key(width, target);
            match self.shared.lanes.get(key) {
                Some(lane) if lane.cooldown.governs(now, self.is_retry()) => {
                    return Some((Brake::Lane(width, key), lane));
                }
                Some(lane) if lane.cooldown.is_in_the_clear(now) => break,
                _ => {}
            }
        }
        None
    }

    pub fn applicant(&self, lane: &Lane) -> Applicant {
        Applicant {
            ahead: lane.ahead_of(self.waiter(self.brake_ticket())),
            is_retry: self.is_retry(),
            time_allowed: self.job.plan.limits.shortest(),
        }
    }

    /// Finding a limit costs refusals, which a job on its last attempt cannot afford. While it has time, it lets others find it.
    pub fn saves_last_attempt_until(&self, target: Target) -> Option<Instant> {
        let (attempts, plan) = (self.job.progress.attempts, &self.job.plan);
        if attempts < 2 || attempts + 1 < plan.options.max_attempts {
            return None;
        }
        let (_, lane) = self.governor(target)?;
        let half_time = Some(self.deadline()).filter(|at| *at < Instant::NEVER)? - plan.limits.shortest() / 2;
        Some(lane.cooldown.quiet_at().min(half_time)).filter(|until| *until > self.now.steady)
    }

    /// Puts the job in the line of its brake, if it has one. Gives when to look again, if it may not go yet.
    pub fn wait_at_brake(&mut self, target: Target) -> Option<Instant> {
        let (now, ticket) = (self.now.steady, self.brake_ticket());
        for width in Width::NARROWEST_FIRST {
            self.change_lane(self.lane_key(width, target), |lane| {
                lane.cooldown.refresh(now, lane.line.len())
            });
        }
        let brake = self.governor(target).map(|(brake, _)| brake).or_else(|| self.budget_brake(target));
        if brake != self.job.place.brake {
            self.leave_brake();
        }
        let (ready_at, ahead) = match brake? {
            Brake::Lane(_, key) => {
                let lane = self.shared.lanes.get(key)?;
                let (applicant, reason) = (self.applicant(lane), lane.cooldown.reason);
                let ready_at = lane.cooldown.ready_at(now, applicant);
                let is_held = lane.cooldown.state(now) == Some(LaneState::Holding);
                if ready_at > now || applicant.ahead > 0 {
                    self.job.progress.cause.reason.get_or_insert(reason);
                }
                self.job.progress.retry_at = Some(ready_at).filter(|at| is_held && *at > now);
                (ready_at, applicant.ahead)
            }
            Brake::Budget(_) => {
                let origin = self.origin(target);
                let ahead = origin.line.position(ticket);
                (origin.budget.ready_at(now, ahead), ahead)
            }
        };
        let waiter = self.waiter(ticket);
        self.job.place.brake = brake;
        self.brake_line()?.join(waiter);
        next_look(now, ready_at, ahead, self.shared.host.is_workers())
    }

    /// The job leaves. It counts in its governor's lane and in the narrower ones, or in all if it has none.
    pub fn pass_brake(&mut self, target: Target) {
        let now = self.now.steady;
        let widest = match self.job.place.brake {
            Some(Brake::Lane(width, _)) => width,
            Some(Brake::Budget(_)) => {
                self.origin(target).budget.withdraw(now);
                Width::Account
            }
            None => Width::Account,
        };
        self.job.place.passes = Width::NARROWEST_FIRST.map(|width| {
            let key = self.lane_key(width, target);
            let lane = self.shared.protection.cooldown.then(|| self.shared.lanes.entry(key))?;
            // A job that is in the clear passes a wider lane's pace by.
            let counts = width == widest && self.job.place.brake == Some(Brake::Lane(width, key))
                || width <= widest && !lane.cooldown.governs(now, true);
            counts.then(|| LanePass { width, key, serial: lane.cooldown.note_sent(now) })
        });
    }

    pub fn leave_brake(&mut self) {
        let ticket = self.brake_ticket();
        if let Some(line) = self.brake_line() {
            line.leave(ticket);
        }
        let front = self.job.place.brake.take().and_then(|brake| match brake {
            Brake::Lane(_, key) => self.shared.lanes.get(key)?.front(),
            Brake::Budget(key) => self.shared.origins.get(key)?.line.head(),
        });
        self.wake(front);
    }

    pub fn brake_line(&mut self) -> Option<&mut Line> {
        Some(match self.job.place.brake? {
            Brake::Lane(_, key) => &mut self.shared.lanes.get_mut(key)?.line,
            Brake::Budget(key) => &mut self.shared.origins.get_mut(key)?.line,
        })
    }

    /// Changes a lane, and wakes the job at its front if that is news to it.
    pub fn change_lane(&mut self, key: u64, change: impl FnOnce(&mut Lane)) {
        let now = self.now.steady;
        let Some(lane) = self.shared.lanes.get_mut(key) else { return };
        let outlook = |lane: &Lane| -> Option<(JobKey, Instant)> {
            Some((lane.front()?, lane.cooldown.ready_at(now, Applicant::NEXT)))
        };
        let before = outlook(lane);
        change(lane);
        let front = outlook(lane).filter(|after| Some(*after) != before).map(|(job, _)| job);
        self.wake(front.filter(|job| *job != self.job.key));
    }

    /// Why a job ends whose deadline came while it was in line.
    pub fn why_out_of_time(&self) -> StoppedBy {
        match self.job.place.brake {
            Some(Brake::Budget(_)) if !self.is_in_slot_line() => StoppedBy::RetryBudget,
            _ => StoppedBy::Deadline,
        }
    }

    /// Whether the request repeats one that failed.
    pub fn is_retry(&self) -> bool {
        let job = &*self.job;
        if job.progress.operation.is_some() {
            job.lookups.last_told_nothing()
        } else {
            job.progress.has_tried()
        }
    }

    fn brake_ticket(&self) -> u64 {
        self.job.place.poll_ticket.unwrap_or(self.job.key.0)
    }

    fn budget_brake(&self, target: Target) -> Option<Brake> {
        let must_pay = self.shared.protection.retry_budget
            && self.job.progress.operation.is_none()
            && self.job.progress.outlook == Outlook::Unpaid
            && self.shared.live_jobs > HANDFUL;
        must_pay.then(|| Brake::Budget(self.origin_key(target)))
    }
}
