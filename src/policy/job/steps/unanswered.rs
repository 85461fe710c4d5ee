//! A send that ends with no answer: whether it left, and whether another could fare better.

use super::verdict::Ending;
use crate::policy::classify::{Assessment, identifier};
use crate::policy::job::protocol::{Action, Parcel};
use crate::policy::job::state::{attempt::Attempt, progress::Numbering};
use crate::policy::job::turn::Turn;
use crate::policy::transport::{Fault, Rejection};
use crate::policy::vocabulary::{Effect, Reason, Verdict};

impl Turn<'_> {
    pub fn on_no_answer(&mut self, attempt: Attempt) {
        self.act(Action::Abandon(attempt.id));
        let found = Assessment::unanswered(Verdict::Doubtful, Some(Reason::Timeout));
        self.conclude(Ending::unanswered(attempt, found));
    }

    pub fn on_bad_redirect(&mut self, attempt: Attempt) {
        self.act(Action::Abandon(attempt.id));
        let found = Assessment::unanswered(Verdict::Doubtful, Some(Reason::Network));
        self.conclude(Ending::unanswered(attempt, Assessment { retryable: false, ..found }));
    }

    pub fn on_rejection(&mut self, attempt: Attempt, rejection: &Rejection) {
        let (fault, was_redirected) =
            (rejection.fault(), attempt.redirects.were_followed(rejection.requests));
        // A POST that was saved and redirected to a dead host gives the same error as one that never left.
        let is_first_hop = was_redirected.map_or(self.job.plan.effect == Effect::Read, |was| !was);
        let (verdict, reason) = match fault {
            Fault::Mistake(_) if was_redirected != Some(true) => (Verdict::Unsent, Reason::InvalidRequest),
            Fault::Unreached | Fault::Untrusted if is_first_hop => (Verdict::Unsent, Reason::Network),
            Fault::Overloaded => (Verdict::Doubtful, Reason::Overloaded),
            _ => (Verdict::Doubtful, Reason::Network),
        };
        let found = Assessment {
            retryable: matches!(fault, Fault::Unreached | Fault::Lost),
            ..Assessment::unanswered(verdict, Some(reason))
        };
        let may_be_for_numbers =
            self.numbers_may_fail(attempt.target) && self.has_attempts_left() && !self.has_rival();
        let ending = Ending { error_code: identifier(&rejection.code), ..Ending::unanswered(attempt, found) };
        match fault {
            Fault::Mistake(message) if verdict == Verdict::Unsent => {
                self.record(&ending);
                self.refuse(Parcel::Mistake { message });
            }
            Fault::Lost if may_be_for_numbers => self.retry_unnumbered(&ending),
            _ => self.conclude(ending),
        }
    }

    /// The server may be well, so there is no backoff, and nothing is held against it.
    fn retry_unnumbered(&mut self, ending: &Ending) {
        self.record(ending);
        self.give_back();
        self.release_slot();
        self.job.progress.cause = ending.found.cause.clone();
        self.job.progress.numbering = Numbering::Withheld;
        self.admit();
    }
}
