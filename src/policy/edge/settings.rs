//! The options of `idempotent` and `consumeBatch`.

use super::order::Expiry;
use crate::policy::backoff::{Backoff, Jitter};
use crate::policy::clock::from_millis;
use crate::policy::credentials::CredentialRule;
use crate::policy::options::field::{Checked, Field};
use crate::policy::options::login::read_credential_names;
use crate::policy::options::read_backoff;
use crate::policy::value::Value;
use std::time::Duration;

const LEASE: Duration = Duration::from_secs(15);
const DAY: Duration = Duration::from_secs(86_400);

pub struct HandlerSettings {
    pub expiry: Expiry,
    pub max_request_bytes: u64,
    pub rule: CredentialRule,
}

impl HandlerSettings {
    pub fn read(options: &Value) -> Checked<HandlerSettings> {
        // An empty scope is what a missing user id turns into, and it would put all such callers together.
        let scope = Field { owner: "", name: "scope", value: options.get("scope") };
        scope.require(!scope.text().is_empty(), "a string that is not empty, such as the user's id")?;
        let mut settings = HandlerSettings {
            expiry: Expiry::new(LEASE, DAY),
            max_request_bytes: 8 << 20,
            rule: CredentialRule::default(),
        };
        Field::each("", options, &mut |field| match field.name {
            "scope" => Ok(()),
            "maxRequestBytes" => field.limit().map(|limit| settings.max_request_bytes = limit as u64),
            "credentialNames" => read_credential_names(field).map(|rule| settings.rule = rule),
            _ => read_shared(field, &mut settings.expiry),
        })?;
        Ok(settings)
    }
}

pub struct ConsumerSettings {
    pub expiry: Expiry,
    pub max_deliveries: u32,
    pub backoff: Backoff,
}

impl ConsumerSettings {
    pub fn read(options: &Value) -> Checked<ConsumerSettings> {
        for name in ["request", "deadLetter"] {
            Field { owner: "", name, value: options.get(name) }.function()?;
        }
        let (base, max) = (Duration::from_secs(10), Duration::from_secs(3600));
        let mut settings = ConsumerSettings {
            // Queues keeps a message for at most 14 days, and the record must outlive it.
            expiry: Expiry::new(LEASE, DAY * 15),
            max_deliveries: 4,
            backoff: Backoff { base, factor: 3.0, max, jitter: Jitter::Equal },
        };
        Field::each("", options, &mut |field| match field.name {
            "request" | "deadLetter" => Ok(()),
            "maxDeliveries" => field.count(1).map(|count| settings.max_deliveries = count),
            "backoff" => read_backoff(field, &mut settings.backoff),
            _ => read_shared(field, &mut settings.expiry),
        })?;
        Ok(settings)
    }
}

/// The options that both take. Any other is unknown.
fn read_shared(field: Field, expiry: &mut Expiry) -> Checked {
    match field.name {
        "leaseMs" => {
            let lease = field.within(100.0, 86_400_000.0, "a number from 100 to 86400000")?;
            *expiry = Expiry::new(from_millis(lease), expiry.ttl);
        }
        "ttlMs" => {
            let ttl = field.within(1.0, 31_536_000_000.0, "a number from 1 to 31536000000 (a year)")?;
            expiry.ttl = from_millis(ttl);
        }
        "onError" => _ = field.function()?,
        _ => field.unknown()?,
    }
    Ok(())
}
