//! Where a body that was cut can be taken up again, and whether what then comes really follows on.

mod blocks;
mod protocol;
pub mod range;
mod replay;
pub mod splice;

use super::url::Url;

/// The GET that asks for the rest.
pub struct Sequel {
    pub url: Url,
    pub header: Option<(&'static str, String)>,
}
