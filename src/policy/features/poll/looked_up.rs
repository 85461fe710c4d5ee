//! A look-up has found the request applied. For a job that is polled, that may mean only that it was accepted.

use super::acceptance::Acceptance;
use super::joining::{acceptance_in, begin};
use super::report::Stand;
use super::{Operation, PollFault, fail};
use crate::policy::call::{Location, Lookup, PollUrl, Subject};
use crate::policy::job::body::{Goal, Inspected, Reading};
use crate::policy::job::protocol::PollFunction;
use crate::policy::job::{Answer, End, Inspection, Job, Step, Success, Task, body, route, timeouts};

/// Gives the job's success, or else leaves it with an operation to poll.
pub async fn find_job(task: &mut Task, answer: Option<Answer>) -> Step<Option<Success>> {
    let (target, now, was_followed) =
        (route::target_now(task), task.now.steady, task.progress.evidence.is_accepted());
    task.progress.evidence.note_accepted(now, Some(target));
    task.progress.evidence.note_working(true);
    if let Some(operation) = at_template(task) {
        task.act(answer.and_then(|mut answer| answer.abandon()));
        begin(task, operation, target);
        return Ok(None);
    }
    task.progress.cause = answer.as_ref().map(|answer| answer.head.cause()).unwrap_or_default();
    let Some(answer) = answer else {
        // A function that has gone from `processing` to `applied` has seen the job to its end.
        return if was_followed { Ok(Some(Success::Found)) } else { leave_pending(task) };
    };

    // Its answer stands for the one that was lost.
    let mut reading = Reading::new(answer, Goal::Whole);
    let Inspected { json, ruling } = read(task, &mut reading).await?;
    let (answer, ruling) = (reading.answer, ruling.unwrap_or_default());
    task.last_answer = Some(answer.clone());
    match acceptance_in(task, target, &answer.head, &json, &ruling, !answer.has_ended()) {
        Some(Acceptance::Accepted(Some(operation))) => {
            task.abandon_last_answer();
            begin(task, *operation, target);
            Ok(None)
        }
        Some(Acceptance::Result) => Ok(Some(Success::Found)),
        Some(Acceptance::Ended(report)) => {
            let cause = report.cause(&answer.head, &json, task.context(target));
            if !matches!(report.stand, Stand::Done | Stand::Limited) {
                return fail(task, cause, answer);
            }
            task.progress.cause = cause;
            Ok(Some(Success::Found))
        }
        Some(Acceptance::Accepted(None) | Acceptance::Unread) | None => leave_pending(task),
    }
}

/// The caller's template for polls, or else the look-up's own, which may lead on to the job.
fn at_template(job: &Job) -> Option<Operation> {
    let options = job.plan.poll()?;
    let (template, is_at_lookup) = match (&options.url, &job.plan.options.lookup) {
        (PollUrl::Template(template), _) => (template, false),
        (PollUrl::ByConvention, Some(Lookup::Template(template))) if !options.has_read => (template, true),
        _ => return None,
    };
    let url = job.composer(route::target_now(job)).lookup_url(template, "").ok()?;
    Some(Operation { is_at_lookup, ..Operation::at(Location::at(&url), Subject::Either, job.now.steady) })
}

async fn read(task: &mut Task, reading: &mut Reading) -> Step<Inspected> {
    body::read(task, reading, None).await?;
    let (request, json) = (reading.answer.id, reading.answer.has_ended());
    let poll = task.plan.poll().filter(|it| it.url == PollUrl::Function).map(|_| PollFunction::Url);
    let until = timeouts::inquiry_ends_at(task);
    body::inspect(task, reading, Inspection { request, json, classify: false, poll }, until).await
}

fn leave_pending<T>(job: &mut Job) -> Step<T> {
    job.progress.cause.provider_code = Some(PollFault::PollLocationMissing.word().into());
    Err(End::Accepted)
}
