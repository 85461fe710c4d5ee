//! A map from hashes or serial numbers. A `HashMap` is compiled anew for each type of value, at over a kilobyte of wasm.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

pub struct KeyMap<T> {
    pub(super) keys: IndexSet<u64, FxBuildHasher>,
    /// In the order of `keys`. Boxed, so that the code that moves them is the same for each `T`.
    pub(super) values: Vec<Box<T>>,
}

impl<T> Default for KeyMap<T> {
    fn default() -> Self {
        KeyMap { keys: IndexSet::default(), values: Vec::new() }
    }
}

impl<T> KeyMap<T> {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn get(&self, key: u64) -> Option<&T> {
        Some(self.values.get(self.keys.get_index_of(&key)?)?)
    }

    pub fn get_mut(&mut self, key: u64) -> Option<&mut T> {
        Some(self.values.get_mut(self.keys.get_index_of(&key)?)?)
    }

    /// The entry for `key`, made if need be.
    #[expect(clippy::indexing_slicing, reason = "each key has a value")]
    pub fn get_or(&mut self, key: u64, make: impl FnOnce() -> T) -> &mut T {
        let (index, is_new) = self.keys.insert_full(key);
        if is_new {
            self.values.push(Box::new(make()));
        }
        &mut self.values[index]
    }

    pub fn insert(&mut self, key: u64, value: T) {
        self.remove(key);
        self.get_or(key, || value);
    }

    /// The newest entry takes its place in the order.
    pub fn remove(&mut self, key: u64) -> Option<Box<T>> {
        let (index, _) = self.keys.swap_remove_full(&key)?;
        Some(self.values.swap_remove(index))
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.keys.iter().copied().zip(self.values.iter().map(Box::as_ref))
    }
}
