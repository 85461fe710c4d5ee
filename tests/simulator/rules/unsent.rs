//! A browser's word that it is offline is neither ignored nor believed.

use crate::scenario::History;
use crate::world::Call;
use resilient_fetch::policy::base::probe::{PROBE_EVERY, PROBE_TIME};
use resilient_fetch::policy::base::vocabulary::{Effect, State, StoppedBy};

pub fn writes_nothing_while_offline(history: &History, call: &Call) -> bool {
    let Some(outage) = history.outage.filter(|_| history.wish(call).effect != Effect::Read) else {
        return true;
    };
    let is_clear = matches!(call.state(), State::Failed | State::Cancelled);
    call.sends().all(|send| send.sent.at >= outage.ends_at) && (call.ended_at >= outage.ends_at || is_clear)
}

pub fn is_sent_once_connected(history: &History, call: &Call) -> bool {
    let Some(outage) = history.outage else { return true };
    let is_overdue = call.ended_at > outage.ends_at.max(call.started_at) + PROBE_TIME + PROBE_EVERY * 2;
    let ran_out = call.outcome.as_ref().unwrap().stopped_by == Some(StoppedBy::Deadline);
    !(is_overdue && ran_out && history.sends().next().is_none())
}
