//! A body that was cut, while the job asks for the rest of it.

use super::answer::Answer;
use super::phase::{Phase, Reading, Relay, Streaming};
use crate::policy::backoff::Delays;
use crate::policy::resume::Sequel;
use crate::policy::vocabulary::Reason;

#[derive(Default)]
pub struct Reconnects {
    pub broken: Option<Broken>,
    /// In a row, that brought nothing.
    pub fruitless: u32,
    pub delays: Delays,
}

pub struct Broken {
    pub body: Body,
    /// What to call the cut if the rest never comes.
    pub fault: Reason,
    pub sequel: Sequel,
}

/// The phase to go back to.
pub enum Body {
    Stream(Box<Streaming>),
    Held(Box<Reading>),
    Relayed(Box<Relay>),
}

impl Body {
    pub fn answer(&mut self) -> &mut Answer {
        match self {
            Body::Stream(stream) => &mut stream.answer,
            Body::Held(reading) => &mut reading.answer,
            Body::Relayed(relay) => &mut relay.answer,
        }
    }

    pub fn into_phase(self) -> Phase {
        match self {
            Body::Stream(stream) => Phase::Streaming(stream),
            Body::Held(reading) => Phase::Reading(reading),
            Body::Relayed(relay) => Phase::Relaying(relay),
        }
    }
}
