//! Makes a request.

use super::call::{Call, Exchange};
use crate::policy::job::protocol::{AttemptId, Errand};
use crate::policy::outgoing::Outgoing;
use crate::policy::plan::Redirect;
use crate::web::convert::to_js;
use crate::web::typed::Thrown;
use js_sys::Promise;
use wasm_bindgen::JsValue;
use web_sys::{AbortController, RequestCache, RequestRedirect};

pub fn request(call: &Call, id: AttemptId, errand: Errand, outgoing: &Outgoing) -> Thrown<Exchange> {
    let (controller, baggage) = (AbortController::new()?, to_js(&outgoing.baggage)?);
    let packed = call.pack(&baggage, outgoing.url.href());
    let init = packed.init();
    init.set_headers(&to_js(&outgoing.headers)?);
    init.set_signal(Some(&controller.signal()));
    if let Some(redirect) = outgoing.redirect {
        init.set_redirect(match redirect {
            Redirect::Follow => RequestRedirect::Follow,
            Redirect::Manual => RequestRedirect::Manual,
            Redirect::Error => RequestRedirect::Error,
        });
    }
    match errand {
        Errand::Send => init.set_method(&outgoing.method),
        Errand::Lookup => init.set_cache(RequestCache::NoStore),
    }
    // A browser's own `fetch` refuses any other `this`.
    let response = call.fetch().call2(&JsValue::UNDEFINED, &packed.input(), &init);
    let response = response.unwrap_or_else(|error| Promise::<JsValue>::reject(&error).into());
    Ok(call.track(id.into(), to_js(&errand)?, controller, response))
}
