//! The driver: it gives a client's jobs their events, and makes their requests, timers and aborts.
//!
//! Each call polls its own futures, from its own async function in `pkg-template/driver/call.ts`. So its callbacks run
//! in its own `AsyncLocalStorage` context, and on Workers it touches no other request's I/O.

mod arguments;
mod awaited;
mod call;
mod driver;
mod handover;
mod lock;
mod platform;
mod reports;
mod request;
mod task;

use crate::policy::base::clock::{Now, from_millis};
use crate::policy::call::checkpoint::{PlanPreview, Recollection};
use crate::policy::call::options::NAMES;
use crate::policy::call::plan::Request;
use crate::policy::client::Client;
use crate::policy::job::stats::Stats;
use crate::policy::job::{AttemptId, RequestEvent};
use crate::policy::job::{Event, protocol::RefreshEnd};
use crate::policy::limits::line::JobKey;
use crate::web::convert::copy;
use crate::web::typed::{Thrown, read, write};
use arguments::Arguments;
use call::Call;
use driver::Driver;
use lock::Lock;
use platform::{Platform, now};
use std::cell::OnceCell;
use task::State;
use tsify::Ts;
use wasm_bindgen::prelude::*;

/// The fields of `init` that are not for `fetch`.
#[wasm_bindgen(js_name = optionNames)]
pub fn option_names() -> Vec<String> {
    NAMES.iter().map(|name| String::from(*name)).collect()
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(
        typescript_type = "{ add(unit: Unit, limit: number, remaining: number, origin?: string, path?: string, model?: string): void }"
    )]
    pub type AllowanceList;
    #[wasm_bindgen(method)]
    fn add(
        this: &AllowanceList,
        unit: &str,
        limit: f64,
        remaining: f64,
        origin: Option<&str>,
        path: Option<&str>,
        model: Option<&str>,
    );
}

#[wasm_bindgen]
pub struct ResilientFetch {
    state: Lock<State>,
}

#[wasm_bindgen]
impl ResilientFetch {
    #[wasm_bindgen(constructor)]
    pub fn new(options: &JsValue, platform: Ts<Platform>) -> Thrown<ResilientFetch> {
        let client = Client::new(&copy(options)?, read(&platform)?.host())?;
        Ok(ResilientFetch { state: Lock::new(State::new(client)) })
    }

    /// Checks the options of `client.with`.
    #[wasm_bindgen(js_name = checkLayer)]
    pub fn check_layer(&self, layer: &JsValue) -> Thrown<()> {
        let layer = copy(layer)?;
        Ok(self.client(|client| client.check_layer(&layer))??)
    }

    /// The call began `waited_ms` ago, and its deadline counts from then.
    pub fn open(&self, given: &Arguments, waited_ms: f64) -> Thrown<()> {
        let (request, now, waited) = (self.request(given)?, now(), from_millis(waited_ms));
        let now = Now { steady: now.steady - waited, wall: now.wall - waited };
        self.state.with(|state| {
            let (key, plan) = state.client.open(request, now)?;
            given.opened(key.into(), &plan.job_id, plan.effect.word());
            state.add_task(key);
            Ok(())
        })?
    }

    pub fn start(&self, call: &Call) -> Thrown<()> {
        self.driver(call).run(Event::Start)
    }

    pub fn abort(&self, call: &Call) -> Thrown<()> {
        self.driver(call).run(Event::Abort)
    }

    /// Another call has asked for this one to be woken.
    pub fn tick(&self, call: &Call) -> Thrown<()> {
        self.driver(call).run(Event::Tick)
    }

    /// The caller has read all that was released.
    pub fn drained(&self, call: &Call) -> Thrown<()> {
        self.driver(call).run(Event::Drained)
    }

    /// So many more bytes of a body have gone to the caller, the last of them `ago_ms` ago.
    pub fn passed(&self, call: &Call, request: f64, bytes: f64, backlog: f64, ago_ms: f64) -> Thrown<()> {
        let update = RequestEvent::Passed { length: bytes as u64, backlog: backlog as u64 };
        self.driver(call).run_late(Event::Request(AttemptId(request as u64), update), from_millis(ago_ms))
    }

    /// The body that was being passed has ended, or was cut.
    #[wasm_bindgen(js_name = bodyStopped)]
    pub fn body_stopped(&self, call: &Call, request: f64, has_ended: bool) -> Thrown<()> {
        let update = if has_ended { RequestEvent::BodyEnded } else { RequestEvent::BodyCut };
        self.driver(call).run(Event::Request(AttemptId(request as u64), update))
    }

    /// A body that was sent as it came is all in memory, with this digest, or never will be.
    pub fn uploaded(&self, call: &Call, digest: Option<String>) -> Thrown<()> {
        self.driver(call).run(Event::Uploaded(digest))
    }

    #[wasm_bindgen(js_name = bodyTaken)]
    pub fn body_taken(&self, call: &Call, bytes: f64) -> Thrown<()> {
        self.driver(call).run(Event::BodyTaken(bytes as u64))
    }

    #[wasm_bindgen(js_name = abortByParent)]
    pub fn abort_by_parent(&self, call: &Call) -> Thrown<()> {
        self.driver(call).run(Event::ParentAbort)
    }

    /// One of the call's futures is ready.
    pub fn poll(&self, call: &Call) -> Thrown<()> {
        self.driver(call).poll()
    }

    /// Ends a call whose last turn threw.
    pub fn fault(&self, call: &Call) -> Thrown<()> {
        self.driver(call).fault()
    }

    /// Must follow any method that threw.
    pub fn unlock(&self) {
        self.state.recover();
    }

    /// Gives the keys of the calls to wake.
    pub fn refreshed(&self, ticket: u32, end: Ts<RefreshEnd>) -> Thrown<Vec<f64>> {
        let result = read(&end)?.into();
        Ok(self.client(|client| client.refreshed(ticket, result))?.iter().map(|key| key.0 as f64).collect())
    }

    pub fn preview(&self, given: &Arguments) -> Thrown<Ts<PlanPreview>> {
        let request = self.request(given)?;
        write(&self.client(|client| client.preview(request))??)
    }

    pub fn recall(&self, given: &Arguments, digest: &str, owner: Option<String>) -> Thrown<Ts<Recollection>> {
        let (request, now) = (self.request(given)?, now());
        write(&self.client(|client| client.recall(request, owner, digest, now))??)
    }

    pub fn stats(&self) -> Thrown<Ts<Stats>> {
        let now = now();
        write(&self.client(|client| client.stats(now))?)
    }

    #[cfg(feature = "meter")]
    #[wasm_bindgen(js_name = listAllowances)]
    pub fn list_allowances(&self, list: &AllowanceList) -> Thrown<()> {
        let now = now();
        for it in self.client(|client| client.allowances(now))? {
            let (origin, path, model) = it.lane.as_ref().map_or((None, None, None), |lane| {
                (Some(lane.origin.as_str()), lane.path.as_deref(), lane.model.as_deref())
            });
            list.add(it.unit.word(), it.limit, it.remaining, origin, path, model);
        }
        Ok(())
    }

    #[wasm_bindgen(js_name = setWeights)]
    pub fn set_weights(&self, weights: &JsValue) -> Thrown<()> {
        let weights = copy(weights)?;
        Ok(self.client(|client| client.set_weights(&weights))??)
    }

    #[wasm_bindgen(js_name = setKeys)]
    pub fn set_keys(&self, endpoint: &JsValue, keys: &JsValue) -> Thrown<()> {
        let (endpoint, keys) = (copy(endpoint)?, copy(keys)?);
        Ok(self.client(|client| client.set_keys(&endpoint, &keys))??)
    }
}

impl ResilientFetch {
    fn client<T>(&self, work: impl FnOnce(&mut Client) -> T) -> Thrown<T> {
        self.state.with(|state| work(&mut state.client))
    }

    fn request(&self, given: &Arguments) -> Thrown<Request> {
        let (input, mode) = (given.url(), given.read_mode()?);
        given.read(mode, self.client(|client| client.locate(&input, mode))??)
    }

    fn driver<'a>(&'a self, call: &'a Call) -> Driver<'a> {
        Driver { state: &self.state, call, key: JobKey(call.key() as u64), reports: OnceCell::new() }
    }
}
