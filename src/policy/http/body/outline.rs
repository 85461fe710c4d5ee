//! The answers that hit a limit are the long ones, and wasm memory never shrinks. So of a JSON answer only an outline
//! is kept: itself JSON, with long strings shortened and what is nested deeply left empty.

/// Deep enough for `choices[0].finish_reason`.
const DEEPEST: u32 = 3;
const LONGEST_TEXT: u32 = 200;
const MOST_KEPT: usize = 256 * 1024;
/// A larger answer is of embeddings or images, and not worth the time.
const MOST_READ: usize = 4 * 1024 * 1024;

#[derive(Clone, Copy, Debug, Default)]
enum Place {
    #[default]
    Between,
    Text,
    AfterBackslash,
    /// In a `\u`, with this many digits to come.
    Digits(u8),
}

#[derive(Clone, Debug, Default)]
pub struct Outline {
    kept: Vec<u8>,
    read: usize,
    depth: u32,
    place: Place,
    /// The characters of this string so far. An escape counts as one, so that none is split.
    text_length: u32,
}

impl Outline {
    pub fn feed(&mut self, mut chunk: &[u8]) {
        self.read = self.read.saturating_add(chunk.len());
        if self.has_given_up() {
            return self.kept = Vec::new();
        }
        while let Some([byte, rest @ ..]) = self.next_of_note(chunk).and_then(|at| chunk.get(at..)) {
            self.take(*byte);
            chunk = rest;
        }
    }

    pub fn has_given_up(&self) -> bool {
        self.read > MOST_READ
    }

    pub fn is_open(&self) -> bool {
        self.depth > 0 && !self.has_given_up()
    }

    pub fn text(&self) -> Option<&[u8]> {
        (self.depth == 0 && (1..MOST_KEPT).contains(&self.kept.len())).then_some(&self.kept)
    }

    /// Most of a long answer is dropped, and changes nothing.
    fn next_of_note(&self, bytes: &[u8]) -> Option<usize> {
        match self.place {
            Place::Text if self.text_length > LONGEST_TEXT => memchr::memchr2(b'"', b'\\', bytes),
            // Digits, signs and commas all lie in this range.
            Place::Between if self.depth > self.deepest() => {
                bytes.iter().position(|byte| !(b'+'..=b'9').contains(byte))
            }
            _ => Some(0),
        }
    }

    /// An array around the whole answer does not count.
    fn deepest(&self) -> u32 {
        DEEPEST + u32::from(self.kept.first() == Some(&b'['))
    }

    fn take(&mut self, byte: u8) {
        let (depth_before, was_in_text) = (self.depth, !matches!(self.place, Place::Between));
        match (self.place, byte) {
            (Place::Between, b'{' | b'[') => self.depth += 1,
            (Place::Between, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            (Place::Between, b'"') => (self.place, self.text_length) = (Place::Text, 0),
            (Place::Between, ..=b' ') => return,
            (Place::Between, _) => {}
            (Place::Text, b'"') => (self.place, self.text_length) = (Place::Between, 0),
            (Place::Text, b'\\') => {
                (self.place, self.text_length) = (Place::AfterBackslash, self.text_length + 1)
            }
            // The later bytes of a UTF-8 character.
            (Place::Text, 0x80..0xc0) => {}
            (Place::Text, _) => self.text_length += 1,
            (Place::AfterBackslash, b'u') => self.place = Place::Digits(4),
            (Place::Digits(left @ 2..), _) => self.place = Place::Digits(left - 1),
            (Place::AfterBackslash | Place::Digits(_), _) => self.place = Place::Text,
        }
        let is_dropped =
            was_in_text && self.text_length > LONGEST_TEXT || self.depth.min(depth_before) > self.deepest();
        if !is_dropped && self.kept.len() < MOST_KEPT {
            self.kept.push(byte);
        }
    }
}
