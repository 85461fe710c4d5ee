//! The exports behind `idempotent`.

use super::{write_headers, write_names, write_problem, write_terms};
use crate::policy::classify::Head;
use crate::policy::edge::answer::{Answer, Kept, answer, bytes_to_keep, standing_of, stored_headers};
use crate::policy::edge::intake::{Intake, intake, key, too_large};
use crate::policy::edge::ledger::Finding;
use crate::policy::edge::settings::HandlerSettings;
use crate::web::input;
use crate::web::output::{self, ITEM, flag, number, object, some_number, some_text, text, word};

#[unsafe(no_mangle)]
extern "C" fn handler_intake() {
    let (headers, method, options) = (input::pop(), input::pop(), input::pop());
    let Some(settings) = output::checked(HandlerSettings::read(&options)) else { return };
    object(ITEM, || match intake(method.text().unwrap_or(""), &headers, settings.max_request_bytes) {
        Intake::Pass => {}
        Intake::Refuse(problem) => write_problem(&problem),
        Intake::Guard { key, boundary } => object("guard", || {
            text("key", &key);
            some_text("boundary", boundary);
            number("maxBytes", settings.max_request_bytes);
            write_terms(settings.terms);
        }),
    });
}

#[unsafe(no_mangle)]
extern "C" fn handler_too_large(max_bytes: f64) {
    object(ITEM, || write_problem(&too_large(max_bytes)));
}

/// Writes the key that a job id stands for, if it can be one.
#[unsafe(no_mangle)]
extern "C" fn handler_key() {
    let (job_id, options) = (input::pop(), input::pop());
    if output::checked(HandlerSettings::read(&options)).is_some() {
        some_text(ITEM, job_id.text().and_then(key).as_deref());
    }
}

#[unsafe(no_mangle)]
extern "C" fn handler_bytes_to_keep() {
    some_number(ITEM, bytes_to_keep(&Head { headers: input::pop(), ..Head::default() }));
}

#[unsafe(no_mangle)]
extern "C" fn handler_judge(status: u32) {
    let (json, headers) = (input::pop(), input::pop());
    let head = Head { status: status as u16, headers, ..Head::default() };
    word(ITEM, standing_of(&head, &json).word());
    write_names(ITEM, stored_headers(&head.headers));
}

#[unsafe(no_mangle)]
extern "C" fn handler_answer(is_lookup: bool) {
    let given = input::pop();
    let kept = given.get("status").number().map(|status| Kept {
        status: status as u16,
        content_type: given.text_of("contentType"),
        body_lost: given.is_true("bodyLost"),
    });
    object(ITEM, || match answer(Finding::parse(given.text_of("finding")), kept, is_lookup) {
        Answer::Problem(problem) => write_problem(&problem),
        Answer::Replay { status, with_body, headers } => {
            number("status", status.into());
            flag("withBody", with_body);
            write_headers(headers.into_iter());
        }
    });
}
