//! Reads a call's arguments for the policy.

use super::platform::entropy;
use crate::policy::base::field::Mistake;
use crate::policy::base::value::Value;
use crate::policy::call::destination::Destination;
use crate::policy::call::plan::{Mode, Redirect, Request};
use crate::policy::http::sdk::needs_fields;
use crate::web::convert::{copy, from_js, headers_of};
use crate::web::typed::Thrown;
use js_sys::Object;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(typescript_custom_section)]
const ARGUMENTS: &str = r#"
/** Each name and each value, followed by a line feed. One string crosses faster than many. */
export type HeaderLines = string;

/** A call, as the policy reads it. */
export interface Arguments {
    readonly mode: Mode;
    readonly url: string;
    readonly method: string;
    readonly headerLines: HeaderLines;
    readonly parentHeaderLines: HeaderLines | undefined;
    /** The options of each `client.with`, outermost last. */
    readonly layers: readonly object[] | undefined;
    /** The fields of `init` to check; those that are not options only by name. */
    readonly given: object | undefined;
    /** What the caller chose. */
    readonly redirect: Redirect | undefined;
    readonly bindsRedirects: boolean;
    readonly hasUnreadBody: boolean;
    readonly round: Round | undefined;
    readonly hasEffect: boolean;
  /** The `effect` option, or what its function gives for this URL. */
    effectFor(url: string): unknown;
    /** The names at the top of a JSON or form body. `undefined` if it cannot be read at once. */
    bodyFields(): string[] | undefined;
  /** The call has been checked, and its job waits for `start` or `abort`. */
  opened(key: number, jobId: string, effect: Effect): void;
}"#;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "Arguments")]
    pub type Arguments;
    #[wasm_bindgen(method, getter)]
    fn mode(this: &Arguments) -> String;
    #[wasm_bindgen(method, getter)]
    pub fn url(this: &Arguments) -> String;
    #[wasm_bindgen(method, getter)]
    fn method(this: &Arguments) -> String;
    #[wasm_bindgen(method, getter = headerLines)]
    fn header_lines(this: &Arguments) -> String;
    #[wasm_bindgen(method, getter = parentHeaderLines)]
    fn parent_header_lines(this: &Arguments) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn layers(this: &Arguments) -> Option<Object>;
    #[wasm_bindgen(method, getter)]
    fn given(this: &Arguments) -> Option<Object>;
    #[wasm_bindgen(method, getter)]
    fn redirect(this: &Arguments) -> Option<String>;
    #[wasm_bindgen(method, getter = bindsRedirects)]
    fn binds_redirects(this: &Arguments) -> bool;
    #[wasm_bindgen(method, js_name = bodyFields)]
    fn body_fields(this: &Arguments) -> Option<Vec<String>>;
    #[wasm_bindgen(method, getter = hasUnreadBody)]
    fn has_unread_body(this: &Arguments) -> bool;
    #[wasm_bindgen(method, getter)]
    fn round(this: &Arguments) -> Option<Object>;
    #[wasm_bindgen(method)]
    pub fn opened(this: &Arguments, key: f64, job_id: &str, effect: &str);
    #[wasm_bindgen(method, getter = hasEffect)]
    fn has_effect(this: &Arguments) -> bool;
    #[wasm_bindgen(method, catch, js_name = effectFor)]
    fn effect_for(this: &Arguments, url: &str) -> Result<JsValue, JsValue>;
}

impl Arguments {
    pub fn read_mode(&self) -> Thrown<Mode> {
        Ok(Mode::parse(&self.mode()).ok_or(Mistake::from("the mode of a call is unknown"))?)
    }

    pub fn read(&self, mode: Mode, destination: Destination) -> Thrown<Request> {
        let headers = headers_of(&self.header_lines());
        let may_be_inference = mode == Mode::Sdk && needs_fields(&headers, destination.url.path());
        Ok(Request {
            mode,
            method: self.method(),
            headers,
            layers: copy_if_any(self.layers())?,
            init: copy_if_any(self.given())?,
            effect: if self.has_effect() {
                copy(&self.effect_for(destination.url.href())?)?
            } else {
                Value::Absent
            },
            parent_headers: headers_of(&self.parent_header_lines().unwrap_or_default()),
            redirect: self.redirect().as_deref().and_then(Redirect::parse),
            binds_redirects: self.binds_redirects(),
            body_fields: may_be_inference.then(|| self.body_fields()).flatten(),
            has_unread_body: self.has_unread_body(),
            round: self.round().map(|round| from_js(&round)).transpose()?,
            entropy: entropy()?,
            destination,
        })
    }
}

fn copy_if_any(given: Option<Object>) -> Thrown<Value> {
    given.map_or(Ok(Value::Absent), |given| copy(&given))
}
