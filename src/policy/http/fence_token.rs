//! A fence's token, as the client, a layer and the ledger all know it.

/// A header, or from another origin a query parameter.
pub const TOKEN_NAME: &str = "x-job-fence";

/// Whether a ledger could have given it.
pub fn is_token(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
