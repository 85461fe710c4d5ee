//! What a job tells the recovery queue, so that a crash at any moment leaves a true record.

use super::{Action, Carry, Job, Stage, Turn};

impl Job {
    pub(super) fn carry(&self) -> Carry {
        Carry {
            attempts: self.attempts,
            possibly_billed: self.possibly_billed,
            doubtful: self.doubt.is_some(),
            accepted: self.doubt.is_some_and(|doubt| doubt.accepted),
            target: self.pinned,
            overruled: false,
        }
    }
}

impl Turn<'_> {
    pub(super) fn report_progress(&mut self) {
        let job = &self.job;
        let (rest, target) = match job.stage {
            _ if job.round.is_none() => return,
            Stage::Sending => (None, Some(job.attempt.target)),
            Stage::LookingUp => (None, job.pinned),
            Stage::Sleeping | Stage::Resting | Stage::Admitting => {
                (Some(job.timer - self.now.steady), job.pinned)
            }
            _ => return,
        };
        self.act(Action::Progress {
            carry: Carry { target, ..job.carry() },
            rest,
            absent: job.lookups.absent,
        });
    }
}
