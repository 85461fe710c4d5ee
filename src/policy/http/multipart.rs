//! Each encoding of one form has its own boundary, so a fingerprint leaves it out.

use crate::policy::base::Substring;

const PARAMETER: &str = "boundary=";
/// RFC 2046 allows 70 characters. A much longer one would only make the search for it slow.
const LONGEST: usize = 200;

pub fn boundary(content_type: &str) -> Option<&str> {
    let mut parts = content_type.split(';').map(str::trim_ascii);
    if !parts.next()?.to_ascii_lowercase().holds("multipart/") {
        return None;
    }
    let value = parts.find_map(|part| {
        let (name, value) = part.split_at_checked(PARAMETER.len())?;
        name.eq_ignore_ascii_case(PARAMETER).then_some(value)
    })?;
    let bare = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value);
    Some(bare).filter(|bare| (1..=LONGEST).contains(&bare.len()))
}
