//! The options that say who is calling. They belong to a client, not to a call.

use crate::policy::base::{Checked, Field, Value};
use crate::policy::http::{CredentialRule, Headers};

pub const NAMES: &[&str] = &["headers", "owner", "refresh", "credentialNames", "origins"];

#[derive(Default, PartialEq)]
pub enum HeaderSource {
    #[default]
    None,
    Fixed(Headers),
    Function,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum OwnerSource {
    #[default]
    None,
    /// `owner: null`: all calls are one user's.
    OneUser,
    Function,
}

#[derive(Default)]
pub struct LoginOptions {
    pub headers: HeaderSource,
    pub owner: OwnerSource,
    pub has_refresh: bool,
    pub rule: CredentialRule,
}

impl LoginOptions {
    /// Takes `field` if it is one of these options, and says whether it was.
    pub fn take(&mut self, field: Field) -> Checked<bool> {
        match field.name {
            "headers" if field.is_function() => self.headers = HeaderSource::Function,
            "headers" => {
                let mistake = |_| field.mistake("must be ", "headers, or a function that gives them");
                self.headers = HeaderSource::Fixed(field.value.read().map_err(mistake)?);
            }
            "owner" => {
                field.require(matches!(field.value, Value::Function | Value::Null), "a function or null")?;
                self.owner = if field.is_function() { OwnerSource::Function } else { OwnerSource::OneUser };
            }
            "refresh" => self.has_refresh = field.function()?,
            "credentialNames" => self.rule = read_credential_names(field)?,
            // The client reads it, with its host's URL parser.
            "origins" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn has_owner(&self) -> bool {
        self.owner == OwnerSource::Function
    }

    /// Headers that can change can become another user's, and only `owner` can tell.
    pub fn check(&self, given: &Value) -> Checked {
        let owner = Field { owner: "", name: "owner", value: given.get("owner") };
        owner.require(
            !matches!((given.get("headers"), owner.value), (Value::Function, Value::Absent)),
            "given beside a \"headers\" function: a function that says who is signed in, or null for one identity",
        )
    }
}

pub fn read_credential_names(field: Field) -> Checked<CredentialRule> {
    let counts = |letter: char| !letter.is_ascii() || letter.is_ascii_alphanumeric();
    let is_name = |name: &Value| name.text().is_some_and(|name| name.contains(counts));
    let is_list = matches!(field.value, Value::List(names) if names.iter().all(is_name));
    field.require(is_list, "a list of names of headers or query parameters")?;
    Ok(CredentialRule::with_names(field.value.items().iter().filter_map(Value::text)))
}
