//! Joins a scenario's server and app to the world.

use super::{App, ELSEWHERE, Job, Passage, Sabotage, Server, Wish, one_in, pick, token_of, up_to, user_of};
use crate::world::{Call, Chore, Mishap, Model, Moment, Reply};
use fastrand::Rng;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::call::checkpoint::Snapshot;
use resilient_fetch::policy::call::identity::Login;
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::job::protocol::{Purpose, RefreshResult};
use resilient_fetch::policy::job::{Action, Event};
use resilient_fetch::policy::limits::fleet_link::{Grant, Question};
use std::time::Duration;

pub struct Stage {
    pub wishes: Vec<Wish>,
    pub server: Server,
    pub app: App,
    pub sabotage: Option<Sabotage>,
    pub calls: Vec<Call>,
    pub passages: Vec<Passage>,
    pub rng: Rng,
}

impl Stage {
    fn is_connected(&self, now: Instant) -> bool {
        self.app.outage.is_none_or(|outage| now >= outage.ends_at)
    }

    fn is_signed_in(&self, request: &Outgoing, now: Instant) -> bool {
        self.app.logins.as_ref().is_none_or(|logins| {
            let token = user_of(request, logins).zip(token_of(request, logins));
            token.is_some_and(|(user, token)| logins.is_valid(user, token, now))
        })
    }
}

impl Model for Stage {
    fn respond(
        &mut self,
        now: Moment,
        call: &Call,
        purpose: Purpose,
        request: &Outgoing,
    ) -> (Duration, Reply) {
        let wish = &self.wishes[call.number];
        let job = Job {
            id: wish.id,
            user: self.app.logins.as_ref().and_then(|logins| user_of(request, logins)).map(String::from),
            account: request.headers.get("stripe-account").map(String::from),
        };
        let reply = match purpose {
            _ if !self.is_connected(now.at) => Reply::Error(""),
            _ if request.url.origin() == ELSEWHERE => self.server.answer(200, &[]),
            _ if !self.is_signed_in(request, now.at) => self.server.answer(401, &[]),
            Purpose::Send => self.server.send(now, job, wish, request),
            Purpose::Lookup => self.server.look_up(now.at, job, request),
        };
        (up_to(&mut self.rng, if purpose == Purpose::Send { 400 } else { 2000 }), reply)
    }

    fn ended(&mut self, call: Call) {
        self.calls.push(call);
    }

    fn time_for(&mut self, chore: Chore) -> Duration {
        let (luck, longest) = match chore {
            Chore::Callback => (self.app.slow_callbacks, 40),
            Chore::ReadingTheBody => (self.app.slow_reads, 3000),
        };
        if luck.strikes(&mut self.rng) { up_to(&mut self.rng, longest) } else { Duration::ZERO }
    }

    fn login(&mut self, now: Instant) -> Option<Login> {
        self.app.logins.as_ref().unwrap().login(now, &mut self.rng)
    }

    fn refresh(&mut self, now: Moment, call: &Call) -> (Duration, RefreshResult) {
        let (delay, result) = self.app.logins.as_mut().unwrap().refresh(now, call, &mut self.rng);
        (if self.sabotage == Some(Sabotage::RefreshIsNotAwaited) { Duration::ZERO } else { delay }, result)
    }

    fn fall_back(&mut self) -> (Duration, bool) {
        let longest = pick(&mut self.rng, &[1, 100, 100_000]);
        (up_to(&mut self.rng, longest), !one_in(&mut self.rng, 4))
    }

    fn says_online(&self, now: Instant) -> bool {
        self.sabotage == Some(Sabotage::OfflineIsIgnored)
            || self.app.outage.is_none_or(|outage| now >= outage.flag_clears_at)
    }

    fn probe(&mut self, now: Instant) -> Option<(Duration, bool)> {
        let is_answered = self.is_connected(now) && self.sabotage != Some(Sabotage::OfflineIsBelieved);
        (is_answered || !one_in(&mut self.rng, 5)).then(|| (up_to(&mut self.rng, 100), is_answered))
    }

    fn rewrite(&mut self, request: &Outgoing) -> Option<(Duration, Option<String>)> {
        let url = match self.rng.u8(..10) {
            0 => return None,
            1 => None,
            2 => Some("http://stranger.test/".into()),
            _ => Some(request.url.href().into()),
        };
        Some((up_to(&mut self.rng, 50), url))
    }

    fn consult(&mut self, now: Moment, call: &Call, question: Question) -> Option<(Duration, Option<Grant>)> {
        self.app.fleet.as_mut().unwrap().consult(now, call, &question, &mut self.rng)
    }

    fn gate(
        &mut self,
        now: Moment,
        call: &Call,
        purpose: Purpose,
        snapshot: Snapshot,
    ) -> Option<(Duration, bool)> {
        let longest = pick(&mut self.rng, &[5, 5, 2000]);
        let (delay, is_open) = (up_to(&mut self.rng, longest), !one_in(&mut self.rng, 8));
        let opens_at = is_open.then_some(now.at + delay);
        self.passages.push(Passage {
            call: call.number,
            asked: now,
            purpose,
            checkpoint: snapshot.checkpoint,
            opens_at,
        });
        Some((delay, is_open))
    }

    fn look_up(&mut self, now: Moment, call: &Call) -> Option<(Duration, &'static str)> {
        let job = Job { id: self.wishes[call.number].id, user: None, account: None };
        Some((up_to(&mut self.rng, 2000), self.server.tell_function(now.at, &job)?))
    }

    fn mishap(&mut self, actions: usize) -> Option<Mishap> {
        if actions > 0 && self.app.faults.strikes(&mut self.rng) {
            return Some(Mishap::Fault { after: self.rng.usize(..actions) });
        }
        self.app.aborts.strikes(&mut self.rng).then(|| Mishap::Abort(self.rng.usize(..self.wishes.len())))
    }

    fn alter_event(&self, call: &Call, event: &mut Event) {
        if let Some(sabotage) = self.sabotage {
            sabotage.alter_event(call, event);
        }
    }

    fn alter_actions(&self, call: &Call, actions: &mut Vec<Action>) {
        if let Some(sabotage) = self.sabotage {
            *actions = actions.drain(..).flat_map(|action| sabotage.replace(call, action)).collect();
        }
    }
}
