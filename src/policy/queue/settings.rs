//! The options of a queue, their defaults, and their checks.

use crate::policy::base::backoff::Backoff;
use crate::policy::base::clock::millis;
use crate::policy::base::field::{Checked, Field};
use crate::policy::base::probe::PROBE_TIME;
use crate::policy::base::value::Value;
use crate::policy::call::options::login::read_credential_names;
use crate::policy::call::options::read_backoff;
use crate::policy::http::credentials::CredentialRule;
use serde::Serialize;
use std::time::Duration;

const HOUR: Duration = Duration::from_secs(3600);

/// A tab can die between a write and the news of it, and a timer stands still while the device sleeps.
pub(super) const RELOAD_EVERY: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Settings {
    pub max_age: Duration,
    pub key_life: Duration,
    pub backoff: Backoff,
    pub concurrency: u32,
    pub max_jobs: u32,
    pub max_request_bytes: f64,
    pub keep: Duration,
    pub keep_failed: Duration,
    pub credentials: CredentialRule,
}

/// The bounds on the driver's own reading and waiting.
#[derive(Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub max_request_bytes: f64,
    /// Of the URL, headers and options, as JSON.
    pub max_head_length: u32,
    /// Each lost swap means that another queue took a step, so this many in a row mean a store that does not work.
    pub max_lost_swaps: u32,
    /// How often a store that other processes share is read afresh.
    #[serde(rename = "reloadMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub reload_every: Duration,
    /// A frozen tab keeps its locks, and `cancel` must not wait on it for ever.
    #[serde(rename = "lockWaitMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub lock_wait: Duration,
    #[serde(rename = "probeMs", with = "millis")]
    #[cfg_attr(target_arch = "wasm32", tsify(type = "number"))]
    pub probe_time: Duration,
    /// An outcome that cannot be stored turns into doubt, so a store that fails is given a few more chances.
    pub store_again_after_ms: Vec<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            max_age: 23 * HOUR,
            key_life: 24 * HOUR,
            backoff: Backoff {
                base: Duration::from_secs(2),
                max: Duration::from_secs(300),
                ..Backoff::default()
            },
            concurrency: 4,
            max_jobs: 10_000,
            max_request_bytes: 8.0 * 1_048_576.0,
            keep: 24 * HOUR,
            keep_failed: 30 * 24 * HOUR,
            credentials: CredentialRule::default(),
        }
    }
}

impl Settings {
    /// `given` holds every option but `client` and `store`, with the client's `owner` if it has none of its own.
    /// The client's `credentialNames` always count: what it keeps from a log must not reach storage.
    pub fn read(given: &Value, client_credential_names: &Value) -> Checked<Settings> {
        let mut settings = Settings::default();
        let owner = Field { owner: "", name: "owner", value: given.get("owner") };
        owner.require(
            matches!(owner.value, Value::Function | Value::Null),
            "given to the queue or its client: a function that says who is signed in, or null for one identity",
        )?;
        Field::each("", given, &mut |field| {
            match field.name {
                "maxAgeMs" => settings.max_age = field.time_limit()?,
                "keyLifeMs" => settings.key_life = field.time_limit()?,
                "backoff" => read_backoff(field, &mut settings.backoff)?,
                "concurrency" => settings.concurrency = field.count(1)?,
                "maxJobs" => settings.max_jobs = field.count(1)?,
                "maxRequestBytes" => settings.max_request_bytes = field.limit()?,
                "keepMs" => settings.keep = field.time_limit()?,
                "keepFailedMs" => settings.keep_failed = field.time_limit()?,
                "credentialNames" => _ = read_credential_names(field)?,
                "headers" | "refresh" | "onSuccess" | "onGiveUp" | "onError" => _ = field.function()?,
                "keepResponses" => _ = field.flag()?,
                "owner" => {}
                _ => field.unknown()?,
            }
            Ok(())
        })?;
        let names = given.get("credentialNames").items().iter().chain(client_credential_names.items());
        settings.credentials = CredentialRule::with_names(names.filter_map(Value::text));
        Ok(settings)
    }

    pub fn limits(&self) -> Limits {
        Limits {
            max_request_bytes: self.max_request_bytes,
            max_head_length: 65_536,
            max_lost_swaps: 100,
            reload_every: RELOAD_EVERY,
            lock_wait: Duration::from_secs(5),
            probe_time: PROBE_TIME,
            store_again_after_ms: vec![50.0, 250.0, 1000.0],
        }
    }
}
