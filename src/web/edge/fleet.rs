//! The exports behind `fleet` and `FleetCoordinator`. What passes through them is opaque to TypeScript.

use crate::policy::base::clock::Instant;
use crate::policy::server::fleet::{self, Limits};
use crate::web::convert::{copy, from_js, to_js};
use crate::web::typed::Thrown;
use js_sys::{Array, Object};
use wasm_bindgen::prelude::*;

#[wasm_bindgen(js_name = checkFleetOptions)]
pub fn check_fleet_options(options: &JsValue) -> Thrown<()> {
    Limits::read(&copy(options)?)?;
    Ok(())
}

#[wasm_bindgen]
pub struct Coordinator(fleet::Coordinator);

#[wasm_bindgen]
impl Coordinator {
    /// `saved` is what `takeUnsaved` last gave. A pause that only a later release knows is skipped.
    #[wasm_bindgen(constructor)]
    pub fn new(saved: &JsValue, now: f64) -> Coordinator {
        let mut coordinator = fleet::Coordinator::default();
        // One at a time, since there may be more than one copy takes.
        for pause in saved.dyn_ref::<Array>().into_iter().flat_map(Array::iter) {
            if let Ok(pause) = from_js(&pause) {
                coordinator.restore(pause, Instant::from_millis(now));
            }
        }
        Coordinator(coordinator)
    }

    /// Gives the grant.
    pub fn ask(&mut self, options: &JsValue, question: &JsValue, now: f64) -> Thrown<Object> {
        let limits = Limits::read(&copy(options)?)?;
        to_js(&self.0.ask(&from_js(question)?, limits, Instant::from_millis(now)))
    }

    /// The pauses to save, if they have changed.
    #[wasm_bindgen(js_name = takeUnsaved)]
    pub fn take_unsaved(&mut self, now: f64) -> Thrown<Option<Object>> {
        self.0.take_unsaved(Instant::from_millis(now)).as_ref().map(to_js).transpose()
    }
}
