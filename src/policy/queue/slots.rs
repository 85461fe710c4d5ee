//! Which jobs share a slot.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Slots {
    members: FxHashMap<String, Vec<usize>>,
    slot_of: FxHashMap<usize, String>,
}

impl Slots {
    /// `None` takes the job out of its slot.
    pub fn set(&mut self, job: usize, slot: Option<&str>) {
        if self.slot_of.get(&job).map(String::as_str) == slot {
            return;
        }
        if let Some(old) = self.slot_of.remove(&job)
            && let Some(members) = self.members.get_mut(&old)
        {
            members.retain(|member| *member != job);
            if members.is_empty() {
                self.members.remove(&old);
            }
        }
        if let Some(slot) = slot {
            self.slot_of.insert(job, slot.into());
            self.members.entry(slot.into()).or_default().push(job);
        }
    }

    /// All the jobs of this job's slot, itself included.
    pub fn members_with(&self, job: usize) -> Vec<usize> {
        self.slot_of.get(&job).and_then(|slot| self.members.get(slot)).cloned().unwrap_or_default()
    }
}
