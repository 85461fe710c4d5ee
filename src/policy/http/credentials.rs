//! The one rule for which headers and query parameters say who is calling. It goes by name, in any spelling: only
//! letters and digits count, and their case does not.

use crate::policy::base::Substring;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A secret. It stays with its origin, and is never stored or logged.
    Credential,
    /// Says on whose behalf a credential is used. It is no secret.
    Account,
    Other,
}

/// A name that holds one of these is a credential.
const CREDENTIAL_PARTS: &[&str] = &[
    "authorization",
    "accesstoken",
    "apikey",
    "authtoken",
    "csrf",
    "password",
    "privatetoken",
    "secret",
    "securitytoken",
    "sessiontoken",
    "subscriptionkey",
    "xsrf",
];

/// So is one that ends in one of these.
const CREDENTIAL_ENDINGS: &[&str] = &[
    "accesskey",
    "accesskeyid",
    "adminkey",
    "appkey",
    "applicationkey",
    "auth",
    "authentication",
    "authkey",
    "bearer",
    "clientkey",
    "consumerkey",
    "cookie",
    "credential",
    "credentials",
    "functionskey",
    "jwt",
    "jwtassertion",
    "licensekey",
    "masterkey",
    "passphrase",
    "passwd",
    "privatekey",
    "servicekey",
    "sessionkey",
    "writekey",
];

/// A name that ends in `token` is a credential, unless it marks a place in a list or names a request.
const PLAIN_TOKENS: &[&str] = &[
    "change",
    "clientrequest",
    "consistency",
    "continuation",
    "continue",
    "cursor",
    "delta",
    "idempotence",
    "idempotency",
    "lock",
    "next",
    "page",
    "pagination",
    "paging",
    "prev",
    "previous",
    "resume",
    "resumption",
    "scroll",
    "skip",
    "start",
    "starting",
    "sync",
];

const ACCOUNT_NAMES: &[&str] = &["paypalauthassertion", "stripecontext", "sudo", "xauthemail"];

/// Each may be followed by `id`.
const ACCOUNT_ENDINGS: &[&str] = &[
    "account",
    "onbehalfof",
    "org",
    "organisation",
    "organization",
    "project",
    "team",
    "tenant",
    "workspace",
];

/// How Google's API keys begin. They go in a parameter whose name, `key`, is common.
const GOOGLE_KEY: &str = "AIza";

/// The built-in rule, and a client's `credentialNames`.
#[derive(Clone, Debug, Default)]
pub struct CredentialRule {
    added: Vec<String>,
}

impl CredentialRule {
    pub fn with_names<'a>(names: impl IntoIterator<Item = &'a str>) -> CredentialRule {
        CredentialRule { added: names.into_iter().map(spelling).collect() }
    }

    pub fn of_header(&self, name: &str) -> Role {
        self.of_spelling(&spelling(name))
    }

    pub fn is_credential_header(&self, name: &str) -> bool {
        self.of_header(name) == Role::Credential
    }

    /// `?key` is a credential here only where its value shows it. See [`Self::may_be_credential`].
    pub fn of_parameter(&self, name: &str, value: &str) -> Role {
        let name = spelling(name);
        // A header's signature vouches for one body, as a webhook's does. A URL's is the permission itself.
        let is_signature = name == "sig" || name.ends_with("signature");
        if is_signature || name == "key" && value.starts_with(GOOGLE_KEY) {
            return Role::Credential;
        }
        self.of_spelling(&name)
    }

    /// For telling callers apart, where too much care costs nothing.
    pub fn may_be_credential(&self, name: &str, value: &str) -> bool {
        spelling(name) == "key" || self.of_parameter(name, value) == Role::Credential
    }

    fn of_spelling(&self, name: &str) -> Role {
        let ends_in = |text: &str, endings: &[&str]| endings.iter().any(|ending| text.ends_with(ending));
        let is_credential = self.added.iter().any(|added| added == name)
            || CREDENTIAL_PARTS.iter().any(|part| name.holds(part))
            || name == "xkey"
            || ends_in(name, CREDENTIAL_ENDINGS)
            || name.strip_suffix("token").is_some_and(|kind| !ends_in(kind, PLAIN_TOKENS));
        if is_credential {
            Role::Credential
        } else if ACCOUNT_NAMES.contains(&name)
            || ends_in(name.strip_suffix("id").unwrap_or(name), ACCOUNT_ENDINGS)
        {
            Role::Account
        } else {
            Role::Other
        }
    }
}

fn spelling(name: &str) -> String {
    name.chars()
        .filter(|letter| !letter.is_ascii() || letter.is_ascii_alphanumeric())
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}
