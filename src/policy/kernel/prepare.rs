//! Before a job can claim its id, it must know who is calling and what they ask for.

use crate::policy::base::{Cause, Effect, Instant, Reason, StoppedBy};
use crate::policy::call::{BodyDigest, IdSource, Login, Mode, Round, RunRequest};
use crate::policy::features;
use crate::policy::http::Headers;
use crate::policy::http::multipart::boundary;
use crate::policy::job::protocol::{Identify, KeyToScope, Preparation, Prepared};
use crate::policy::job::{Action, End, Event, Job, Reporter, Step, Task, Upload, Wanted};
use crate::policy::job::{claims, login, observers};
use crate::policy::limits::lane_key::{LaneSeed, Traffic};
use std::time::Duration;

/// How long a call that is already over may take to find out what an earlier call with its id did.
const GRACE: Duration = Duration::from_millis(100);
const UNREADABLE_BODY: &str = "option \"body\" could not be read, or \"scope\" has no crypto.subtle here";

pub async fn prepare(task: &mut Task) -> Step<()> {
    observers::start(task);
    if let Some(end) = task.inbox.interruption.filter(|end| *end == End::Fault || !may_repeat_a_write(task)) {
        return Err(end);
    }
    // What becomes of a request to stop a run is not what becomes of the run.
    if task.plan.run_request == Some(RunRequest::Stop) {
        task.report.reporter = Reporter::Separate;
    }
    let (by_headers, owner, mut grace_ends_at) =
        (is_known_by_headers(task), login::asks_owner(task), Instant::NEVER);
    let mut login = Login::default();
    if by_headers || owner {
        let headers_for = by_headers.then(|| task.plan.destination.url.href().into());
        task.act(Action::Identify(Identify { headers_for, owner }));
        let Event::Identified(Some(given)) = wait(task, Wanted::Login, &mut grace_ends_at).await? else {
            task.progress.cause = Cause::of(Reason::Auth);
            let why = if task.plan.round.is_some() { StoppedBy::Abort } else { StoppedBy::NotRetryable };
            return Err(end_unidentified(task, why));
        };
        login = given;
    }
    note_owner(task, login.owner);
    if task.plan.mode == Mode::Check {
        identify(task, &login.headers, BodyDigest::default());
    } else if needs_body(task) {
        task.act(Action::Prepare(preparation(task)));
        let Event::Prepared(Some(prepared)) = wait(task, Wanted::Preparation, &mut grace_ends_at).await?
        else {
            doubt_if_id_is_known(task);
            return Err(task.refuse(UNREADABLE_BODY));
        };
        note_body(task, &login.headers, prepared);
    }
    task.caller.fresh_headers = by_headers.then_some(login.headers);
    #[cfg(feature = "sdk")]
    features::sdk::hold_back_own_retry(task);
    Ok(())
}

/// The job's generated id may come back as a `jobId`, with the same body.
pub fn note_uploaded(job: &mut Job, digest: Option<&str>) {
    job.upload = if digest.is_some() { Upload::Replayable } else { Upload::Spent };
    if let Some(text) = digest.filter(|_| job.caller.identity.is_some()) {
        identify(job, &Headers::default(), BodyDigest { text, instance: 0 });
        if let Some(identity) = job.caller.identity.filter(|_| claims::is_holder(job)) {
            claims::claim_mut(job).into_iter().for_each(|claim| claim.identity = identity);
        }
    }
}

/// For a job that ends before it has found out what the client remembers. A stored job's next round finds out itself.
pub fn doubt_if_id_is_known(job: &mut Job) {
    if may_repeat_a_write(job) && job.plan.round.is_none() {
        job.cast_doubt(None);
        job.report.reporter = Reporter::Separate;
    }
}

/// An interrupted job goes on for a moment if its id may have gone through, as `cancelled` would then be false.
async fn wait(task: &mut Task, wanted: Wanted, grace_ends_at: &mut Instant) -> Step<Event> {
    loop {
        match task.wait(wanted, *grace_ends_at).await {
            Ok(Some(Event::BodyTaken(bytes))) => {
                let now = task.now.steady;
                task.deadline.note_body_taken(bytes, Instant::LONG_AGO, now);
            }
            Ok(Some(event)) => return Ok(event),
            Ok(None) => return Err(end_unidentified(task, StoppedBy::Deadline)),
            Err(End::Stopped(_)) if may_repeat_a_write(task) => {
                task.inbox.interruption = None;
                task.deadline.extend_to(Instant::NEVER);
                *grace_ends_at = (task.now.steady + GRACE).min(*grace_ends_at);
            }
            Err(end) => return Err(end),
        }
    }
}

fn end_unidentified(job: &mut Job, why: StoppedBy) -> End {
    doubt_if_id_is_known(job);
    End::Stopped(job.interrupted.unwrap_or(why))
}

fn note_owner(job: &mut Job, owner: Option<String>) {
    let plan = &job.plan;
    let owner = plan.round.as_ref().map_or(owner, |round| round.owner.clone());
    let traffic = Traffic {
        method: &plan.method,
        url: &plan.destination.url,
        headers: &plan.headers,
        scope: plan.options.scope.as_deref(),
        owner: owner.as_deref().filter(|_| job.shared.login.has_owner()),
    };
    job.caller.lane = LaneSeed::of(traffic, &job.shared.login.rule);
    job.caller.owner = owner;
}

fn note_body(job: &mut Job, login: &Headers, prepared: Prepared) {
    #[cfg(feature = "meter")]
    features::meter::note_body(job, &prepared);
    let Prepared { digest, scoped_key, replayable, flows, model, size, instance, .. } = prepared;
    job.deadline.allow_for_body(size as u64);
    job.upload = match replayable {
        _ if flows => Upload::Flowing,
        true => Upload::Replayable,
        false => Upload::Once,
    };
    if let Some(key) = scoped_key {
        job.plan.key = key;
    }
    if let Some(model) = model {
        job.caller.lane = job.caller.lane.with_model(&model);
        job.caller.model = Some(model);
    }
    if needs_identity(job) {
        identify(job, login, BodyDigest { text: &digest, instance });
    }
}

fn identify(job: &mut Job, headers: &Headers, digest: BodyDigest) {
    let login = Login { owner: job.caller.owner.clone(), headers: headers.clone(), ..Login::default() };
    job.caller.identity = Some(job.shared.identify(&job.plan, &login, digest));
}

fn preparation(job: &Job) -> Preparation {
    let plan = &job.plan;
    let url = || plan.destination.relative.as_deref().unwrap_or(plan.destination.url.href()).into();
    // A run has one key for all three methods.
    let method = if plan.run_request.is_some() { "POST" } else { &plan.method };
    let key_to_scope = || KeyToScope { key: plan.key.clone(), method: method.into(), url: url() };
    Preparation {
        limit: plan.options.max_replay_bytes as f64,
        // An id that the caller gave may have been used before, and only the body tells for what.
        reads_ahead: job.shared.host.is_browser()
            || endpoints_change_body(job)
            || plan.id_source != IdSource::Generated && needs_identity(job),
        needs_model: endpoints_change_body(job),
        wants_tokens: plan.effect == Effect::Generate || !job.shared.protection.per_minute.is_empty(),
        wants_digest: needs_identity(job),
        boundary: boundary(plan.headers.text("content-type")).map(String::from),
        key_to_scope: plan.options.scope.is_some().then(key_to_scope),
    }
}

fn needs_body(job: &Job) -> bool {
    needs_identity(job)
        || job.plan.options.scope.is_some()
        || !matches!(&*job.plan.method, "GET" | "HEAD")
        || endpoints_change_body(job)
}

/// The id of any write, and of any job that is polled, may come back as a `jobId`.
fn needs_identity(job: &Job) -> bool {
    job.plan.effect.changes_state() || job.plan.id_source == IdSource::Chosen || job.plan.poll().is_some()
}

/// On a server with no `owner`, a stored job's own `headers` are all that tell its caller.
fn is_known_by_headers(job: &Job) -> bool {
    job.plan.round.as_ref().is_some_and(Round::has_own_headers)
        && !job.shared.host.is_browser()
        && !job.shared.login.has_owner()
}

fn endpoints_change_body(job: &Job) -> bool {
    job.plan.destination.relative.is_some() && job.endpoints().change_bodies()
}

fn may_repeat_a_write(job: &Job) -> bool {
    job.plan.id_source == IdSource::Chosen
        && job.plan.effect.changes_state()
        && job.shared.memory.is_a_write(&job.plan.job_id)
}
