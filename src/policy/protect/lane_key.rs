//! Names the calls that one of a server's limits covers. A fleet's coordinator stores its pauses under these names,
//! and hears them from Workers of different releases, so what is hashed here, and how, is a stored format.

use super::endpoints::Target;
use crate::policy::credentials::{CredentialRule, Role};
use crate::policy::headers::Headers;
use crate::policy::stable_hash::stable_hash;
use crate::policy::url::Url;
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

/// A call's path and caller, at any endpoint.
#[derive(Clone, Copy, Debug, Default)]
pub struct LaneSeed(u64);

pub struct Traffic<'a> {
    pub url: &'a Url,
    pub headers: &'a Headers,
    pub scope: Option<&'a str>,
    pub owner: Option<&'a str>,
}

impl LaneSeed {
    pub fn of(Traffic { url, headers, scope, owner }: Traffic, rule: &CredentialRule) -> LaneSeed {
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
        LaneSeed(stable_hash(0, url.path()) ^ owner.into_iter().fold(caller, stable_hash).rotate_left(1))
    }

    pub fn at(self, origin: &str, target: Target) -> u64 {
        let place = (target.endpoint.unwrap_or(0) as u64) << 32 | u64::from(target.key.unwrap_or(0));
        stable_hash(self.0 ^ place, origin)
    }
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
