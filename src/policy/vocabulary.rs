//! The words of the public API.

/// Declares an enum whose variants are spelled in `snake_case` in JavaScript, in headers and in storage.
#[macro_export]
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[derive(strum::EnumString, strum::IntoStaticStr)]
        #[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($(#[$variant_doc])* $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            pub fn word(self) -> &'static str {
                self.into()
            }

            pub fn parse(word: &str) -> Option<Self> {
                word.parse().ok()
            }
        }
    };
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
