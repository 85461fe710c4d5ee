//! Those outside the client whose leave a request needs: a fleet's coordinator, and a stored job's queue.

use super::{pick, up_to};
use crate::common::value;
use crate::world::{Call, Moment};
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::call::checkpoint::Checkpoint;
use resilient_fetch::policy::job::protocol::Purpose;
use resilient_fetch::policy::limits::fleet_link::{Grant, Question};
use resilient_fetch::policy::server::fleet::{Coordinator, Limits};
use serde_json::Value as Json;
use std::time::Duration;

/// The real coordinator, at the end of a bad line.
pub struct Fleet {
    pub consultations: Vec<Consultation>,
    coordinator: Coordinator,
    limits: Limits,
}

pub struct Consultation {
    pub call: usize,
    pub asked: Moment,
    /// With when it came, if that was soon enough for any call to wait for.
    pub grant: Option<(Instant, Grant)>,
}

impl Fleet {
    pub fn new(options: Json) -> Fleet {
        let limits = Limits::read(&value(options)).unwrap();
        Fleet { consultations: Vec::new(), coordinator: Coordinator::default(), limits }
    }

    pub fn consult(
        &mut self,
        now: Moment,
        call: &Call,
        question: &Question,
        rng: &mut Rng,
    ) -> Option<(Duration, Option<Grant>)> {
        let longest = pick(rng, &[20, 20, 3000]);
        let delay = up_to(rng, longest);
        let answer = match rng.u8(..10) {
            0 => None,
            1 => Some((delay, None)),
            _ => Some((delay, Some(self.coordinator.ask(question, self.limits, now.at)))),
        };
        let is_prompt = delay < Duration::from_secs(1).min(question.time_left.unwrap() / 2);
        let grant = answer.and_then(|(_, grant)| Some((now.at + delay, grant?))).filter(|_| is_prompt);
        self.consultations.push(Consultation { call: call.number, asked: now, grant });
        answer
    }
}

/// A round at its queue's gate.
pub struct Passage {
    pub call: usize,
    pub asked: Moment,
    pub purpose: Purpose,
    /// What the queue would store.
    pub checkpoint: Checkpoint,
    pub opens_at: Option<Instant>,
}
