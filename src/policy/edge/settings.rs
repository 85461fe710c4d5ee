//! The options of `idempotent` and `consumeBatch`.

use crate::policy::backoff::{Backoff, Jitter};
use crate::policy::clock::Ms;
use crate::policy::options::field::{Checked, Field};
use crate::policy::options::read_backoff;
use crate::policy::text::is_one_of;
use crate::policy::value::Value;

const DAY: Ms = 86_400_000.0;

/// How long the ledger holds a key.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// Work that is not heard from for this long is taken to have been cut off.
    pub lease: Ms,
    pub ttl: Ms,
}

impl Terms {
    /// Two renewals may be lost before the lease runs out.
    pub fn renew_every(self) -> Ms {
        self.lease / 3.0
    }

    fn take(&mut self, field: Field) -> Checked<bool> {
        match field.name {
            "leaseMs" => self.lease = field.within(100.0, DAY, "a number from 100 to 86400000")?,
            "ttlMs" => {
                self.ttl = field.within(1.0, 365.0 * DAY, "a number from 1 to 31536000000 (a year)")?
            }
            "onError" => _ = field.function()?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

pub struct HandlerSettings {
    pub terms: Terms,
    pub max_request_bytes: f64,
}

impl HandlerSettings {
    pub fn read(options: &Value) -> Checked<HandlerSettings> {
        require_scope(options)?;
        let (mut terms, mut max_request_bytes) = (Terms { lease: 15_000.0, ttl: DAY }, 8_388_608.0);
        Field::each("", options, &mut |field| match field.name {
            "scope" | "ctx" => Ok(()),
            "maxRequestBytes" => field.limit().map(|limit| max_request_bytes = limit),
            _ if terms.take(field)? => Ok(()),
            _ => field.unknown(),
        })?;
        Ok(HandlerSettings { terms, max_request_bytes })
    }
}

pub struct ConsumerSettings {
    pub terms: Terms,
    pub max_deliveries: u32,
    pub backoff: Backoff,
}

impl ConsumerSettings {
    pub fn read(options: &Value) -> Checked<ConsumerSettings> {
        for name in ["request", "deadLetter"] {
            Field { owner: "", name, value: options.get(name) }.function()?;
        }
        let mut settings = ConsumerSettings {
            // Queues keeps a message for at most 14 days, and the record must outlive it.
            terms: Terms { lease: 15_000.0, ttl: 15.0 * DAY },
            max_deliveries: 4,
            backoff: Backoff { base: 10_000.0, factor: 3.0, max: 3_600_000.0, jitter: Jitter::Equal },
        };
        Field::each("", options, &mut |field| match field.name {
            "maxDeliveries" => field.count(1).map(|count| settings.max_deliveries = count),
            "backoff" => read_backoff(field, &mut settings.backoff),
            name if is_one_of(name, "client|ledger|request|deadLetter") || settings.terms.take(field)? => {
                Ok(())
            }
            _ => field.unknown(),
        })?;
        Ok(settings)
    }
}

/// An empty scope is what a missing user id turns into, and it would put all such callers together.
fn require_scope(options: &Value) -> Checked {
    let field = Field { owner: "", name: "scope", value: options.get("scope") };
    field.require(!field.text().is_empty(), "a string that is not empty, such as the user's id")
}
