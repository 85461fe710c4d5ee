//! A queue with one stored job, for tests that play the client's part themselves.

use crate::common::at;
use crate::stored::reread;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::{Reason, State, StoppedBy};
use resilient_fetch::policy::call::checkpoint::{Checkpoint, Snapshot};
use resilient_fetch::policy::queue::*;

pub struct OneJob {
    pub queue: Queue,
    pub record: Record,
    pub now: Instant,
    round: RoundId,
}

pub fn ending(state: State, reason: Reason, http_status: Option<u16>, stopped_by: StoppedBy) -> RoundStatus {
    RoundStatus {
        state,
        phase: None,
        retry_at: None,
        stopped_by: Some(stopped_by),
        reason: Some(reason),
        http_status,
        provider_code: None,
        request_id: None,
    }
}

impl OneJob {
    pub fn new(settings: Settings, record: Record) -> OneJob {
        OneJob { queue: Queue::new(settings), record, now: at(0), round: RoundId::default() }
    }

    pub fn apply(&mut self, step: Step) -> Decision {
        self.note();
        let Applied { decision, change } =
            self.queue.apply(0, &self.record, step, self.now, self.now.as_millis() as u64);
        if let Some(change) = change {
            self.record = reread(&change.job.into());
        }
        decision
    }

    pub fn note(&mut self) -> Noted {
        self.queue.note(
            0,
            Found::Own {
                job: Box::new((&self.record).into()),
                slot: None,
                address: Address { waits_for_nothing: true, ..Address::default() },
            },
            self.now,
        )
    }

    pub fn take(&mut self, purpose: Purpose) -> Option<RoundPlan> {
        let Decision::Begin { round, plan } = self.apply(Step::Take { purpose, stopped: false, left: None })
        else {
            return None;
        };
        self.round = round;
        Some(plan)
    }

    pub fn tell(&mut self, progress: Progress) -> Reaction {
        self.queue.handle(0, self.round, progress, self.now)
    }

    /// Whether the round's next request may leave.
    pub fn gate(&mut self, request: RequestKind, is_owner_present: bool) -> bool {
        let attempts = self.record.checkpoint.attempts.saturating_add((request == RequestKind::Send).into());
        let snapshot =
            Snapshot { checkpoint: Checkpoint { attempts, ..self.record.checkpoint }, ..Snapshot::default() };
        self.tell(Progress::AtGate);
        self.apply(Step::Gate { round: self.round, request, snapshot, is_owner_present }) == Decision::Open
            && self.queue.depart(0, self.round, request, is_owner_present)
    }

    /// Ends the round, with no doubt but what the job had or `status` gives.
    pub fn end(&mut self, status: RoundStatus) -> Decision {
        self.tell(Progress::Checkpoint(self.record.checkpoint));
        self.tell(Progress::Ended(status));
        self.apply(Step::End(self.round))
    }
}
