//! A download goes on with a `Range`.

use super::range::{Download, Rest};
use super::{Broken, may_reconnect, reconnect};
use crate::policy::base::{Effect, StatusPhase};
use crate::policy::call::Sequel;
use crate::policy::job::body::{Goal, Reading};
use crate::policy::job::protocol::Continuation;
use crate::policy::job::{Action, Answer, Job, RequestEvent, Step, Task, report};
use std::time::Duration;

/// Notes whether the rest of an answer could be asked for.
pub fn mark(job: &Job, answer: &mut Answer) {
    answer.is_resumable = job.plan.effect == Effect::Read
        && job.plan.method == "GET"
        && Download::of(&answer.head, job.calendar()).is_some();
}

/// For a body that is held until it is whole. Says whether it can be read on.
pub async fn rejoin_reading(task: &mut Task, reading: &mut Reading) -> Step<bool> {
    let is_rejoined = reading.goal == Goal::Whole && rejoin(task, &mut reading.answer).await?;
    if is_rejoined {
        (reading.fault, reading.broke_midway) = (None, false);
        report::publish(task, StatusPhase::Sending, None);
    }
    Ok(is_rejoined)
}

/// Says whether the answer can be read on.
pub async fn rejoin(task: &mut Task, answer: &mut Answer) -> Step<bool> {
    let (head, received) = (answer.head.clone(), answer.received());
    let download = Download::of(&head, task.calendar())
        .filter(|_| answer.is_resumable && answer.is_sound() && may_reconnect(task));
    let url = task.progress.last_target.and_then(|target| task.composer(target).attempt_url().ok());
    let (Some(download), Some(url)) = (download, url) else { return Ok(false) };
    let sequel = Sequel { url: url.clone(), header: Some(("range", download.range_after(received))) };
    let broken =
        Broken { has_advanced: answer.has_advanced(), answer, sequel, shortest_wait: Duration::ZERO };
    let Some(rest) = reconnect(task, broken).await? else { return Ok(false) };
    match download.judge(&url, received, &rest.head) {
        Rest::Follows { length, .. } if rest.head.has_body => {
            let held = Some(answer.held());
            task.act(Action::Continuation(Continuation { request: rest.id, onto: answer.id, held }));
            answer.reopen();
            answer.length = length;
        }
        Rest::Nothing => {
            task.act(Action::Abandon(rest.id));
            answer.reopen();
            answer.note(&RequestEvent::BodyEnded);
        }
        _ => task.act(Action::Abandon(rest.id)),
    }
    Ok(answer.is_open() || answer.has_ended())
}
