//! `attach` and `stop` do not know which endpoint has the run, so they ask each.

use super::verdict::Ending;
use crate::policy::clock::Instant;
use crate::policy::job::{state::answer::Answer, turn::Turn};
use crate::policy::plan::RunRequest;
use crate::policy::protect::endpoints::Target;
use crate::policy::vocabulary::{Reason, State, Verdict};

/// What `stop` has heard so far.
#[derive(Default)]
pub struct RunSearch {
    /// Those that have not said that a run still goes on.
    asked: Vec<usize>,
    /// Those where no run goes on.
    cleared: Vec<usize>,
    has_ended_a_run: bool,
}

impl Turn<'_> {
    /// Whether this endpoint has only said that the run is not there.
    pub fn is_run_elsewhere(&self, Ending { attempt, found, .. }: &Ending) -> bool {
        self.job.plan.run_request.is_some()
            && attempt.target.endpoint.is_some()
            && found.cause.reason == Some(Reason::NotFound)
    }

    /// A layer's 499 says only that its own caller left, unless it is passing such an answer on.
    pub fn was_stopped_before_it_ran(&self, Ending { answer, .. }: &Ending) -> bool {
        answer.as_ref().is_some_and(|Answer { head, .. }| {
            head.job_state() == Some(State::Cancelled) && (head.is_ok() || self.job.plan.options.resumable)
        })
    }

    /// Makes the verdict of a `stop` that of all the endpoints. Says whether there is another to ask at once.
    pub fn weigh_stop(&mut self, Ending { attempt, found, answer, .. }: &mut Ending) -> bool {
        let Some(endpoint) =
            attempt.target.endpoint.filter(|_| self.job.plan.run_request == Some(RunRequest::Stop))
        else {
            return false;
        };
        let (search, count) = (&mut self.job.run_search, self.shared.protection.endpoints.0.len());
        let is_cleared = found.verdict == Verdict::Succeeded;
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
            self.job.progress.routing.note_failure(Target { key: None, ..attempt.target }, Instant::NEVER);
        }
        is_cleared
    }
}
