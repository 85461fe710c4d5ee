//! The exports behind `fleet` and `FleetCoordinator`.

use crate::policy::clock::{Ms, NEVER};
use crate::policy::edge::fleet::{Coordinator, Gate, Limits, Pause};
use crate::policy::protect::breaker::Health;
use crate::policy::protect::fleet_link::{Question, Report};
use crate::policy::value::Value;
use crate::policy::vocabulary::Reason;
use crate::web::input;
use crate::web::output::{self, ITEM, list, mark, number, object, some_word, word};
use alloc::boxed::Box;

#[unsafe(no_mangle)]
extern "C" fn fleet_check() {
    output::checked(Limits::read(&input::pop()));
}

/// The driver holds the address that this writes, and passes it to one export at a time.
#[unsafe(no_mangle)]
extern "C" fn fleet_new(now: f64) {
    let mut coordinator = Box::<Coordinator>::default();
    for saved in input::pop().items() {
        if let Some(gate) = Gate::parse(saved.at(0).text().unwrap_or("")) {
            let [key, until] = [1, 2].map(|index| saved.at(index).number().unwrap_or(0.0));
            coordinator.restore(Pause { gate, key: key as u32, until }, now);
        }
    }
    number(ITEM, Box::into_raw(coordinator) as usize as f64);
}

#[unsafe(no_mangle)]
extern "C" fn fleet_free(_: Box<Coordinator>) {}

/// Reads what `question` in src/web/actions.rs wrote, after a trip through JSON, where `Infinity` becomes `null`.
fn question(given: &Value, now: Ms) -> Question {
    let report = |told: &Value| Report {
        origin: told.text_of("origin").into(),
        lane: told.number_of("lane") as u32,
        ticket: told.number_of("ticket"),
        is_retry: told.is_true("isRetry"),
        health: Health::parse(told.text_of("health")).unwrap_or(Health::Unclear),
        hold: told.get("holdMs").number(),
        refused: told.is_true("refused"),
        sent_at: now - told.number_of("sentAgoMs").max(0.0),
        ended_at: now - told.number_of("endedAgoMs").max(0.0),
    };
    Question {
        origin: given.text_of("origin").into(),
        lane: given.number_of("lane") as u32,
        time_left: given.get("timeLeftMs").number().unwrap_or(NEVER),
        reports: given.get("reports").items().iter().map(report).collect(),
    }
}

/// Writes a grant, and then the pauses to save, if they have changed.
#[unsafe(no_mangle)]
extern "C" fn fleet_ask(coordinator: &mut Coordinator, now: f64) {
    let (asked, options) = (input::pop(), input::pop());
    let Some(limits) = output::checked(Limits::read(&options)) else { return };
    let grant = coordinator.ask(&question(&asked, now), limits, now);
    object(ITEM, || {
        number("waitMs", grant.wait);
        number("ticket", grant.ticket);
        some_word("reason", grant.reason.map(Reason::word));
        mark("refused", grant.refused);
    });
    let Some(pauses) = coordinator.take_unsaved(now) else { return };
    list(ITEM, || {
        for pause in pauses {
            list(ITEM, || {
                word(ITEM, pause.gate.word());
                number(ITEM, pause.key.into());
                number(ITEM, pause.until);
            });
        }
    });
}
