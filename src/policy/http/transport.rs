//! What the error of a rejected `fetch` says about its request. Browsers say nothing.

use crate::policy::base::Substring;

/// The parts of a runtime's error that tell its kind.
#[derive(Clone, Debug, Default)]
pub struct Rejection {
    pub code: String,
    pub syscall: String,
    /// It may quote the URL, so it is never reported.
    pub message: String,
    /// How many requests `fetch` began, where the driver could count them; else 0.
    pub requests: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The name lookup, the connection or the TLS handshake failed.
    Unreached,
    /// The handshake failed over a certificate, as it will again.
    Untrusted,
    /// A loop, or a redirect that `fetch` may not follow.
    BadRedirect,
    /// The runtime would not make the request. This says why.
    Mistake(&'static str),
    /// A Durable Object has too much to do, and its makers ask that this not be retried.
    Overloaded,
    /// The request may have arrived.
    Lost,
}

enum Sign {
    Codes(&'static [&'static str]),
    CodeHolds(&'static [&'static str]),
    Syscalls(&'static [&'static str]),
    /// Each has a space in it, which no quoted URL does.
    Phrases(&'static [&'static str]),
}

const BAD_DISPATCHER: &str =
    "option \"dispatcher\" is closed, is no Dispatcher, or is from an undici that this fetch cannot use";

/// The first that matches counts. Node and Bun give codes; Deno and Workers only words.
const SIGNS: &[(Sign, Fault)] = &[
    (
        Sign::Phrases(&["dispatch is not a function", "invalid onRequestStart", "invalid onError"]),
        Fault::Mistake(BAD_DISPATCHER),
    ),
    (Sign::Codes(&["overloaded"]), Fault::Overloaded),
    (Sign::Codes(&["UND_ERR_CLOSED"]), Fault::Mistake(BAD_DISPATCHER)),
    (Sign::Phrases(&["proxy URL is invalid"]), Fault::Mistake("option \"proxy\" is not a URL")),
    (
        Sign::Codes(&["UND_ERR_INVALID_ARG", "UND_ERR_NOT_SUPPORTED"]),
        Fault::Mistake("the runtime refused one of the headers"),
    ),
    (
        Sign::CodeHolds(&[
            "CERT",
            "CRL",
            "UNABLE_TO_VERIFY_LEAF",
            "UNKNOWN_CA",
            "INVALID_CA",
            "INVALID_PURPOSE",
        ]),
        Fault::Untrusted,
    ),
    (Sign::Codes(&["HOSTNAME_MISMATCH", "PATH_LENGTH_EXCEEDED"]), Fault::Untrusted),
    (Sign::Phrases(&["invalid peer certificate", "certificate is not trusted"]), Fault::Untrusted),
    // `EHOSTUNREACH` and `ETIMEDOUT` also end connections that were made.
    (Sign::Syscalls(&["connect", "getaddrinfo"]), Fault::Unreached),
    (
        Sign::Codes(&[
            "ECONNREFUSED",
            "ENOTFOUND",
            "EAI_AGAIN",
            "UND_ERR_CONNECT_TIMEOUT",
            "ConnectionRefused",
            "FailedToOpenSocket",
            "ERR_SSL_WRONG_VERSION_NUMBER",
            "ERR_SSL_UNSUPPORTED_PROTOCOL",
        ]),
        Fault::Unreached,
    ),
    (Sign::CodeHolds(&["HANDSHAKE", "ALERT_PROTOCOL_VERSION", "UNRECOGNIZED_NAME"]), Fault::Unreached),
    (
        Sign::Phrases(&[
            "before secure TLS connection",
            "client error (Connect)",
            "TLS handshake failed",
            "bad port",
            "Too many subrequests",
        ]),
        Fault::Unreached,
    ),
    (Sign::CodeHolds(&["Redirect"]), Fault::BadRedirect),
    (Sign::Codes(&["ERR_INVALID_URL"]), Fault::BadRedirect),
    (
        Sign::Phrases(&[
            "redirect count exceeded",
            "unexpected redirect",
            "must be a HTTP(S) scheme",
            "for request mode",
            "number of redirects",
            "not redirect to",
            "Encountered redirect",
            "Invalid URL",
            "Too many redirects",
            "follow redirect",
            "Fetch API cannot load",
        ]),
        Fault::BadRedirect,
    ),
];

impl Rejection {
    pub fn fault(&self) -> Fault {
        let holds = |text: &str, parts: &[&str]| parts.iter().any(|part| text.holds(part));
        let shows = |sign: &Sign| match sign {
            Sign::Codes(codes) => codes.contains(&self.code.as_str()),
            Sign::CodeHolds(parts) => holds(&self.code, parts),
            Sign::Syscalls(calls) => calls.contains(&self.syscall.as_str()),
            Sign::Phrases(phrases) => holds(&self.message, phrases),
        };
        SIGNS.iter().find(|(sign, _)| shows(sign)).map_or(Fault::Lost, |(_, fault)| *fault)
    }
}
