//! A URL that the host has parsed. Its serialisation is regular, so its parts are slices of it.

use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq)]
pub struct Url {
    href: String,
    scheme_end: usize,
    path_start: usize,
    path_end: usize,
    query_end: usize,
}

/// One `name=value` of a query.
pub struct Parameter<'a> {
    /// As it is written.
    pub text: &'a str,
    pub name: Cow<'a, str>,
    pub value: Cow<'a, str>,
}

impl Url {
    /// `href` is what the host's `URL` gave.
    pub fn from_href(href: String) -> Url {
        let bytes = href.as_bytes();
        let find = |byte, from: usize, to: usize| {
            memchr::memchr(byte, bytes.get(from..to).unwrap_or_default()).map_or(to, |offset| from + offset)
        };
        let query_end = find(b'#', 0, bytes.len());
        let path_end = find(b'?', 0, query_end);
        let scheme_end = (find(b':', 0, path_end) + 1).min(path_end);
        let has_host = bytes.get(scheme_end..scheme_end + 2) == Some(b"//");
        let path_start = if has_host { find(b'/', scheme_end + 2, path_end) } else { scheme_end };
        Url { href, scheme_end, path_start, path_end, query_end }
    }

    pub fn href(&self) -> &str {
        &self.href
    }

    /// With its colon.
    pub fn scheme(&self) -> &str {
        self.part(0, self.scheme_end)
    }

    pub fn is_http(&self) -> bool {
        matches!(self.scheme(), "http:" | "https:")
    }

    /// `"null"` for a URL with no host, such as a `data:` one.
    pub fn origin(&self) -> &str {
        if self.has_host() { self.part(0, self.path_start) } else { "null" }
    }

    pub fn path(&self) -> &str {
        self.part(self.path_start, self.path_end)
    }

    pub fn query(&self) -> &str {
        self.part(self.path_end + 1, self.query_end)
    }

    pub fn has_userinfo(&self) -> bool {
        self.origin().contains('@')
    }

    /// Up to the query. Where there is no host the path is data, and is left out too.
    pub fn for_log(&self) -> &str {
        if self.has_host() { self.part(0, self.path_end) } else { self.scheme() }
    }

    pub fn parameters(&self) -> impl Iterator<Item = Parameter<'_>> {
        self.query().split('&').filter_map(|text| {
            let (name, value) = form_urlencoded::parse(text.as_bytes()).next()?;
            Some(Parameter { text, name, value })
        })
    }

    /// The same URL with only the parameters that `keep` takes, each as it was written.
    pub fn filtered(&self, keep: impl Fn(&Parameter) -> bool) -> Cow<'_, Url> {
        if self.parameters().all(|parameter| keep(&parameter)) {
            return Cow::Borrowed(self);
        }
        Cow::Owned(self.with_parameters(self.parameters().filter(keep)))
    }

    pub fn with_parameters<'a>(&self, parameters: impl Iterator<Item = Parameter<'a>>) -> Url {
        let query = parameters.map(|parameter| parameter.text).collect::<Vec<_>>().join("&");
        let mark = if query.is_empty() { "" } else { "?" };
        Url::from_href([self.part(0, self.path_end), mark, &query, self.fragment()].concat())
    }

    /// `value` must need no encoding.
    pub fn with_last_parameter(&self, name: &str, value: &str) -> Url {
        let mark = if self.query_end == self.path_end { "?" } else { "&" };
        Url::from_href([self.part(0, self.query_end), mark, name, "=", value, self.fragment()].concat())
    }

    /// With its `#`.
    fn fragment(&self) -> &str {
        self.part(self.query_end, self.href.len())
    }

    fn has_host(&self) -> bool {
        self.path_start > self.scheme_end + "//".len()
    }

    fn part(&self, start: usize, end: usize) -> &str {
        self.href.get(start..end).unwrap_or("")
    }
}

/// Whether text that has not been parsed starts with a scheme.
pub fn is_absolute(text: &str) -> bool {
    text.trim_start().split_once(':').is_some_and(|(scheme, _)| {
        scheme.starts_with(|letter: char| letter.is_ascii_alphabetic())
            && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+.-".contains(&byte))
    })
}
