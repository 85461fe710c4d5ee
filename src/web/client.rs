//! The exports that make a client and run its jobs.

use super::global::Global;
use super::output::{self, ITEM};
use super::{actions, events, input};
use crate::policy::client::{Client, Host};
use crate::policy::clock::Now;
use crate::policy::job::JobKey;
use crate::policy::options::{self, field::Field};
use crate::policy::plan::CREDENTIAL_HEADERS;
use crate::policy::value::Value;
use alloc::{boxed::Box, vec::Vec};

/// The chunk of an event stream that the next event is about.
static CHUNK: Global<Vec<u8>> = Global::new(Vec::new());

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// Pushes the parsed value, or `undefined`.
    safe fn push_json(address: *const u8, length: usize);
}

fn parse_json(json: &[u8]) -> Value {
    push_json(json.as_ptr(), json.len());
    input::pop()
}

/// The driver holds the address that this writes, and passes it to one export at a time.
#[unsafe(no_mangle)]
extern "C" fn client_new() {
    let (given, options) = (input::pop(), input::pop());
    let page_origin = given.get("pageOrigin").text().map(Into::into);
    let host = Host { page_origin, is_workers: given.is_true("isWorkers"), parse_json };
    if let Some(mut client) = output::checked(Client::new(&options, host)) {
        client.protection.endpoints.locate(given.get("endpoints"));
        output::number(ITEM, Box::into_raw(Box::new(client)) as usize as f64);
    }
}

#[unsafe(no_mangle)]
extern "C" fn client_free(_: Box<Client>) {}

/// The names of a call's options, and of the headers that hold credentials, each joined by `|`.
#[unsafe(no_mangle)]
extern "C" fn names() {
    for names in [options::NAMES, CREDENTIAL_HEADERS] {
        output::text(ITEM, names);
    }
}

#[unsafe(no_mangle)]
extern "C" fn client_set_weights(client: &mut Client) {
    output::checked(client.protection.endpoints.set_weights(&input::pop()));
}

#[unsafe(no_mangle)]
extern "C" fn client_set_keys(client: &mut Client) {
    let (keys, index) = (input::pop(), input::pop());
    let index = output::checked(Field { owner: "", name: "endpoint", value: &index }.count(0));
    let Some(index) = index else { return };
    output::checked(match client.protection.endpoints.0.get_mut(index as usize) {
        Some(endpoint) => endpoint.set_keys(Field { owner: "", name: "keys", value: &keys }),
        None => Err("there is no endpoint with that index".into()),
    });
}

#[unsafe(no_mangle)]
extern "C" fn job_open(client: &mut Client, steady: f64, wall: f64) {
    let call = input::pop();
    let opened =
        client.open(&events::request(&call), events::carry(call.at(events::CARRY)), Now { steady, wall });
    if let Some((key, plan)) = output::checked(opened) {
        output::number(ITEM, key.0 as f64);
        output::text(ITEM, &plan.job_id);
    }
}

/// The terms that a call would run on, for the queue to store.
#[unsafe(no_mangle)]
extern "C" fn job_preview(client: &mut Client) {
    let Some(plan) = output::checked(client.plan(&events::request(&input::pop()))) else { return };
    output::object(ITEM, || {
        output::text("jobId", &plan.job_id);
        output::word("effect", plan.effect.word());
        output::flag("insistsOnKey", plan.insists_on_key);
        output::flag("hasLookup", plan.options.has_lookup);
        output::number("deadlineMs", plan.time_allowed);
        output::number("maxAttempts", plan.options.max_attempts.into());
        output::number("maxRegenerations", plan.options.max_regenerations.into());
        output::some_number("settleMs", plan.options.settle);
    });
}

/// Returns where to write a chunk.
#[unsafe(no_mangle)]
extern "C" fn chunk_space(length: usize) -> *mut u8 {
    let mut bytes = alloc::vec![0; length];
    let address = bytes.as_mut_ptr();
    CHUNK.replace(bytes);
    address
}

#[unsafe(no_mangle)]
extern "C" fn job_handle(client: &mut Client, key: f64, steady: f64, wall: f64) {
    let (mut described, chunk, now) = (input::pop(), CHUNK.replace(Vec::new()), Now { steady, wall });
    for action in &client.handle(JobKey(key as u64), events::event(&mut described, &chunk), now) {
        actions::write(action, now);
    }
}
