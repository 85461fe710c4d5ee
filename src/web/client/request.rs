//! Makes a request.

use super::call::{Call, Packed};
use crate::policy::call::outgoing::{InitParts, Outgoing};
use crate::policy::call::plan::Redirect;
use crate::policy::job::protocol::{AttemptId, Purpose};
use crate::web::convert::headers_of;
use crate::web::typed::Thrown;
use js_sys::Promise;
use std::borrow::Cow;
use wasm_bindgen::JsValue;
use web_sys::{AbortController, RequestCache, RequestRedirect};

/// The arguments of `fetch`, less the signal and the redirect mode.
pub fn pack(call: &Call, id: AttemptId, outgoing: &Outgoing) -> Thrown<Packed> {
    if outgoing.parts == InitParts::Rewritten {
        return Ok(call.queries().take_rewritten(id.into()));
    }
    let mut headers = Cow::Borrowed(&outgoing.headers);
    if let Some(announcement) = &outgoing.announcement {
        let offered = headers_of(&call.reports().tell(&announcement.observation)?);
        announcement.additions.apply(&offered, headers.to_mut());
    }
    let packed =
        call.pack(outgoing.parts.word(), outgoing.url.href(), outgoing.model.as_deref(), &headers.lines());
    let init = packed.init();
    // A caller's own `fetch` can tell a look-up by its lack of a method.
    if !matches!(outgoing.parts, InitParts::Connection | InitParts::Proxy) || outgoing.method != "GET" {
        init.set_method(&outgoing.method);
    }
    if let Some(body) = &outgoing.body {
        init.set_body(&JsValue::from_str(body));
    }
    Ok(packed)
}

pub fn request(call: &Call, id: AttemptId, purpose: Purpose, outgoing: &Outgoing) -> Thrown<Promise> {
    let (controller, packed) = (AbortController::new()?, pack(call, id, outgoing)?);
    let init = packed.init();
    init.set_signal(Some(&controller.signal()));
    if let Some(redirect) = outgoing.redirect {
        init.set_redirect(match redirect {
            Redirect::Follow => RequestRedirect::Follow,
            Redirect::Manual => RequestRedirect::Manual,
            Redirect::Error => RequestRedirect::Error,
        });
    }
    if purpose == Purpose::Lookup {
        init.set_cache(RequestCache::NoStore);
    }
    Ok(call.send(id.into(), purpose.word(), controller, packed))
}
