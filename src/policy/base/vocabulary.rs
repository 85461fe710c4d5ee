//! The words of the public API.

use serde::de::{Deserialize, Deserializer, Error};

/// Declares an enum whose variants are spelled in `snake_case` in JavaScript, in headers and in storage.
///
/// All of them share one table look-up, where serde's derives would give each its own parser and printer.
#[macro_export]
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::VariantNames)]
        #[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), serde(rename_all = "snake_case"))]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($(#[$variant_doc])* $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];
            const WORDS: &[&str] = <Self as strum::VariantNames>::VARIANTS;

            pub fn word(self) -> &'static str {
                Self::WORDS.get(self as usize).unwrap_or(&"")
            }

            pub fn parse(word: &str) -> Option<Self> {
                Self::ALL.get($crate::policy::base::vocabulary::position(Self::WORDS, word)?).copied()
            }
        }

        impl std::str::FromStr for $name {
            type Err = strum::ParseError;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                Self::parse(word).ok_or(strum::ParseError::VariantNotFound)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_unit_variant("", *self as u32, self.word())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let index = $crate::policy::base::vocabulary::read_position(Self::WORDS, deserializer)?;
                Self::ALL.get(index).copied().ok_or_else(|| serde::de::Error::unknown_variant("", Self::WORDS))
            }
        }
    };
}

pub fn position(words: &[&str], word: &str) -> Option<usize> {
    words.iter().position(|other| *other == word)
}

pub fn read_position<'de, D: Deserializer<'de>>(
    words: &'static [&'static str],
    deserializer: D,
) -> Result<usize, D::Error> {
    let word = String::deserialize(deserializer)?;
    position(words, &word).ok_or_else(|| D::Error::unknown_variant(&word, words))
}

words!(State { Pending, Succeeded, Failed, Unknown, Cancelled });

words!(
/// What a `pending` job tells a person that it is doing.
StatusPhase {
    Waiting,
    Sending,
    Backoff,
    Checking,
    Streaming,
    Accepted,
    Queued,
    Offline,
    Reconnecting,
});

words!(Reason {
    InvalidRequest,
    Auth,
    Forbidden,
    NotFound,
    Conflict,
    KeyConflict,
    QuotaExhausted,
    RateLimited,
    Overloaded,
    ServerError,
    Network,
    Timeout,
    Incomplete,
    Rejected,
    TooLarge,
    CircuitOpen,
    QueueFull,
    Expired,
    Superseded,
    Redirected,
    NotEventStream,
});

words!(Next { None, Wait, FixRequest, SignIn, CheckBilling, TryLater, CheckStatus, Regenerate });

words!(StoppedBy {
    Deadline,
    Attempts,
    RetryBudget,
    NotRetryable,
    UnsafeToRepeat,
    CircuitOpen,
    Abort,
    BodyNotReplayable,
    QueueFull,
});

words!(
    /// What a repeat would cost.
    Effect {
        Read,
        Generate,
        Idempotent,
        Write,
    }
);

words!(
    /// What one attempt is known to have done.
    Verdict {
        Succeeded,
        Accepted,
        Refused,
        Unsent,
        Doubtful,
    }
);

impl Effect {
    pub fn changes_state(self) -> bool {
        matches!(self, Effect::Idempotent | Effect::Write)
    }
}

impl Reason {
    /// Whether the same request may fare better later.
    pub fn is_transient(self) -> bool {
        use Reason::*;
        matches!(
            self,
            RateLimited | Overloaded | ServerError | Network | Timeout | Incomplete | CircuitOpen | QueueFull
        )
    }
}
