//! What the policy knows of the place where it runs, and the parsers that it borrows from there.

use super::wait::date::ParseDate;
use super::{Calendar, Url};
use crate::policy::base::{Checked, Instant, Mistake, Value};

/// Junk gives `Value::Absent`.
pub type ParseJson = fn(&[u8]) -> Value;

/// With no `base`, a relative URL is resolved against the page.
pub type ParseUrl = fn(text: &str, base: Option<&str>) -> Option<Url>;

#[derive(Clone, Debug, PartialEq)]
pub enum Runtime {
    /// A page, or one of its workers.
    Browser { origin: String },
    /// Cloudflare Workers, where a call may vanish and may not touch another's I/O.
    Workers,
    /// Node, Deno or Bun.
    Server,
}

pub struct Host {
    pub runtime: Runtime,
    /// That of `location`, with its colon. An app's shell may have its own, such as `capacitor:`.
    pub page_scheme: Option<String>,
    /// Its `fetch` may send a request a second time by itself, as browsers and Deno do.
    pub resends_unseen: bool,
    pub parse_json: ParseJson,
    pub parse_url: ParseUrl,
    pub parse_date: ParseDate,
}

impl Host {
    pub fn calendar(&self, now: Instant) -> Calendar {
        Calendar { now, parse: self.parse_date }
    }

    pub fn is_browser(&self) -> bool {
        matches!(self.runtime, Runtime::Browser { .. })
    }

    pub fn is_server(&self) -> bool {
        self.runtime == Runtime::Server
    }

    pub fn is_workers(&self) -> bool {
        cfg!(feature = "workers") && self.runtime == Runtime::Workers
    }

    /// Whether custom headers can go to `origin` without a preflight.
    pub fn is_same_site(&self, origin: &str) -> bool {
        match &self.runtime {
            Runtime::Browser { origin: page } => page == origin && page != "null",
            Runtime::Workers | Runtime::Server => true,
        }
    }

    /// A URL that `fetch` will take. `what` names it in a mistake.
    pub fn read_url(&self, text: &str, base: Option<&str>, what: &str) -> Checked<Url> {
        let complaint = match (self.parse_url)(text, base) {
            None => "is not valid, or is relative where there is no page or endpoint",
            Some(url) if url.has_userinfo() => "holds credentials; send them in a header",
            Some(url) if self.can_fetch(url.scheme()) => return Ok(url),
            Some(_) => "must start with http:// or https://",
        };
        Err(Mistake(format!("{what} {complaint}").into()))
    }

    /// A URL that a server has given, if it can be asked for.
    pub fn link(&self, text: &str, base: &Url) -> Option<Url> {
        (self.parse_url)(text, Some(base.href()))
            .filter(|url| !text.is_empty() && url.is_http() && !url.has_userinfo())
    }

    fn can_fetch(&self, scheme: &str) -> bool {
        matches!(scheme, "http:" | "https:" | "data:" | "blob:" | "file:")
            || self.page_scheme.as_deref() == Some(scheme)
    }
}
