//! During a deploy, a row or a message may hold a word that only a later release knows.

use serde::{Deserialize, Deserializer};
use std::str::FromStr;

/// For `#[serde(deserialize_with)]`: such a word reads as `None`.
pub fn if_known<'de, D: Deserializer<'de>, Word: FromStr>(deserializer: D) -> Result<Option<Word>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.and_then(|word| word.parse().ok()))
}
