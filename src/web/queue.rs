//! The exports of the queue's module. `pkg-template/queue/policy.ts` is the other side.

use super::convert::copy;
use super::typed::{Thrown, read, write};
use crate::policy::base::clock::Instant;
use crate::policy::base::status::AttemptRecord;
use crate::policy::call::checkpoint::PlanPreview;
use crate::policy::queue::{
    Admission, Applied, DrainResult, Found, JobStatus, Limits, NewJob, NextSend, Noted, Progress, Queue,
    Reaction, Record, Release, RequestKind, RoundId, Settings, Step, StoredJob, StoredOptions, Task,
    Unreadable, Wake, check_request, keeps_header,
};
use fastrand::Rng;
use js_sys::Date;
use std::cell::Cell;
use tsify::Ts;
use wasm_bindgen::prelude::*;

fn now() -> Instant {
    Instant::from_millis(Date::now())
}

/// For jitter. The host is asked once, and late, since Workers have no randomness at first.
fn seed() -> Thrown<u64> {
    thread_local!(static STATE: Cell<Option<u64>> = const { Cell::new(None) });
    let state = STATE.get().or_else(|| getrandom::u64().ok());
    let mut random =
        Rng::with_seed(state.ok_or_else(|| JsError::new("resilient-fetch: the host has no randomness"))?);
    let seed = random.u64(..);
    STATE.set(Some(random.get_seed()));
    Ok(seed)
}

/// One queue's policy. Its methods are described in `policy::queue`.
#[wasm_bindgen]
pub struct QueuePolicy(Queue);

#[wasm_bindgen]
impl QueuePolicy {
    #[wasm_bindgen(constructor)]
    pub fn new(options: &JsValue, client_credential_names: &JsValue) -> Thrown<QueuePolicy> {
        Ok(QueuePolicy(Queue::new(Settings::read(&copy(options)?, &copy(client_credential_names)?)?)))
    }

    pub fn limits(&self) -> Thrown<Ts<Limits>> {
        write(&self.0.schedule.settings.limits())
    }

    /// Throws if the call cannot be stored, or must not be.
    #[wasm_bindgen(js_name = checkRequest)]
    pub fn check_request(
        &self,
        plan: &Ts<PlanPreview>,
        url: &str,
        header_names: Vec<String>,
        init: &JsValue,
    ) -> Thrown<Ts<StoredOptions>> {
        check_request(&self.0.schedule.settings.credentials, url, &header_names, &copy(init)?)?;
        write(&StoredOptions::of(&read(plan)?))
    }

    #[wasm_bindgen(js_name = keepsHeader)]
    pub fn keeps_header(&self, name: &str, value: &str) -> bool {
        keeps_header(&self.0.schedule.settings.credentials, name, value)
    }

    /// Why a whole stored record cannot be read, if so.
    #[wasm_bindgen(js_name = faultIn)]
    pub fn fault_in(&self, record: &JsValue) -> Thrown<Option<Ts<Unreadable>>> {
        Record::read(&copy(record)?).err().as_ref().map(write).transpose()
    }

    pub fn admit(&mut self, job: &Ts<NewJob>) -> Thrown<Ts<Admission>> {
        write(&self.0.admit(&read(job)?, now()))
    }

    pub fn apply(&mut self, job: usize, stored: &Ts<StoredJob>, step: &Ts<Step>) -> Thrown<Ts<Applied>> {
        write(&self.0.apply(job, &read(stored)?.into(), read(step)?, now(), seed()?))
    }

    pub fn note(&mut self, job: usize, found: &Ts<Found>) -> Thrown<Ts<Noted>> {
        write(&self.0.note(job, read(found)?, now()))
    }

    pub fn status(&self, stored: &Ts<StoredJob>) -> Thrown<Ts<JobStatus>> {
        write(&Record::from(read(stored)?).status(self.0.schedule.connection(), now()))
    }

    #[wasm_bindgen(js_name = notYetStored)]
    pub fn not_yet_stored(&self) -> Thrown<Ts<JobStatus>> {
        write(&JobStatus::not_yet_stored(now()))
    }

    pub fn handle(&mut self, job: usize, round: u32, progress: &Ts<Progress>) -> Thrown<Ts<Reaction>> {
        write(&self.0.handle(job, RoundId(round), read(progress)?, now()))
    }

    #[wasm_bindgen(js_name = ifLost)]
    pub fn if_lost(&self, send: &Ts<NextSend>) -> Thrown<Ts<AttemptRecord>> {
        write(&read(send)?.if_lost(now()))
    }

    pub fn depart(
        &mut self,
        job: usize,
        round: u32,
        request: &Ts<RequestKind>,
        is_owner_present: bool,
    ) -> Thrown<bool> {
        Ok(self.0.depart(job, RoundId(round), read(request)?, is_owner_present))
    }

    #[wasm_bindgen(js_name = forgetRound)]
    pub fn forget_round(&mut self, job: usize) {
        self.0.forget_round(job);
    }

    #[wasm_bindgen(js_name = setAwaited)]
    pub fn set_awaited(&mut self, job: usize, awaited: bool) {
        self.0.schedule.set_awaited(job, awaited, now());
    }

    pub fn release(&mut self, job: usize, release: &Ts<Release>) -> Thrown<()> {
        self.0.schedule.release(job, read(release)?, now());
        Ok(())
    }

    #[wasm_bindgen(js_name = setOnline)]
    pub fn set_online(&mut self, online: bool) {
        self.0.schedule.set_online(online, now());
    }

    pub fn probed(&mut self, job: usize, was_answered: bool) {
        self.0.schedule.probed(job, was_answered, now());
    }

    pub fn resume(&mut self) {
        self.0.schedule.resume();
    }

    #[wasm_bindgen(js_name = nextTask)]
    pub fn next_task(&mut self, horizon: Option<f64>) -> Thrown<Option<Ts<Task>>> {
        self.0.schedule.next(horizon.map(Instant::from_millis), now()).as_ref().map(write).transpose()
    }

    #[wasm_bindgen(js_name = drainResult)]
    pub fn drain_result(&self) -> Thrown<Ts<DrainResult>> {
        write(&self.0.drain_result(now()))
    }

    pub fn wake(&self, must_ask: bool) -> Thrown<Ts<Wake>> {
        write(&self.0.wake(must_ask, now()))
    }
}
