//! How each provider says where to ask about a job. A new one is a row.

use super::Subject;
use crate::policy::classify::Head;
use crate::policy::destination::encode_component;
use crate::policy::url::Url;
use crate::policy::value::Value;

enum Place {
    Header(&'static str),
    /// The same, on a 202 alone.
    HeaderOfAccepted(&'static str),
    Field(&'static str),
    /// The request's URL and the answer's `id`, if its `object` is one of these.
    UnderRequest(&'static [&'static str]),
    /// The answer's `name`, under the API's version.
    OperationName,
}

/// The first that applies counts.
const CONVENTIONS: &[(Place, Subject)] = &[
    // Azure
    (Place::Header("operation-location"), Subject::Monitor),
    (Place::Header("azure-asyncoperation"), Subject::Monitor),
    // Replicate
    (Place::Field("urls.get"), Subject::Monitor),
    // fal
    (Place::Field("status_url"), Subject::Monitor),
    // OpenAI
    (Place::UnderRequest(&["response", "video", "batch"]), Subject::Monitor),
    // Google
    (Place::OperationName, Subject::Monitor),
    // RFC 7240
    (Place::HeaderOfAccepted("location"), Subject::Result),
];

/// Where to poll, as the server wrote it.
pub struct Lead {
    pub location: String,
    pub subject: Subject,
    /// The body that named it is the job's first report, and may be its last.
    pub is_in_report: bool,
}

pub fn find(request: &Url, head: &Head, json: &Value) -> Option<Lead> {
    CONVENTIONS.iter().find_map(|(place, subject)| {
        let location = place.location(request, head, json).filter(|text| !text.trim().is_empty())?;
        let is_in_report = !matches!(place, Place::Header(_) | Place::HeaderOfAccepted(_));
        Some(Lead { location, subject: *subject, is_in_report })
    })
}

impl Place {
    fn location(&self, request: &Url, head: &Head, json: &Value) -> Option<String> {
        match self {
            Place::HeaderOfAccepted(_) if head.status != 202 => None,
            Place::Header(name) | Place::HeaderOfAccepted(name) => head.headers.get(name).map(String::from),
            Place::Field(path) => json.find(path).first()?.text().map(String::from),
            Place::UnderRequest(objects) => {
                let id = json.get("id").text().filter(|_| objects.contains(&json.text_of("object")))?;
                let (path, id) =
                    (request.for_log().trim_end_matches('/'), format!("/{}", encode_component(id)));
                let mark = if request.query().is_empty() { "" } else { "?" };
                Some([path.strip_suffix(&id).unwrap_or(path), &id, mark, request.query()].concat())
            }
            Place::OperationName => {
                let name = json.get("name").text().filter(|name| is_operation(name))?;
                let is_version = |segment: &&str| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
                let segments: Vec<&str> = request.path().split('/').collect();
                let root = segments.get(..=segments.iter().position(is_version)?)?.join("/");
                Some(format!("{}{root}/{name}", request.origin()))
            }
        }
    }
}

pub fn is_operation(name: &str) -> bool {
    name.rsplit('/').nth(1) == Some("operations")
}
