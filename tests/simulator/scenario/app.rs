//! The app around the client: who is signed in, their tokens, and how often things go wrong.

use super::{Fleet, one_in, up_to};
use crate::world::{Call, Moment};
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::call::identity::Login;
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::job::protocol::RefreshResult;
use std::time::Duration;

#[derive(Default)]
pub struct App {
    pub logins: Option<Logins>,
    pub outage: Option<Outage>,
    pub fleet: Option<Fleet>,
    pub slow_callbacks: Luck,
    pub slow_reads: Luck,
    /// For each turn.
    pub aborts: Luck,
    pub faults: Luck,
}

/// A browser's network is down from the start. Its flag says so for at least as long.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub ends_at: Instant,
    pub flag_clears_at: Instant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Luck {
    #[default]
    Never,
    OneIn(u32),
}

impl Luck {
    pub fn strikes(self, rng: &mut Rng) -> bool {
        matches!(self, Luck::OneIn(count) if one_in(rng, count))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tokens {
    /// Each user's first token expires then, and later ones last.
    ExpireOnce(Instant),
    /// Each lasts this long.
    Expire(Duration),
    AlwaysRefused,
}

/// One run of `refresh`.
#[derive(Debug)]
pub struct Renewal {
    pub user: String,
    /// The number of the call that started it.
    pub call: usize,
    /// The token that it was to replace.
    pub replaces: usize,
    pub began: Moment,
    pub ends_at: Instant,
    pub result: RefreshResult,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refreshing {
    Works,
    MayThrow,
}

#[derive(Debug)]
pub struct Logins {
    /// Who is signed in from each time on.
    pub users: Vec<(Instant, &'static str)>,
    /// The header that a token goes in.
    pub header: &'static str,
    pub tokens: Tokens,
    pub refreshing: Refreshing,
    pub throws: Luck,
    pub renewals: Vec<Renewal>,
}

impl Logins {
    pub fn login(&self, now: Instant, rng: &mut Rng) -> Option<Login> {
        let user = self.user_at(now);
        let token = format!("{user}.{}", self.issues(user, now).count());
        let login = Login {
            owner: Some(user.into()),
            headers: [(self.header, token)].into_iter().collect(),
            has_read_url: false,
        };
        (!self.throws.strikes(rng)).then_some(login)
    }

    pub fn refresh(&mut self, now: Moment, call: &Call, rng: &mut Rng) -> (Duration, RefreshResult) {
        let (user, delay) = (call.owner.clone().unwrap(), up_to(rng, 1500));
        let throws = self.refreshing == Refreshing::MayThrow && one_in(rng, 3);
        let result = if throws { RefreshResult::Refused } else { RefreshResult::Done };
        let replaces = self.issues(&user, now.at).count();
        self.renewals.push(Renewal {
            user,
            call: call.number,
            replaces,
            began: now,
            ends_at: now.at + delay,
            result,
        });
        (delay, result)
    }

    /// Whether the server takes the user's token with this number.
    pub fn is_valid(&self, user: &str, token: usize, now: Instant) -> bool {
        let issued_at = token.checked_sub(1).and_then(|earlier| self.issues(user, now).nth(earlier));
        match self.tokens {
            Tokens::ExpireOnce(at) => token > 0 || now < at,
            Tokens::Expire(lifetime) => now < issued_at.unwrap_or(Instant::ZERO) + lifetime,
            Tokens::AlwaysRefused => false,
        }
    }

    fn user_at(&self, now: Instant) -> &'static str {
        self.users.iter().rfind(|(from, _)| *from <= now).unwrap().1
    }

    /// When each of the user's tokens after the first was issued.
    fn issues(&self, user: &str, now: Instant) -> impl Iterator<Item = Instant> {
        let issued =
            self.renewals.iter().filter(move |run| run.user == user && run.result == RefreshResult::Done);
        issued.map(|run| run.ends_at).filter(move |at| *at <= now)
    }
}

pub fn user_of<'a>(request: &'a Outgoing, logins: &Logins) -> Option<&'a str> {
    Some(request.headers.get(logins.header)?.split_once('.')?.0)
}

pub fn token_of(request: &Outgoing, logins: &Logins) -> Option<usize> {
    request.headers.get(logins.header)?.split_once('.')?.1.parse().ok()
}
