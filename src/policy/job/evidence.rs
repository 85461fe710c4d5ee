//! What is known of a write. The verdict is a function of it, and only proof moves it towards "not applied".

use crate::policy::base::{Effect, Instant, Reason, State, StoppedBy};
use crate::policy::call::Checkpoint;
use crate::policy::limits::Target;

/// It changes only through its methods.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Evidence(Standing);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Standing {
    /// Nothing was sent, or all that was sent was refused.
    #[default]
    NotApplied,
    InDoubt(Doubt),
    /// It was in doubt at this target, until a look-up showed that it had not been applied.
    RuledOut(Option<Target>),
    Applied,
    /// An earlier call applied this same request at this target, and this one repeats it.
    AppliedEarlier(Option<Target>),
    /// The id belongs to a request with other content, which was applied.
    OtherApplied,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Doubt {
    /// When the client stopped waiting for the last doubtful attempt.
    pub since: Instant,
    /// Where that attempt went. The job never leaves it.
    pub target: Option<Target>,
    pub word: ServersWord,
    pub about: Version,
    pub question: Question,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Whether a request was applied. It may still be on its way.
    Applied,
    /// Whether a success under other credentials was this user's. Nothing is on its way.
    SameUser,
    /// Whether a copy that the runtime made unseen is still on its way, to a ledger that has refused another.
    UnseenCopy,
}

/// What the server has said of a job in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServersWord {
    Nothing,
    /// It has had the job, so a bare `absent` is never to be believed.
    Accepted,
    /// Its last word was that it is working on the job.
    Working,
}

/// Which request under the id a doubt is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    This,
    /// One with other content.
    Earlier,
    /// One whose body was too large to be compared in full.
    Uncompared,
    /// A ledger has the id, and seems to have other content under it. Only the ledger can say.
    Contested,
}

impl Doubt {
    pub fn new(since: Instant, target: Option<Target>) -> Doubt {
        Doubt { since, target, word: ServersWord::Nothing, about: Version::This, question: Question::Applied }
    }

    /// Whether it is only that of a later call, which cannot tell if an earlier one was its own.
    pub fn is_of_identity(self) -> bool {
        self.question == Question::SameUser || self.about == Version::Uncompared
    }
}

impl Evidence {
    /// What a job starts with. `is_resumed` says that it may have been sent before.
    pub fn inherited(checkpoint: Checkpoint, is_resumed: bool, now: Instant) -> Evidence {
        let word = if checkpoint.accepted { ServersWord::Accepted } else { ServersWord::Nothing };
        Evidence(match checkpoint.target {
            target if is_resumed => Standing::InDoubt(Doubt { word, ..Doubt::new(now, target) }),
            Some(target) => Standing::RuledOut(Some(target)),
            None => Standing::NotApplied,
        })
    }

    pub fn standing(self) -> Standing {
        self.0
    }

    pub fn doubt(self) -> Option<Doubt> {
        if let Standing::InDoubt(doubt) = self.0 { Some(doubt) } else { None }
    }

    pub fn is_applied(self) -> bool {
        self.0 == Standing::Applied
    }

    pub fn is_accepted(self) -> bool {
        self.doubt().is_some_and(|doubt| doubt.word >= ServersWord::Accepted)
    }

    pub fn is_working(self) -> bool {
        self.doubt().is_some_and(|doubt| doubt.word == ServersWord::Working)
    }

    /// Whether a copy of the write may be with the server, or once might have been.
    pub fn was_doubted(self) -> bool {
        matches!(self.0, Standing::InDoubt(_) | Standing::RuledOut(_))
    }

    pub fn is_contested(self) -> bool {
        self.doubt().is_some_and(|doubt| doubt.about == Version::Contested)
    }

    /// The only target that the job may use.
    pub fn pinned(self) -> Option<Target> {
        match self.0 {
            Standing::InDoubt(Doubt { target, .. })
            | Standing::RuledOut(target)
            | Standing::AppliedEarlier(target) => target,
            _ => None,
        }
    }

    pub fn is_safe_to_repeat(self, effect: Effect) -> bool {
        self.doubt().is_none_or(|doubt| match doubt.about {
            Version::Contested => true,
            Version::This if doubt.question == Question::UnseenCopy => true,
            Version::This | Version::Uncompared => effect == Effect::Idempotent,
            Version::Earlier => false,
        })
    }

    /// The state of a job that stops short of a success.
    pub fn verdict(self, why: StoppedBy) -> State {
        match self.0 {
            Standing::Applied => State::Succeeded,
            _ if self.is_working() && why != StoppedBy::Abort => State::Pending,
            Standing::InDoubt(_) | Standing::AppliedEarlier(_) => State::Unknown,
            _ if why == StoppedBy::Abort => State::Cancelled,
            Standing::NotApplied | Standing::RuledOut(_) | Standing::OtherApplied => State::Failed,
        }
    }

    /// Adds a doubt to what is known. Nothing that the server has accepted is forgotten.
    pub fn cast_doubt(&mut self, doubt: Doubt) {
        let was_accepted = self.is_accepted() || matches!(self.0, Standing::AppliedEarlier(_));
        let word = if was_accepted { doubt.word.max(ServersWord::Accepted) } else { doubt.word };
        self.0 = Standing::InDoubt(Doubt { word, target: doubt.target.or(self.pinned()), ..doubt });
    }

    pub fn note_applied(&mut self) {
        self.0 = Standing::Applied;
    }

    pub fn note_applied_earlier(&mut self, target: Option<Target>) {
        self.0 = Standing::AppliedEarlier(target);
    }

    pub fn note_other_applied(&mut self) {
        self.0 = Standing::OtherApplied;
    }

    /// The id is known to be another request's, so whatever made this one seem sent before was about that.
    pub fn note_never_sent(&mut self) {
        self.0 = Standing::NotApplied;
    }

    /// An attempt was refused. Of the ones before it, that says nothing, unless a ledger has judged the content.
    pub fn note_refusal(&mut self, reason: Option<Reason>) {
        if self.is_contested() && reason == Some(Reason::KeyConflict) {
            self.note_other_applied();
        }
    }

    /// The caller says that the server has the job. Whether it is still working is not known.
    pub fn note_accepted(&mut self, now: Instant, target: Option<Target>) {
        self.cast_doubt(Doubt { word: ServersWord::Accepted, ..Doubt::new(now, target) });
    }

    pub fn note_working(&mut self, is_working: bool) {
        if let Standing::InDoubt(Doubt { word, question, .. }) = &mut self.0 {
            *word = if is_working { ServersWord::Working } else { ServersWord::Accepted.min(*word) };
            if is_working && *question == Question::UnseenCopy {
                *question = Question::Applied;
            }
        }
    }

    pub fn contest(&mut self) {
        if let Standing::InDoubt(doubt) = &mut self.0 {
            (doubt.about, doubt.word) = (Version::Contested, ServersWord::Accepted);
        }
    }

    /// A ledger holds this very request, whichever one the client took the doubt to be about.
    pub fn recognise(&mut self) {
        if let Standing::InDoubt(doubt) = &mut self.0 {
            doubt.about = Version::This;
        }
    }

    pub fn pin(&mut self, target: Target) {
        if let Standing::InDoubt(doubt) = &mut self.0 {
            doubt.target = Some(target);
        }
    }

    /// The server has shown that the request in doubt was not applied, and never will be.
    pub fn rule_out(&mut self) {
        self.0 = Standing::RuledOut(self.pinned());
    }
}
