//! The requests that leave: their URLs, and which headers and credentials each may carry.

use super::observation::Announcement;
use super::{Mode, Plan, Redirect, RunRequest, Withheld};
use crate::policy::base::{Checked, Instant, Substring};
use crate::policy::http::url::Parameter;
use crate::policy::http::{CredentialRule, Headers, Host, Role, Url};
use crate::policy::limits::{Endpoint, Endpoints, Target};
use std::time::Duration;

const ABOUT_THE_REQUEST: &[&str] = &[
    "digest",
    "expect",
    "paypal-request-id",
    "prefer",
    "range",
    "repr-digest",
    "trailer",
    "transfer-encoding",
    "x-amz-content-sha256",
    "x-goog-hash",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
];
const STARTS_ABOUT_THE_REQUEST: &[&str] = &["content-", "if-", "repeatability-", "x-amz-checksum-"];

crate::words!(
    /// How much of the call, beyond what is spelled out here, goes with a request.
    InitParts {
        /// Its body, its `Request` and the other fields of its `init`.
        Everything,
        /// The same without the `Request`, which is for another URL.
        BodyAndFields,
        Fields,
        /// Its way of connecting, and its cookie mode.
        Connection,
        /// Only the proxy that it must go through.
        Proxy,
        /// The `Request` that `rewrite` gave, with its own method and headers.
        Rewritten,
    }
);

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub url: Url,
    pub method: String,
    pub headers: Headers,
    /// `None` leaves it as the caller had it.
    pub redirect: Option<Redirect>,
    pub parts: InitParts,
    /// What takes the place of the body's `model`.
    pub model: Option<String>,
    /// The JSON of a poll by POST. Any other body is the call's own.
    pub body: Option<String>,
    /// Where the client has observers.
    pub announcement: Option<Box<Announcement>>,
}

impl Outgoing {
    fn new(method: &str, url: Url, headers: Headers, parts: InitParts) -> Outgoing {
        let method = method.into();
        Outgoing { url, method, headers, redirect: None, parts, model: None, body: None, announcement: None }
    }

    pub fn follows_redirects(&self, plan: &Plan) -> bool {
        self.redirect.or(plan.redirect).is_none_or(|mode| mode == Redirect::Follow)
    }
}

/// The GET that asks for the rest of a body.
pub struct Sequel {
    pub url: Url,
    pub header: Option<(&'static str, String)>,
}

/// The numbers that an attempt reports of itself.
pub struct Numbers {
    pub attempt: u32,
    pub timeout: Timeout,
}

/// The time that an attempt has.
#[derive(Clone, Copy)]
pub enum Timeout {
    Given(Duration),
    /// It bounds only waiting.
    Default(Duration),
}

impl Timeout {
    /// A default is marked by a leading zero, which needs no new header in a preflight and still reads as a number.
    fn header(self) -> Option<String> {
        let (mark, span) = match self {
            Timeout::Given(span) => ("", span),
            Timeout::Default(span) => ("0", span),
        };
        (Instant::ZERO + span != Instant::NEVER)
            .then(|| format!("{mark}{}", (span.as_millis() as u64).max(1)))
    }
}

/// Writes the requests of one call to one target.
pub struct Composer<'a> {
    pub plan: &'a Plan,
    pub target: Target,
    /// The one that the body names.
    pub model: Option<&'a str>,
    pub endpoints: &'a Endpoints,
    pub rule: &'a CredentialRule,
    pub host: &'a Host,
}

impl Composer<'_> {
    pub fn attempt_url(&self) -> Checked<Url> {
        let url = self.plan.destination.url_at(self.endpoint(), self.host)?;
        let may_go = |part: &Parameter| self.rule.of_parameter(&part.name, &part.value) != Role::Credential;
        Ok(if self.takes_credentials() { url } else { url.filtered(may_go).into_owned() })
    }

    /// `login` is what the `headers` option gave.
    pub fn attempt(&self, url: Url, login: &Headers, numbers: Option<Numbers>, needs_key: bool) -> Outgoing {
        let plan = self.plan;
        let mut headers = self.with_credentials(login, &|_| true);
        let numbers = numbers.filter(|_| plan.sends_attempt_headers_to(url.origin(), self.host));
        let is_numbered = numbers.is_some();
        if let Some(numbers) = numbers {
            let own = (numbers.attempt, plan.options.max_attempts);
            let (attempt, most) = plan.numbering.map_or(own, |parent| (parent.attempt, parent.max_attempts));
            headers.set("x-job-id", &plan.job_id);
            headers.set("x-attempt", attempt.to_string());
            headers.set("x-max-attempts", most.to_string());
            if let Some(timeout) = numbers.timeout.header().filter(|_| !plan.asks_for_a_feed()) {
                headers.set("x-deadline-ms", timeout);
            }
        }
        if needs_key || plan.insists_on_key || is_numbered && plan.effect.changes_state() {
            headers.set(plan.options.key_header(), &plan.key);
        }
        if plan.run_request == Some(RunRequest::Stop) {
            headers.set("accept", "text/event-stream, */*");
        }
        let endpoint = self.endpoint();
        let model = endpoint.and_then(|endpoint| endpoint.model.replacement(self.model)).map(String::from);
        if model.is_some() || endpoint.is_some_and(|endpoint| endpoint.has_rewrite) {
            headers = headers.filtered(|name| name != "content-length");
        }
        let holds = endpoint.is_some_and(Endpoint::has_private_headers);
        let redirect = (holds && plan.redirect.is_none()).then_some(Redirect::Manual);
        let is_relative = plan.destination.relative.is_some();
        let parts = if is_relative { InitParts::BodyAndFields } else { InitParts::Everything };
        Outgoing { redirect, model, ..Outgoing::new(&plan.method, url, headers, parts) }
    }

    /// The call's own request once more, as a GET for the rest of its answer.
    pub fn sequel(&self, Sequel { url, header }: &Sequel, login: &Headers) -> Outgoing {
        let mut outgoing = self.attempt(url.clone(), login, None, false);
        outgoing.headers = outgoing.headers.filtered(|name| !name.starts_with("content-"));
        if let Some((name, value)) = header {
            outgoing.headers.set(name, value);
        }
        if login.names().any(|name| name != "authorization") {
            outgoing.redirect = Some(Redirect::Manual);
        }
        if self.plan.method != "GET" || url.href() != self.plan.destination.url.href() {
            outgoing.parts = InitParts::Fields;
        }
        Outgoing { method: "GET".into(), model: None, ..outgoing }
    }

    /// `mark` follows the key in `{jobId}`.
    pub fn lookup_url(&self, template: &str, mark: &str) -> Checked<Url> {
        let id = [&self.plan.key, mark].concat();
        self.plan.destination.lookup_url(template, &id, self.endpoint(), self.host)
    }

    /// It says who is asking only to the origin that the request itself went to.
    pub fn lookup(&self, url: Url, login: &Headers) -> Outgoing {
        let (url, headers, parts) = if self.is_own_origin(&url) {
            // A check has no request of its own, so all of its headers are meant for the look-up.
            let is_check = self.plan.mode == Mode::Check;
            let headers = self.with_credentials(login, &|name| is_check || !self.is_about_the_request(name));
            (self.with_own_parameters(url), headers, InitParts::Connection)
        } else {
            (url, Headers::default(), InitParts::Proxy)
        };
        Outgoing { redirect: Some(Redirect::Manual), ..Outgoing::new("GET", url, headers, parts) }
    }

    /// A browser hides where a redirect leads, so there `fetch` must follow it. It drops only `Authorization` on the way.
    pub fn poll(&self, url: Url, body: Option<&str>, login: &Headers) -> Outgoing {
        let mut outgoing = self.lookup(url, login);
        if let Some(body) = body {
            outgoing.headers.set("content-type", "application/json");
            return Outgoing { method: "POST".into(), body: Some(body.into()), ..outgoing };
        }
        let has_rewrite = self.endpoint().is_some_and(|endpoint| endpoint.has_rewrite);
        let is_callers = |(name, value): (&str, &str)| {
            self.plan.headers.get(name) == Some(value) && self.rule.of_header(name) == Role::Other
        };
        let is_safe =
            !has_rewrite && outgoing.headers.iter().all(|it| it.0 == "authorization" || is_callers(it));
        if self.host.is_browser() && is_safe {
            Outgoing { redirect: Some(Redirect::Follow), ..outgoing }
        } else {
            outgoing
        }
    }

    /// Whether a request to `url` carries the call's credentials and the client's `headers`.
    pub fn is_signed(&self, url: &Url) -> bool {
        self.takes_credentials() && self.is_own_origin(url)
    }

    pub fn is_own_origin(&self, url: &Url) -> bool {
        let own = self.plan.destination.url.origin();
        match self.endpoint() {
            Some(endpoint) => url.origin() == endpoint.origin,
            None => url.origin() == own && self.plan.withheld() != Withheld::Everything,
        }
    }

    /// Whether a header is about the request's body, key, method or conditions, and so is wrong for a GET about the job.
    fn is_about_the_request(&self, name: &str) -> bool {
        name == self.plan.options.key_header()
            || ABOUT_THE_REQUEST.contains(&name)
            || STARTS_ABOUT_THE_REQUEST.iter().any(|start| name.starts_with(start))
            || name.holds("idempoten")
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        self.endpoints.of(self.target)
    }

    fn takes_credentials(&self) -> bool {
        self.endpoints.takes_credentials(self.target)
    }

    /// The call's own headers go over the client's, and a stored job's under its queue's. The endpoint's go over all.
    fn with_credentials(&self, login: &Headers, wanted: &dyn Fn(&str) -> bool) -> Headers {
        let may_go = |name: &str| self.takes_credentials() || !self.rule.is_credential_header(name);
        let mut headers = self.plan.headers.filtered(|name| wanted(name) && may_go(name));
        for (name, value) in login.iter() {
            // A stranger's header must not stand in for the client's, nor the client's login for a user's.
            let is_strangers = self.plan.forwarded.has(name) && self.rule.of_header(name) == Role::Other;
            if self.plan.round.is_some() || !headers.has(name) || is_strangers {
                headers.set(name, value);
            }
        }
        if let Some(endpoint) = self.endpoint() {
            headers.overlay(&endpoint.headers);
        }
        if let Some(key) = self.endpoints.key(self.target) {
            match self.endpoint().and_then(|endpoint| endpoint.key_header.as_deref()) {
                Some(name) => headers.set(name, &key.token),
                None => headers.set("authorization", format!("Bearer {}", key.token)),
            }
        }
        headers
    }

    fn with_own_parameters(&self, url: Url) -> Url {
        let says_who = |part: &Parameter| {
            self.rule.of_parameter(&part.name, &part.value) == Role::Account
                || self.takes_credentials() && self.rule.may_be_credential(&part.name, &part.value)
        };
        let is_missing = |part: &Parameter| url.parameters().all(|other| other.name != part.name);
        let own = self.plan.destination.url.parameters();
        let added: Vec<_> = own.filter(|part| says_who(part) && is_missing(part)).collect();
        if added.is_empty() || self.plan.mode == Mode::Check {
            return url;
        }
        url.with_parameters(url.parameters().chain(added))
    }
}
