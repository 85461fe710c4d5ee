//! Counts for `client.stats()`.

use crate::policy::base::{Reason, State, Status};
use serde::{Serialize, Serializer};

#[derive(Clone, Default, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub attempts: u64,
    /// Attempts that ended in anything but a success or an abort.
    pub failed_attempts: u64,
    /// Attempts that were made beside a slow one.
    pub hedges: u64,
    /// Those of them that brought content first.
    pub hedges_won: u64,
    #[serde(serialize_with = "by_state")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Record<State, number>"))]
    outcomes: [u64; State::ALL.len()],
    #[serde(serialize_with = "by_reason")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Partial<Record<Reason, number>>"))]
    reasons: [u64; Reason::ALL.len()],
}

impl Tally {
    pub fn count(&mut self, outcome: &Status) {
        self.counts_of(outcome).for_each(|count| *count += 1);
    }

    /// Takes back an outcome that a cut body has corrected.
    pub fn uncount(&mut self, outcome: &Status) {
        self.counts_of(outcome).for_each(|count| *count = count.saturating_sub(1));
    }

    fn counts_of(&mut self, outcome: &Status) -> impl Iterator<Item = &mut u64> {
        let by_reason = outcome.cause.reason.and_then(|reason| self.reasons.get_mut(reason as usize));
        self.outcomes.get_mut(outcome.state as usize).into_iter().chain(by_reason)
    }
}

fn by_state<S: Serializer>(counts: &[u64], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(State::ALL.iter().zip(counts))
}

fn by_reason<S: Serializer>(counts: &[u64], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(Reason::ALL.iter().zip(counts).filter(|(_, count)| **count > 0))
}
