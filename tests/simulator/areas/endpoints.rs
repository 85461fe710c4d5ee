//! Calls to a client with three endpoints, each with its own ledger and credentials.

use super::any_call;
use super::sharing::shared_jobs;
use crate::rules::Rule;
use crate::scenario::{ELSEWHERE, History, Sabotage, Scenario, assert_caught, explore, one_in, pick};
use fastrand::Rng;
use resilient_fetch::policy::job::protocol::Purpose;
use serde_json::json;

fn endpoints(rng: &mut Rng) -> Scenario {
    let mut scenario = shared_jobs(rng);
    scenario.wishes.truncate(rng.usize(1..4));
    let authorization = rng.bool().then_some("secret-of-home");
    let url = pick(rng, &["/orders", "/orders?access_token=secret-of-home"]);
    for wish in &mut scenario.wishes {
        (wish.url, wish.authorization) = (url.into(), authorization);
        wish.redirect = wish.redirect.filter(|_| one_in(rng, 4));
    }
    let endpoint = |host| {
        json!({
            "baseUrl": format!("http://{host}.test"),
            "weight": rng.u8(1..4),
            "headers": one_in(rng, 3).then(|| json!({ "x-api-key": format!("secret-of-{host}") })),
        })
    };
    scenario.options["endpoints"] = ["home", "standby", "reserve"].map(endpoint).as_slice().into();
    scenario.server.health = 0;
    scenario.options["headers"] = (!one_in(rng, 4)).then(|| json!({ "x-session": "secret-of-home" })).into();
    scenario
}

fn moves_a_write(history: &History) -> bool {
    any_call(history, |call| {
        let mut origins =
            call.sends().map(|send| send.request.url.origin()).filter(|origin| *origin != ELSEWHERE);
        let first = origins.next();
        history.wish(call).effect.changes_state() && origins.any(|origin| Some(origin) != first)
    })
}

fn follows_a_redirect(history: &History, purpose: Purpose) -> bool {
    any_call(history, |call| {
        call.requests.iter().any(|hop| hop.purpose == purpose && hop.request.url.origin() == ELSEWHERE)
    })
}

#[test]
fn a_doubtful_write_and_each_credential_stay_with_their_endpoint() {
    explore(
        endpoints,
        20_000,
        &[
            ("a write that moves", moves_a_write),
            ("a send's redirect", |history| follows_a_redirect(history, Purpose::Send)),
            ("a look-up's redirect", |history| follows_a_redirect(history, Purpose::Lookup)),
        ],
    );
}

#[test]
fn a_driver_that_mixes_up_endpoints_is_caught() {
    assert_caught(endpoints, Sabotage::ServerErrorsAreRefusals, Rule::DoubtStaysAtItsEndpoint);
    assert_caught(endpoints, Sabotage::LookupsGoHome, Rule::DoubtStaysAtItsEndpoint);
    assert_caught(endpoints, Sabotage::CredentialsGoEverywhere, Rule::CredentialsStayHome);
}
