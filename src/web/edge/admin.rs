//! The exports behind `admin`.

use crate::policy::base::clock::Instant;
use crate::policy::server::admin::{self, AdminPlan, Listing, OpenState, SettledAnswer};
use crate::policy::server::handler::HandlerResponse;
use crate::policy::server::row::Row;
use crate::web::convert::copy;
use crate::web::typed::{Thrown, read, write};
use tsify::Ts;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(js_name = adminPlan)]
pub fn admin_plan() -> Thrown<Ts<AdminPlan>> {
    write(&AdminPlan::default())
}

#[wasm_bindgen(js_name = readListing)]
pub fn read_listing(options: &JsValue) -> Thrown<Ts<Listing>> {
    write(&Listing::read(&copy(options)?)?)
}

#[wasm_bindgen(js_name = openState)]
pub fn open_state(row: &Ts<Row>, now: f64) -> Thrown<Option<Ts<OpenState>>> {
    admin::open_state(&read(row)?, Instant::from_millis(now)).as_ref().map(write).transpose()
}

#[wasm_bindgen(js_name = settledAnswer)]
pub fn settled_answer(response: Option<Ts<HandlerResponse>>, is_json: bool) -> Thrown<Ts<SettledAnswer>> {
    write(&SettledAnswer::of(response.as_ref().map(read).transpose()?, is_json)?)
}
