//! Work whose key is written in its own transaction, so that the two commit or vanish together.

use super::order::{Command, KeyState};
use serde::Deserialize;

crate::words!(
/// How a run that held its key ended.
RunEnd {
    /// As the work itself concluded.
    AsConcluded,
    /// The work gave nothing or could not commit. Nothing was applied, and the key is free.
    RolledBack,
    /// The commit's reply was lost. The database knows, and will tell a repeat.
    Unconfirmed,
    /// The work may have acted, and nothing can tell. Its key must never be granted again.
    Doubtful,
});

crate::words!(
/// How far a transaction got, short of a confirmed commit.
Stage {
    /// The work threw, fell silent or lost its connection, or its result could not be written.
    Broken,
    /// The work concluded that nothing is to be kept.
    Declined,
    /// The claim was gone when the work ended, so the work has rolled back and gone on by itself.
    ClaimLost,
    CommitSent,
});

crate::words!(
/// Whether the run's row outlived a rollback on the run's own connection.
Trace { Gone, Kept });

#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Aftermath {
    pub stage: Stage,
    /// There is none if the connection did not answer.
    #[serde(default)]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Trace | undefined"))]
    pub trace: Option<Trace>,
}

impl Aftermath {
    pub fn ending(self) -> RunEnd {
        match (self.stage, self.trace) {
            // A session answers in order, so the commit was over when it found no row.
            (Stage::CommitSent, Some(Trace::Gone)) => RunEnd::RolledBack,
            (Stage::CommitSent, _) => RunEnd::Unconfirmed,
            // The work ran a ROLLBACK or a COMMIT of its own.
            (Stage::ClaimLost, _) | (_, Some(Trace::Kept)) => RunEnd::Doubtful,
            // With no COMMIT sent, a lost connection is as good as a rollback.
            (Stage::Declined, _) => RunEnd::AsConcluded,
            (Stage::Broken, _) => RunEnd::RolledBack,
        }
    }
}

pub fn commits(conclusion: &Command) -> bool {
    matches!(conclusion, Command::Finish { state: Some(KeyState::Applied | KeyState::Accepted), .. })
}
