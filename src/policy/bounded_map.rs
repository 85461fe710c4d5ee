//! State per job id, origin or path must stay bounded however many of them a client meets.

use indexmap::IndexSet;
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
#[derive(Default)]
pub struct BoundedMap<T> {
    /// Apart from the values, so that the hash table is compiled once and not for each `T`.
    keys: IndexSet<u64, FxBuildHasher>,
    /// In the order of `keys`.
    values: Vec<T>,
    /// Entries in use may pass the capacity. They are not searched again at each insertion.
    overflow: usize,
}

impl<T: Evictable + Default> BoundedMap<T> {
    pub fn get(&self, key: u64) -> Option<&T> {
        self.values.get(self.keys.get_index_of(&key)?)
    }

    pub fn get_mut(&mut self, key: u64) -> Option<&mut T> {
        self.values.get_mut(self.keys.get_index_of(&key)?)
    }

    /// The entry for `key`, made if need be.
    #[expect(clippy::indexing_slicing, reason = "each key has a value")]
    pub fn entry(&mut self, key: u64) -> &mut T {
        if self.values.len() >= T::CAPACITY + self.overflow && !self.keys.contains(&key) {
            self.evict();
        }
        let (index, is_new) = self.keys.insert_full(key);
        if is_new {
            self.values.push(T::default());
        }
        &mut self.values[index]
    }

    pub fn remove(&mut self, key: u64) {
        if let Some((index, _)) = self.keys.shift_remove_full(&key) {
            self.values.remove(index);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.keys.iter().copied().zip(&self.values)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.values.iter_mut()
    }

    fn evict(&mut self) {
        let mut worths: Vec<_> = self.values.iter().map(|value| Some(value.worth())).collect();
        self.overflow = forget_keys(&mut self.keys, &mut worths, T::CAPACITY - T::CAPACITY / 8);
        let mut worths = worths.iter();
        self.values.retain(|_| worths.next() != Some(&None));
    }
}

/// Clears the worth of each key that it forgets. Gives how many more than `kept` had to stay.
fn forget_keys(keys: &mut IndexSet<u64, FxBuildHasher>, worths: &mut [Option<Worth>], kept: usize) -> usize {
    let mut excess = worths.len() - kept;
    for least in [Worth::Low, Worth::Medium, Worth::High] {
        for worth in worths.iter_mut().filter(|worth| **worth == Some(least)).take(excess) {
            *worth = None;
            excess -= 1;
        }
    }
    let mut worths = worths.iter();
    keys.retain(|_| worths.next() != Some(&None));
    excess
}
