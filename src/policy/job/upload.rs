//! Whether a request's body can be sent again.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upload {
    Unread,
    /// It is in memory, or there is none.
    Replayable,
    /// It is sent as it comes, and all that has come is kept.
    Flowing,
    /// It is too large to keep.
    Once,
    Spent,
}

impl Upload {
    pub fn note_sent(&mut self) {
        if *self == Upload::Once {
            *self = Upload::Spent;
        }
    }

    pub fn can_be_repeated(self) -> bool {
        matches!(self, Upload::Replayable | Upload::Flowing)
    }
}
