//! Jobs that a server accepts now and finishes later: where to ask about one, and what its answers mean.

#[cfg(feature = "client")]
pub mod conventions;
#[cfg(feature = "client")]
pub mod report;

use super::carry::Polled;
use super::clock::Instant;
use super::options::field::{Checked, Field};
use super::url::Url;
use std::time::Duration;

const SHORTEST_GAP: Duration = Duration::from_millis(500);

/// The `poll` option.
#[derive(Clone, Debug, Default)]
pub struct PollOptions {
    pub url: PollUrl,
    pub has_read: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum PollUrl {
    #[default]
    ByConvention,
    /// It may hold `{jobId}`.
    Template(String),
    Function,
}

impl PollOptions {
    pub fn read(field: Field) -> Checked<Option<PollOptions>> {
        let mut options = PollOptions::default();
        if let Some(is_on) = field.value.bool() {
            return Ok(is_on.then_some(options));
        }
        field.require(field.value.is_map(), "true, false or { url, read }")?;
        field.each_inside(&mut |part| {
            match part.name {
                "url" if part.is_function() => options.url = PollUrl::Function,
                "url" => {
                    part.require(!part.text().is_empty(), "a URL, or a function that gives one")?;
                    options.url = PollUrl::Template(part.text().into());
                }
                "read" => options.has_read = part.function()?,
                _ => part.unknown()?,
            }
            Ok(())
        })?;
        Ok(Some(options))
    }
}

crate::words!(
    /// What a URL that is polled stands for.
    Subject {
        /// A record of the job, whose status says when it is done.
        Monitor,
        /// The result, which answers 202 until it is there.
        Result,
        /// An answer that has a `status` or a `state` is a record, and any other is the result.
        Either,
    }
);

crate::words!(PollFault { PollLocationMissing, PollReadFailed, PollStatusMissing });

/// A job at the server.
#[derive(Clone, Debug)]
pub struct Operation {
    pub url: Url,
    pub subject: Subject,
    /// Where the server first said that the result would be.
    pub result: Option<Url>,
    pub accepted_at: Instant,
    pub progress: Option<f64>,
    /// Polls in a row whose answers will not get better by asking again.
    pub dead_ends: u32,
}

impl Operation {
    pub fn at(url: Url, subject: Subject, now: Instant) -> Operation {
        Operation { url, subject, result: None, accepted_at: now, progress: None, dead_ends: 0 }
    }

    pub fn polled(&self) -> Polled {
        Polled { location: Some(self.url.href().into()), subject: self.subject, progress: self.progress }
    }

    /// So the end is heard of at most a tenth late.
    pub fn gap(&self, now: Instant) -> Duration {
        SHORTEST_GAP.max(now.since(self.accepted_at) / 10)
    }
}
