//! The export behind `proxy`.

use crate::policy::server::forward::{Forwarding, Incoming, Upstream, forward};
use crate::web::typed::{Thrown, read, write};
use tsify::Ts;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(js_name = forwardRequest)]
pub fn forward_request(incoming: &Ts<Incoming>, upstream: &Ts<Upstream>) -> Thrown<Ts<Forwarding>> {
    write(&forward(&read(incoming)?, &read(upstream)?)?)
}
