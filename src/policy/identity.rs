//! Who is calling, and for what. Calls are told apart by keyed hashes, so that no credential is kept and none can be
//! chosen to collide with another's.

use super::credentials::{CredentialRule, Role};
use super::headers::Headers;
use super::plan::Plan;
use super::vocabulary::Effect;
use std::hash::{DefaultHasher, Hash, Hasher};

/// What a call's `owner` and `headers` gave.
#[derive(Clone, Debug, Default)]
pub struct Login {
    pub owner: Option<String>,
    pub headers: Headers,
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
    /// The part of the answer that is asked for.
    pub range: u64,
    /// The owner of a stored job, where the client has no `owner` to compare it with.
    pub keeper: Option<u64>,
}

pub struct Identifier<'a> {
    pub secret: u64,
    pub rule: &'a CredentialRule,
    pub in_browser: bool,
    pub client_has_owner: bool,
}

impl Identifier<'_> {
    /// `body` is a digest of the body.
    pub fn identify(&self, plan: &Plan, login: &Login, body: &str) -> Identity {
        let url = &plan.destination.url;
        let owner = login.owner.as_deref().filter(|_| self.client_has_owner);
        let mut accounts = Vec::new();
        let mut credentials = Vec::new();
        let own_headers = plan.headers.iter().filter(|(name, _)| !login.headers.has(name));
        for (name, value) in own_headers {
            match self.rule.of_header(name) {
                Role::Account => accounts.push(self.hash((name, value))),
                Role::Credential => credentials.push(self.hash((name, value))),
                Role::Other => {}
            }
        }
        credentials.extend(login.headers.iter().map(|header| self.hash(header)));

        let (mut request, mut action) = (self.hasher(), self.hasher());
        for hasher in [&mut request, &mut action] {
            (&plan.method, url.origin(), url.path(), body).hash(hasher);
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
        let range = plan.headers.get("range").map_or(0, |range| self.hash(range));
        let user = self.hash((&plan.job_id, &plan.options.scope, owner, unordered(&accounts)));
        // In a browser one person is calling, whatever the token. So it is wherever `owner` names the person.
        let token = if self.in_browser || owner.is_some() { 0 } else { unordered(&credentials) };
        // Only a write owns its id. Reads under one id share no more than an identical request.
        let kind = match plan.effect {
            Effect::Write | Effect::Idempotent => [0, 0, 0],
            Effect::Generate => [1, 0, 0],
            Effect::Read => [2, request, range],
        };
        Identity {
            job: self.hash((user, token, kind)),
            request,
            action: self.hash((user, action.finish())),
            range,
            keeper: login.owner.as_ref().filter(|_| !self.client_has_owner).map(|owner| self.hash(owner)),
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

/// One hash for several, in whichever order they were written.
fn unordered(hashes: &[u64]) -> u64 {
    hashes.iter().fold(0, |sum, hash| sum.wrapping_add(*hash))
}
