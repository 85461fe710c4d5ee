//! `stop` does not know which endpoint has the run, so it asks each.

use crate::policy::base::{Instant, Verdict};
use crate::policy::call::RunRequest;
use crate::policy::job::{AttemptEnd, Job};
use crate::policy::limits::Target;

/// What `stop` has heard so far.
#[derive(Default)]
struct Search {
    /// Those that have not said that a run still goes on.
    asked: Vec<usize>,
    /// Those where no run goes on.
    cleared: Vec<usize>,
    has_ended_a_run: bool,
}

/// Makes the verdict of a `stop` that of all the endpoints. Says whether there is another to ask at once.
pub fn has_more_to_stop(job: &mut Job, AttemptEnd { attempt, found, answer, .. }: &mut AttemptEnd) -> bool {
    let is_stop = job.plan.run_request == Some(RunRequest::Stop);
    let Some(endpoint) = attempt.target.endpoint.filter(|_| is_stop) else { return false };
    let (count, is_cleared) = (job.endpoints().0.len(), found.verdict == Verdict::Succeeded);
    let search = job.extension::<Search>();
    search.asked.extend((!found.running).then_some(endpoint));
    search.cleared.extend(is_cleared.then_some(endpoint));
    search.has_ended_a_run |=
        is_cleared && answer.as_ref().is_some_and(|it| it.head.headers.first("x-job-run") == "ended");
    // Once the run has been found, an endpoint that is down is the one that it failed over from.
    let heard = if search.has_ended_a_run { &search.asked } else { &search.cleared };
    if (0..count).all(|index| heard.contains(&index)) {
        (found.verdict, found.cause.reason) = (Verdict::Succeeded, None);
        answer.take_if(|_| !is_cleared);
        return false;
    }
    if is_cleared {
        job.progress.routing.note_failure(Target { key: None, ..attempt.target }, Instant::NEVER);
        job.cast_doubt(None);
    }
    is_cleared
}
