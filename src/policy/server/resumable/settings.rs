//! The options of `resumable`, and the rhythm of its reads and writes.

use crate::policy::base::field::Checked;
use crate::policy::base::value::Value;
use crate::policy::server::settings::HandlerSettings;
use std::time::Duration;

const TTL: Duration = Duration::from_secs(3600);
/// An answer of 200,000 tokens is about 70 MB in OpenAI's chat format.
const MAX_STREAM_BYTES: usize = 128 << 20;

crate::words!(
/// How freely a store may be asked.
Pace {
    Brisk,
    /// Each order counts against a limit, as a Worker's subrequests do.
    Sparing,
});

#[derive(Clone, Copy, Debug)]
pub struct Rhythm {
    /// The least time between two batches.
    pub batch: Duration,
    /// The most time between two writes. A write is how the producer hears of a stop.
    pub beat: Duration,
    /// Between the reads of a reader that has caught up.
    pub poll: Duration,
}

#[derive(Clone)]
pub struct StreamSettings {
    pub handler: HandlerSettings,
    pub max_stream_bytes: usize,
    pub abandon: Duration,
    pub rhythm: Rhythm,
}

impl StreamSettings {
    pub fn read(options: &Value, pace: Pace) -> Checked<StreamSettings> {
        let (mut max_stream_bytes, mut abandon) = (MAX_STREAM_BYTES, Duration::from_secs(120));
        let handler = HandlerSettings::read_with(options, TTL, &mut |field| match field.name {
            "maxStreamBytes" => {
                let limit = field.within(1.0, f64::from(1 << 30), "a number from 1 to 1073741824 (1 GiB)");
                Some(limit.map(|limit| max_stream_bytes = limit as usize))
            }
            "abandonMs" => Some(field.time_limit().map(|given| abandon = given)),
            "transaction" | "keepUnknownMs" => Some(field.unknown()),
            _ => None,
        })?;
        let ms = Duration::from_millis;
        let mut rhythm = match pace {
            Pace::Brisk => Rhythm { batch: ms(50), beat: ms(250), poll: ms(80) },
            Pace::Sparing => Rhythm { batch: ms(250), beat: ms(500), poll: ms(250) },
        };
        rhythm.beat = rhythm.beat.min(handler.terms.expiry.renew_every);
        Ok(StreamSettings { handler, max_stream_bytes, abandon, rhythm })
    }

    /// How long one sign of a reader counts. A longer time saves writes, and makes `abandonMs` less exact.
    pub fn watch(&self) -> Duration {
        (self.abandon / 8).clamp(self.rhythm.poll * 8, Duration::from_secs(10))
    }
}
