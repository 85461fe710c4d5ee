//! `toResponse`: how an outcome is given to the layer above. A page has it only if it imports that.

use super::convert::{from_js, headers_of};
use super::typed::{Thrown, read, write};
use crate::policy::base::clock::Instant;
use crate::policy::http::classify::Head;
use crate::policy::http::coding::Decoder;
use crate::policy::http::reply::{self, Reply};
use js_sys::Date;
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
    let wall = Instant::from_millis(Date::now());
    write(&reply::reply(&from_js(outcome)?, upstream.as_ref(), read(&decoder)?, wall))
}
