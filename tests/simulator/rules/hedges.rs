//! When a call may have two sends under way, and what becomes of the one that loses.

use super::promises::attempts;
use crate::scenario::History;
use crate::world::{Call, Entry, Exchange, Moment};
use resilient_fetch::policy::base::vocabulary::{Effect, Verdict};
use std::rc::Rc;

/// A write never overlaps another of its call's sends, and anything else does so once at most.
pub fn overlaps_only_where_it_may(history: &History, call: &Call) -> bool {
    let overlaps = |send: &&Rc<Exchange>| {
        attempts(call)
            .any(|other| other.sent < send.sent && logged_at(call, other).is_some_and(|at| at > send.sent))
    };
    let wish = history.wish(call);
    let may_hedge = !wish.effect.changes_state() && !wish.init["hedge"].is_null();
    attempts(call).filter(overlaps).count() <= usize::from(may_hedge)
}

pub fn aborts_and_counts_the_loser(history: &History, call: &Call) -> bool {
    if call.has_faulted() || !call.history.iter().any(|entry| entry.record.hedge && entry.own.is_some()) {
        return true;
    }
    let first_content = call.received.iter().find(|(_, piece)| !piece.events.is_empty());
    let is_aborted = first_content.is_none_or(|(given, piece)| {
        let mut others = call.sends().filter(|send| !Rc::ptr_eq(send, &piece.exchange));
        others.all(|send| send.is_over_by(*given))
    });
    let losers = call.history.iter().filter(|entry| is_loser(entry)).count();
    let billed = call.outcome.as_ref().unwrap().status.possibly_billed as usize;
    is_aborted && (history.wish(call).effect != Effect::Generate || billed >= losers)
}

pub fn is_loser(Entry { record, .. }: &Entry) -> bool {
    record.result == Verdict::Doubtful && record.cause.reason.is_none()
}

fn logged_at(call: &Call, send: &Rc<Exchange>) -> Option<Moment> {
    let is_about_it = |entry: &&Entry| entry.own.as_ref().is_some_and(|own| Rc::ptr_eq(&own.exchange, send));
    call.history.iter().find(is_about_it).map(|entry| entry.logged)
}
