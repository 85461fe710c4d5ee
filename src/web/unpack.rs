//! A module of its own that unpacks the others, as scripts/pack-wasm.mjs packed them for inlining: LZ77 under a binary
//! range coder. It beats gzip by a seventh, and the platform's decompressor is asynchronous, which a constructor cannot
//! wait for. Its input is the build's own, never a user's or a server's.

#![allow(clippy::indexing_slicing)] // Every index is taken modulo its array's length.

const SPACE: usize = 1 << 18;

/// All zeros, so it takes no room in the module.
#[repr(C)]
struct Unpacker {
    input: [u8; SPACE],
    output: [u8; SPACE],
    /// Each context holds a lean towards 0 in its high bits, and how often it has been used in its low byte.
    contexts: [i32; SPACE],
    read: usize,
    range: u32,
    code: u32,
}

static mut UNPACKER: Unpacker =
    Unpacker { input: [0; SPACE], output: [0; SPACE], contexts: [0; SPACE], read: 0, range: 0, code: 0 };

#[inline(always)]
fn learn(context: i32, bit: u32) -> i32 {
    let uses = context & 31;
    let step = (32_000 - 64_000 * bit as i32 - (context >> 8)) / (uses + 1);
    context + (step << 8) + i32::from(uses < 16)
}

#[inline(always)]
fn blend(context: i32, prior: i32) -> i32 {
    let uses = context & 31;
    ((context >> 8) * uses + prior * 4) / (uses + 4)
}

impl Unpacker {
    #[inline(always)]
    fn bit(&mut self, lean: i32) -> u32 {
        while self.range < 1 << 22 {
            (self.range, self.code) =
                (self.range << 8, self.code << 8 | u32::from(self.input[self.read % SPACE]));
            self.read += 1;
        }
        let bound = (self.range >> 12) * ((lean >> 4) + 2048) as u32;
        let bit = u32::from(self.code >= bound);
        self.code -= bit * bound;
        self.range = if bit == 1 { self.range - bound } else { bound };
        bit
    }

    /// Each bit is predicted from its kind alone, then refined by the last byte of `history` and by both.
    fn symbol(&mut self, bits: u32, kind: u32, history: u32) -> usize {
        let one_byte = ((history & 255) * 8 + kind + 4).wrapping_mul(0x2c1b_3c6d) >> 14;
        let two_bytes = (history * 8 + kind + 8).wrapping_mul(0x2c1b_3c6d) >> 14;
        let mut node = 1;
        while node >> bits == 0 {
            let (a, b, c) = (
                (kind << 8 ^ node) as usize % SPACE,
                (one_byte ^ node) as usize % SPACE,
                (two_bytes ^ node) as usize % SPACE,
            );
            let (plain, coarse, fine) = (self.contexts[a], self.contexts[b], self.contexts[c]);
            let bit = self.bit(blend(fine, blend(coarse, plain >> 8)));
            (self.contexts[a], self.contexts[b], self.contexts[c]) =
                (learn(plain, bit), learn(coarse, bit), learn(fine, bit));
            node += node + bit;
        }
        (node - (1 << bits)) as usize
    }
}

/// The input goes at this address, and the output follows it by `SPACE`.
#[unsafe(no_mangle)]
extern "C" fn unpacker() -> *mut Unpacker {
    &raw mut UNPACKER
}

#[unsafe(no_mangle)]
extern "C" fn unpack(state: &mut Unpacker, length: usize) {
    let (mut history, mut run, mut distance) = (0, 0, 0);
    state.range = 1;
    for at in 0..length {
        if run == 0 && state.symbol(1, 0, history) == 1 {
            run = state.symbol(7, 2, 0) + 2;
            distance = 1;
            for _ in 0..state.symbol(5, 3, run.min(8) as u32) {
                distance += distance + state.bit(0) as usize;
            }
        }
        let byte = if run == 0 {
            state.symbol(8, 1, history) as u8
        } else {
            state.output[at.wrapping_sub(distance) % SPACE]
        };
        state.output[at % SPACE] = byte;
        (history, run) = (history << 8 & 0xffff | u32::from(byte), run.saturating_sub(1));
    }
}
