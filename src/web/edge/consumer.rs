//! The exports behind `consumeBatch`. Each takes the options, then a description of one delivery.

use super::write_terms;
use crate::policy::edge::consumer::{Delivery, Disposal, Ending, Opening, Task};
use crate::policy::edge::forward::effect_of;
use crate::policy::edge::ledger::Finding;
use crate::policy::edge::settings::ConsumerSettings;
use crate::policy::job::Carry;
use crate::policy::status::advice;
use crate::policy::value::Value;
use crate::policy::vocabulary::{Reason, State, StoppedBy};
use crate::web::input;
use crate::web::output::{self, ITEM, flag, mark, number, object, some_word, word};

fn with_delivery(work: impl FnOnce(&Delivery, Task, &Value)) {
    let (given, options) = (input::pop(), input::pop());
    let Some(settings) = output::checked(ConsumerSettings::read(&options)) else { return };
    let (number, seed) = (given.number_of("delivery") as u32, given.number_of("seed") as u64);
    let task = Task {
        effect: effect_of(given.text_of("effect"), given.text_of("method")),
        has_lookup: given.is_true("hasLookup"),
        max_regenerations: given.get("maxRegenerations").number().map_or(1, |count| count as u32),
    };
    object(ITEM, || work(&Delivery { settings: &settings, number, seed }, task, &given));
}

fn write_disposal(delivery: &Delivery, disposal: Disposal) {
    object("disposal", || match disposal {
        Disposal::Ack => mark("ack", true),
        Disposal::Retry { delay_seconds } => number("delaySeconds", delay_seconds),
        Disposal::DeadLetter { state, reason } => {
            // For when the dead letter cannot be handed over.
            number("delaySeconds", delivery.delay_seconds(0.0));
            object("dead", || {
                word("state", state.word());
                some_word("reason", reason.map(Reason::word));
                word("next", advice(state, reason).word());
            });
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn consumer_terms() {
    with_delivery(|delivery, _, _| write_terms(delivery.settings.terms));
}

#[unsafe(no_mangle)]
extern "C" fn consumer_open() {
    with_delivery(|delivery, task, given| {
        let stored = Carry { possibly_billed: given.number_of("possiblyBilled") as u32, ..Carry::default() };
        match delivery.open(Finding::parse(given.text_of("finding")), given.number_of("waitMs"), stored, task)
        {
            Opening::Dispose(disposal) => write_disposal(delivery, disposal),
            Opening::Send(carry) => object("carry", || {
                number("attempts", carry.attempts.into());
                number("possiblyBilled", carry.possibly_billed.into());
                flag("doubtful", carry.doubtful);
            }),
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn consumer_close() {
    with_delivery(|delivery, task, given| {
        let ending = Ending {
            state: State::parse(given.text_of("state")).unwrap_or(State::Unknown),
            reason: Reason::parse(given.text_of("reason")),
            stopped_by: StoppedBy::parse(given.text_of("stoppedBy")),
            wait: given.number_of("waitMs"),
            possibly_billed: given.number_of("possiblyBilled") as u32,
        };
        let (standing, disposal) = delivery.close(ending, task);
        word("standing", standing.word());
        write_disposal(delivery, disposal);
    });
}
