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
    /// In the order of `keys`. Boxed, so that the code that moves them is the same for each `T`.
    values: Vec<Box<T>>,
    /// Entries in use may pass the capacity. They are not searched again at each insertion.
    overflow: usize,
}

impl<T: Evictable + Default> BoundedMap<T> {
    pub fn get(&self, key: u64) -> Option<&T> {
        Some(self.values.get(self.keys.get_index_of(&key)?)?)
    }

    pub fn get_mut(&mut self, key: u64) -> Option<&mut T> {
        Some(self.values.get_mut(self.keys.get_index_of(&key)?)?)
    }

    /// The entry for `key`, made if need be.
    #[expect(clippy::indexing_slicing, reason = "each key has a value")]
    pub fn entry(&mut self, key: u64) -> &mut T {
        if self.values.len() >= T::CAPACITY + self.overflow && !self.keys.contains(&key) {
            self.evict();
        }
        let (index, is_new) = self.keys.insert_full(key);
        if is_new {
            self.values.push(Box::default());
        }
        &mut self.values[index]
    }

    pub fn remove(&mut self, key: u64) {
        if let Some((index, _)) = self.keys.shift_remove_full(&key) {
            self.values.remove(index);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.keys.iter().copied().zip(self.values.iter().map(Box::as_ref))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.values.iter_mut().map(Box::as_mut)
    }

    fn evict(&mut self) {
        let kept = T::CAPACITY - T::CAPACITY / 8;
        let worth_at = |index: usize| self.values.get(index).map_or(Worth::InUse, |value| value.worth());
        let staying = forget_keys(&mut self.keys, &worth_at, kept);
        for (to, from) in staying.iter().enumerate() {
            self.values.swap(to, *from);
        }
        self.values.truncate(staying.len());
        self.overflow = staying.len() - kept;
    }
}

/// Gives where each key that stays was before. More than `kept` stay if that many are in use.
fn forget_keys(
    keys: &mut IndexSet<u64, FxBuildHasher>,
    worth_at: &dyn Fn(usize) -> Worth,
    kept: usize,
) -> Vec<usize> {
    let mut staying: Vec<_> = (0..keys.len()).collect();
    let mut excess = keys.len() - kept;
    for least in [Worth::Low, Worth::Medium, Worth::High] {
        staying.retain(|index| {
            let goes = excess > 0 && worth_at(*index) == least;
            excess -= usize::from(goes);
            !goes
        });
    }
    let before = std::mem::take(keys);
    for key in staying.iter().filter_map(|index| before.get_index(*index)) {
        keys.insert_full(*key);
    }
    staying
}
