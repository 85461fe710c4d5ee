//! The options that say who is calling. They belong to a client, not to a call.

use super::field::{Checked, Field};
use crate::policy::credentials::CredentialRule;
use crate::policy::value::Value;

pub const NAMES: &[&str] = &["headers", "owner", "refresh", "credentialNames"];

#[derive(Default)]
pub struct LoginOptions {
    pub has_headers: bool,
    pub has_owner: bool,
    pub has_refresh: bool,
    pub rule: CredentialRule,
}

impl LoginOptions {
    /// Takes `field` if it is one of these options, and says whether it was.
    pub fn take(&mut self, field: Field) -> Checked<bool> {
        match field.name {
            "headers" => {
                let is_headers = matches!(field.value, Value::Map(_) | Value::List(_) | Value::Opaque);
                field.require(is_headers || field.is_function(), "headers, or a function that gives them")?;
                self.has_headers = true;
            }
            "owner" => {
                field.require(matches!(field.value, Value::Function | Value::Null), "a function or null")?;
                self.has_owner = field.is_function();
            }
            "refresh" => self.has_refresh = field.function()?,
            "credentialNames" => self.rule = read_credential_names(field)?,
            _ => return Ok(false),
        }
        Ok(true)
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
    let is_name = |name: &Value| {
        name.text().is_some_and(|name| {
            name.contains(|letter: char| !letter.is_ascii() || letter.is_ascii_alphanumeric())
        })
    };
    let is_list = matches!(field.value, Value::List(names) if names.iter().all(is_name));
    field.require(is_list, "a list of names of headers or query parameters")?;
    Ok(CredentialRule::with_names(field.value.items().iter().filter_map(Value::text)))
}
