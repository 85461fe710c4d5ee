//! Drivers that lie to the policy or disobey it, to show that each rule can be seen to break.

use crate::world::{Call, HOME};
use resilient_fetch::policy::base::vocabulary::State;
use resilient_fetch::policy::http::url::Url;
use resilient_fetch::policy::job::protocol::Refresh;
use resilient_fetch::policy::job::{Action, Event, RequestEvent};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    TimersRunLate,
    AbsentIsBelievedAtOnce,
    ServerErrorsAreRefusals,
    WaitsAreIgnored,
    RequestIdsAreLost,
    /// Chunks go to the caller as they come, whatever the policy holds back.
    NothingIsHeldBack,
    EventsAreDoubled,
    CutsLookLikeLastEvents,
    LookupsGoHome,
    CredentialsGoEverywhere,
    HeirsSendAgain,
    LeaversAreCancelled,
    DigestsAreEqual,
    FingerprintsAreLost,
    FaultsCloseNothing,
    FaultsLookLikeFailures,
    OwnersAreEqual,
    OwnersAreForgotten,
    EachRefusalRefreshes,
    RefreshIsNotAwaited,
    OfflineIsIgnored,
    OfflineIsBelieved,
    /// A refused connection is said to be the first hop's, whichever it was.
    HopsAreNotCounted,
    NothingIsAborted,
    WritesPassForReads,
    LookupsAreUnannounced,
    CommitMarksAreLost,
    GrantsAreIgnored,
    FleetIsSkipped,
    GatesAreIgnored,
    CheckpointsForgetDoubt,
    /// A `lookup` function's "absent" is passed on as "rejected".
    AbsenceIsRejection,
}

impl Sabotage {
    pub fn alter_event(self, call: &Call, event: &mut Event) {
        use Sabotage::*;
        match (self, &mut *event) {
            (_, Event::Request(_, RequestEvent::Headers(head))) => match self {
                ServerErrorsAreRefusals if head.status >= 500 => head.headers.set("x-job-state", "failed"),
                WaitsAreIgnored => head.headers = head.headers.filtered(|name| name != "retry-after"),
                RequestIdsAreLost => head.headers = head.headers.filtered(|name| name != "x-request-id"),
                CommitMarksAreLost => head.headers = head.headers.filtered(|name| name != "x-job-commit"),
                FingerprintsAreLost => {
                    head.headers = head.headers.filtered(|name| name != "x-job-fingerprint")
                }
                _ => {}
            },
            (HopsAreNotCounted, Event::Request(_, RequestEvent::NetworkError(rejection))) => {
                rejection.requests = 1
            }
            (NothingIsHeldBack, Event::Request(_, RequestEvent::Chunk { bytes, .. })) => bytes.clear(),
            (CutsLookLikeLastEvents, Event::Request(_, update @ RequestEvent::BodyCut)) => {
                *update = RequestEvent::LastEvent
            }
            (DigestsAreEqual, Event::Prepared(Some(prepared))) => prepared.digest.clear(),
            (GrantsAreIgnored, Event::Granted(grant)) => *grant = None,
            (GatesAreIgnored, Event::Gated(is_open)) => *is_open = true,
            (AbsenceIsRejection, Event::Request(_, RequestEvent::LookedUp { state, .. }))
                if state == "absent" =>
            {
                *state = "rejected".into()
            }
            (OwnersAreEqual, Event::Identified(Some(login))) => login.owner = Some("anyone".into()),
            (OwnersAreForgotten, Event::Identified(Some(login))) => {
                login.owner = Some(call.number.to_string())
            }
            _ => {}
        }
    }

    pub fn replace(self, call: &Call, mut action: Action) -> Vec<Action> {
        use Sabotage::*;
        match (self, &mut action) {
            (TimersRunLate, Action::WakeAt { at, .. }) => *at = *at + Duration::from_millis(50),
            (NothingIsHeldBack, Action::Events(id, _)) => {
                let id = *id;
                let text = &call.view(id).held.last().unwrap().chunk().text;
                let data = text.lines().filter_map(|line| line.strip_prefix("data: "));
                let packed: String = data.map(|data| format!("\r\r{data}\r")).collect();
                return vec![Action::Events(id, packed.into()), Action::Release(id)];
            }
            (EventsAreDoubled, Action::Events(_, packed)) => packed.extend_from_within(..),
            (LookupsGoHome, Action::Ask(_, request)) => {
                request.url = Url::from_href(format!("{HOME}{}", request.url.path()))
            }
            (LookupsAreUnannounced, Action::Ask(_, request)) => request.announcement = None,
            (CredentialsGoEverywhere, Action::Send(_, request)) => {
                request.headers.overlay(&call.spec.headers)
            }
            (HeirsSendAgain, Action::Await(id)) => {
                action = Action::Send(*id, call.view(*id).exchange.request.clone())
            }
            (LeaversAreCancelled, Action::Settle { outcome, .. })
                if outcome.status.state == State::Pending =>
            {
                outcome.status.state = State::Cancelled
            }
            (FleetIsSkipped, Action::Consult(_)) => return Vec::new(),
            (CheckpointsForgetDoubt, Action::Gate(_, snapshot)) => snapshot.checkpoint.doubtful = false,
            (NothingIsAborted, Action::Abandon(_)) => return Vec::new(),
            (FaultsCloseNothing, Action::Close { .. }) if call.has_faulted() => return Vec::new(),
            (FaultsLookLikeFailures, Action::Settle { outcome, .. }) if call.has_faulted() => {
                outcome.status.state = State::Failed
            }
            (EachRefusalRefreshes, Action::Log { record, .. }) if record.cause.http_status == Some(401) => {
                return vec![action, Action::Refresh(Refresh { ticket: 0, lock: None })];
            }
            _ => {}
        }
        vec![action]
    }
}
