//! The host's clocks, randomness and parsers.

use crate::policy::base::clock::{Instant, Now};
use crate::policy::base::field::{Checked, Mistake};
use crate::policy::call::plan::Entropy;
use crate::policy::http::host::{Host, Runtime};
use crate::policy::http::url::{Url, is_absolute};
use crate::web::convert::parse_json;
use js_sys::{Date, Reflect};
use serde::Deserialize;
use std::cell::Cell;
use tsify::Tsify;
use wasm_bindgen::prelude::*;

/// Random bytes are fetched in bulk, since each request for some costs microseconds.
const POOL_BYTES: usize = 16_384;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn steady_millis() -> f64;
}

#[derive(Deserialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Platform {
    is_workers: bool,
    is_deno: bool,
    /// In a browser, that of the page or worker.
    #[tsify(type = "string | undefined")]
    page_origin: Option<String>,
    #[tsify(type = "string | undefined")]
    page_scheme: Option<String>,
}

impl Platform {
    pub fn host(self) -> Host {
        let runtime = match self.page_origin {
            _ if self.is_workers => Runtime::Workers,
            Some(origin) => Runtime::Browser { origin },
            None => Runtime::Server,
        };
        let resends_unseen = self.is_deno || matches!(runtime, Runtime::Browser { .. });
        Host { runtime, resends_unseen, page_scheme: self.page_scheme, parse_json, parse_url, parse_date }
    }
}

pub fn now() -> Now {
    Now { steady: Instant::from_millis(steady_millis()), wall: Instant::from_millis(Date::now()) }
}

pub fn entropy() -> Checked<Entropy> {
    Ok(Entropy { id: random()?, seed: u64::from_le_bytes(random()?), secret: u64::from_le_bytes(random()?) })
}

fn random<const LENGTH: usize>() -> Checked<[u8; LENGTH]> {
    thread_local!(static POOL: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let mut pool = POOL.take();
    if pool.len() < LENGTH {
        pool.resize(POOL_BYTES, 0);
        getrandom::fill(&mut pool).map_err(|_| Mistake::from("crypto.getRandomValues failed"))?;
    }
    let drawn = std::array::from_fn(|_| pool.pop().unwrap_or_default());
    POOL.set(pool);
    Ok(drawn)
}

fn parse_date(text: &str) -> Option<Instant> {
    Some(Date::parse(text)).filter(|millis| millis.is_finite()).map(Instant::from_millis)
}

/// The runtime's error is dropped: it quotes the URL, query string and all.
fn parse_url(text: &str, base: Option<&str>) -> Option<Url> {
    let page = (base.is_none() && !is_absolute(text)).then(page_url).flatten();
    let parsed = match base.or(page.as_deref()) {
        Some(base) => web_sys::Url::new_with_base(text, base),
        None => web_sys::Url::new(text),
    };
    Some(Url::from_href(parsed.ok()?.href()))
}

fn page_url() -> Option<String> {
    let text_at = |owner: &str, name: &str| {
        Reflect::get(&Reflect::get(&js_sys::global(), &owner.into()).ok()?, &name.into()).ok()?.as_string()
    };
    text_at("document", "baseURI").or_else(|| text_at("location", "href"))
}
