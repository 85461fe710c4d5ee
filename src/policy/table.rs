//! State per job id, origin or path must stay bounded however many of them a client meets.

use alloc::vec::Vec;

const BUCKETS: usize = 128;

pub trait Evictable {
    /// How many entries a bucket holds before it evicts.
    const PER_BUCKET: usize;

    /// The oldest entry of the lowest worth goes first. `None` is in use by a live job, and stays.
    fn worth(&self) -> Option<u8>;
}

/// A map from well-mixed hashes to about `128 * PER_BUCKET` entries.
pub struct Table<T> {
    buckets: Vec<Vec<(u64, T)>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { buckets: Vec::new() }
    }
}

impl<T: Evictable + Default> Table<T> {
    pub fn get(&mut self, key: u64) -> Option<&mut T> {
        let bucket = self.buckets.get_mut(key as usize % BUCKETS)?;
        bucket.iter_mut().find(|entry| entry.0 == key).map(|entry| &mut entry.1)
    }

    /// The entry for `key`, made if need be.
    pub fn entry(&mut self, key: u64) -> Option<&mut T> {
        if self.get(key).is_none() {
            while self.buckets.len() < BUCKETS {
                self.buckets.push(Vec::new());
            }
            let bucket = self.buckets.get_mut(key as usize % BUCKETS)?;
            if bucket.len() >= T::PER_BUCKET {
                evict_one(bucket);
            }
            bucket.push((key, T::default()));
        }
        self.get(key)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.buckets.iter().flatten().map(|entry| &entry.1)
    }
}

/// A plain loop, since `Iterator::min` costs more bytes of wasm.
fn evict_one<T: Evictable>(bucket: &mut Vec<(u64, T)>) {
    let (mut oldest, mut lowest) = (usize::MAX, u8::MAX);
    for (index, (_, entry)) in bucket.iter().enumerate() {
        if let Some(worth) = entry.worth().filter(|worth| *worth < lowest) {
            (oldest, lowest) = (index, worth);
        }
    }
    if oldest < bucket.len() {
        bucket.remove(oldest);
    }
}
