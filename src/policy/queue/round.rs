//! A round under way: what the client has said of it so far, and whether it may go on.

use super::round_plan::RoundPlan;
use super::round_steps::{Ending, Report, RequestKind};
use crate::policy::base::clock::{Instant, millis, optional_millis};
use crate::policy::base::status::Cause;
use crate::policy::base::vocabulary::{Reason, State, StatusPhase, StoppedBy};
use crate::policy::call::checkpoint::{Checkpoint, Snapshot};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Tells a round from its job's others, so that a slow callback of one that has ended changes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct RoundId(pub u32);

/// What the queue reads of the client's status or outcome.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct RoundStatus {
    pub state: State,
    #[serde(default)]
    pub phase: Option<StatusPhase>,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    #[serde(default)]
    pub retry_at: Option<Instant>,
    #[serde(default)]
    pub stopped_by: Option<StoppedBy>,
    #[serde(default)]
    pub reason: Option<Reason>,
    #[serde(default)]
    pub http_status: Option<u16>,
    #[serde(default)]
    pub provider_code: Option<String>,
    #[serde(default)]
    pub request_id: Option<String>,
}

/// What happens in a round.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub enum Progress {
    Status(RoundStatus),
    /// A send has ended.
    #[serde(rename_all = "camelCase")]
    Attempt {
        #[serde(default)]
        http_status: Option<u16>,
        #[serde(rename = "retryAfterMs", default, with = "optional_millis")]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
        server_wait: Option<Duration>,
    },
    Resting {
        snapshot: Snapshot,
        #[serde(rename = "ms", with = "millis")]
        #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
        rest: Duration,
    },
    /// `headers` has been called for its next request.
    AskingHeaders,
    GotHeaders,
    /// That request is waiting for `owner` or the store.
    AtGate,
    /// `headers` or `owner` threw, or the store did at the gate.
    Fault,
    /// The queue is to let a request in flight finish, and start no other.
    Stop,
    /// Its checkpoint as it ends.
    Checkpoint(Checkpoint),
    Ended(RoundStatus),
    /// The client no longer takes the stored call, as when its endpoints are gone.
    Refused,
}

crate::words!(
    /// What the driver is to do about some progress.
    Reaction {
        Nothing,
        Abort,
        /// Tell `onError` that `headers` gave nothing within the deadline.
        ReportLateHeaders,
    }
);

enum Activity {
    Waiting,
    AskingHeaders,
    InFlight,
    Ended(Ending),
}

/// Why the queue itself cuts a round short. None of these is the job's fault.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Halt {
    /// The job backs off.
    Fault,
    /// The job goes as soon as the queue can send again.
    Held,
    Stopping,
}

pub(super) struct Round {
    pub id: RoundId,
    pub plan: RoundPlan,
    report: Report,
    /// The report as its last rest began. A slow store may take it only after the round has gone on.
    at_rest: Report,
    activity: Activity,
    halt: Option<Halt>,
    last_http_status: Option<u16>,
}

impl Round {
    pub fn new(id: RoundId, plan: RoundPlan) -> Round {
        let (report, at_rest) = Default::default();
        Round { id, plan, report, at_rest, activity: Activity::Waiting, halt: None, last_http_status: None }
    }

    pub fn handle(&mut self, progress: Progress, now: Instant) -> Reaction {
        let headers_are_late = matches!(
            (&self.activity, &progress),
            (
                Activity::AskingHeaders,
                Progress::Ended(RoundStatus { stopped_by: Some(StoppedBy::Deadline), .. })
            )
        );
        match progress {
            _ if self.ending().is_some() => {}
            Progress::Status(status) => self.note_status(status),
            Progress::Attempt { http_status, server_wait } => {
                self.last_http_status = http_status;
                if let Some(wait) = server_wait.filter(|wait| !wait.is_zero()) {
                    self.report.not_before = (now + wait).rounded_up();
                }
            }
            Progress::Resting { snapshot, .. } => {
                self.note_snapshot(snapshot);
                (self.at_rest, self.activity) = (self.report.clone(), Activity::Waiting);
            }
            Progress::AskingHeaders => self.activity = Activity::AskingHeaders,
            Progress::GotHeaders if !matches!(self.activity, Activity::AskingHeaders) => {}
            Progress::GotHeaders | Progress::AtGate => self.activity = Activity::Waiting,
            Progress::Fault => self.halt = self.halt.max(Some(Halt::Fault)),
            Progress::Stop => self.halt = Some(Halt::Stopping),
            Progress::Checkpoint(checkpoint) => self.report.checkpoint = Some(checkpoint),
            Progress::Ended(status) => self.end(status),
            Progress::Refused => {
                (self.report.checkpoint, self.report.cause) = (None, Cause::of(Reason::InvalidRequest));
                let stopped_by = Some(StoppedBy::NotRetryable);
                self.activity = Activity::Ended(Ending { state: State::Failed, stopped_by });
            }
        }
        if headers_are_late {
            Reaction::ReportLateHeaders
        } else if self.wants_abort() {
            Reaction::Abort
        } else {
            Reaction::Nothing
        }
    }

    /// An abort with nothing in flight leaves no doubt.
    fn wants_abort(&self) -> bool {
        self.halt.is_some() && matches!(self.activity, Activity::Waiting | Activity::AskingHeaders)
    }

    /// Whether a request may pass. `is_clear` says that the queue can send, for the job's own owner.
    pub fn admits(&mut self, is_clear: bool) -> bool {
        if self.ending().is_some() {
            return false;
        }
        self.halt = self.halt.max((!is_clear).then_some(Halt::Held));
        self.halt.is_none()
    }

    /// The last check before a request leaves.
    pub fn depart(&mut self, request: RequestKind, is_clear: bool) -> bool {
        let may_leave = self.admits(is_clear);
        if may_leave {
            (self.activity, self.report.last_request) = (Activity::InFlight, Some(request));
        }
        may_leave
    }

    /// Such a round keeps its place while it waits for a refresh, or every job in turn would try the old token.
    pub fn was_unauthorized(&self) -> bool {
        self.last_http_status == Some(401)
    }

    pub fn was_held(&self) -> bool {
        self.halt >= Some(Halt::Held)
    }

    pub fn at_gate(&mut self, snapshot: Snapshot) -> Report {
        self.note_snapshot(snapshot);
        self.report.clone()
    }

    pub fn at_rest(&self) -> Report {
        self.at_rest.clone()
    }

    pub fn at_end(&self) -> Option<(Report, Ending)> {
        self.ending().map(|ending| (self.report.clone(), ending))
    }

    fn ending(&self) -> Option<Ending> {
        if let Activity::Ended(ending) = self.activity { Some(ending) } else { None }
    }

    fn note_snapshot(&mut self, Snapshot { checkpoint, absent, polled }: Snapshot) {
        (self.report.checkpoint, self.report.absent, self.report.polled) = (Some(checkpoint), absent, polled);
    }

    fn note_status(&mut self, status: RoundStatus) {
        let RoundStatus { reason, http_status, provider_code, request_id, .. } = status;
        (self.report.phase, self.report.retry_at) = (status.phase, status.retry_at.unwrap_or_default());
        self.report.cause = Cause { reason, http_status, provider_code, request_id };
    }

    fn end(&mut self, status: RoundStatus) {
        let mut ending = Ending { state: status.state, stopped_by: status.stopped_by };
        // However the client words a request that the queue held back, it is no verdict on the job.
        if self.wants_abort() && ending.state != State::Succeeded {
            ending.stopped_by = Some(StoppedBy::Abort);
        }
        self.note_status(status);
        self.activity = Activity::Ended(ending);
    }
}
