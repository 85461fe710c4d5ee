//! Cuts a body into events, by either framing.

/// Decoding is left to the host. Line ends are ASCII, so no character is ever split.
pub struct RawEvent<'a> {
    /// Empty for the default type.
    pub kind: &'a [u8],
    pub id: &'a [u8],
    pub data: &'a [u8],
}

pub type Emit<'a> = &'a mut dyn FnMut(RawEvent);

#[derive(Debug, PartialEq, Eq)]
pub struct TooLarge;

pub trait Splitter {
    fn feed(&mut self, chunk: &[u8], limit: usize, emit: Emit) -> Result<(), TooLarge>;

    /// Gives the event that has begun, as if it had ended.
    fn flush(&mut self, emit: Emit);

    /// Whether the bytes so far stop inside an event.
    fn is_mid_event(&self) -> bool;

    /// Whether another stream's bytes could follow these without changing meaning.
    fn is_between_events(&self) -> bool {
        !self.is_mid_event()
    }
}
