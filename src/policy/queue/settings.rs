//! The options of a queue, their defaults, and their checks.

use crate::policy::backoff::Backoff;
use crate::policy::clock::Ms;
use crate::policy::options::field::{Checked, Field};
use crate::policy::options::read_backoff;
use crate::policy::value::Value;

const HOUR: Ms = 3_600_000.0;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub max_age: Ms,
    pub key_life: Ms,
    pub backoff: Backoff,
    pub concurrency: u32,
    pub max_jobs: u32,
    pub max_request_bytes: f64,
    pub keep: Ms,
    pub keep_failed: Ms,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            max_age: 23.0 * HOUR,
            key_life: 24.0 * HOUR,
            backoff: Backoff { base: 2000.0, max: 300_000.0, ..Backoff::default() },
            concurrency: 4,
            max_jobs: 10_000,
            max_request_bytes: 8.0 * 1_048_576.0,
            keep: 24.0 * HOUR,
            keep_failed: 720.0 * HOUR,
        }
    }
}

impl Settings {
    /// `given` holds every option but `client` and `store`.
    pub fn read(given: &Value) -> Checked<Settings> {
        let mut settings = Settings::default();
        let owner = Field { owner: "", name: "owner", value: given.get("owner") };
        owner.require(
            matches!(owner.value, Value::Function | Value::Null),
            "a function that says who is signed in, or null for jobs that belong to nobody",
        )?;
        Field::each("", given, &mut |field| {
            match field.name {
                "maxAgeMs" => settings.max_age = field.limit()?,
                "keyLifeMs" => settings.key_life = field.limit()?,
                "backoff" => read_backoff(field, &mut settings.backoff)?,
                "concurrency" => settings.concurrency = field.count(1)?,
                "maxJobs" => settings.max_jobs = field.count(1)?,
                "maxRequestBytes" => settings.max_request_bytes = field.limit()?,
                "keepMs" => settings.keep = field.limit()?,
                "keepFailedMs" => settings.keep_failed = field.limit()?,
                "headers" | "onSuccess" | "onGiveUp" | "onError" => _ = field.function()?,
                "owner" => {}
                _ => field.unknown()?,
            }
            Ok(())
        })?;
        Ok(settings)
    }
}
