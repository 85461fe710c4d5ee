//! Event streams that are cut, stall or fail anywhere, read fast or slowly by one call or several.

use super::any_call;
use super::sharing::shared_jobs;
use crate::rules::Rule;
use crate::scenario::{Bodies, History, Luck, OPENING, Sabotage, Scenario, assert_caught, explore, pick};
use crate::world::{Answer, Call, Exchange, Feed};
use fastrand::Rng;
use resilient_fetch::policy::base::vocabulary::State;
use resilient_fetch::policy::call::plan::Mode;
use std::rc::Rc;

pub fn streams(rng: &mut Rng) -> Scenario {
    let mut scenario = shared_jobs(rng);
    scenario.wishes.truncate(rng.usize(1..4));
    for wish in &mut scenario.wishes {
        wish.mode = pick(rng, &[Mode::Stream, Mode::Stream, Mode::Fetch, Mode::Send]);
        wish.init["idleTimeoutMs"] = pick(rng, &[None, Some(500), Some(2000)]).into();
        wish.init["maxRegenerations"] = rng.u8(..4).into();
    }
    (scenario.server.bodies, scenario.server.health) = (Bodies::EventStreams, 70);
    scenario.app.slow_reads = pick(rng, &[Luck::Never, Luck::OneIn(2)]);
    scenario
}

fn has_events(call: &Call) -> bool {
    call.received.iter().any(|(_, piece)| !piece.events.is_empty())
}

fn is_refilled(history: &History) -> bool {
    any_call(history, |call| {
        let first = call.response.as_ref().map(|response| response.sent);
        call.state() == State::Succeeded
            && call.received.iter().any(|(_, piece)| Some(piece.exchange.sent) > first)
    })
}

fn drops_an_opening(history: &History) -> bool {
    any_call(history, |call| {
        let opened =
            |answer: &Answer| answer.chunks[0].text.contains(OPENING) && answer.chunks[0].after.is_zero();
        let is_dropped =
            |send: &Rc<Exchange>| !call.received.iter().any(|(_, piece)| Rc::ptr_eq(&piece.exchange, send));
        has_events(call) && call.sends().any(|send| send.heard().is_some_and(opened) && is_dropped(send))
    })
}

#[test]
fn a_stream_is_retried_only_unseen_and_succeeds_only_whole() {
    explore(
        streams,
        20_000,
        &[
            ("a whole stream", |history| {
                any_call(history, |call| has_events(call) && call.feed == Feed::Whole)
            }),
            ("a cut after content", |history| {
                any_call(history, |call| has_events(call) && call.feed == Feed::Cut)
            }),
            ("a retry behind a stream that the caller holds", is_refilled),
            ("an opening event that was held, and dropped for a retry", drops_an_opening),
        ],
    );
}

#[test]
fn a_driver_that_mishandles_events_is_caught() {
    assert_caught(streams, Sabotage::NothingIsHeldBack, Rule::NoRetryAfterContent);
    assert_caught(streams, Sabotage::EventsAreDoubled, Rule::EachEventOnce);
    assert_caught(streams, Sabotage::CutsLookLikeLastEvents, Rule::WholeMeansWhole);
}
