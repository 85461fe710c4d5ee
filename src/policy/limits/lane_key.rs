//! Names the calls that one of a server's limits covers. A fleet's coordinator stores its pauses under
//! [`LaneSeed::for_fleet`], and hears it from Workers of different releases, so that hash is a stored format.

use super::{Target, Width};
use crate::policy::base::stable_hash::stable_hash;
use crate::policy::http::{CredentialRule, Headers, Role, Url};
use std::fmt::Write;

/// The order in which the format hashes these credentials. Any others follow.
const ORDER: &[&str] = &[
    "authorization",
    "proxy-authorization",
    "cookie",
    "x-api-key",
    "api-key",
    "x-goog-api-key",
    "cf-aig-authorization",
    "x-auth-token",
    "x-access-token",
];

/// Hashes of what sets a call's lanes apart, at any endpoint.
#[derive(Clone, Copy, Debug, Default)]
pub struct LaneSeed {
    caller: u64,
    path: u64,
    route: u64,
    method: u64,
    model: u64,
}

pub struct Traffic<'a> {
    pub method: &'a str,
    pub url: &'a Url,
    pub headers: &'a Headers,
    pub scope: Option<&'a str>,
    pub owner: Option<&'a str>,
}

impl LaneSeed {
    pub fn of(Traffic { method, url, headers, scope, owner }: Traffic, rule: &CredentialRule) -> LaneSeed {
        let named = |name: &str| url.parameters().find(|parameter| parameter.name == name);
        let query_key = named("key").or_else(|| named("api_key")).map(|parameter| parameter.value);
        let mut caller = match (scope, query_key.as_deref()) {
            (None, None | Some("")) => stable_hash(0, ""),
            (scope, key) => {
                let key = key.unwrap_or(if url.query().is_empty() { "" } else { "null" });
                stable_hash(0, &escape(&[scope.unwrap_or("undefined"), "\n", key].concat()))
            }
        };
        if !headers.is_empty() {
            let listed = ORDER.iter().filter_map(|name| headers.get(name));
            let is_other = |name: &str| !ORDER.contains(&name) && rule.of_header(name) != Role::Other;
            let others = headers.iter().filter(|(name, _)| is_other(name)).map(|(_, value)| value);
            caller = listed.chain(others).fold(caller, stable_hash);
        }
        let caller = owner.into_iter().fold(caller, stable_hash).rotate_left(1);
        let method = if method == "GET" { 0 } else { stable_hash(3, method) };
        LaneSeed { method, ..LaneSeed { caller, ..LaneSeed::default() }.with_path(url.path()) }
    }

    /// The same caller's GETs, with no model.
    pub fn with_path(self, path: &str) -> LaneSeed {
        let route = route_of(path).fold(1, stable_hash);
        LaneSeed { path: stable_hash(0, path), route, method: 0, model: 0, ..self }
    }

    pub fn with_model(self, model: &str) -> LaneSeed {
        LaneSeed { model: stable_hash(2, model), ..self }
    }

    pub fn at(self, width: Width, origin: &str, target: Target) -> u64 {
        let calls = match width {
            Width::Resource => self.path ^ self.method ^ self.model,
            Width::Route => self.route,
            Width::Account => 0,
        };
        self.place(calls, origin, target)
    }

    pub fn for_fleet(self, origin: &str, target: Target) -> u64 {
        self.place(self.path, origin, target)
    }

    /// Names the calls that take about as long as each other, whoever makes them.
    pub fn for_answer_times(self, origin: &str) -> u64 {
        stable_hash(self.route ^ self.model, origin)
    }

    fn place(self, calls: u64, origin: &str, target: Target) -> u64 {
        let place = (target.endpoint.unwrap_or(0) as u64) << 32 | u64::from(target.key.unwrap_or(0));
        stable_hash(calls ^ self.caller ^ place, origin)
    }
}

/// The segments of a path, with `*` for each id. An id has a digit in it, and is no version such as `v1` or `v2beta`.
pub fn route_of(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').map(|segment| {
        let digits = segment.bytes().filter(u8::is_ascii_digit).count();
        let is_version = digits <= 2 && matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
        if digits > 0 && !is_version { "*" } else { segment }
    })
}

/// As JavaScript's `escape`.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for unit in text.encode_utf16() {
        _ = match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_alphanumeric() || b"@*_+-./".contains(&byte) => {
                escaped.write_char(byte.into())
            }
            Ok(byte) => write!(escaped, "%{byte:02X}"),
            Err(_) => write!(escaped, "%u{unit:04X}"),
        };
    }
    escaped
}
