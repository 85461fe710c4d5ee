//! A body that calls itself a stream may be framed the other way, or be a plain answer, such as an error.

use super::Rules;
use crate::policy::base::Effect;
use crate::policy::http::Framing;
use crate::policy::http::body::{Interest, Shape, Watch};
use crate::policy::http::dialect::Finish;

/// Lives until the first bytes have borne out the `Content-Type`, or named another framing.
pub struct LabelCheck(Watch);

pub enum Finding {
    TooSoon,
    Right,
    /// The true framing, and the bytes so far.
    Reframed(Framing, Vec<u8>),
    Json,
    Page,
    /// It may yet be events, after a line that the standard says to ignore.
    Text,
}

impl LabelCheck {
    /// Where the caller reads events and no model writes them, the label is believed, as `EventSource` believes it.
    pub fn new(rules: &Rules) -> Option<LabelCheck> {
        (rules.effect == Effect::Generate || rules.framing == Framing::Events && rules.takes_plain)
            .then(|| LabelCheck(Watch::new(Interest::Structure, rules.parse_json)))
    }

    pub fn feed(&mut self, chunk: &[u8], label: Framing) -> Finding {
        self.0.feed(chunk);
        match (self.0.shape(), label) {
            (Shape::Blank | Shape::Unclear, _) => Finding::TooSoon,
            (Shape::Stream(framing), _) if framing != label => {
                Finding::Reframed(framing, self.0.take_bytes())
            }
            (Shape::Stream(_), _) | (_, Framing::Lines) => Finding::Right,
            (Shape::FirstLine | Shape::Json, _) => Finding::Json,
            (Shape::Page, _) => Finding::Page,
            (Shape::Text | Shape::Markup, _) => Finding::Text,
        }
    }

    /// No more will come, so a first line is all there is.
    pub fn close(&mut self) {
        if self.is_plain() {
            self.0.note_end();
        }
    }

    pub fn is_plain(&self) -> bool {
        !matches!(self.0.shape(), Shape::Blank | Shape::Unclear)
    }

    /// Of a plain answer that was read to a clean end. `None` if it is no whole answer.
    pub fn finish(&self, effect: Effect) -> Option<Finish> {
        match self.0.shape() {
            Shape::Json if self.0.is_unclosed() => None,
            Shape::Json if effect == Effect::Generate => Some(Finish::of_plain(&self.0.json())),
            Shape::Json | Shape::Text | Shape::Markup => Some(Finish::Ordinary),
            _ => None,
        }
    }
}
