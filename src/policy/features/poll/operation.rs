//! A job at the server, as the client follows it.

use super::conventions::Exchange;
use crate::policy::base::{Instant, Polling};
use crate::policy::call::{Location, Polled, Subject};
use crate::policy::http::Url;
use crate::policy::job::Job;
use crate::policy::job::progress::RemoteJob;
use std::any::Any;
use std::rc::Rc;
use std::time::Duration;

const SHORTEST_GAP: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub struct Operation {
    pub location: Location,
    pub subject: Subject,
    /// Where the server first said that the result would be.
    pub result: Option<Url>,
    /// A `Location` in a poll's answer names the result, and not the next poll.
    pub ignores_location: bool,
    /// The location is a look-up's, which gives again the answer that accepted the job.
    pub is_at_lookup: bool,
    pub accepted_at: Instant,
    /// The end of the server's last wait.
    pub not_before: Instant,
    pub progress: Option<f64>,
    /// The code of a job that ended with only part of its result, while that is fetched.
    pub limit: Option<String>,
    /// Polls in a row whose answers will not get better by asking again.
    pub dead_ends: u32,
}

impl Operation {
    pub fn at(location: Location, subject: Subject, now: Instant) -> Operation {
        Operation {
            location,
            subject,
            result: None,
            ignores_location: false,
            is_at_lookup: false,
            accepted_at: now,
            not_before: now,
            progress: None,
            limit: None,
            dead_ends: 0,
        }
    }

    /// So the end is heard of at most a tenth late.
    pub fn gap(&self, now: Instant) -> Duration {
        SHORTEST_GAP.max(now.since(self.accepted_at) / 10)
    }

    /// Where the answer to a poll says to ask next, if it says.
    pub fn next_url(&self, poll: Exchange) -> Option<Url> {
        let is_moved = poll.head.status == 202 && !self.ignores_location;
        poll.monitor_header().or_else(|| poll.location_header().filter(|_| is_moved))
    }
}

impl RemoteJob for Operation {
    fn url(&self) -> &Url {
        &self.location.url
    }

    fn polling(&self) -> Polling {
        Polling { location: Some(self.location.text()), progress: self.progress }
    }

    fn snapshot(&self) -> Polled {
        Polled { location: Some(self.location.text()), subject: self.subject, progress: self.progress }
    }
}

/// The one that a job is following.
pub fn of(job: &Job) -> Option<&Operation> {
    (job.progress.operation.as_deref()? as &dyn Any).downcast_ref()
}

pub fn set(job: &mut Job, operation: Operation) {
    job.progress.operation = Some(Rc::new(operation));
}
