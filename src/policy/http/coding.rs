//! `Content-Encoding` stays on a response whether or not its body has been decoded. To pass the body on, the header must
//! be kept if it has not, and dropped if it has.

crate::words!(
    /// Whose `fetch` received a response.
    Decoder {
        Browser,
        Node,
        /// Node before undici 7.11.
        NodeWithoutZstd,
        Bun,
        Deno,
        Workers,
    }
);

impl Decoder {
    /// Whether `fetch` has undone the codings that `header` lists. It undoes all of them or none.
    pub fn decodes(self, header: &str) -> bool {
        let lower = header.to_ascii_lowercase();
        let codings = || lower.split(',').map(str::trim_ascii);
        let is_common = |coding: &str| matches!(coding, "gzip" | "x-gzip" | "deflate" | "br" | "zstd");
        match self {
            Decoder::Browser | Decoder::Node => codings().all(is_common),
            Decoder::NodeWithoutZstd => codings().all(|coding| is_common(coding) && coding != "zstd"),
            Decoder::Bun => {
                let mut applied = codings().filter(|coding| *coding != "identity");
                applied.next().is_some_and(is_common) && applied.next().is_none()
            }
            Decoder::Deno => matches!(lower.as_str(), "gzip" | "br"),
            Decoder::Workers => matches!(header, "gzip" | "br"),
        }
    }
}

/// Whether a handler's body, which begins with `start`, is coded. The header may instead be left over from a `fetch`, or
/// ask Workers to code it, and nothing on a `Response` tells which. `fetched_by` is known if it has not been copied.
pub fn is_coded(header: &str, start: &[u8], fetched_by: Option<Decoder>) -> bool {
    if let Some(decoder) = fetched_by {
        return !decoder.decodes(header);
    }
    match header.to_ascii_lowercase().rsplit(',').map(str::trim_ascii).find(|coding| *coding != "identity") {
        None | Some("") => false,
        Some("gzip" | "x-gzip") => start.starts_with(&[0x1f, 0x8b]),
        Some("zstd") => start.starts_with(&[0x28, 0xb5, 0x2f, 0xfd]),
        // Brotli and raw deflate have no signature, but what they give is not text.
        Some(_) => !is_text(start),
    }
}

fn is_text(start: &[u8]) -> bool {
    let is_utf8 = std::str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none());
    is_utf8 && start.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}
