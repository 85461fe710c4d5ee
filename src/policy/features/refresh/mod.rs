//! After a 401: newer headers if there are any, else one refresh for all of the owner's calls, and the request once more.

mod renewal;
mod sessions;

use crate::policy::base::{Reason, StatusPhase, StoppedBy, Verdict};
use crate::policy::call::WaitCause;
use crate::policy::http::Url;
use crate::policy::job::protocol::{Action, Purpose, Refresh, RefreshResult};
use crate::policy::job::task::{BoxedStep, POLL, Task};
use crate::policy::job::{AttemptEnd, Credentials, End, Job, Shared, Step, Unauthorized, stop};
use crate::policy::job::{login, permits, report};
use crate::policy::limits::JobKey;
use renewal::{Refreshes, Remedy, Renewal};
use sessions::{Sessions, lock_for};

/// The request of an attempt that met a 401, if new credentials may mend that.
pub fn mendable(job: &mut Job, AttemptEnd { attempt, found, .. }: &AttemptEnd) -> Option<Unauthorized> {
    let Credentials::Renewable(signature) = attempt.credentials else { return None };
    let is_401 = found.verdict == Verdict::Refused
        && found.cause.http_status == Some(401)
        && found.cause.reason == Some(Reason::Auth);
    (is_401 && renewal(job).is_possible()).then(|| {
        let url = job.composer(attempt.target).attempt_url();
        let url = url.as_ref().map_or(&*attempt.url, Url::href).into();
        Unauthorized { purpose: Purpose::Send, url, signature }
    })
}

/// Ends when the request may go once more.
pub fn renew(task: &mut Task, refused: Unauthorized) -> BoxedStep<'_, ()> {
    Box::pin(async move {
        permits::release_slot(task);
        let renewed = mend(task, &refused).await;
        // Nobody has refused the login, so to sign in again would not help.
        if let Err(End::Stopped(StoppedBy::Deadline | StoppedBy::Attempts)) = renewed {
            if renewal(task).failures == 0 {
                task.progress.cause.reason = Some(Reason::Timeout);
            }
            task.progress.evidence.note_working(false);
        }
        renewed
    })
}

/// An [`Action::Refresh`] has ended. Gives the jobs that were waiting.
pub fn finish(shared: &mut Shared, ticket: u32, result: RefreshResult) -> Vec<JobKey> {
    let refreshes = Refreshes { ended_at: shared.next_serial(), last: Some(result), is_proved: false };
    shared.extension::<Sessions>().finish(ticket, refreshes)
}

/// The credentials have worked, so a later 401 is a new expiry.
pub fn note_accepted(job: &mut Job) {
    if let Some(signature) = job.caller.accepted.take() {
        job.extensions.get_mut::<Renewal>().into_iter().for_each(Renewal::note_accepted);
        if job.shared.extensions.contains::<Sessions>() {
            let (sessions, owner) = sessions(job);
            sessions.note_accepted(owner, signature.asked_at);
        }
    }
}

pub fn leave(job: &mut Job) {
    if job.extensions.contains::<Renewal>() {
        let (key, now, is_workers) = (job.key, job.now.steady, job.shared.host.is_workers());
        let (sessions, owner) = sessions(job);
        sessions.stop_waiting(owner, key);
        if is_workers {
            sessions.note_ended(owner, key, now);
        }
    }
}

pub fn note_vanished(job: &mut Job) {
    if job.waiting.pause.is_some_and(|pause| pause.cause == WaitCause::Refresh) {
        let key = job.key;
        let (sessions, owner) = sessions(job);
        sessions.note_vanished(owner, key);
    }
    leave(job);
}

async fn mend(task: &mut Task, Unauthorized { purpose, url, signature }: &Unauthorized) -> Step<()> {
    while renewal(task).is_possible() {
        let asks_headers = login::asks_headers(task);
        let login = login::ask_login(task, asks_headers.then_some(url)).await?;
        if login.as_ref().is_some_and(|login| login::is_another_owner(task, login)) {
            break;
        }
        // A `headers` that throws has nothing new. A refresh may mend it.
        let headers = asks_headers
            .then(|| login.map_or(signature.headers, |login| task.shared.identifier().hash(&login.headers)));
        let refreshes = refreshes(task);
        match renewal(task).remedy(*signature, headers, refreshes) {
            Remedy::Resend => return Ok(()),
            Remedy::Refresh if login::has_refresh(task) => {}
            Remedy::RefreshLater(reason) => back_off(task, reason)?,
            Remedy::Refresh | Remedy::GiveUp => break,
        }
        await_refresh(task, refreshes.ended_at).await?;
    }
    Err(login::end_unauthorized(task, *purpose, Credentials::Foreign))
}

fn back_off(job: &mut Job, reason: Reason) -> Step<()> {
    job.progress.cause.reason = Some(reason);
    let Renewal { delays, failures, .. } = job.extensions.entry().or_default();
    let (at, failures) = (job.now.steady + delays.next(&job.plan.options.backoff, &mut job.rng), *failures);
    let (sessions, owner) = sessions(job);
    let at = sessions.back_off(owner, at);
    if failures >= job.plan.options.max_attempts {
        return stop(StoppedBy::Attempts);
    } else if at >= job.deadline.at() {
        return stop(StoppedBy::Deadline);
    }
    report::publish(job, StatusPhase::Backoff, Some(at));
    Ok(())
}

/// Starts one if none is running. The last ended at `seen`.
async fn await_refresh(task: &mut Task, seen: u64) -> Step<()> {
    while refreshes(task).ended_at == seen {
        let (key, now) = (task.key, task.now.steady);
        let (sessions, owner) = sessions(task);
        let wait = sessions.wait(owner, key, now);
        if let Some(ticket) = wait.start {
            let lock =
                task.shared.host.is_browser().then(|| lock_for(task.caller.owner.as_deref().unwrap_or("")));
            task.act(Action::Refresh(Refresh { ticket, lock }));
        }
        let until = if task.shared.host.is_workers() { now + POLL } else { wait.until };
        task.wait_for_turn(WaitCause::Refresh, until).await?;
    }
    Ok(())
}

fn renewal(job: &mut Job) -> &mut Renewal {
    note_accepted(job);
    let requests = job.caller.requests;
    let renewal = job.extension::<Renewal>();
    renewal.note_requests(requests);
    renewal
}

fn refreshes(job: &mut Job) -> Refreshes {
    let has_refresh = login::has_refresh(job);
    let (sessions, owner) = sessions(job);
    if has_refresh { sessions.refreshes(owner) } else { Refreshes::default() }
}

/// With the key of the job's own.
fn sessions(job: &mut Job) -> (&mut Sessions, u64) {
    let owner = job.shared.identifier().hash(&job.caller.owner);
    (job.shared.extension(), owner)
}
