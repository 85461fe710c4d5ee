//! One key's life in the ledger. A claim is stored before the work starts, so work that vanishes leaves doubt behind.

use super::settings::Terms;
use crate::policy::clock::Ms;
use alloc::string::String;

/// A row of any other version is a later release's, and nothing may be concluded from it.
pub const VERSION: f64 = 1.0;

crate::words!(
    /// Stored, so these words never change.
    Standing {
        Running = "running",
        Applied = "applied",
        /// The server took the job, and did not say how it ended.
        Accepted = "accepted",
        Doubtful = "doubtful",
        /// Certainly not applied. The key is free.
        Released = "released",
    }
);

/// Times are epoch milliseconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// `None` if this release cannot read it.
    pub standing: Option<Standing>,
    pub fingerprint: String,
    /// Names the run that holds or held the key.
    pub token: String,
    /// While running, the end of the lease. Afterwards, the end of the server's wait.
    pub busy_until: Ms,
    pub expires_at: Ms,
}

#[derive(Clone, Copy, Debug)]
pub enum Command<'a> {
    /// `resumes` says that the claimant can take up doubtful work without repeating it blindly.
    Claim {
        fingerprint: &'a str,
        resumes: bool,
    },
    Renew,
    Finish {
        standing: Standing,
        wait: Ms,
    },
    /// The work was refused, and there is nothing to remember.
    Forget,
    Read,
}

crate::words!(Finding {
    Absent = "absent",
    /// The key is the claimant's, and nothing has been applied.
    Granted = "granted",
    /// The key is the claimant's, after a run that ended in doubt.
    Resumed = "resumed",
    /// The key is the claimant's, after a run that never reported.
    TakenOver = "taken_over",
    Running = "running",
    /// It was refused, and the server's wait is not over.
    Resting = "resting",
    Applied = "applied",
    Accepted = "accepted",
    Doubtful = "doubtful",
    OtherPayload = "other_payload",
});

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    None,
    /// Stores the row. What was kept with the old one stays only if `keeps_content`.
    Put {
        row: Row,
        keeps_content: bool,
    },
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub finding: Finding,
    pub change: Change,
    /// Until the lease or the server's wait is over.
    pub wait: Ms,
}

/// Every command may be repeated with its token, since an answer from the ledger can be lost.
pub fn step(stored: Option<&Row>, command: Command, token: &str, terms: Terms, now: Ms) -> Step {
    let row = stored.filter(|row| now < row.expires_at);
    let wait = row.map_or(0.0, |row| (row.busy_until - now).max(0.0));
    let found = row.map_or(Finding::Absent, |row| finding(row, now));
    let own = row.filter(|row| row.token == token && row.standing == Some(Standing::Running));
    let put = |standing, fingerprint: &str, busy_until: Ms, keeps_content| {
        let (fingerprint, token, expires_at) = (fingerprint.into(), token.into(), busy_until + terms.ttl);
        Change::Put {
            row: Row { standing: Some(standing), fingerprint, token, busy_until, expires_at },
            keeps_content,
        }
    };
    let (finding, change) = match (command, own) {
        (Command::Claim { fingerprint, resumes }, _) => {
            let finding =
                row.map_or(Finding::Granted, |row| claim(row, fingerprint, resumes, own.is_some(), now));
            let is_same = row.is_some_and(|row| row.fingerprint == fingerprint);
            match finding {
                Finding::Granted | Finding::Resumed | Finding::TakenOver => {
                    (finding, put(Standing::Running, fingerprint, now + terms.lease, is_same))
                }
                _ => (finding, Change::None),
            }
        }
        // A run that was only slow is believed, however late.
        (Command::Renew, Some(row)) => {
            (found, put(Standing::Running, &row.fingerprint, now + terms.lease, true))
        }
        (Command::Finish { standing, wait }, Some(row)) => {
            (found, put(standing, &row.fingerprint, now + wait.max(0.0), false))
        }
        (Command::Forget, Some(_)) => (found, Change::Delete),
        _ => (found, Change::None),
    };
    Step { finding, change, wait }
}

fn finding(row: &Row, now: Ms) -> Finding {
    match row.standing {
        Some(Standing::Running) if now < row.busy_until => Finding::Running,
        Some(Standing::Applied) => Finding::Applied,
        Some(Standing::Accepted) => Finding::Accepted,
        Some(Standing::Released) => Finding::Absent,
        Some(Standing::Running | Standing::Doubtful) | None => Finding::Doubtful,
    }
}

fn claim(row: &Row, fingerprint: &str, resumes: bool, is_own: bool, now: Ms) -> Finding {
    let is_resting = now < row.busy_until;
    match (finding(row, now), row.standing) {
        (Finding::Absent, _) if is_resting => Finding::Resting,
        (Finding::Absent, _) => Finding::Granted,
        (found, None) => found,
        _ if row.fingerprint != fingerprint => Finding::OtherPayload,
        // What the lost answer said is gone, so a claimant that resumes must assume the worst.
        _ if is_own && resumes => Finding::TakenOver,
        _ if is_own => Finding::Granted,
        (Finding::Doubtful, Some(Standing::Running)) if resumes => Finding::TakenOver,
        (Finding::Doubtful, _) if resumes && is_resting => Finding::Running,
        (Finding::Doubtful, _) if resumes => Finding::Resumed,
        (found, _) => found,
    }
}
