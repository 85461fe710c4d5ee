//! What the fence promises, held against what the server really did.

use super::network::{Ending, History};
use super::schedule::{Act, HEALS_AFTER, QUIET_AFTER};
use super::server::Applied;
use crate::scenario::Luck;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::vocabulary::{Reason, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    AppliedOnce,
    /// Nothing was applied before it either. Only a new send may be.
    NothingAfterFailed,
    SucceededMeansApplied,
    SettlesOnceHealed,
    GetsThroughOnceHealed,
    /// Else a client that knows no tokens would be shut out.
    OnlyMarksFence,
}

pub fn broken_rules(history: &History) -> Vec<Rule> {
    let all =
        |holds: fn(&History, &Act, &Ending) -> bool| history.ended().all(|(act, it)| holds(history, act, it));
    let server = &history.server;
    let rules = [
        (Rule::AppliedOnce, server.applied.len() <= 1),
        (Rule::NothingAfterFailed, all(fails_for_good)),
        (Rule::SucceededMeansApplied, all(succeeds_only_if_applied)),
        (Rule::SettlesOnceHealed, all(settles_once_healed)),
        (Rule::GetsThroughOnceHealed, gets_through_once_healed(history)),
        (Rule::OnlyMarksFence, server.was_asked_to_fence || server.copies_shut_out == 0),
    ];
    rules.into_iter().filter(|(_, holds)| !holds).map(|(rule, _)| rule).collect()
}

/// A check is about the id, and a send about its own body.
fn applied_for<'a>(history: &'a History, act: &'a Act) -> impl Iterator<Item = &'a Applied> {
    history.server.applied.iter().filter(|applied| act.is_check() || applied.request.body == act.body)
}

fn fails_for_good(history: &History, act: &Act, ending: &Ending) -> bool {
    let acts = &history.schedule.acts;
    let is_new_send = |Applied { request, .. }: &Applied| {
        let sender = &acts[request.act];
        let was_running = history.endings.get(&request.act).is_none_or(|other| other.at >= act.at);
        // A call speaks for another tab's only if it was told to ask, and only once that has ended.
        request.sent > ending.step
            || sender.tab != act.tab && (was_running || !act.resumes && !act.is_check())
    };
    !matches!(ending.state, State::Failed | State::Cancelled) || applied_for(history, act).all(is_new_send)
}

fn succeeds_only_if_applied(history: &History, act: &Act, ending: &Ending) -> bool {
    ending.state != State::Succeeded || applied_for(history, act).any(|applied| applied.at <= ending.at)
}

/// The ledger can speak for a job that has a key, that it remembers, and whose handler was not cut off.
fn can_be_settled(History { schedule, server, .. }: &History) -> bool {
    schedule.is_keyed() && !schedule.forgets() && !server.was_cut_off
}

/// It holds for the user's last act, and for any send with time left to outlast the trouble.
fn settles_once_healed(history: &History, act: &Act, ending: &Ending) -> bool {
    let acts = &history.schedule.acts;
    let is_last = act.at >= Instant::ZERO + QUIET_AFTER;
    let is_patient = !act.is_check() && act.aborts_after.is_none() && act.deadline > 4 * HEALS_AFTER;
    let knows_start = |other: &Act| other.knows_start || !other.resumes && !other.is_check();
    let is_dated = acts.iter().filter(|other| other.shares_page_with(act)).all(knows_start);
    // One that meets a running call with another body ends at once, with what is known so far.
    let has_yielded = !is_last && ending.reason == Some(Reason::KeyConflict);
    // One that has used up its attempts leaves the job to a call that shares it.
    let is_shared = acts.iter().filter(|other| other.shares_page_with(act) && !other.is_check()).count() > 1;
    let has_left = !is_last && is_shared && ending.state == State::Pending;
    !(can_be_settled(history) && (is_last || is_patient) && is_dated)
        || has_yielded
        || has_left
        || matches!(ending.state, State::Succeeded | State::Failed)
}

/// A send on a sound network is applied, unless another has been.
fn gets_through_once_healed(history: &History) -> bool {
    let (last, ending) = history.ended().last().unwrap();
    !can_be_settled(history)
        || last.is_check()
        || history.schedule.dropped_tokens != Luck::Never
        || !history.server.applied.is_empty()
        || ending.state == State::Unknown
}
