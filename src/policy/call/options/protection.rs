//! The options that protect a service. They belong to a client, not to a call.

use crate::policy::base::{Checked, Field, Value};
use crate::policy::http::Unit;
use crate::policy::limits::breaker::BreakerRule;
use crate::policy::limits::pace::Rate;
use crate::policy::limits::{Bucket, Endpoints};
use std::time::Duration;

pub const NAMES: &[&str] = &[
    "retryBudget",
    "cooldown",
    "breaker",
    "maxConcurrent",
    "maxWaiting",
    "rateLimit",
    "endpoints",
    "fallback",
    "onBreaker",
    "fleet",
];

pub struct Protection {
    pub retry_budget: bool,
    pub cooldown: bool,
    pub breaker: Option<BreakerRule>,
    pub max_concurrent: u32,
    pub max_waiting: u32,
    pub rate: Option<Rate>,
    /// The allowances that `rateLimit` declares, and what is left of each.
    pub per_minute: Vec<(Unit, Bucket)>,
    pub endpoints: Endpoints,
    pub has_fallback: bool,
    pub has_fleet: bool,
}

impl Default for Protection {
    fn default() -> Self {
        Protection {
            retry_budget: true,
            cooldown: true,
            breaker: None,
            max_concurrent: u32::MAX,
            max_waiting: 10_000,
            rate: None,
            per_minute: Vec::new(),
            endpoints: Endpoints::default(),
            has_fallback: false,
            has_fleet: false,
        }
    }
}

impl Protection {
    /// Takes `field` if it is one of these options, and says whether it was.
    pub fn take(&mut self, field: Field) -> Checked<bool> {
        match field.name {
            "retryBudget" => self.retry_budget = field.flag()?,
            "cooldown" => self.cooldown = field.flag()?,
            "breaker" => self.breaker = read_breaker(field)?,
            "maxConcurrent" => self.max_concurrent = field.count(1)?,
            "maxWaiting" => self.max_waiting = field.count(0)?,
            "rateLimit" => self.read_rate_limit(field)?,
            "endpoints" => self.endpoints = Endpoints::read(field)?,
            "fallback" => self.has_fallback = field.function()?,
            "fleet" => self.has_fleet = field.function()?,
            "onBreaker" => _ = field.function()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn read_rate_limit(&mut self, field: Field) -> Checked {
        let (mut has_pace, mut has_minute) = (false, false);
        field.each_inside(&mut |part| {
            let unit = match part.name {
                "perMinute" => Unit::Requests,
                "tokensPerMinute" => Unit::Tokens,
                "perSecond" | "burst" => {
                    has_pace = true;
                    return Ok(());
                }
                _ => return part.unknown(),
            };
            let limit = part.within(1.0, f64::INFINITY, "a number, 1 or more")?;
            self.per_minute.extend(limit.is_finite().then(|| (unit, Bucket::per_minute(limit))));
            has_minute = true;
            Ok(())
        })?;
        if has_pace || !has_minute {
            self.rate = Some(read_pace(field)?);
        }
        Ok(())
    }
}

pub fn read_breaker(field: Field) -> Checked<Option<BreakerRule>> {
    let mut rule = BreakerRule { failures: 5, successes: 2, open_for: Duration::from_secs(30) };
    if let Some(on) = field.value.bool() {
        return Ok(on.then_some(rule));
    }
    field.each_inside(&mut |part| {
        match part.name {
            "failures" => rule.failures = part.count(1)?,
            "successes" => rule.successes = part.count(1)?,
            "openMs" => rule.open_for = part.span()?,
            _ => part.unknown()?,
        }
        Ok(())
    })?;
    Ok(Some(rule))
}

fn read_pace(field: Field) -> Checked<Rate> {
    let part = |name| Field { owner: field.name, name, value: field.value.get(name) };
    let burst = if matches!(part("burst").value, Value::Absent) { 1 } else { part("burst").count(1)? };
    Ok(Rate { burst, ..Rate::per_second(part("perSecond").limit()?) })
}
