//! The events that a producer still holds, for the store or for its own reader.

use std::collections::VecDeque;

/// A batch, or what a reader is given at once, stops growing at this size.
const PORTION_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Log {
    frames: VecDeque<Vec<u8>>,
    /// How many events came before those.
    dropped: u32,
    bytes: usize,
}

impl Log {
    pub fn push(&mut self, frame: Vec<u8>) {
        self.bytes += frame.len();
        self.frames.push_back(frame);
    }

    /// The number of the latest event.
    pub fn last(&self) -> u32 {
        self.dropped + self.frames.len() as u32
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Some of the events after `from` and up to `most`, and the number of the last of them.
    /// `None` if the first is no longer here.
    pub fn portion(&self, from: u32, most: u32) -> Option<(Vec<u8>, u32)> {
        let (mut bytes, mut to) = (Vec::new(), from);
        for frame in self.frames.iter().skip(from.checked_sub(self.dropped)? as usize) {
            if to >= most || bytes.len() >= PORTION_BYTES {
                break;
            }
            bytes.extend_from_slice(frame);
            to += 1;
        }
        Some((bytes, to))
    }

    pub fn drop_through(&mut self, number: u32) {
        while self.dropped < number
            && let Some(frame) = self.frames.pop_front()
        {
            self.bytes -= frame.len();
            self.dropped += 1;
        }
    }
}
