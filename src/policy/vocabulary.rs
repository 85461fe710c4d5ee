//! The words of the public API.

/// Declares an enum whose variants have public spellings.
#[macro_export]
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_doc])* $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }

            pub fn parse(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|candidate| candidate.word() == word)
            }
        }
    };
}

words!(State {
    Pending = "pending",
    Succeeded = "succeeded",
    Failed = "failed",
    Unknown = "unknown",
    Cancelled = "cancelled",
});

words!(Phase {
    Waiting = "waiting",
    Sending = "sending",
    Backoff = "backoff",
    Checking = "checking",
    Streaming = "streaming",
    Accepted = "accepted",
    Queued = "queued",
    Offline = "offline",
});

words!(Reason {
    InvalidRequest = "invalid_request",
    Auth = "auth",
    Forbidden = "forbidden",
    NotFound = "not_found",
    Conflict = "conflict",
    KeyConflict = "key_conflict",
    QuotaExhausted = "quota_exhausted",
    RateLimited = "rate_limited",
    Overloaded = "overloaded",
    ServerError = "server_error",
    Network = "network",
    Timeout = "timeout",
    Incomplete = "incomplete",
    Rejected = "rejected",
    TooLarge = "too_large",
    CircuitOpen = "circuit_open",
    QueueFull = "queue_full",
    Expired = "expired",
    Superseded = "superseded",
    Redirected = "redirected",
    NotEventStream = "not_event_stream",
});

words!(Next {
    None = "none",
    Wait = "wait",
    FixRequest = "fix_request",
    SignIn = "sign_in",
    CheckBilling = "check_billing",
    TryLater = "try_later",
    CheckStatus = "check_status",
    Regenerate = "regenerate",
});

words!(StoppedBy {
    Deadline = "deadline",
    Attempts = "attempts",
    RetryBudget = "retry_budget",
    NotRetryable = "not_retryable",
    UnsafeToRepeat = "unsafe_to_repeat",
    CircuitOpen = "circuit_open",
    Abort = "abort",
    BodyNotReplayable = "body_not_replayable",
    QueueFull = "queue_full",
});

words!(
    /// What a repeat would cost.
    Effect {
        Read = "read",
        Generate = "generate",
        Idempotent = "idempotent",
        Write = "write",
    }
);

words!(
    /// What one attempt is known to have done.
    Verdict {
        Succeeded = "succeeded",
        Accepted = "accepted",
        Refused = "refused",
        Unsent = "unsent",
        Doubtful = "doubtful",
    }
);

impl Effect {
    pub fn changes_state(self) -> bool {
        matches!(self, Effect::Idempotent | Effect::Write)
    }
}

impl Reason {
    /// Whether the same request may fare better later.
    pub fn is_passing(self) -> bool {
        use Reason::*;
        matches!(
            self,
            RateLimited | Overloaded | ServerError | Network | Timeout | Incomplete | CircuitOpen | QueueFull
        )
    }
}
