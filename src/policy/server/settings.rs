//! The options of `idempotent`, `once` and `consumeBatch`.

use super::order::Expiry;
use super::timeouts::Timeouts;
use crate::policy::base::backoff::{Backoff, Jitter};
use crate::policy::base::clock::from_millis;
use crate::policy::base::field::{Checked, Field};
use crate::policy::base::value::Value;
use crate::policy::base::vocabulary::Effect;
use crate::policy::call::options::login::read_credential_names;
use crate::policy::call::options::read_backoff;
use crate::policy::http::credentials::CredentialRule;
use serde::Serialize;
use std::time::Duration;

const LEASE: Duration = Duration::from_secs(15);
const DAY: Duration = Duration::from_secs(86_400);
pub const DEFAULT_TTL: Duration = DAY;
/// Long enough for a person to come to it, and for a card's dispute to begin.
const KEEP_UNKNOWN: Duration = Duration::from_secs(90 * 86_400);

crate::words!(
/// What keeps other runs off a key.
Isolation { Lease, Transaction });

/// How one run holds its key.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Terms {
    pub expiry: Expiry,
    pub isolation: Isolation,
    pub timeouts: Timeouts,
}

/// It is asked about each option first, and gives `None` for one that is not its own.
type OtherOptions<'a> = &'a mut dyn FnMut(Field) -> Option<Checked>;

impl Terms {
    fn read(options: &Value, ttl: Duration, read_other: OtherOptions) -> Checked<Terms> {
        // An empty scope is what a missing user id turns into, and it would put all such callers together.
        let scope = Field { owner: "", name: "scope", value: options.get("scope") };
        scope.require(!scope.text().is_empty(), "a string that is not empty, such as the user's id")?;
        let (mut expiry, mut isolation) = (Expiry::new(LEASE, ttl), Isolation::Lease);
        let mut keep_unknown = KEEP_UNKNOWN;
        Field::each("", options, &mut |field| {
            read_other(field).unwrap_or_else(|| match field.name {
                "scope" => Ok(()),
                "keepUnknownMs" => field
                    .within(1.0, 315_360_000_000.0, "a number from 1 to 315360000000 (ten years)")
                    .map(|given| keep_unknown = from_millis(given)),
                "transaction" => field
                    .flag()
                    .map(|is_on| isolation = if is_on { Isolation::Transaction } else { Isolation::Lease }),
                _ => read_shared(field, &mut expiry),
            })
        })?;
        expiry.keep_unknown = Some(keep_unknown);
        Ok(Terms { expiry, isolation, timeouts: Timeouts::under(expiry.lease) })
    }
}

#[derive(Clone)]
pub struct HandlerSettings {
    pub terms: Terms,
    pub max_request_bytes: u64,
    pub rule: CredentialRule,
    /// Whether a write with no key is refused.
    pub requires_key: bool,
}

impl HandlerSettings {
    pub fn read(options: &Value) -> Checked<HandlerSettings> {
        let mut requires_key = true;
        let settings = HandlerSettings::read_with(options, DEFAULT_TTL, &mut |field| match field.name {
            "required" => Some(field.flag().map(|given| requires_key = given)),
            // One that cannot be kept is dropped, and holds up no write.
            "label" => Some(Ok(())),
            _ => None,
        })?;
        Ok(HandlerSettings { requires_key, ..settings })
    }

    pub fn read_with(options: &Value, ttl: Duration, read_other: OtherOptions) -> Checked<HandlerSettings> {
        let (mut max_request_bytes, mut rule) = (8 << 20, CredentialRule::default());
        let terms = Terms::read(options, ttl, &mut |field| match field.name {
            "maxRequestBytes" => Some(field.limit().map(|limit| max_request_bytes = limit as u64)),
            "credentialNames" => Some(read_credential_names(field).map(|given| rule = given)),
            "fingerprint" | "isRefusal" => Some(field.function().map(drop)),
            _ => read_other(field),
        })?;
        Ok(HandlerSettings { terms, max_request_bytes, rule, requires_key: true })
    }
}

pub struct OnceSettings {
    pub terms: Terms,
    /// For another call's run of the same work.
    pub wait: Duration,
    /// What a second run would cost.
    pub effect: Effect,
}

impl OnceSettings {
    pub fn read(options: &Value) -> Checked<OnceSettings> {
        let (mut wait, mut effect) = (Duration::from_secs(30), Effect::Write);
        let terms = Terms::read(options, DEFAULT_TTL, &mut |field| match field.name {
            "waitMs" => {
                let given = field.within(0.0, f64::INFINITY, "a number, 0 or more");
                Some(given.map(|given| wait = from_millis(given)))
            }
            "effect" => {
                let given = Effect::parse(field.text()).filter(|given| *given != Effect::Read);
                effect = given.unwrap_or(effect);
                Some(field.require(given.is_some(), r#""write", "idempotent" or "generate""#))
            }
            _ => None,
        })?;
        Ok(OnceSettings { terms, wait, effect })
    }
}

pub struct ConsumerSettings {
    pub expiry: Expiry,
    pub max_deliveries: u32,
    pub backoff: Backoff,
}

impl ConsumerSettings {
    pub fn read(options: &Value) -> Checked<ConsumerSettings> {
        let (base, max) = (Duration::from_secs(10), Duration::from_secs(3600));
        let mut settings = ConsumerSettings {
            // Queues keeps a message for at most 14 days, and the record must outlive it.
            expiry: Expiry::new(LEASE, DAY * 15),
            max_deliveries: 4,
            backoff: Backoff { base, factor: 3.0, max, jitter: Jitter::Equal },
        };
        Field::each("", options, &mut |field| match field.name {
            "maxDeliveries" => field.count(1).map(|count| settings.max_deliveries = count),
            "backoff" => read_backoff(field, &mut settings.backoff),
            _ => read_shared(field, &mut settings.expiry),
        })?;
        Ok(settings)
    }
}

/// The options that all take. Any other is unknown.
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
