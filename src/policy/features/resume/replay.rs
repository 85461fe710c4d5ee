//! After a reconnect, tells an event that is new from one that is repeated, and both from another answer's.

use rustc_hash::FxBuildHasher;
use std::collections::VecDeque;
use std::hash::BuildHasher;

/// How many events back a repeat is recognised.
const KEPT: usize = 65_536;

#[derive(Clone, Copy, PartialEq)]
pub struct Mark {
    position: Option<u64>,
    data: u64,
}

impl Mark {
    pub fn of(position: Option<&str>, data: &[u8]) -> Mark {
        Mark { position: position.map(|it| FxBuildHasher.hash_one(it)), data: FxBuildHasher.hash_one(data) }
    }
}

#[derive(PartialEq)]
pub enum Novelty {
    New,
    /// It is new, and the first since a reconnect.
    Joint,
    Repeat,
    Foreign,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    AtEnd,
    /// The server has not yet shown where it goes on from.
    Unknown,
    /// It is repeating, and this event is next.
    Before(usize),
}

#[derive(Default)]
pub struct Replay {
    marks: VecDeque<Mark>,
    place: Place,
}

impl Replay {
    pub fn is_empty(&self) -> bool {
        self.marks.is_empty()
    }

    pub fn is_repeating(&self) -> bool {
        matches!(self.place, Place::Before(_))
    }

    pub fn note_reconnect(&mut self) {
        self.place = Place::Unknown;
    }

    pub fn judge(&mut self, mark: Mark) -> Novelty {
        let index = match self.place {
            Place::AtEnd => return self.add(mark, Novelty::New),
            // Only a greeting has been repeated so far.
            Place::Before(index) if mark.position.is_some() && !self.has_position_before(index) => {
                self.find(mark)
            }
            Place::Before(index) => Some(index),
            Place::Unknown => self.find(mark),
        };
        match index {
            Some(index) if self.marks.get(index) == Some(&mark) => {
                self.place =
                    if index + 1 < self.marks.len() { Place::Before(index + 1) } else { Place::AtEnd };
                Novelty::Repeat
            }
            Some(_) => Novelty::Foreign,
            None if mark.position.is_none() => self.add(mark, Novelty::New),
            None => {
                self.place = Place::AtEnd;
                self.add(mark, Novelty::Joint)
            }
        }
    }

    /// The event that `mark` must be a repeat of. Events after the last position are due again, as it says nothing of them.
    fn find(&self, mark: Mark) -> Option<usize> {
        let after_last = self.marks.iter().rposition(|it| it.position.is_some()).map(|last| last + 1);
        let due = after_last.filter(|index| *index < self.marks.len());
        match mark.position {
            Some(_) => self.marks.iter().rposition(|it| it.position == mark.position).or(due),
            None if due.is_some_and(|due| self.marks.get(due) == Some(&mark)) => due,
            None if self.marks.front() == Some(&mark) => Some(0),
            None => due,
        }
    }

    fn has_position_before(&self, index: usize) -> bool {
        self.marks.iter().take(index).any(|mark| mark.position.is_some())
    }

    fn add(&mut self, mark: Mark, novelty: Novelty) -> Novelty {
        if self.marks.len() == KEPT {
            self.marks.pop_front();
        }
        self.marks.push_back(mark);
        novelty
    }
}
