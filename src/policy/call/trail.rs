//! Redirects that the client follows itself, by the rules of `fetch`.

use super::{InitParts, Outgoing, Plan, Redirect};
use crate::policy::base::Effect;
use crate::policy::http::{Head, Headers, Host, Runtime};

/// As `fetch`.
const MOST_REDIRECTS: u8 = 20;

/// What `fetch` leaves behind when a redirect changes the origin, and when it drops the body.
const ORIGIN_HEADERS: &[&str] = &["authorization", "proxy-authorization", "cookie", "host"];
const BODY_HEADERS: &[&str] =
    &["content-encoding", "content-language", "content-length", "content-location", "content-type"];

#[derive(Clone, Debug)]
pub struct Trail {
    request: Outgoing,
    /// The names of the headers that stay with their origin.
    private: Vec<String>,
    redirects: u8,
    /// That of the last redirect.
    status: u16,
}

pub enum Hop {
    /// The answer is no redirect.
    Arrived,
    Next(Outgoing),
    /// `fetch` would give a network error.
    Broken,
}

impl Trail {
    /// Takes `request`'s redirects over, if `fetch` would take `login` along, or would hide which hop an error is from.
    /// A browser does not show where a redirect leads.
    pub fn take_over(request: &mut Outgoing, plan: &Plan, login: &Headers, host: &Host) -> Option<Trail> {
        let hop_matters = plan.effect != Effect::Read && !plan.binds_redirects;
        let is_needed = match host.runtime {
            Runtime::Browser { .. } => false,
            // Before a compatibility date of September 2025, Workers keep `Authorization` too.
            Runtime::Workers => hop_matters || !login.is_empty(),
            Runtime::Server => hop_matters || login.names().any(|name| name != "authorization"),
        };
        if !is_needed || !request.follows_redirects(plan) {
            return None;
        }
        request.redirect = Some(Redirect::Manual);
        let private = login.names().map(String::from).collect();
        Some(Trail { request: request.clone(), private, redirects: 0, status: 0 })
    }

    pub fn was_redirected(&self) -> bool {
        self.redirects > 0
    }

    pub fn ended_at_see_other(&self) -> bool {
        self.status == 303
    }

    /// Marks the answer at the end of the trail as `fetch` would have.
    pub fn mark(&self, head: &mut Head) {
        if self.was_redirected() {
            (head.redirected, head.redirected_to) = (true, Some(self.request.url.clone()));
        }
    }

    pub fn follow(&mut self, head: &Head, can_resend_body: bool, host: &Host) -> Hop {
        let Some(location) = location_in(head) else { return Hop::Arrived };
        let request = &mut self.request;
        let url = (host.parse_url)(&as_utf8(location), Some(request.url.href()));
        let Some(url) = url.filter(|url| url.is_http() && !url.has_userinfo()) else { return Hop::Broken };
        let becomes_get = match head.status {
            303 => !matches!(request.method.as_str(), "GET" | "HEAD"),
            301 | 302 => request.method == "POST",
            _ => false,
        };
        if becomes_get {
            (request.method, request.parts) = ("GET".into(), InitParts::Fields);
            request.headers = request.headers.filtered(|name| !BODY_HEADERS.contains(&name));
        } else if request.parts == InitParts::Everything {
            request.parts = InitParts::BodyAndFields;
        }
        if self.redirects == MOST_REDIRECTS || request.parts == InitParts::BodyAndFields && !can_resend_body {
            return Hop::Broken;
        }
        if url.origin() != request.url.origin() {
            let is_private = |name: &str| self.private.iter().any(|private| private == name);
            request.headers =
                request.headers.filtered(|name| !ORIGIN_HEADERS.contains(&name) && !is_private(name));
        }
        (request.url, self.redirects, self.status) = (url, self.redirects + 1, head.status);
        Hop::Next(request.clone())
    }
}

pub fn location_in(head: &Head) -> Option<&str> {
    head.headers.get("location").filter(|_| matches!(head.status, 301..=303 | 307 | 308))
}

/// `Headers` gives a character for each byte, but `fetch` reads a `Location` as UTF-8.
fn as_utf8(text: &str) -> String {
    let bytes: Option<Vec<u8>> = text.chars().map(|letter| u8::try_from(letter).ok()).collect();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| text.into())
}
