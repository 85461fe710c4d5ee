//! A job is an `async fn` that does no I/O. It asks for things through [`Action`]s and waits for [`Event`]s, and the
//! client polls it once for each event.
//!
//! The job's state stays outside the future. A task holds it while it runs, and hands it back whenever it waits.

use super::{Action, AttemptId, BranchId, End, Event, Job, RequestEvent, Step};
use crate::policy::base::Instant;
use crate::policy::call::WaitCause;
use std::cell::Cell;
use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

/// How often a call looks at what it waits for, where nothing will wake it.
pub const POLL: Duration = Duration::from_millis(25);

pub type BoxedStep<'a, T> = Pin<Box<dyn Future<Output = Step<T>> + 'a>>;

/// The event that ended a wait, or `None` if its time did.
pub type Woken = Step<Option<Event>>;

/// A value that passes between owners, each of which uses it only while it has it.
pub struct Lent<T>(Option<Box<T>>);

impl<T> Lent<T> {
    pub fn new(value: T) -> Lent<T> {
        Lent(Some(Box::new(value)))
    }
}

impl<T> Default for Lent<T> {
    fn default() -> Self {
        Lent(None)
    }
}

#[expect(clippy::expect_used, reason = "only a turn that a trap cut off can have kept it")]
impl<T> Deref for Lent<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("lent")
    }
}

#[expect(clippy::expect_used, reason = "as above")]
impl<T> DerefMut for Lent<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("lent")
    }
}

/// Where a job rests while no task is running.
pub type JobCell = Rc<Cell<Lent<Job>>>;

/// What a wait ends for, beside its time and an interruption.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wanted {
    Nothing,
    Tick,
    Login,
    Preparation,
    Grant,
    Gate,
    /// And meanwhile the news of this request.
    Fingerprint(AttemptId),
    Fallback,
    Request(AttemptId),
    /// The default deadline stands still for a body that `is_arriving`.
    Body {
        request: AttemptId,
        is_arriving: bool,
    },
    /// The same for a body that the caller is reading, or for the caller to catch up.
    Feed {
        request: AttemptId,
        is_arriving: bool,
    },
}

impl Wanted {
    fn request(self) -> Option<AttemptId> {
        match self {
            Wanted::Request(request)
            | Wanted::Fingerprint(request)
            | Wanted::Body { request, .. }
            | Wanted::Feed { request, .. } => Some(request),
            _ => None,
        }
    }

    fn takes(self, event: &Event) -> bool {
        match event {
            Event::Request(id, _) => self.request() == Some(*id),
            Event::BodyTaken(_) => matches!(self, Wanted::Preparation | Wanted::Request(_)),
            Event::Drained => matches!(self, Wanted::Feed { .. }),
            Event::Tick => self == Wanted::Tick,
            Event::Identified(_) => self == Wanted::Login,
            Event::Prepared(_) => self == Wanted::Preparation,
            Event::Granted(_) => self == Wanted::Grant,
            Event::Gated(_) => self == Wanted::Gate,
            Event::Fingerprinted(_) => matches!(self, Wanted::Fingerprint(_)),
            Event::FellBack(_) => self == Wanted::Fallback,
            Event::Start | Event::Abort | Event::ParentAbort | Event::Fault | Event::Uploaded(_) => false,
        }
    }
}

#[derive(Default)]
pub struct Inbox {
    /// That of this turn, until a wait takes it.
    pub event: Option<Event>,
    /// Every wait ends with it.
    pub interruption: Option<End>,
}

/// What a job's tasks were waiting for when they were last polled.
pub struct Waiting {
    pub until: Instant,
    pub requests: [Option<AttemptId>; 2],
    pub is_arriving: bool,
    pub is_feeding: bool,
    pub pause: Option<Pause>,
}

impl Default for Waiting {
    fn default() -> Waiting {
        Waiting {
            until: Instant::NEVER,
            requests: [None; 2],
            is_arriving: false,
            is_feeding: false,
            pause: None,
        }
    }
}

/// A wait with no request under way.
#[derive(Clone, Copy)]
pub struct Pause {
    pub cause: WaitCause,
    /// It ends at its time, and not when something else does.
    pub is_timed: bool,
}

pub struct Task {
    job: Lent<Job>,
    cell: JobCell,
    branch: BranchId,
}

impl Task {
    /// Takes the job from its cell.
    pub fn enter(cell: JobCell, branch: BranchId) -> Task {
        let mut task = Task { job: Lent::default(), cell, branch };
        task.take_job();
        task
    }

    pub fn cell(&self) -> JobCell {
        self.cell.clone()
    }

    /// As [`Job::act`], with an argument that may be made from the job.
    pub fn act(&mut self, action: impl Into<Option<Action>>) {
        self.job.act(action);
    }

    /// Lets other tasks of the same job run.
    pub fn lend<T>(&mut self, run_others: impl FnOnce() -> T) -> T {
        self.return_job();
        let result = run_others();
        self.take_job();
        result
    }

    /// The event that is `wanted`, or `None` once it is `until`.
    pub fn wait(&mut self, wanted: Wanted, until: Instant) -> impl Future<Output = Woken> {
        self.wait_in(None, wanted, until)
    }

    /// What comes of a request, unless it is `until` first.
    pub async fn event_of(&mut self, request: AttemptId, until: Instant) -> Step<Option<RequestEvent>> {
        loop {
            match self.wait(Wanted::Request(request), until).await? {
                Some(Event::Request(_, update)) => return Ok(Some(update)),
                Some(_) => {}
                None => return Ok(None),
            }
        }
    }

    pub fn sleep(&mut self, cause: WaitCause, until: Instant) -> impl Future<Output = Woken> {
        self.wait_in(Some(Pause { cause, is_timed: true }), Wanted::Nothing, until)
    }

    /// Until another job wakes this one, or at the latest `until`.
    pub fn wait_for_turn(&mut self, cause: WaitCause, until: Instant) -> impl Future<Output = Woken> {
        self.wait_in(Some(Pause { cause, is_timed: false }), Wanted::Tick, until)
    }

    /// Until the next turn, whatever it brings.
    pub async fn suspend(&mut self) {
        let mut has_waited = false;
        poll_fn(|_| {
            if std::mem::replace(&mut has_waited, true) {
                self.take_job();
                return Poll::Ready(());
            }
            self.return_job();
            Poll::Pending
        })
        .await
    }

    fn wait_in(
        &mut self,
        pause: Option<Pause>,
        wanted: Wanted,
        until: Instant,
    ) -> impl Future<Output = Woken> {
        poll_fn(move |_| self.poll_wait(pause, wanted, until))
    }

    fn poll_wait(&mut self, pause: Option<Pause>, wanted: Wanted, until: Instant) -> Poll<Woken> {
        self.take_job();
        let Job { inbox, waiting, deadline, now, .. } = &mut *self.job;
        if let Some(event) = inbox.event.take_if(|event| wanted.takes(event)) {
            return Poll::Ready(Ok(Some(event)));
        } else if let Some(end) = inbox.interruption {
            return Poll::Ready(Err(end));
        }
        let is_arriving =
            matches!(wanted, Wanted::Body { is_arriving: true, .. } | Wanted::Feed { is_arriving: true, .. });
        // Where both are due, the deadline counts.
        let ends_at = if is_arriving { deadline.given() } else { deadline.due() };
        if (until..ends_at).contains(&now.steady) {
            return Poll::Ready(Ok(None));
        }
        waiting.until = waiting.until.min(until);
        waiting.requests = [wanted.request(), waiting.requests[0]];
        waiting.is_arriving |= is_arriving;
        waiting.is_feeding |= matches!(wanted, Wanted::Feed { .. });
        waiting.pause = pause;
        self.return_job();
        Poll::Pending
    }

    fn take_job(&mut self) {
        if self.job.0.is_none() {
            self.job = self.cell.take();
        }
        self.job.branches.switch_to(self.branch);
    }

    fn return_job(&mut self) {
        if self.job.0.is_some() {
            self.cell.set(std::mem::take(&mut self.job));
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.return_job();
    }
}

impl Deref for Task {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.job
    }
}

impl DerefMut for Task {
    fn deref_mut(&mut self) -> &mut Job {
        &mut self.job
    }
}
