//! State per job id, origin or path must stay bounded however many of them a client meets.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

/// How much is lost by forgetting an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worth {
    Low,
    Medium,
    High,
    /// A live job depends on it, so it stays.
    InUse,
}

pub trait Evictable {
    const CAPACITY: usize;

    fn worth(&self) -> Worth;
}

/// A map from hashes. When it is full it forgets an eighth of its entries: the oldest of those worth least.
pub struct BoundedMap<T> {
    entries: IndexMap<u64, T, FxBuildHasher>,
    /// Entries in use may pass the capacity. They are not searched again at each insertion.
    overflow: usize,
}

impl<T> Default for BoundedMap<T> {
    fn default() -> Self {
        BoundedMap { entries: IndexMap::default(), overflow: 0 }
    }
}

impl<T: Evictable + Default> BoundedMap<T> {
    pub fn get(&self, key: u64) -> Option<&T> {
        self.entries.get(&key)
    }

    pub fn get_mut(&mut self, key: u64) -> Option<&mut T> {
        self.entries.get_mut(&key)
    }

    /// The entry for `key`, made if need be.
    pub fn entry(&mut self, key: u64) -> &mut T {
        if self.entries.len() >= T::CAPACITY + self.overflow && !self.entries.contains_key(&key) {
            self.evict();
        }
        self.entries.entry(key).or_default()
    }

    pub fn remove(&mut self, key: u64) {
        self.entries.shift_remove(&key);
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.entries.iter().map(|(key, entry)| (*key, entry))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries.values_mut()
    }

    fn evict(&mut self) {
        let mut excess = self.entries.len() - (T::CAPACITY - T::CAPACITY / 8);
        for worth in [Worth::Low, Worth::Medium, Worth::High] {
            if excess > 0 {
                self.entries.retain(|_, entry| {
                    let goes = excess > 0 && entry.worth() == worth;
                    excess -= usize::from(goes);
                    !goes
                });
            }
        }
        self.overflow = excess;
    }
}
