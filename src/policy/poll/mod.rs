//! Jobs that a server accepts now and finishes later: where to ask about one, and what its answers mean.

#[cfg(feature = "client")]
pub mod acceptance;
#[cfg(feature = "client")]
pub mod conventions;
#[cfg(feature = "client")]
mod items;
#[cfg(feature = "client")]
pub mod location;
#[cfg(feature = "client")]
mod operation;
#[cfg(feature = "client")]
pub mod report;
#[cfg(feature = "client")]
pub mod unfinished;

#[cfg(feature = "client")]
pub use operation::Operation;

use super::options::field::{Checked, Field};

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
        /// The result, which answers 202 until it is there. An answer that has a status is still a record.
        Result,
        /// An answer that has a status is a record, and any other is the result.
        Either,
    }
);

crate::words!(PollFault { PollLocationMissing, PollReadFailed, PollStatusMissing });
