//! The export behind `client.stats()`.

use super::output::{ITEM, list, number, object, some_number, some_word, text, word};
use crate::policy::client::Client;
use crate::policy::clock::Now;
use crate::policy::protect::{endpoints::Key, tally::Tally};
use crate::policy::vocabulary::{Reason, State};

#[unsafe(no_mangle)]
extern "C" fn client_stats(client: &Client, steady: f64, wall: f64) {
    let now = Now { steady, wall };
    object(ITEM, || {
        number("calls", client.tally.calls);
        tally(&client.tally);
        number("inFlight", client.slots_in_use.into());
        number("waiting", client.waiting.into());
        list("breakers", || {
            for origin in client.origins.values().filter(|_| client.protection.breaker.is_some()) {
                object(ITEM, || {
                    text("origin", &origin.name);
                    word("state", origin.breaker.state().word());
                    some_number("retryAt", origin.breaker.open_until(steady).map(|at| now.epoch_of(at)));
                });
            }
        });
        list("endpoints", || {
            for endpoint in &client.protection.endpoints.0 {
                object(ITEM, || {
                    text("origin", &endpoint.origin);
                    number("weight", endpoint.weight);
                    tally(&endpoint.tally);
                    list("keys", || endpoint.keys.iter().for_each(|pooled| key(pooled, now)));
                });
            }
        });
    });
}

fn tally(tally: &Tally) {
    number("attempts", tally.attempts);
    number("failedAttempts", tally.failed_attempts);
    object("outcomes", || {
        State::ALL.iter().zip(&tally.by_state).for_each(|(state, count)| number(state.word(), *count))
    });
    object("reasons", || {
        for (reason, count) in Reason::ALL.iter().zip(&tally.by_reason).filter(|(_, count)| **count > 0.0) {
            number(reason.word(), *count);
        }
    });
}

fn key(key: &Key, now: Now) {
    let resting = key.set_aside.is_none() && key.rests_until > now.steady;
    object(ITEM, || {
        word("state", if resting { "resting" } else { key.set_aside.map_or("ready", |_| "set_aside") });
        some_word("reason", key.set_aside.map(Reason::word));
        some_number("retryAt", resting.then(|| now.epoch_of(key.rests_until)));
    });
}
