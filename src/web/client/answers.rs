//! How an outcome is given to the layer above, or to an SDK.

use super::arguments::headers_of;
use super::platform::now;
use crate::policy::classify::Head;
use crate::policy::coding::Decoder;
use crate::policy::reply::{self, Reply};
use crate::policy::sdk::{self, Handover, SdkEnding};
use crate::web::convert::from_js;
use crate::web::typed::{Thrown, read, write};
use tsify::Ts;
use wasm_bindgen::prelude::*;

/// `status` and `header_lines` are those of the outcome's response, if it has one.
#[wasm_bindgen]
pub fn reply(
    outcome: &JsValue,
    status: Option<u16>,
    header_lines: &str,
    decoder: Ts<Decoder>,
) -> Thrown<Ts<Reply>> {
    let upstream = status.map(|status| Head { status, headers: headers_of(header_lines), ..Head::default() });
    write(&reply::reply(&from_js(outcome)?, upstream.as_ref(), read(&decoder)?, now().wall))
}

#[wasm_bindgen]
pub fn handover(ending: Ts<SdkEnding>) -> Thrown<Ts<Handover>> {
    write(&sdk::handover(read(&ending)?))
}
