//! No request leaves without the leave of the fleet, or of its queue.

use super::promises::{attempts, is_hop};
use crate::scenario::{History, Passage};
use crate::world::{Call, Exchange};
use resilient_fetch::policy::job::protocol::Purpose;

pub fn asks_the_fleet_once_before_it_sends(history: &History, call: &Call) -> bool {
    let Some(fleet) = &history.fleet else { return true };
    let mut own = fleet.consultations.iter().filter(|it| it.call == call.number);
    let first = own.next();
    own.next().is_none() && attempts(call).all(|send| first.is_some_and(|it| it.asked < send.sent))
}

pub fn keeps_to_its_grant(history: &History, call: &Call) -> bool {
    let consultations = history.fleet.iter().flat_map(|fleet| &fleet.consultations);
    let mut grants = consultations.filter(|it| it.call == call.number).filter_map(|it| it.grant);
    grants.all(|(at, grant)| attempts(call).all(|send| !grant.refused && send.sent.at >= at + grant.wait))
}

/// One opening lets one request through, with the redirects of a send.
pub fn has_leave_for_each_request(history: &History, call: &Call) -> bool {
    let mut previous = None;
    let has_leave = |request: &Exchange| {
        passage_of(history, request).is_some_and(|passage| {
            previous.replace(passage.asked) != Some(passage.asked)
                && passage.purpose == request.purpose
                && passage.opens_at.is_some_and(|at| at <= request.sent.at)
        })
    };
    let requests = call.requests.iter().filter(|it| it.purpose == Purpose::Lookup || !is_hop(it));
    !history.wish(call).is_stored || requests.map(|it| &**it).all(has_leave)
}

/// A tab may die just after the gate, and then its checkpoint is all that the next round knows.
pub fn shows_the_gate_its_doubt_and_count(history: &History, call: &Call) -> bool {
    let is_counted = |send: &Exchange| {
        let number = send.request.headers.text("x-attempt");
        passage_of(history, send).is_none_or(|passage| passage.checkpoint.attempts.to_string() == number)
    };
    let owns_up = |passage: &Passage| {
        let mut earlier = history.commits.iter().filter(|commit| commit.sent < passage.asked);
        passage.checkpoint.doubtful
            || !earlier.any(|commit| call.sends().any(|send| send.sent == commit.sent))
    };
    attempts(call).all(|send| is_counted(send))
        && history.passages.iter().filter(|it| it.call == call.number).all(owns_up)
}

fn passage_of<'a>(history: &'a History, request: &Exchange) -> Option<&'a Passage> {
    history.passages.iter().rfind(|it| it.call == request.sender && it.asked < request.sent)
}
