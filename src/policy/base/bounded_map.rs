//! State per job id, origin or path must stay bounded however many of them a client meets.

use super::KeyMap;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

/// How much is lost by forgetting an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worth {
    #[default]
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
    entries: KeyMap<T>,
    /// Entries in use may pass the capacity. They are not searched again at each insertion.
    overflow: usize,
}

impl<T: Evictable + Default> BoundedMap<T> {
    pub fn get(&self, key: u64) -> Option<&T> {
        self.entries.get(key)
    }

    pub fn get_mut(&mut self, key: u64) -> Option<&mut T> {
        self.entries.get_mut(key)
    }

    /// The entry for `key`, made if need be.
    pub fn entry(&mut self, key: u64) -> &mut T {
        if self.entries.len() >= T::CAPACITY + self.overflow && self.get(key).is_none() {
            self.evict();
        }
        self.entries.get_or(key, T::default)
    }

    /// The others keep their order, which is their age.
    pub fn remove(&mut self, key: u64) {
        if let Some((index, _)) = self.entries.keys.shift_remove_full(&key) {
            self.entries.values.remove(index);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.entries.iter()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries.values.iter_mut().map(Box::as_mut)
    }

    fn evict(&mut self) {
        let KeyMap { keys, values } = &mut self.entries;
        let kept = T::CAPACITY - T::CAPACITY / 8;
        let worth_at = |index: usize| values.get(index).map_or(Worth::InUse, |value| value.worth());
        let staying = forget_keys(keys, &worth_at, kept);
        for (to, from) in staying.iter().enumerate() {
            values.swap(to, *from);
        }
        values.truncate(staying.len());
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
