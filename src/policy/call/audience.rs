//! The origins that the client's `headers` may go to. One client often calls third parties too.

use crate::policy::base::{Checked, Field, Value};
use crate::policy::http::{Host, Runtime, Url, is_absolute};
use crate::policy::limits::{Endpoints, Target};

#[derive(Default)]
pub enum Audience {
    /// The `origins` option.
    Listed(Vec<String>),
    #[default]
    BeforeFirstCall,
    /// The page's origin, the endpoints' and the first call's.
    WithFirstCall(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Allowed,
    /// A `headers` function that reads its `url` has decided for itself.
    IfUrlIsRead,
    Withheld,
}

impl Audience {
    pub fn read(field: Field, host: &Host) -> Checked<Audience> {
        let origin_of = |item: &Value| {
            let url =
                item.text().filter(|text| is_absolute(text)).and_then(|text| (host.parse_url)(text, None))?;
            let is_plain =
                url.origin() != "null" && !url.has_userinfo() && !url.origin().contains(['*', '%']);
            is_plain.then(|| url.origin().into())
        };
        let origins =
            if let Value::List(items) = field.value { items.iter().map(origin_of).collect() } else { None };
        let expected = "a list of origins, such as \"https://api.example.com\"";
        origins.map(Audience::Listed).ok_or_else(|| field.mistake("must be ", expected))
    }

    pub fn note_call(&mut self, url: &Url) {
        if matches!(self, Audience::BeforeFirstCall) && url.origin() != "null" {
            *self = Audience::WithFirstCall(url.origin().into());
        }
    }

    pub fn lists(&self, origin: &str) -> bool {
        matches!(self, Audience::Listed(origins) if origins.iter().any(|listed| listed == origin))
    }

    pub fn reach(&self, origin: &str, endpoints: &Endpoints, host: &Host) -> Reach {
        let is_trusted_endpoint = |target: Target| {
            endpoints.takes_credentials(target) && endpoints.of(target).is_some_and(|it| it.origin == origin)
        };
        let is_pages = matches!(&host.runtime, Runtime::Browser { origin: page } if page == origin);
        match self {
            Audience::Listed(_) if self.lists(origin) => Reach::Allowed,
            Audience::Listed(_) => Reach::Withheld,
            Audience::WithFirstCall(first) if first == origin => Reach::Allowed,
            _ if is_pages || endpoints.targets_from(0).any(is_trusted_endpoint) => Reach::Allowed,
            _ => Reach::IfUrlIsRead,
        }
    }
}
