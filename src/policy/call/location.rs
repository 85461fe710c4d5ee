//! Where a job is polled. The text of a location is all that outlives a reload, so it says how to ask as well as where.

use crate::policy::http::Url;

/// These go in the fragment, which is never sent.
const FOREIGN: &str = "foreign";
const UNLISTED: &str = "unlisted";
const OPERATION: &str = "operation";

#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// It has no fragment.
    pub url: Url,
    /// Vertex is asked by a POST that names the operation.
    pub operation_name: Option<String>,
    pub withheld: Withheld,
}

/// The credentials that a location was not given, and that a later `check` must not give it either.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Withheld {
    Nothing,
    /// It is on the call's own origin, which the client's `headers` are not for.
    ClientHeaders,
    /// It is on another origin than the call's, or on a standby.
    Everything,
}

impl Withheld {
    /// What the text of a location says.
    pub fn read(text: &str) -> Withheld {
        match (mark(text, FOREIGN), mark(text, UNLISTED)) {
            (Some(_), _) => Withheld::Everything,
            (_, Some(_)) => Withheld::ClientHeaders,
            _ => Withheld::Nothing,
        }
    }
}

impl Location {
    /// A URL that a server gave. Its fragment is the server's, and means nothing here.
    pub fn at(url: &Url) -> Location {
        let (address, _) = split(url.href());
        Location { url: Url::from_href(address.into()), operation_name: None, withheld: Withheld::Nothing }
    }

    /// The reverse of [`Self::text`], once the host has parsed it.
    pub fn read(url: &Url) -> Location {
        let operation_name = mark(url.href(), OPERATION);
        Location { operation_name, withheld: Withheld::read(url.href()), ..Location::at(url) }
    }

    pub fn text(&self) -> String {
        let mut marks = form_urlencoded::Serializer::new(String::new());
        if let Some(name) = &self.operation_name {
            marks.append_pair(OPERATION, name);
        }
        match self.withheld {
            Withheld::Nothing => &mut marks,
            Withheld::ClientHeaders => marks.append_key_only(UNLISTED),
            Withheld::Everything => marks.append_key_only(FOREIGN),
        };
        let marks = marks.finish();
        [self.url.href(), if marks.is_empty() { "" } else { "#" }, &marks].concat()
    }

    /// The JSON to post, if it is polled by POST.
    pub fn body(&self) -> Option<String> {
        let name = self.operation_name.as_ref().filter(|name| is_resource_name(name))?;
        Some(format!(r#"{{"operationName":"{name}"}}"#))
    }
}

/// Google's names need no escaping, in a path or in JSON.
pub fn is_resource_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_graphic() && !br#""\?#"#.contains(&byte))
}

fn mark(text: &str, wanted: &str) -> Option<String> {
    let (_, value) = form_urlencoded::parse(split(text).1.as_bytes()).find(|(name, _)| name == wanted)?;
    Some(value.into())
}

fn split(text: &str) -> (&str, &str) {
    text.split_once('#').unwrap_or((text, ""))
}
