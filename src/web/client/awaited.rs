//! What a job can wait for, and the event that each result becomes.

use super::call::{Call, Received};
use crate::policy::call::identity::Login;
use crate::policy::http::classify::Head;
use crate::policy::http::transport::Rejection;
use crate::policy::http::url::Url;
use crate::policy::job::protocol::{AttemptId, Event, Prepared, RequestEvent};
use crate::policy::limits::fleet_link::Grant;
use crate::web::convert::{copy, headers_of};
use crate::web::typed::Thrown;
use js_sys::Reflect;
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// What one of `Queries` resolves with. Each has its own few of these fields.
    type Reply;
    #[wasm_bindgen(method, getter)]
    fn owner(this: &Reply) -> Option<String>;
    #[wasm_bindgen(method, getter = headerLines)]
    fn header_lines(this: &Reply) -> String;
    #[wasm_bindgen(method, getter)]
    fn digest(this: &Reply) -> String;
    #[wasm_bindgen(method, getter = hasReadUrl)]
    fn has_read_url(this: &Reply) -> bool;
    #[wasm_bindgen(method, getter = scopedKey)]
    fn scoped_key(this: &Reply) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn model(this: &Reply) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn replayable(this: &Reply) -> bool;
    #[wasm_bindgen(method, getter)]
    fn flows(this: &Reply) -> bool;
    #[wasm_bindgen(method, getter)]
    fn size(this: &Reply) -> f64;
    #[wasm_bindgen(method, getter = inputTokens)]
    fn input_tokens(this: &Reply) -> f64;
    #[wasm_bindgen(method, getter = outputTokens)]
    fn output_tokens(this: &Reply) -> f64;
    #[wasm_bindgen(method, getter)]
    fn instance(this: &Reply) -> u32;
    #[wasm_bindgen(method, getter)]
    fn state(this: &Reply) -> String;
    #[wasm_bindgen(method, getter)]
    fn received(this: &Reply) -> Option<Received>;
    #[wasm_bindgen(method, getter)]
    fn json(this: &Reply) -> JsValue;
    #[wasm_bindgen(method, getter)]
    fn classification(this: &Reply) -> JsValue;
}

#[derive(Clone, Copy)]
pub enum Awaited {
    Login,
    Preparation,
    Grant,
    Gate,
    Fingerprint,
    Fallback,
    Probe(AttemptId),
    Rewrite(AttemptId),
    Response(AttemptId),
    Chunk { request: AttemptId, with_bytes: bool },
    Inspection(AttemptId),
    LookupFunction(AttemptId),
}

impl Awaited {
    pub fn event(self, result: Result<JsValue, JsValue>, call: &Call) -> Thrown<Event> {
        let value = match result {
            Ok(value) => value,
            Err(error) => return Ok(self.failure(&error)),
        };
        let reply: &Reply = value.unchecked_ref();
        Ok(match self {
            Awaited::Login => Event::Identified(Some(Login {
                owner: reply.owner(),
                headers: headers_of(&reply.header_lines()),
                has_read_url: reply.has_read_url(),
            })),
            Awaited::Preparation => Event::Prepared(Some(Prepared {
                digest: reply.digest(),
                scoped_key: reply.scoped_key(),
                replayable: reply.replayable(),
                model: reply.model(),
                flows: reply.flows(),
                size: reply.size(),
                input_tokens: reply.input_tokens(),
                output_tokens: reply.output_tokens(),
                instance: reply.instance(),
            })),
            Awaited::Grant if cfg!(not(feature = "fleet")) => Event::Granted(None),
            Awaited::Grant => Event::Granted(copy(&value).ok().as_ref().and_then(Grant::read)),
            Awaited::Gate => Event::Gated(value.is_truthy()),
            Awaited::Fingerprint => Event::Fingerprinted(value.as_string()),
            Awaited::Fallback => Event::FellBack(value.is_truthy()),
            Awaited::Probe(request) => Event::Request(request, RequestEvent::Reached),
            Awaited::Rewrite(request) => {
                Event::Request(request, RequestEvent::Rewritten(value.as_string().unwrap_or_default()))
            }
            Awaited::Response(request) => {
                Event::Request(request, RequestEvent::Headers(head_of(value.unchecked_ref())))
            }
            Awaited::Chunk { request, .. } if value.is_undefined() => {
                Event::Request(request, RequestEvent::BodyEnded)
            }
            Awaited::Chunk { request, with_bytes } => {
                let chunk: &Uint8Array = value.unchecked_ref();
                let bytes = if with_bytes { chunk.to_vec() } else { Vec::new() };
                Event::Request(
                    request,
                    RequestEvent::Chunk {
                        length: chunk.length().into(),
                        bytes,
                        backlog: call.backlog() as u64,
                    },
                )
            }
            Awaited::Inspection(request) => Event::Request(
                request,
                RequestEvent::Inspected {
                    json: copy(&reply.json())?,
                    classification: copy(&reply.classification())?,
                },
            ),
            Awaited::LookupFunction(request) => Event::Request(
                request,
                RequestEvent::LookedUp { state: reply.state(), head: reply.received().as_ref().map(head_of) },
            ),
        })
    }

    fn failure(self, error: &JsValue) -> Event {
        match self {
            Awaited::Login => Event::Identified(None),
            Awaited::Preparation => Event::Prepared(None),
            Awaited::Grant => Event::Granted(None),
            Awaited::Gate => Event::Gated(false),
            Awaited::Fingerprint => Event::Fingerprinted(None),
            Awaited::Fallback => Event::FellBack(false),
            Awaited::Response(request) => {
                Event::Request(request, RequestEvent::NetworkError(rejection_of(error)))
            }
            Awaited::Probe(request) | Awaited::Rewrite(request) | Awaited::LookupFunction(request) => {
                Event::Request(request, RequestEvent::NetworkError(Rejection::default()))
            }
            Awaited::Chunk { request, .. } => Event::Request(request, RequestEvent::BodyCut),
            Awaited::Inspection(_) => Event::Fault,
        }
    }
}

fn rejection_of(error: &JsValue) -> Rejection {
    let error = copy(error).unwrap_or_default();
    Rejection {
        code: error.text_of("code").into(),
        syscall: error.text_of("syscall").into(),
        message: error.text_of("message").into(),
        requests: error.number_of("requests") as u32,
    }
}

fn head_of(received: &Received) -> Head {
    let response = received.response();
    let redirected = response.redirected();
    // A mock's response may have no `url`.
    let url = || Reflect::get(&response, &"url".into()).ok()?.as_string().filter(|href| !href.is_empty());
    Head {
        status: response.status(),
        redirected,
        redirected_to: redirected.then(url).flatten().map(Url::from_href),
        has_body: received.has_body(),
        headers: headers_of(&received.header_lines()),
    }
}
