//! Where a call goes: to a URL of its own, or to the same place under each of the client's endpoints.

use crate::policy::base::{Checked, Substring};
use crate::policy::http::{Host, Url, is_absolute};
use crate::policy::limits::{Endpoint, Endpoints};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// What `encodeURIComponent` encodes.
const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

#[derive(Clone, Debug)]
pub struct Destination {
    /// For a call to the endpoints, its URL at the first.
    pub url: Url,
    /// What is appended to an endpoint, if the call goes to one.
    pub relative: Option<String>,
}

impl Destination {
    /// An SDK can only give absolute URLs, so `under_sdk` a URL inside an endpoint counts as relative to it.
    pub fn find(input: &str, under_sdk: bool, endpoints: &Endpoints, host: &Host) -> Checked<Destination> {
        let inside = |endpoint: &Endpoint| {
            input.strip_prefix(&endpoint.base_url).filter(|rest| under_sdk && rest.starts_with('/'))
        };
        let relative = if is_absolute(input) { endpoints.0.iter().find_map(inside) } else { Some(input) };
        let (Some(relative), Some((first, others))) = (relative, endpoints.0.split_first()) else {
            return Ok(Destination { url: host.read_url(input, None, "the URL")?, relative: None });
        };
        for endpoint in others {
            append(endpoint, relative, host)?;
        }
        Ok(Destination { url: append(first, relative, host)?, relative: Some(relative.into()) })
    }

    pub fn url_at(&self, endpoint: Option<&Endpoint>, host: &Host) -> Checked<Url> {
        match (endpoint, &self.relative) {
            (Some(endpoint), Some(relative)) => append(endpoint, relative, host),
            _ => Ok(self.url.clone()),
        }
    }

    pub fn lookup_url(
        &self,
        template: &str,
        id: &str,
        endpoint: Option<&Endpoint>,
        host: &Host,
    ) -> Checked<Url> {
        // No encoding keeps these from being read as steps in the path.
        if matches!(id, "." | "..") {
            return Err("option \"lookup\" cannot put a jobId of only dots into a URL".into());
        }
        let (mut text, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.around("{jobId}") {
            (text, rest) = (text + before + &encode_component(id), after);
        }
        text += rest;
        match endpoint {
            Some(endpoint) if !is_absolute(&text) => append(endpoint, &text, host),
            _ => host.read_url(&text, Some(self.url.href()), "option \"lookup\""),
        }
    }
}

pub fn encode_component(text: &str) -> String {
    utf8_percent_encode(text, COMPONENT).to_string()
}

/// Parses each `baseUrl`, which the options hold as text.
pub fn locate_endpoints(endpoints: &mut Endpoints, host: &Host) -> Checked {
    for endpoint in &mut endpoints.0 {
        let url = (host.parse_url)(&endpoint.base_url, None)
            .filter(|url| url.is_http() && !url.has_userinfo() && url.href() == url.for_log())
            .filter(|_| !endpoint.base_url.is_empty())
            .ok_or(
                "option \"endpoints.baseUrl\" must be an http(s) URL with no credentials, query or fragment",
            )?;
        endpoint.base_url = url.href().strip_suffix('/').unwrap_or(url.href()).into();
        endpoint.origin = url.origin().into();
    }
    Ok(())
}

/// A URL that climbed out of the base would take the endpoint's credentials along.
fn append(endpoint: &Endpoint, relative: &str, host: &Host) -> Checked<Url> {
    let slash = if relative.is_empty() || relative.starts_with(['?', '#']) { "" } else { "/" };
    let text = [&endpoint.base_url, slash, relative.trim_start_matches(['/', '\\'])].concat();
    let is_inside = |url: &Url| {
        let rest = url.for_log().strip_prefix(&endpoint.base_url);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) && !climbs_when_decoded(url.path())
    };
    Ok((host.parse_url)(&text, None).filter(is_inside).ok_or("the URL leaves its endpoint's baseUrl")?)
}

/// Some servers decode a path before they resolve it.
fn climbs_when_decoded(path: &str) -> bool {
    let decoded: Vec<u8> = percent_decode_str(path).collect();
    decoded.split(|byte| matches!(byte, b'/' | b'\\')).any(|step| step == b".." || step.starts_with(b"..;"))
}
