//! While a browser says that it is offline, a write would only end in doubt, and a `generate` as possibly billed. But the
//! flag can be stuck, and a server on the same machine needs no network. So a harmless request decides.

use crate::policy::base::probe::{PROBE_EVERY, PROBE_TIME};
use crate::policy::base::{Effect, Reason, StatusPhase};
use crate::policy::call::WaitCause;
use crate::policy::job::{Action, RequestEvent, Step, Task, permits, report};
use crate::policy::limits::Target;

/// The job keeps its place while it asks. If the answer is no, it has given that up and waited.
pub async fn is_connected(task: &mut Task, target: Target) -> Step<bool> {
    let is_suspect =
        task.shared.says_offline && task.shared.host.is_browser() && task.plan.destination.url.is_http();
    if !is_suspect || task.plan.effect == Effect::Read {
        return Ok(true);
    }
    let (id, until) = (task.shared.next_attempt_id(), task.now.steady + PROBE_TIME);
    task.act(Action::Probe(id, task.origin_name(target).into()));
    if task.report.phase() != Some(StatusPhase::Offline) {
        report::publish(task, StatusPhase::Waiting, None);
    }
    if let Some(RequestEvent::Reached) = task.event_of(id, until).await? {
        return Ok(true);
    }
    permits::give_back(task);
    permits::release_slot(task);
    task.progress.cause.reason.get_or_insert(Reason::Network);
    report::publish(task, StatusPhase::Offline, None);
    let until = task.now.steady + PROBE_EVERY;
    task.sleep(WaitCause::Offline, until).await?;
    Ok(false)
}
