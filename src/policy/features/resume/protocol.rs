//! How each kind of source names a place in its stream, and is asked for what follows.

use crate::policy::base::Value;
use crate::policy::call::Sequel;
use crate::policy::call::destination::encode_component;
use crate::policy::http::Url;

/// An API that streams a stored answer again from `GET {route}/{id}?stream=true`.
pub struct Provider {
    /// In the first event: the object that has the answer's `id`.
    object: &'static str,
    /// What must be true of that object, if anything.
    flag: Option<&'static str>,
    /// In each event.
    position: &'static str,
    parameter: &'static str,
    /// Whether positions are numbers with no gaps.
    counts: bool,
    /// The code of an error event that ends only its connection, while the answer goes on.
    connection_timeout: Option<&'static str>,
}

const PROVIDERS: &[Provider] = &[
    Provider {
        object: "response",
        flag: Some("background"),
        position: "sequence_number",
        parameter: "starting_after",
        counts: true,
        connection_timeout: None,
    },
    Provider {
        object: "interaction",
        flag: None,
        position: "event_id",
        parameter: "last_event_id",
        counts: false,
        connection_timeout: Some("deadline_exceeded"),
    },
];

#[derive(Default)]
pub enum Protocol {
    /// The `id` fields and `Last-Event-ID` of server-sent events.
    #[default]
    Standard,
    /// The same from this package's `resumable`, whose ids are `{run}.{count}`.
    Own {
        run: String,
    },
    Stored {
        provider: &'static Provider,
        id: String,
    },
}

impl Protocol {
    pub fn of_first_event(json: &Value) -> Option<Protocol> {
        PROVIDERS.iter().find_map(|provider| {
            let object = json.get(provider.object);
            let id = object.get("id").text().filter(|id| !matches!(*id, "" | "." | ".."))?;
            let is_stored = provider.flag.is_none_or(|flag| object.is_true(flag));
            is_stored.then(|| Protocol::Stored { provider, id: id.into() })
        })
    }

    /// Each byte of an `id` is a character, which is how a header carries it.
    pub fn position(&self, id: Option<&[u8]>, json: impl FnOnce() -> Value) -> Option<String> {
        let Protocol::Stored { provider, .. } = self else {
            return Some(id?.iter().copied().map(char::from).collect());
        };
        match json().get(provider.position) {
            Value::Text(text) => Some(text.clone()),
            value => value.number().map(|count| (count as u64).to_string()),
        }
    }

    pub fn is_connection_timeout(&self, json: impl FnOnce() -> Value) -> bool {
        let Protocol::Stored { provider: Provider { connection_timeout: Some(code), .. }, .. } = self else {
            return false;
        };
        json().get("error").text_of("code") == *code
    }

    /// `false` if the protocol shows that something is missing between them.
    pub fn may_follow(&self, last: Option<&str>, next: &str) -> bool {
        let after = |count: Option<&str>| Some(count?.parse::<u64>().ok()?.saturating_add(1));
        match self {
            Protocol::Own { run } => {
                let count = after(last.and_then(|last| last.rsplit('.').next())).unwrap_or(1);
                next == format!("{run}.{count}")
            }
            Protocol::Stored { provider, .. } if provider.counts => {
                after(last).is_none_or(|it| next == it.to_string())
            }
            _ => true,
        }
    }

    /// `url` is the request's.
    pub fn sequel(&self, url: Url, last: Option<&str>) -> Option<Sequel> {
        match (self, last) {
            (Protocol::Own { .. }, None) => Some(Sequel { url, header: None }),
            (_, None) => None,
            (Protocol::Stored { provider, id }, Some(last)) => {
                let (id, last) = (encode_component(id), encode_component(last));
                let path = url.for_log().trim_end_matches('/');
                let route = path.strip_suffix(&format!("/{id}")).unwrap_or(path);
                let kept = url.parameters().filter(|it| it.name != "stream" && it.name != provider.parameter);
                let kept: String = kept.flat_map(|parameter| ["&", parameter.text]).collect();
                let href = format!("{route}/{id}?stream=true&{}={last}{kept}", provider.parameter);
                Some(Sequel { url: Url::from_href(href), header: None })
            }
            (_, Some(last)) => Some(Sequel { url, header: Some(("last-event-id", last.into())) }),
        }
    }
}
