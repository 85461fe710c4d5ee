//! The ways in which servers refuse calls.

use crate::world::Reply;
use serde_json::json;
use std::collections::VecDeque;

/// Given the time in seconds, it takes a call, or says how many seconds there are until it would.
pub type Limit = Box<dyn FnMut(f64) -> Result<(), f64>>;

#[derive(Clone, Copy, Debug)]
pub enum Hint {
    Bare,
    OneSecond,
    TrueWait,
}

pub struct Rule {
    pub limit: Limit,
    pub status: u16,
    pub hint: Hint,
}

impl Rule {
    pub fn new(limit: Limit, status: u16, hint: Hint) -> Rule {
        Rule { limit, status, hint }
    }

    pub fn refusal(&mut self, now: f64) -> Option<Reply> {
        let wait = (self.limit)(now).err()?;
        let fields = match self.hint {
            Hint::Bare => json!({}),
            Hint::OneSecond => json!({ "retry-after": "1" }),
            Hint::TrueWait => json!({ "retry-after": wait.ceil().max(1.0).to_string() }),
        };
        Some(Reply::of(self.status, fields))
    }
}

pub fn noise(share: f64, seed: u64) -> Limit {
    let mut rng = fastrand::Rng::with_seed(seed);
    Box::new(move |_| if rng.f64() < share { Err(1.0) } else { Ok(()) })
}

pub fn outage(from: f64, to: f64) -> Limit {
    Box::new(move |now| if (from..to).contains(&now) { Err(to - now) } else { Ok(()) })
}

/// One call, the first after `from`, is told to wait.
pub fn stray(from: f64, wait: f64) -> Limit {
    let mut pending = Some(wait);
    Box::new(move |now| pending.take_if(|_| now >= from).map_or(Ok(()), Err))
}

pub fn bucket(per_second: f64, burst: f64) -> Limit {
    moving_bucket(move |_| per_second, burst)
}

pub fn moving_bucket(per_second: impl Fn(f64) -> f64 + 'static, burst: f64) -> Limit {
    let (mut tokens, mut updated_at) = (burst, 0.0);
    Box::new(move |now| {
        (tokens, updated_at) = (burst.min(tokens + (now - updated_at) * per_second(now)), now);
        if tokens < 1.0 - 1e-9 {
            return Err((1.0 - tokens) / per_second(now));
        }
        tokens -= 1.0;
        Ok(())
    })
}

/// nginx's `limit_req` with `nodelay`, whose `burst` is beyond the one call that the rate allows.
pub fn nginx(per_second: f64, burst: f64) -> Limit {
    bucket(per_second, burst + 1.0)
}

pub fn fixed_window(calls: usize, seconds: f64) -> Limit {
    let (mut ends_at, mut count) = (0.0, 0);
    Box::new(move |now| {
        if now >= ends_at {
            (ends_at, count) = (((now / seconds).floor() + 1.0) * seconds, 0);
        }
        count += 1;
        if count <= calls { Ok(()) } else { Err(ends_at - now) }
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Counts {
    Accepted,
    RefusedToo,
}

/// It also serves as a limit on concurrency, where each call takes `seconds`.
pub fn sliding_window(calls: usize, seconds: f64, counts: Counts) -> Limit {
    let mut log = VecDeque::new();
    Box::new(move |now| {
        log.drain(..log.partition_point(|at| at + seconds <= now));
        let verdict = if log.len() < calls { Ok(()) } else { Err(log[log.len() - calls] + seconds - now) };
        log.extend((verdict.is_ok() || counts == Counts::RefusedToo).then_some(now));
        verdict
    })
}

/// Another client calls at random, at this rate, whatever it is told.
pub fn shared_with_stranger(mut limit: Limit, per_second: f64, seed: u64) -> Limit {
    let (mut rng, mut next) = (fastrand::Rng::with_seed(seed), 0.0);
    Box::new(move |now| {
        while next < now {
            _ = limit(next);
            next -= (1.0 - rng.f64()).ln() / per_second;
        }
        limit(now)
    })
}
