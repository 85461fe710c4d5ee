//! All that is outside the client: the server, the app's callbacks, and bad luck.

use super::{Call, Moment, Reply};
use resilient_fetch::policy::clock::Instant;
use resilient_fetch::policy::identity::Login;
use resilient_fetch::policy::job::protocol::{Errand, RefreshResult};
use resilient_fetch::policy::job::{Action, Event};
use resilient_fetch::policy::outgoing::Outgoing;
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
    fn respond(&mut self, now: Moment, call: &Call, errand: Errand, request: &Outgoing) -> (Duration, Reply);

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

    fn mishap(&mut self, _actions: usize) -> Option<Mishap> {
        None
    }

    /// Lets the driver lie to the policy.
    fn alter_event(&self, _call: &Call, _event: &mut Event) {}

    /// Lets the driver disobey the policy.
    fn alter_actions(&self, _call: &Call, _actions: &mut Vec<Action>) {}
}
