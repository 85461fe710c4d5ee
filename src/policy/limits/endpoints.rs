//! The base URLs that a client may use, their share of the traffic, and their pools of keys.

use super::key::Key;
use super::model_rule::ModelRule;
use super::recent_times::RecentTimes;
use super::tally::Tally;
use crate::policy::base::field::is_printable;
use crate::policy::base::stable_hash::stable_hash;
use crate::policy::base::{Checked, Field, Instant, Value};
use crate::policy::http::{Headers, Url};
use serde::{Deserialize, Serialize};

/// Where an attempt goes, and with which pooled key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Target {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<usize>,
    /// A key is known by its hash, so that a job keeps it when the pool is replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<u32>,
}

#[derive(Default)]
pub struct Endpoint {
    /// With no trailing slash, once the client has parsed it.
    pub base_url: String,
    pub origin: String,
    pub headers: Headers,
    pub weight: f64,
    pub keys: Vec<Key>,
    /// In lower case; `None` for a bearer token.
    pub key_header: Option<String>,
    pub model: ModelRule,
    pub has_rewrite: bool,
    /// It may be given the credentials of a call, though its origin is not the first endpoint's.
    pub forward_credentials: bool,
    pub tally: Tally,
    /// From an attempt's sending to its first content.
    pub content_times: RecentTimes<200>,
}

#[derive(Default)]
pub struct Endpoints(pub Vec<Endpoint>);

impl Endpoints {
    pub fn read(field: Field) -> Checked<Endpoints> {
        field.require(!field.value.items().is_empty(), "a list of one or more endpoints")?;
        let mut endpoints = Vec::new();
        for value in field.value.items() {
            let mut endpoint = Endpoint { weight: 1.0, ..Endpoint::default() };
            Field { value, ..field }.each_inside(&mut |part| {
                match part.name {
                    "weight" => endpoint.weight = part.amount()?,
                    "keys" => endpoint.set_keys(part)?,
                    "keyHeader" => endpoint.key_header = Some(part.header_name()?),
                    "model" => endpoint.model = ModelRule::read(part)?,
                    "rewrite" => endpoint.has_rewrite = part.function()?,
                    "forwardCredentials" => endpoint.forward_credentials = part.flag()?,
                    "baseUrl" => endpoint.base_url = part.text().into(),
                    "headers" => {
                        endpoint.headers =
                            part.value.read().map_err(|_| part.mistake("must be ", "headers"))?
                    }
                    _ => part.unknown()?,
                }
                Ok(())
            })?;
            endpoints.push(endpoint);
        }
        field.require(endpoints.iter().any(|endpoint| endpoint.weight > 0.0), "given a weight above 0")?;
        Ok(Endpoints(endpoints))
    }

    pub fn set_weights(&mut self, weights: &Value) -> Checked {
        let field = Field { owner: "", name: "weights", value: weights };
        let mut total = 0.0;
        for value in weights.items() {
            total += Field { value, ..field }.amount()?;
        }
        let is_sound = total > 0.0 && weights.items().len() == self.0.len();
        field.require(is_sound, "one for each endpoint, not all 0")?;
        for (endpoint, weight) in self.0.iter_mut().zip(weights.items()) {
            endpoint.weight = weight.number().unwrap_or(0.0);
        }
        Ok(())
    }

    /// The endpoint whose share holds this job id. As a canary's share grows, the jobs that it had stay with it.
    pub fn pick(&self, job_id: &str) -> usize {
        let total: f64 = self.0.iter().map(|endpoint| endpoint.weight).sum();
        let mut point = f64::from((stable_hash(0, job_id) >> 32) as u32) / 4_294_967_296.0 * total;
        let holds_point = |endpoint: &Endpoint| {
            point -= endpoint.weight;
            point < 0.0
        };
        self.0.iter().position(holds_point).unwrap_or(0)
    }

    /// Each key of each endpoint, beginning with this endpoint.
    pub fn targets_from(&self, first: usize) -> impl Iterator<Item = Target> {
        let endpoints = self.0.iter().enumerate().cycle().skip(first).take(self.0.len());
        endpoints.flat_map(|(index, Endpoint { keys, .. })| {
            let key_ids = (0..keys.len().max(1)).map(|position| keys.get(position).map(|key| key.id));
            key_ids.map(move |key| Target { endpoint: Some(index), key })
        })
    }

    /// The endpoint that `url` lies under, with a key that is in use.
    pub fn target_over(&self, url: &Url) -> Option<Target> {
        let is_over = |endpoint: &Endpoint| {
            url.href().strip_prefix(&endpoint.base_url).is_some_and(|it| it.starts_with('/'))
        };
        self.target_at(self.0.iter().position(is_over)?)
    }

    /// That endpoint, with a key that is in use.
    pub fn target_at(&self, index: usize) -> Option<Target> {
        let key = self.0.get(index)?.keys.iter().min_by_key(|key| key.set_aside.is_some());
        Some(Target { endpoint: Some(index), key: key.map(|key| key.id) })
    }

    /// Whether any of them needs a request's whole body in hand.
    pub fn change_bodies(&self) -> bool {
        self.0.iter().any(|endpoint| endpoint.has_rewrite || !matches!(endpoint.model, ModelRule::Same))
    }

    pub fn of(&self, target: Target) -> Option<&Endpoint> {
        self.0.get(target.endpoint?)
    }

    pub fn of_mut(&mut self, target: Target) -> Option<&mut Endpoint> {
        self.0.get_mut(target.endpoint?)
    }

    pub fn key_index(&self, target: Target) -> Option<usize> {
        self.of(target)?.keys.iter().position(|key| Some(key.id) == target.key)
    }

    pub fn key(&self, target: Target) -> Option<&Key> {
        self.of(target)?.keys.get(self.key_index(target)?)
    }

    pub fn key_mut(&mut self, target: Target) -> Option<&mut Key> {
        let index = self.key_index(target)?;
        self.of_mut(target)?.keys.get_mut(index)
    }

    /// A call's own credentials are taken to be for the first endpoint's origin.
    pub fn takes_credentials(&self, target: Target) -> bool {
        let (Some(first), Some(endpoint)) = (self.0.first(), self.of(target)) else {
            return true;
        };
        endpoint.forward_credentials || endpoint.origin == first.origin
    }
}

impl Endpoint {
    /// Whether its requests may carry a secret that `fetch` would take along on a redirect to another origin.
    pub fn has_private_headers(&self) -> bool {
        let mut names = self.headers.names().chain(self.key_header.as_deref());
        self.has_rewrite || names.any(|name| name != "authorization")
    }

    /// Replaces the pool. A key that was set aside gets a new chance; one that is resting goes on resting.
    pub fn set_keys(&mut self, field: Field) -> Checked {
        let expected = "a list of one or more tokens, each printable ASCII";
        field.require(!field.value.items().is_empty(), expected)?;
        let mut keys = Vec::new();
        for value in field.value.items() {
            let token = value.text().unwrap_or("").trim_ascii();
            field.require(is_printable(token), expected)?;
            let id = stable_hash(0, token) as u32;
            let rests_until =
                self.keys.iter().find(|key| key.id == id).map_or(Instant::LONG_AGO, |key| key.rests_until);
            keys.push(Key { id, token: token.into(), rests_until, set_aside: None });
        }
        self.keys = keys;
        Ok(())
    }
}
