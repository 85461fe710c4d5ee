//! Who is calling, and for what. Calls are told apart by keyed hashes, so that no credential is kept and none can be
//! chosen to collide with another's.

use super::Plan;
use super::options::login::OwnerSource;
use crate::policy::base::Effect;
use crate::policy::http::multipart::boundary;
use crate::policy::http::{CredentialRule, Headers, Role};
use std::hash::{DefaultHasher, Hash, Hasher};

/// What a call's `owner` and `headers` gave.
#[derive(Clone, Debug, Default)]
pub struct Login {
    pub owner: Option<String>,
    pub headers: Headers,
    /// The `headers` function looked at the URL that it was asked about.
    pub has_read_url: bool,
}

/// The names under which a client remembers one call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Identity {
    /// The id under this caller. Calls that differ here share nothing but doubt.
    pub job: u64,
    /// The method, URL and body.
    pub request: u64,
    /// The id and the request, under any token of this account, scope and owner.
    pub action: u64,
    /// The id under any token of this account, scope and owner.
    pub user: u64,
    /// The call's own credentials, where no owner says whose they are.
    pub credentials: Option<u64>,
    /// All else that could change the answer. Calls that differ here cannot share one.
    pub variant: u64,
    /// See [`BodyDigest::instance`].
    pub body_instance: u32,
    /// The owner of a stored job, where the client has no `owner` to compare it with.
    pub stored_owner: Option<u64>,
}

#[derive(Clone, Copy, Default)]
pub struct BodyDigest<'a> {
    pub text: &'a str,
    /// 0 if the digest covers all of the body. Else two bodies are known to be equal only if this is too.
    pub instance: u32,
}

pub struct Identifier<'a> {
    pub secret: u64,
    pub rule: &'a CredentialRule,
    pub in_browser: bool,
    pub owner_source: OwnerSource,
}

impl Identifier<'_> {
    pub fn identify(&self, plan: &Plan, login: &Login, body: BodyDigest) -> Identity {
        let (url, asks_owner) = (&plan.destination.url, self.owner_source == OwnerSource::Function);
        let owner = login.owner.as_deref().filter(|_| asks_owner);
        let mut others = Vec::new();
        let mut accounts = Vec::new();
        let mut credentials = Vec::new();
        let own_headers = plan.headers.iter().filter(|(name, _)| !login.headers.has(name));
        for (name, value) in own_headers {
            match self.rule.of_header(name) {
                Role::Account => accounts.push(self.hash((name, value))),
                Role::Credential => credentials.push(self.hash((name, value))),
                Role::Other if is_for_tracing(name) => {}
                // Two clicks encode one form with two boundaries.
                Role::Other if name == "content-type" && boundary(value).is_some() => {}
                Role::Other => others.push(self.hash((name, value))),
            }
        }
        credentials.extend(login.headers.iter().map(|header| self.hash(header)));

        let (mut request, mut action) = (self.hasher(), self.hasher());
        for hasher in [&mut request, &mut action] {
            (&plan.method, url.origin(), url.path(), body.text).hash(hasher);
        }
        for parameter in url.parameters() {
            let role = self.rule.of_parameter(&parameter.name, &parameter.value);
            if role != Role::Credential {
                parameter.text.hash(&mut request);
            }
            if role == Role::Account {
                accounts.push(self.hash(parameter.text));
            }
            if self.rule.may_be_credential(&parameter.name, &parameter.value) {
                credentials.push(self.hash(parameter.text));
            } else {
                parameter.text.hash(&mut action);
            }
        }

        let request = request.finish();
        let user = self.hash((&plan.job_id, &plan.options.scope, owner, unordered(&accounts)));
        let has_owner = owner.is_some() || self.owner_source == OwnerSource::OneUser;
        let credentials = (!has_owner).then(|| unordered(&credentials));
        let variant = self.hash((unordered(&others), credentials, body.instance));
        // A page has one user at a time, so there a doubt or a conflict holds whatever the token.
        let token = credentials.filter(|_| !self.in_browser);
        let stored_owner = login.owner.as_ref().filter(|_| !asks_owner).map(|owner| self.hash(owner));
        // Only a write owns its id. Reads under one id share no more than an identical request.
        let kind = match plan.effect {
            Effect::Write | Effect::Idempotent => [0, 0, 0],
            Effect::Generate => [1, 0, 0],
            Effect::Read => [2, request, variant],
        };
        Identity {
            job: self.hash((user, token, kind)),
            request,
            action: self.hash((user, action.finish())),
            user,
            credentials: credentials.filter(|_| stored_owner.is_none()),
            variant,
            body_instance: body.instance,
            stored_owner,
        }
    }

    pub fn hash(&self, value: impl Hash) -> u64 {
        let mut hasher = self.hasher();
        value.hash(&mut hasher);
        hasher.finish()
    }

    fn hasher(&self) -> DefaultHasher {
        let mut hasher = DefaultHasher::new();
        self.secret.hash(&mut hasher);
        hasher
    }
}

fn is_for_tracing(name: &str) -> bool {
    matches!(name, "traceparent" | "tracestate" | "baggage" | "x-request-id" | "sentry-trace" | "b3")
        || name.starts_with("x-b3-")
}

/// One hash for several, in whichever order they were written.
fn unordered(hashes: &[u64]) -> u64 {
    hashes.iter().fold(0, |sum, hash| sum.wrapping_add(*hash))
}
