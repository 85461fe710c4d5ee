//! What must hold of every schedule, whatever kind it is.

mod callers;
mod gates;
mod hedges;
mod observers;
mod promises;
mod routes;
mod streams;
mod unsent;

use crate::scenario::History;
use crate::world::Call;
pub use hedges::is_loser;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// Each call gets an outcome and a caller_response, and the client is idle at the end.
    NothingIsLeft,
    OneDeadline,
    NoBlindRepeat,
    NoFalseVerdict,
    NeverEarly,
    NeverMultiplied,
    CauseSurvives,
    FallbackOnlyForFailure,
    ChangedBodyConflicts,
    NoRetryAfterContent,
    EachEventOnce,
    WholeMeansWhole,
    DoubtStaysAtItsEndpoint,
    CredentialsStayHome,
    CallersStayApart,
    NoNeedlessRefresh,
    RefreshServesAll,
    NoWriteWhileOffline,
    SentOnceConnected,
    NoWriteIsHedged,
    LosersAreAborted,
    FirstEndpointIsHeard,
    EachRequestIsObserved,
    FleetIsAskedOnce,
    FleetIsObeyed,
    NothingPassesAShutGate,
    CheckpointsAreTrue,
}

pub struct Breach {
    pub rule: Rule,
    pub call: Option<usize>,
}

type Check = fn(&History, &Call) -> bool;

const CHECKS: &[(Rule, Check)] = &[
    (Rule::OneDeadline, promises::ends_by_its_deadline),
    (Rule::NoBlindRepeat, promises::repeats_nothing_blindly),
    (Rule::NoFalseVerdict, promises::has_a_true_verdict),
    (Rule::NeverEarly, promises::keeps_the_servers_waits),
    (Rule::NeverMultiplied, promises::keeps_to_its_attempts),
    (Rule::CauseSurvives, promises::keeps_the_cause),
    (Rule::FallbackOnlyForFailure, promises::falls_back_only_from_failure),
    (Rule::NoRetryAfterContent, streams::sends_nothing_after_content),
    (Rule::EachEventOnce, streams::gives_one_answer_in_order),
    (Rule::WholeMeansWhole, streams::ends_whole_only_if_it_is),
    (Rule::DoubtStaysAtItsEndpoint, routes::stays_where_it_is_in_doubt),
    (Rule::CredentialsStayHome, routes::keeps_credentials_at_their_origin),
    (Rule::ChangedBodyConflicts, callers::conflicts_with_an_applied_body),
    (Rule::CallersStayApart, callers::has_only_its_own_login_and_answers),
    (Rule::NoNeedlessRefresh, callers::refreshes_only_when_it_must),
    (Rule::RefreshServesAll, callers::is_served_by_a_refresh),
    (Rule::NoWriteWhileOffline, unsent::writes_nothing_while_offline),
    (Rule::SentOnceConnected, unsent::is_sent_once_connected),
    (Rule::NoWriteIsHedged, hedges::overlaps_only_where_it_may),
    (Rule::LosersAreAborted, hedges::aborts_and_counts_the_loser),
    (Rule::FirstEndpointIsHeard, routes::fails_with_its_first_endpoint),
    (Rule::EachRequestIsObserved, observers::hear_of_each_request_and_its_answer),
    (Rule::FleetIsAskedOnce, gates::asks_the_fleet_once_before_it_sends),
    (Rule::FleetIsObeyed, gates::keeps_to_its_grant),
    (Rule::NothingPassesAShutGate, gates::has_leave_for_each_request),
    (Rule::CheckpointsAreTrue, gates::shows_the_gate_its_doubt_and_count),
];

pub fn breaches(history: &History) -> Vec<Breach> {
    let is_answered = |call: &Call| call.outcome.is_some() && call.caller_response.is_some();
    if !history.is_idle
        || history.calls.len() < history.wishes.len()
        || !history.calls.iter().all(is_answered)
    {
        return vec![Breach { rule: Rule::NothingIsLeft, call: None }];
    }
    let broken_by = |call| {
        let broken = CHECKS.iter().filter(move |(_, holds)| !holds(history, call));
        broken.map(move |&(rule, _)| Breach { rule, call: Some(call.number) })
    };
    history.calls.iter().flat_map(broken_by).collect()
}
