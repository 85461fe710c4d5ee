//! How each provider says where to ask about a job. A new one is a row.

use super::report::{is_operation, provisioning_state, says_unfinished};
use crate::policy::base::{Substring, Value};
use crate::policy::call::destination::encode_component;
use crate::policy::call::location::is_resource_name;
use crate::policy::call::{Location, Subject};
use crate::policy::http::{Head, Host, Url};

enum Place {
    /// One of [`MONITOR_HEADERS`]. The result is elsewhere.
    MonitorHeader,
    Field(&'static str),
    /// The request's URL and the answer's `id`, if its `object` or `type` is one of these.
    UnderRequest(&'static [&'static str]),
    /// The same, if the request's path ends so and the answer has a `status`.
    UnderRoute(&'static str),
    /// The model's `:fetchPredictOperation`, by POST.
    PredictOperation,
    /// The answer's `name`, under the API's version, if it is in one of these collections.
    Name(&'static [&'static str]),
    /// The `Location` of a 202, or of an answer that says that it is not finished.
    LocationHeader,
    /// The request's own URL, if it is a PUT or a PATCH whose resource is being provisioned.
    Resource,
}

const MONITOR_HEADERS: [&str; 2] = ["operation-location", "azure-asyncoperation"];

/// The first that applies counts.
#[rustfmt::skip]
const CONVENTIONS: &[(Place, Subject)] = &[
    // Azure
    (Place::MonitorHeader, Subject::Monitor),
    // Replicate
    (Place::Field("urls.get"), Subject::Monitor),
    // fal
    (Place::Field("status_url"), Subject::Monitor),
    // Black Forest Labs
    (Place::Field("polling_url"), Subject::Monitor),
    // OpenAI
    (Place::UnderRequest(&["response", "video", "batch", "fine_tuning.job", "vector_store.files_batch", "eval.run"]), Subject::Monitor),
    // Anthropic
    (Place::UnderRequest(&["message_batch"]), Subject::Monitor),
    // Gemini and Vertex
    (Place::UnderRoute("/interactions"), Subject::Monitor),
    (Place::PredictOperation, Subject::Monitor),
    (Place::Name(&["operations", "batches", "batchPredictionJobs", "tuningJobs"]), Subject::Monitor),
    // RFC 7240
    (Place::LocationHeader, Subject::Result),
    // Azure Resource Manager
    (Place::Resource, Subject::Result),
];

/// A 2xx, and the request that it answers.
#[derive(Clone, Copy)]
pub struct Exchange<'a> {
    pub method: &'a str,
    pub url: &'a Url,
    pub head: &'a Head,
    pub json: &'a Value,
    pub host: &'a Host,
}

/// Where a convention says to poll.
pub struct Lead {
    /// `None` if what the server wrote is no URL that can be polled.
    pub location: Option<Location>,
    pub subject: Subject,
    /// The body that named it is the job's first report, and may be its last.
    pub is_in_report: bool,
    /// A header named a monitor, so a `Location` names the result.
    pub is_by_monitor_header: bool,
}

impl Exchange<'_> {
    pub fn lead(self) -> Option<Lead> {
        CONVENTIONS.iter().find_map(|(place, subject)| {
            let text = place.text(self).filter(|text| !text.trim().is_empty())?;
            let operation_name = matches!(place, Place::PredictOperation).then(|| self.name().into());
            Some(Lead {
                location: self.resolve(&text).map(|url| Location { operation_name, ..Location::at(&url) }),
                subject: *subject,
                is_in_report: !matches!(place, Place::MonitorHeader | Place::LocationHeader),
                is_by_monitor_header: matches!(place, Place::MonitorHeader),
            })
        })
    }

    /// Where the body says that the result is: fal's field, or Azure's.
    pub fn result_in_report(self) -> Option<Url> {
        ["response_url", "resourceLocation"].iter().find_map(|key| self.resolve(self.json.text_of(key)))
    }

    /// Where the result of a job with a monitor header is, as @azure/core-lro has it.
    pub fn result_beside_monitor(self) -> Option<Url> {
        match self.method {
            "DELETE" => None,
            "PUT" => Some(self.url.clone()),
            "PATCH" => self.location_header().or_else(|| Some(self.url.clone())),
            _ => self.location_header(),
        }
    }

    pub fn monitor_header(self) -> Option<Url> {
        self.resolve(&Place::MonitorHeader.text(self)?)
    }

    pub fn location_header(self) -> Option<Url> {
        self.resolve(self.head.headers.get("location")?)
    }

    /// A URL that the answer holds, if it can be asked for.
    pub fn resolve(self, text: &str) -> Option<Url> {
        self.host.link(text, self.head.redirected_to.as_ref().unwrap_or(self.url))
    }

    fn name(&self) -> &str {
        self.json.text_of("name")
    }

    /// The request's URL may be that of the collection, of the job, or of an action on the job.
    fn under_request(self) -> Option<String> {
        let id = self.json.get("id").text().filter(|id| !matches!(*id, "" | "." | ".."))?;
        let id = encode_component(id);
        let collection: Vec<&str> =
            self.url.path().trim_end_matches('/').split('/').take_while(|segment| *segment != id).collect();
        let mark = if self.url.query().is_empty() { "" } else { "?" };
        Some([self.url.origin(), &collection.join("/"), "/", &id, mark, self.url.query()].concat())
    }

    /// Google takes uploads under `/upload`, and has their operations where all others are.
    fn under_version(self, name: &str) -> Option<String> {
        let is_version = |segment: &&str| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
        let segments: Vec<&str> = self.url.path().split('/').collect();
        let (version, before) = segments.get(..=segments.iter().position(is_version)?)?.split_last()?;
        let root = before.strip_suffix(&["upload"]).unwrap_or(before).join("/");
        is_resource_name(name).then(|| format!("{}{root}/{version}/{name}", self.url.origin()))
    }
}

impl Place {
    fn text(&self, exchange: Exchange) -> Option<String> {
        let (Exchange { method, url, head, json, .. }, name) = (exchange, exchange.name());
        match self {
            Place::MonitorHeader => {
                MONITOR_HEADERS.iter().find_map(|name| head.headers.get(name)).map(String::from)
            }
            Place::Field(path) => json.find(path).first()?.text().map(String::from),
            Place::UnderRequest(kinds) => {
                let is_job = ["object", "type"].iter().any(|key| kinds.contains(&json.text_of(key)));
                is_job.then(|| exchange.under_request())?
            }
            Place::UnderRoute(route) => {
                (url.path().ends_with(route) && json.has("status")).then(|| exchange.under_request())?
            }
            // Gemini's own API has the same method, and polls its `models/…` by GET.
            Place::PredictOperation => {
                let is_vertex = name.starts_with("projects/") || name.starts_with("publishers/");
                let is_prediction =
                    is_vertex && url.path().ends_with(":predictLongRunning") && is_operation(name);
                let (model, _) =
                    name.around("/operations/").filter(|_| is_prediction && is_resource_name(name))?;
                Some(exchange.under_version(model)? + ":fetchPredictOperation")
            }
            // Other APIs have collections with these names, whose members are no jobs.
            Place::Name(collections) => {
                let is_listed = name.rsplit('/').nth(1).is_some_and(|it| collections.contains(&it));
                (is_listed && (is_operation(name) || json.has("metadata") || json.has("state")))
                    .then(|| exchange.under_version(name))?
            }
            Place::LocationHeader => {
                let location = head.headers.get("location")?;
                (head.status == 202 || says_unfinished(json)).then(|| location.into())
            }
            Place::Resource => (matches!(method, "PUT" | "PATCH") && provisioning_state(json).is_some())
                .then(|| url.href().into()),
        }
    }
}
