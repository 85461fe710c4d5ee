//! Reads as much of an answer as its verdict needs, and judges it.

use super::{conclude, stream, wholeness};
use crate::policy::base::{Effect, Reason, Verdict};
use crate::policy::call::{Mode, PollUrl};
use crate::policy::features;
use crate::policy::http::body::{Shape, Watch};
use crate::policy::http::{Framing, Head};
use crate::policy::job::attempt::{Attempt, AttemptEnd, Heard, Stage};
use crate::policy::job::body::{Goal, Inspected, Reading};
use crate::policy::job::protocol::{Inspection, PollFunction};
use crate::policy::job::{Answer, End, Job, Learned, Step, Task, WINDOW_BYTES};
use crate::policy::job::{body, timeouts};

pub async fn judge(task: &mut Task, mut attempt: Attempt, answer: Answer) -> Step<Learned> {
    timeouts::lift_default(task, &mut attempt);
    task.branches.current.track(&attempt, Stage::Answered, Some(answer.head.clone()));
    let framing = framing_of(task, &answer.head);
    let mut reading = Reading::new(answer, Goal::Peek);
    #[cfg(feature = "resume")]
    features::resume::download::mark(task, &mut reading.answer);
    let inspected = match read(task, &attempt, &mut reading, framing).await {
        Err(End::Stopped(_)) => {
            task.act(reading.break_off(Reason::Timeout));
            Inspected::default()
        }
        inspected => inspected?,
    };

    let Reading { mut answer, goal, fault, .. } = reading;
    let framing = if let Some(Shape::Stream(framing)) = answer.shape() { Some(framing) } else { framing };
    let (mut found, heard) = wholeness::judge_plain(task, attempt.target, &answer, &inspected.json);
    match &inspected.ruling {
        Some(ruling) => found.overrule(ruling),
        // The caller has said that this server's successes need checking.
        None if task.plan.options.has_classify && !found.is_failure() => {
            found.fail(Verdict::Doubtful, Reason::Timeout, true)
        }
        None => {}
    }
    if found.verdict == Verdict::Succeeded {
        if let (Some(framing), None) = (framing, fault) {
            task.progress.cause = found.cause;
            let end = Box::pin(stream::read(task, attempt, answer, framing)).await?;
            return Ok(conclude::conclude(task, end));
        } else if let Some(fault) =
            fault.or((task.wants_events() && framing.is_none()).then_some(Reason::NotEventStream))
        {
            wholeness::spoil(task, &mut found, fault);
        }
    }
    let ruling = inspected.ruling.unwrap_or_default();
    // The rest of a body cannot overturn what the caller has ruled.
    answer.watch.take_if(|_| ruling.is_true("applied"));
    let is_read = answer.is_whole() || goal == Goal::Peek && answer.held() >= WINDOW_BYTES;
    let mut end = AttemptEnd::new(attempt, found, Some(answer), if is_read { heard } else { Heard::Part });
    end.json = inspected.json;
    #[cfg(feature = "poll")]
    features::poll::find_job(task, &mut end, &ruling);
    Ok(conclude::conclude(task, end))
}

async fn read(
    task: &mut Task,
    attempt: &Attempt,
    reading: &mut Reading,
    framing: Option<Framing>,
) -> Step<Inspected> {
    if let Some(goal) = goal_for(task, &mut reading.answer).filter(|_| framing.is_none()) {
        reading.goal = goal;
        loop {
            body::read(task, reading, Some(attempt)).await?;
            #[cfg(feature = "resume")]
            if reading.broke_midway
                && Box::pin(features::resume::download::rejoin_reading(task, reading)).await?
            {
                continue;
            }
            break;
        }
    }
    let (plan, answer) = (&task.plan, &reading.answer);
    let is_json = answer.has_ended() && answer.shape() == Some(Shape::Json);
    let may_explain = answer.head.status >= 400 || plan.effect == Effect::Generate && is_json;
    let poll = plan.poll().filter(|_| answer.has_ended());
    let inspection = Inspection {
        request: answer.id,
        json: poll.is_some() || may_explain && body::may_explain(answer),
        classify: plan.options.has_classify,
        poll: poll.filter(|it| it.url == PollUrl::Function && answer.head.is_ok()).map(|_| PollFunction::Url),
    };
    body::inspect(task, reading, inspection, attempt.times_out_at).await
}

/// That of a success that will be judged event by event.
fn framing_of(job: &Job, head: &Head) -> Option<Framing> {
    // To a read, a file of rows is a download like any other.
    let is_download = job.plan.effect == Effect::Read && !job.wants_events();
    let may_be_a_stream = head.is_ok() && head.has_body && head.status != 202;
    Framing::of(head).filter(|framing| may_be_a_stream && !(is_download && *framing == Framing::Lines))
}

/// How much of a plain body to read, if any. It sets what the body is to be watched for.
fn goal_for(job: &Job, answer: &mut Answer) -> Option<Goal> {
    let (plan, head) = (&job.plan, &*answer.head);
    let interest = wholeness::interest_in(job, head).filter(|_| framing_of(job, head).is_none());
    answer.watch = interest.map(|interest| Box::new(Watch::new(interest, job.shared.host.parse_json)));
    let may_hide_error = plan.effect == Effect::Generate && head.has_type("json");
    if head.is_ok()
        && (plan.mode == Mode::Send || job.wants_events() || plan.mode == Mode::Sdk && may_hide_error)
    {
        Some(Goal::Whole)
    } else if head.is_ok() && (wholeness::may_be_a_portals(job, head) || plan.times_content()) {
        Some(Goal::Start)
    } else {
        (head.status >= 400 || may_hide_error || plan.options.has_classify || interest.is_some())
            .then_some(Goal::Peek)
    }
}
