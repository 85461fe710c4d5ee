//! A `resumable` event stream goes on over a new connection, from its last whole event.

use super::splice::{Close, Splicer};
use super::{Broken, may_reconnect, reconnect};
use crate::policy::base::{Reason, StatusPhase, StoppedBy};
use crate::policy::call::Mode;
use crate::policy::http::Framing;
use crate::policy::http::stream::Stop;
use crate::policy::job::feed::{Break, Chunk, Feed};
use crate::policy::job::protocol::Continuation;
use crate::policy::job::{Action, Job, RequestEvent, Step, Task, report};

/// Reads a stream over as many connections as it takes.
pub async fn read(task: &mut Task, feed: &mut Feed) -> Step<Break> {
    let mut splicer = Splicer::new(task.shared.host.parse_json, task.plan.options.max_event_bytes as usize);
    loop {
        let spliced = feed.next(task).await?.and_then(|chunk| splice(task, feed, &mut splicer, chunk));
        let Err(end) = spliced else { continue };
        let url = task.composer(feed.attempt.target).attempt_url().ok().filter(|_| may_reconnect(task));
        let (sequel, fault) = match (end, url.and_then(|url| splicer.sequel(url))) {
            (Break::Over(_), _) if !feed.events.has_ended() => {
                return Ok(close(task, feed, &splicer).unwrap_or(end));
            }
            (Break::Lost(fault), Some(sequel)) => (sequel, fault),
            // A clean end of the body may not be the stream's.
            (Break::Closed, Some(sequel))
                if splicer.expects_more(feed.events.finish(Stop::EndOfFile).is_some()) =>
            {
                (sequel, Reason::Incomplete)
            }
            (Break::Closed, _) if splicer.is_short() => {
                feed.answer.lose();
                return Ok(Break::Over(Reason::Incomplete));
            }
            // What lingers after the last event is passed on as it comes, so its start must go too.
            _ => {
                flush(task, feed, &mut splicer);
                return Ok(end);
            }
        };
        feed.answer.lose();
        let (has_advanced, shortest_wait) = (splicer.has_advanced(), splicer.retry.unwrap_or_default());
        let broken = Broken { answer: &mut feed.answer, sequel, has_advanced, shortest_wait };
        let Some(rest) = reconnect(task, broken).await? else {
            return Ok(Break::Over(if task.inbox.interruption.is_some() { Reason::Timeout } else { fault }));
        };
        if rest.head.status != 200 || !rest.head.has_body || Framing::of(&rest.head) != Some(Framing::Events)
        {
            task.act(Action::Abandon(rest.id));
            return Ok(if rest.head.status == 204 { end_at_last_event(feed) } else { Break::Over(fault) });
        }
        task.act(Action::Continuation(Continuation { request: rest.id, onto: feed.answer.id, held: None }));
        feed.reopen(task.now.steady);
        splicer.note_reconnect();
        let phase = if task.plan.mode == Mode::Send { StatusPhase::Sending } else { StatusPhase::Streaming };
        report::publish(task, phase, None);
    }
}

fn splice(job: &mut Job, feed: &mut Feed, splicer: &mut Splicer, chunk: Chunk) -> Result<(), Break> {
    let bytes = splicer.feed(&chunk.bytes);
    feed.answer.is_resumable = splicer.has_begun();
    job.act(Action::ReplaceHeld(feed.answer.id, bytes.clone()));
    feed.accept(job, Chunk { bytes, ..chunk })?;
    match splicer.close {
        Some(_) => Err(Break::Over(Reason::Incomplete)),
        None if splicer.has_timed_out() => Err(Break::Lost(Reason::Timeout)),
        None => Ok(()),
    }
}

/// How the stream has ended, if its server has said.
fn close(job: &mut Job, feed: &mut Feed, splicer: &Splicer) -> Option<Break> {
    let close = splicer.close.filter(|_| !feed.events.is_too_large())?;
    job.act(feed.answer.abandon());
    Some(match close {
        Close::Succeeded => end_at_last_event(feed),
        Close::Failed(reason) => Break::Over(reason),
        Close::Cancelled => {
            job.interrupted = Some(StoppedBy::Abort);
            Break::Over(Reason::Incomplete)
        }
    })
}

/// The server has said that there is no more.
fn end_at_last_event(feed: &mut Feed) -> Break {
    feed.answer.reopen();
    feed.answer.note(&RequestEvent::BodyEnded);
    Break::Closed
}

fn flush(job: &mut Job, feed: &mut Feed, splicer: &mut Splicer) {
    let bytes = splicer.flush();
    if !bytes.is_empty() {
        job.act(Action::ReplaceHeld(feed.answer.id, bytes.clone()));
        feed.parse(job, &bytes);
    }
}
