//! A write from before a reload may have failed over to any endpoint, so each is asked in turn.

use super::{Found, fence};
use crate::policy::call::Lookup;
use crate::policy::http::{Finding, is_absolute};
use crate::policy::job::{Answer, Job};
use crate::policy::limits::Target;

#[derive(Default)]
pub struct Survey {
    /// 0 if it is known where to ask.
    endpoints: usize,
    asked: usize,
    has_gap: bool,
    has_rejection: bool,
    /// The weakest so far.
    fence: Option<fence::State>,
}

impl Survey {
    pub fn of(job: &Job) -> Survey {
        let is_relative = matches!(&job.plan.options.lookup, Some(Lookup::Template(it)) if !is_absolute(it));
        let is_anywhere = job.plan.destination.relative.is_some() && job.progress.evidence.pinned().is_none();
        let count = job.endpoints().0.len();
        let endpoints = if is_relative && is_anywhere && count > 1 { count } else { 0 };
        Survey { endpoints, ..Survey::default() }
    }

    pub fn is_on(&self) -> bool {
        self.endpoints > 0
    }

    pub fn target(&self, job: &Job) -> Option<Target> {
        job.endpoints().target_at(self.asked).filter(|_| self.is_on())
    }

    /// Gives what the endpoints say together, once there is no other to ask.
    pub(super) fn add(&mut self, job: &mut Job, target: Target, mut found: Found) -> Option<Found> {
        if !self.is_on() {
            return Some(found);
        } else if matches!(found.finding, Some(Finding::Applied | Finding::Processing)) {
            job.progress.evidence.pin(target);
            return Some(found);
        }
        self.asked += 1;
        self.has_gap |= found.finding.is_none();
        self.has_rejection |= found.finding == Some(Finding::Rejected);
        let fence = *self.fence.insert(self.fence.map_or(found.fence, |weakest| weakest.min(found.fence)));
        if self.asked < self.endpoints {
            job.act(found.answer.as_mut().and_then(Answer::abandon));
            return None;
        }
        let finding = if self.has_rejection { Finding::Rejected } else { Finding::Absent };
        Some(Found { finding: (!self.has_gap).then_some(finding), fence, ..found })
    }
}
