//! An event stream may be tried again until an event has gone to the caller, and never after.

use super::wholeness;
use crate::policy::base::{Reason, StatusPhase, Verdict};
use crate::policy::call::Mode;
#[cfg(feature = "resume")]
use crate::policy::features::resume;
use crate::policy::http::Framing;
use crate::policy::http::dialect::Finish;
use crate::policy::http::stream::Stop;
use crate::policy::job::answer::Form;
use crate::policy::job::feed::{Break, Feed};
use crate::policy::job::report;
use crate::policy::job::{Answer, Attempt, AttemptEnd, End, Heard, Job, RequestEvent, Stage, Step, Task};
use std::time::Duration;

/// The driver says at once whether the caller's `isLastEvent` held.
const RULING_TIME: Duration = Duration::from_millis(1);

pub async fn read(
    task: &mut Task,
    attempt: Attempt,
    answer: Answer,
    framing: Framing,
) -> Step<Box<AttemptEnd>> {
    let mut feed = Feed::new(task, attempt, answer, framing);
    task.branches.current.advance(Stage::Streaming);
    if task.plan.mode != Mode::Send {
        report::publish(task, StatusPhase::Streaming, None);
        task.deliver(feed.answer.response());
    }
    let fault = match read_to_break(task, &mut feed, framing).await? {
        Break::Over(fault) => fault,
        Break::Lost(fault) => feed.cut(task, fault),
        Break::Closed => {
            feed.close_events(task);
            if task.plan.options.has_end_rule && !feed.events.has_ended() {
                await_ruling(task, &mut feed).await?;
            }
            Reason::Incomplete
        }
    };
    Ok(judge(task, feed, fault))
}

async fn read_to_break(task: &mut Task, feed: &mut Feed, framing: Framing) -> Step<Break> {
    if task.take_parents_abort() {
        return Ok(Break::Lost(Reason::Timeout));
    }
    #[cfg(feature = "resume")]
    if task.plan.options.resumable && framing == Framing::Events {
        return resume::stream::read(task, feed).await;
    }
    loop {
        if let Err(end) = feed.next(task).await?.and_then(|chunk| feed.accept(task, chunk)) {
            return Ok(end);
        }
    }
}

async fn await_ruling(task: &mut Task, feed: &mut Feed) -> Step<()> {
    let until = task.now.steady + RULING_TIME;
    match task.event_of(feed.answer.id, until).await {
        Ok(Some(RequestEvent::LastEvent)) => feed.events.note_last_event(),
        Ok(_) | Err(End::Stopped(_)) => {}
        Err(end) => return Err(end),
    }
    Ok(())
}

/// `fault` is what to call the stream if it is not whole and gave no cause itself.
fn judge(job: &mut Job, mut feed: Feed, fault: Reason) -> Box<AttemptEnd> {
    let stop = feed.close_events(job);
    let Feed { attempt, mut answer, events, .. } = feed;
    let finish = events.finish(stop);
    let has_stalled = job.has_given_content()
        && (events.has_content() || !job.plan.times_content())
        && fault == Reason::Timeout;
    let fault = match stop {
        Stop::EndOfFile if events.is_plain() && job.plan.mode == Mode::Stream => Reason::NotEventStream,
        _ if has_stalled => Reason::Incomplete,
        _ => fault,
    };
    let (mut found, mut heard) =
        wholeness::judge_finish(job, attempt.target, &answer.head, finish.as_ref(), fault);
    if let Some(event) = finish.as_ref().and_then(Finish::error).filter(|_| !events.is_plain()) {
        found.weigh_error_event(&answer.head, event, job.shared.host.parse_json);
    }
    if found.is_failure() && job.has_given_content() {
        found.verdict = Verdict::Doubtful;
        if events.has_content() {
            heard = Heard::Part;
        }
    }
    // Another attempt would start a second run beside the one that has been lost.
    found.retryable &= finish.is_some() || !answer.is_resumable;
    if finish.is_some_and(|finish| !finish.is_failure()) {
        answer.form = Form::WholeEvents;
    } else {
        job.act(answer.abandon());
    }
    AttemptEnd::new(attempt, found, Some(answer), heard)
}
