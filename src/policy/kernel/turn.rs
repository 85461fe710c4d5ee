//! One turn of a job: an event goes in, its future is polled, and actions come out.

use super::{prepare, sequence};
use crate::policy::base::{Instant, Now, StatusPhase, StoppedBy};
use crate::policy::call::WaitCause;
use crate::policy::features;
use crate::policy::job::task::{JobCell, Lent, Pause, Waiting};
use crate::policy::job::{Action, BranchId, Delivery, End, Event, Job, Shared, Stage, Task, observers};
use std::pin::Pin;
use std::task::{Context as PollContext, Waker};
use std::time::Duration;

/// When its caller disconnects, a Workers call just stops: no timer or `finally` runs. So every job there asks to be
/// woken this often, and what it holds is a lease.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// Growth in the gap between the two clocks that is taken for sleep, not for rounding.
const SLEEP_THRESHOLD: Duration = Duration::from_secs(1);

pub struct Running {
    pub job: Lent<Job>,
    /// When its driver should next be heard from.
    pub due: Instant,
    cell: JobCell,
    /// `None` once the job has closed.
    sequence: Option<Pin<Box<dyn Future<Output = ()>>>>,
}

impl Running {
    pub fn new(job: Job) -> Running {
        let cell = JobCell::default();
        let own = cell.clone();
        let sequence = Box::pin(async move { sequence::run(&mut Task::enter(own, BranchId::First)).await });
        Running { due: job.now.steady, job: Lent::new(job), cell, sequence: Some(sequence) }
    }

    pub fn is_closed(&self) -> bool {
        self.sequence.is_none()
    }

    /// Lends the job what its client's jobs share, and gives what the driver is then to do.
    pub fn with_client(&mut self, shared: &mut Lent<Shared>, work: impl FnOnce(&mut Running)) -> Vec<Action> {
        (self.job.shared, self.job.actions_shared) = (std::mem::take(shared), 0);
        self.job.actions.reserve(6);
        work(self);
        *shared = std::mem::take(&mut self.job.shared);
        std::mem::take(&mut self.job.actions)
    }

    pub fn take_turn(&mut self, event: Event, now: Now) {
        count_sleep(&mut self.job, now);
        let interruption = hear(&mut self.job, &event);
        let has_notices = false;
        #[cfg(feature = "single-flight")]
        let has_notices = has_notices || features::single_flight::begin_turn(&mut self.job);
        if interruption.is_none() || has_notices {
            self.job.inbox.event = Some(event);
            self.poll();
        }
        // After every event, since a flood of chunks can keep an alarm from ringing.
        let is_late = self.job.deadline.due() <= now.steady;
        if let Some(end) = interruption.or(is_late.then_some(End::Stopped(StoppedBy::Deadline))) {
            self.interrupt(end);
        }
        end_turn(&mut self.job);
        if !self.is_closed() {
            self.schedule();
        }
    }

    fn poll(&mut self) {
        // A future that a trap has cut off must never be polled or dropped.
        let Some(mut sequence) = self.sequence.take() else { return };
        self.job.waiting = Waiting::default();
        self.cell.set(std::mem::take(&mut self.job));
        if sequence.as_mut().poll(&mut PollContext::from_waker(Waker::noop())).is_pending() {
            self.sequence = Some(sequence);
        }
        self.job = self.cell.take();
        let job = &mut *self.job;
        job.deadline.set_arriving(job.waiting.is_arriving, job.now.steady);
        // A read that was under way when its answer was judged still counts, if the caller gets that answer.
        if let (Some(Event::Request(id, update)), Some(answer)) =
            (job.inbox.event.take(), &mut job.last_answer)
            && id == answer.id
        {
            answer.note(&update);
        }
    }

    /// Ends whatever the job is waiting for. What is already known of an answer still counts.
    fn interrupt(&mut self, mut end: End) {
        if self.is_closed() {
            return;
        } else if let End::Stopped(why) = &mut end {
            *why = *self.job.interrupted.get_or_insert(*why);
        }
        #[cfg(feature = "single-flight")]
        let end = features::single_flight::leave_request(&mut self.job, end);
        self.job.inbox.interruption = Some(end);
        self.poll();
        self.job.inbox.interruption = None;
    }

    fn schedule(&mut self) {
        let job = &mut *self.job;
        let mut at = job.waiting.until.min(job.deadline.due());
        if job.shared.host.is_workers() {
            at = at.min(job.now.steady + HEARTBEAT);
        }
        self.due = at.max(job.now.steady);
        let background = job.waiting.is_feeding && job.delivery > Delivery::Nothing;
        job.act(Action::WakeAt { at, background });
    }
}

/// Notes what an event means whatever the job is waiting for. Gives the end that it brings, if it brings one.
fn hear(job: &mut Job, event: &Event) -> Option<End> {
    observers::hear(job, event);
    match event {
        Event::Fault => {
            job.interrupted.get_or_insert(StoppedBy::NotRetryable);
            return Some(End::Fault);
        }
        Event::Abort => return Some(End::Stopped(*job.interrupted.get_or_insert(StoppedBy::Abort))),
        Event::ParentAbort => {
            job.has_parent_aborted = true;
            // To abort a write in flight would only put it in doubt, so that attempt may end first.
            let is_in_flight = job.branches.current.sent().is_some_and(|it| it.stage < Stage::Streaming);
            if !(is_in_flight && job.plan.effect.changes_state()) {
                job.act(Action::TakeParentsAbort);
                return hear(job, &Event::Abort);
            }
        }
        Event::Uploaded(digest) => prepare::note_uploaded(job, digest.as_deref()),
        Event::Request(..) | Event::Drained => job.deadline.note_progress(job.now.steady),
        _ => {}
    }
    None
}

/// Time that a device slept through counts against the deadline, though the steady clock missed it.
fn count_sleep(job: &mut Job, now: Now) {
    let slept = now.slept_since(std::mem::replace(&mut job.now, now));
    if slept > SLEEP_THRESHOLD {
        // All that is left is to ask for the result, or for the rest of it.
        let is_resumable = job.plan.options.resumable
            || job.report.is_settled
            || job.report.phase() == Some(StatusPhase::Reconnecting)
            || job.progress.evidence.is_working()
            || job.progress.operation.is_some();
        job.deadline.note_sleep(slept, is_resumable);
    }
}

fn end_turn(job: &mut Job) {
    job.caller.fresh_headers = None;
    #[cfg(feature = "refresh")]
    features::refresh::note_accepted(job);
    #[cfg(feature = "single-flight")]
    features::single_flight::broadcast(job);
    observers::end_turn(job);
    // A stored job's queue hears of each wait, so that a crash during it leaves a true record.
    if let (Some(Pause { cause, .. }), Some(_)) = (job.waiting.pause, &job.plan.round)
        && cause != WaitCause::SameId
    {
        let may_end_at_once = cause == WaitCause::Refresh || job.place.poll_ticket.is_some();
        let rest = if may_end_at_once { Duration::ZERO } else { job.waiting.until.since(job.now.steady) };
        job.act(Action::Rest(job.snapshot(), rest));
    }
}
