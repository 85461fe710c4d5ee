//! The `poll` option.

use super::Checked;
use crate::policy::base::Field;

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
