//! Reads as much of a plain body as a verdict needs, and has the driver parse it.

use super::protocol::{Action, Event, Inspection, RequestEvent};
use super::{Answer, Attempt, Job, Step, Task, WINDOW_BYTES, Wanted};
use super::{report, timeouts};
use crate::policy::base::{Effect, Instant, Reason, Value};
use crate::policy::http::body::{Shape, Watch};
use std::time::Duration;

/// The longest wait for enough of a body to classify it.
const PEEK_TIME: Duration = Duration::from_secs(1);

/// How much of a body a verdict needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Enough to classify it.
    Peek,
    Whole,
    /// Its first bytes, however long they take.
    Start,
}

pub struct Reading {
    pub answer: Answer,
    pub goal: Goal,
    /// Why the body stops short of the goal.
    pub fault: Option<Reason>,
    /// It was cut, or stalled, after some of it had come.
    pub broke_midway: bool,
}

impl Reading {
    pub fn new(answer: Answer, goal: Goal) -> Reading {
        Reading { answer, goal, fault: None, broke_midway: false }
    }

    /// No more of the body will be read.
    pub fn break_off(&mut self, fault: Reason) -> Option<Action> {
        self.answer.abandon().inspect(|_| self.fault = Some(fault))
    }

    fn note(&mut self, update: &RequestEvent) {
        let was_open = self.answer.is_open();
        self.answer.note(update);
        if was_open && !self.answer.is_open() && !self.answer.has_ended() {
            (self.fault, self.broke_midway) = (Some(Reason::Incomplete), self.answer.held() > 0);
        }
    }
}

/// What the driver made of a body.
#[derive(Default)]
pub struct Inspected {
    /// The body as JSON, or else as text.
    pub json: Value,
    /// What `classify` and the `poll` option's function gave. `None` if the driver was not asked, or took too long.
    pub ruling: Option<Value>,
}

/// `attempt` is `None` for the answer to a request that only asks.
pub async fn read(task: &mut Task, reading: &mut Reading, attempt: Option<&Attempt>) -> Step<()> {
    let ends_at = |job: &Job, goal| match (goal, attempt) {
        (Goal::Peek, _) => job.now.steady + PEEK_TIME,
        (_, Some(attempt)) => attempt.times_out_at,
        (_, None) => timeouts::inquiry_ends_at(job),
    };
    let mut until = ends_at(task, reading.goal);
    while reading.answer.is_open() {
        task.act(reading.answer.read());
        let has_content = attempt.is_none() || task.branches.current.has_content;
        let is_arriving = reading.goal != Goal::Peek && (has_content || task.plan.effect != Effect::Generate);
        let succeeding = attempt.filter(|_| reading.answer.head.is_ok());
        let limit = until.min(succeeding.map_or(Instant::NEVER, |it| timeouts::content_due_at(task, it)));
        let stalls_at = timeouts::stalls_at(task, &reading.answer);
        let wanted = Wanted::Body { request: reading.answer.id, is_arriving };
        let Some(Event::Request(_, update)) = task.wait(wanted, limit.min(stalls_at)).await? else {
            if reading.goal != Goal::Peek {
                task.act(reading.break_off(Reason::Timeout));
                reading.broke_midway =
                    task.now.steady < until && task.now.steady >= stalls_at && reading.answer.held() > 0;
            }
            break;
        };
        if let Some(attempt) = attempt {
            report::progress(task, &reading.answer, &update);
            reading.note(&update);
            note_plain_content(task, attempt, &reading.answer);
        } else {
            reading.note(&update);
        }
        let (answer, goal) = (&reading.answer, reading.goal);
        if has_seen_enough(task, reading) || goal != Goal::Whole && answer.held() >= WINDOW_BYTES {
            break;
        } else if goal == Goal::Start && !answer.watch.as_deref().is_some_and(Watch::wants_bytes) {
            // Only `classify` still wants more, and it has no claim on the whole attempt's time.
            reading.goal = Goal::Peek;
            until = ends_at(task, Goal::Peek);
        } else if goal == Goal::Whole && answer.held() > task.plan.options.max_body_bytes {
            task.act(reading.break_off(Reason::TooLarge));
        } else if goal == Goal::Whole {
            until = ends_at(task, goal);
        }
    }
    Ok(())
}

/// It waits until `until`, and in any case for a moment.
pub async fn inspect(
    task: &mut Task,
    reading: &mut Reading,
    inspection: Inspection,
    until: Instant,
) -> Step<Inspected> {
    if !inspection.json && !inspection.classify {
        return Ok(Inspected::default());
    } else if let Some(end) = task.inbox.interruption {
        return Err(end);
    }
    let until = until.max(task.now.steady + PEEK_TIME);
    task.act(Action::Inspect(inspection));
    while let Some(update) = task.event_of(reading.answer.id, until).await? {
        match update {
            RequestEvent::Inspected { json, classification } => {
                return Ok(Inspected { json, ruling: Some(classification) });
            }
            update => reading.note(&update),
        }
    }
    Ok(Inspected::default())
}

/// Whether what is held may be an error's JSON.
pub fn may_explain(answer: &Answer) -> bool {
    (1..=WINDOW_BYTES).contains(&answer.held())
}

/// Pings, blanks and a stream's opening events are no content.
pub fn note_content(job: &mut Job, attempt: &Attempt) {
    let (branch, took) = (&mut job.branches.current, job.now.steady.since(attempt.sent_at));
    let is_new = !std::mem::replace(&mut branch.has_content, true) && branch.owned == Some(attempt.id);
    if let Some(endpoint) = job.shared.protection.endpoints.of_mut(attempt.target).filter(|_| is_new) {
        endpoint.content_times.add(took);
    }
}

/// A short body may yet turn out to be an error, so it has not won a race until it is judged.
fn note_plain_content(job: &mut Job, attempt: &Attempt, answer: &Answer) {
    let is_content = !matches!(answer.shape(), Some(Shape::Blank | Shape::Unclear | Shape::Stream(_)));
    if answer.head.is_ok() && answer.held() > 0 && is_content {
        note_content(job, attempt);
        if answer.held() > WINDOW_BYTES {
            job.branches.win();
        }
    }
}

/// Whether the first bytes have said all that they were read for.
fn has_seen_enough(job: &Job, Reading { answer, goal, .. }: &Reading) -> bool {
    match answer.shape() {
        None | Some(Shape::Blank | Shape::Unclear) => false,
        Some(Shape::Stream(_)) => true,
        _ => *goal != Goal::Whole && !answer.head.has_type("json") && !job.plan.options.has_classify,
    }
}
