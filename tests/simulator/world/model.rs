//! All that is outside the client: the server, the app's callbacks, and bad luck.

use super::{Call, Exchange, Moment, Reply};
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::call::checkpoint::Snapshot;
use resilient_fetch::policy::call::identity::Login;
use resilient_fetch::policy::call::outgoing::Outgoing;
use resilient_fetch::policy::job::protocol::{Purpose, RefreshResult};
use resilient_fetch::policy::job::{Action, Event};
use resilient_fetch::policy::limits::fleet_link::{Grant, Question};
use std::rc::Rc;
use std::time::Duration;

/// What can happen in the middle of a turn.
pub enum Mishap {
    /// The driver throws, having carried out this many actions.
    Fault { after: usize },
    /// A callback aborts the call with this number, ahead of all that the turn sets off.
    Abort(usize),
}

/// The app's own work, which takes time.
#[derive(Clone, Copy)]
pub enum Chore {
    Callback,
    ReadingTheBody,
}

pub trait Model {
    /// The reply, and how long it takes.
    fn respond(
        &mut self,
        _now: Moment,
        _call: &Call,
        _errand: Purpose,
        _request: &Outgoing,
    ) -> (Duration, Reply) {
        (Duration::ZERO, Reply::Silence)
    }

    /// For a server with a life of its own, which breaks its silence through `World::answer`.
    fn departed(&mut self, _exchange: &Rc<Exchange>) {}

    /// Is shown each action before it is carried out.
    fn watch(&mut self, _call: &Call, _action: &Action) {}

    fn ended(&mut self, call: Call);

    fn time_for(&mut self, _chore: Chore) -> Duration {
        Duration::ZERO
    }

    /// What `owner` and `headers` give. `None` if they throw.
    fn login(&mut self, _now: Instant) -> Option<Login> {
        unreachable!("the client has no login")
    }

    fn refresh(&mut self, _now: Moment, _call: &Call) -> (Duration, RefreshResult) {
        unreachable!("the client has no refresh")
    }

    /// Whether `fallback` gives a response, and how long it takes.
    fn fall_back(&mut self) -> (Duration, bool) {
        unreachable!("the client has no fallback")
    }

    /// What `navigator.onLine` says.
    fn says_online(&self, _now: Instant) -> bool {
        true
    }

    /// How long a probe takes, and whether it is answered. `None` if it hangs.
    fn probe(&mut self, _now: Instant) -> Option<(Duration, bool)> {
        unreachable!("the client is online")
    }

    /// How long `rewrite` takes, unless it hangs, and the URL of what it gives, unless it throws.
    fn rewrite(&mut self, _request: &Outgoing) -> Option<(Duration, Option<String>)> {
        unreachable!("no endpoint has a rewrite")
    }

    /// How long the fleet's coordinator takes, unless it hangs, and what it grants, unless it is out of reach.
    fn consult(
        &mut self,
        _now: Moment,
        _call: &Call,
        _question: Question,
    ) -> Option<(Duration, Option<Grant>)> {
        unreachable!("the client has no fleet")
    }

    /// How long a stored job's queue takes, and whether the request may leave. `None` leaves it to `World::tell`.
    fn gate(
        &mut self,
        _now: Moment,
        _call: &Call,
        _errand: Purpose,
        _snapshot: Snapshot,
    ) -> Option<(Duration, bool)> {
        unreachable!("no job is stored")
    }

    /// How long a `lookup` function takes, unless it hangs, and the word that it gives.
    fn look_up(&mut self, _now: Moment, _call: &Call) -> Option<(Duration, &'static str)> {
        unreachable!("no lookup is a function")
    }

    fn mishap(&mut self, _actions: usize) -> Option<Mishap> {
        None
    }

    /// Lets the driver lie to the policy.
    fn alter_event(&self, _call: &Call, _event: &mut Event) {}

    /// Lets the driver disobey the policy.
    fn alter_actions(&self, _call: &Call, _actions: &mut Vec<Action>) {}
}
