//! A double click is one job. One call leads it and makes the requests. The others follow, and each reads the same answer
//! in its own way.

mod flight;
mod follower;
mod leader;

use crate::policy::job::{Job, Shared};
use crate::policy::limits::JobKey;
use flight::{Flights, Notice};
pub use follower::{Handover, share};
pub use leader::{
    broadcast, disband, inherit_later_attempts, leave_job, leave_request, offer, withdraw_offer,
};

/// Says whether other calls have left notices for this one. Leadership counts at once, whatever they lead to.
pub fn begin_turn(job: &mut Job) -> bool {
    let notices =
        job.shared.extensions.get_mut::<Flights>().and_then(|flights| flights.notices.remove(job.key.0));
    let Some(notices) = notices else { return false };
    for notice in notices.iter() {
        if let Notice::Lead { reporter, owned, breaker } = *notice {
            (job.report.reporter, job.branches.current.owned, job.branches.current.breaker) =
                (reporter, owned, breaker);
        }
    }
    job.extensions.get_mut::<follower::Following>().map(|following| following.0.extend(*notices)).is_some()
}

pub fn forget(shared: &mut Shared, job: JobKey) {
    shared.extensions.get_mut::<Flights>().map(|flights| flights.notices.remove(job.0));
}

pub fn is_idle(shared: &Shared) -> bool {
    shared.extensions.get::<Flights>().is_none_or(Flights::is_empty)
}

/// On Workers one call may not touch another's I/O. A stored job's queue must see every request.
fn can_share(job: &Job) -> bool {
    !job.shared.host.is_workers() && job.plan.round.is_none()
}
