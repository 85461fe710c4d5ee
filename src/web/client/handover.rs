//! How an outcome is given to an SDK.

use crate::policy::http::sdk::{self, Handover, SdkEnding};
use crate::web::typed::{Thrown, read, write};
use tsify::Ts;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub fn handover(ending: Ts<SdkEnding>) -> Thrown<Ts<Handover>> {
    write(&sdk::handover(read(&ending)?))
}
