//! What is known of a write. The verdict is a function of it, and only proof moves it towards "not applied".

use crate::policy::carry::Carry;
use crate::policy::clock::Instant;
use crate::policy::protect::endpoints::Target;
use crate::policy::vocabulary::{Effect, Reason, State, StoppedBy};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Evidence {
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
}

/// What the server has said of a job in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServersWord {
    Nothing,
    /// It has had the job, so `absent` is never to be believed.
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
    pub fn inherited(carry: Carry, is_resumed: bool, now: Instant) -> Evidence {
        let word = if carry.accepted { ServersWord::Accepted } else { ServersWord::Nothing };
        match carry.target {
            target if is_resumed => Evidence::InDoubt(Doubt { word, ..Doubt::new(now, target) }),
            Some(target) => Evidence::RuledOut(Some(target)),
            None => Evidence::NotApplied,
        }
    }

    pub fn doubt(self) -> Option<Doubt> {
        if let Evidence::InDoubt(doubt) = self { Some(doubt) } else { None }
    }

    pub fn is_accepted(self) -> bool {
        self.doubt().is_some_and(|doubt| doubt.word >= ServersWord::Accepted)
    }

    /// Whether a copy of the write may be with the server, or once might have been.
    pub fn was_doubted(self) -> bool {
        matches!(self, Evidence::InDoubt(_) | Evidence::RuledOut(_))
    }

    pub fn is_contested(self) -> bool {
        self.doubt().is_some_and(|doubt| doubt.about == Version::Contested)
    }

    /// The only target that the job may use.
    pub fn pinned(self) -> Option<Target> {
        match self {
            Evidence::InDoubt(Doubt { target, .. })
            | Evidence::RuledOut(target)
            | Evidence::AppliedEarlier(target) => target,
            _ => None,
        }
    }

    pub fn is_safe_to_repeat(self, effect: Effect) -> bool {
        match self.doubt().map(|doubt| doubt.about) {
            None | Some(Version::Contested) => true,
            Some(Version::This | Version::Uncompared) => effect == Effect::Idempotent,
            Some(Version::Earlier) => false,
        }
    }

    /// The state of a job that stops short of a success.
    pub fn verdict(self, why: StoppedBy) -> State {
        match self {
            Evidence::Applied => State::Succeeded,
            Evidence::InDoubt(Doubt { word: ServersWord::Working, .. }) if why != StoppedBy::Abort => {
                State::Pending
            }
            Evidence::InDoubt(_) | Evidence::AppliedEarlier(_) => State::Unknown,
            _ if why == StoppedBy::Abort => State::Cancelled,
            Evidence::NotApplied | Evidence::RuledOut(_) | Evidence::OtherApplied => State::Failed,
        }
    }

    /// Adds a doubt to what is known. Nothing that the server has accepted is forgotten.
    pub fn cast_doubt(&mut self, doubt: Doubt) {
        let was_accepted = self.is_accepted() || matches!(self, Evidence::AppliedEarlier(_));
        let word = if was_accepted { doubt.word.max(ServersWord::Accepted) } else { doubt.word };
        *self = Evidence::InDoubt(Doubt { word, target: doubt.target.or(self.pinned()), ..doubt });
    }

    /// An attempt was refused. Of the ones before it, that says nothing, unless a ledger has judged the content.
    pub fn note_refusal(&mut self, reason: Option<Reason>) {
        if self.is_contested() && reason == Some(Reason::KeyConflict) {
            *self = Evidence::OtherApplied;
        }
    }

    /// The caller says that the server has the job. Whether it is still working is not known.
    pub fn note_accepted(&mut self, now: Instant, target: Option<Target>) {
        self.cast_doubt(Doubt { word: ServersWord::Accepted, ..Doubt::new(now, target) });
    }

    pub fn note_working(&mut self, is_working: bool) {
        if let Evidence::InDoubt(Doubt { word, .. }) = self {
            *word = if is_working { ServersWord::Working } else { ServersWord::Accepted.min(*word) };
        }
    }

    pub fn contest(&mut self) {
        if let Evidence::InDoubt(doubt) = self {
            (doubt.about, doubt.word) = (Version::Contested, ServersWord::Accepted);
        }
    }

    /// A ledger holds this very request, whichever one the client took the doubt to be about.
    pub fn recognise(&mut self) {
        if let Evidence::InDoubt(doubt) = self {
            doubt.about = Version::This;
        }
    }

    pub fn pin(&mut self, target: Target) {
        if let Evidence::InDoubt(doubt) = self {
            doubt.target = Some(target);
        }
    }

    /// The server has shown that the request in doubt was not applied, and never will be.
    pub fn rule_out(&mut self) {
        *self = Evidence::RuledOut(self.pinned());
    }
}
