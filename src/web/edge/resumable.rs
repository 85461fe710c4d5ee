//! The exports behind `resumable`. Times are `performance.now()`, but for a store's own.

use crate::policy::base::clock::{Instant, as_millis};
use crate::policy::http::stream::Stop;
use crate::policy::server::answer::Answer;
use crate::policy::server::handler::HandlerResponse;
use crate::policy::server::problem::Problem;
use crate::policy::server::resumable::producer::{Chore, Producer, ResponseForm, Serving};
use crate::policy::server::resumable::record::{self, StreamOrder, StreamRecord, StreamStep, StreamView};
use crate::policy::server::resumable::settings::{Pace, StreamSettings};
use crate::policy::server::resumable::visit::{self, Move, StreamRequest, Visit};
use crate::policy::server::resumable::wire::{self, EventId};
use crate::policy::server::timeouts::Timeouts;
use crate::web::convert::{copy, from_js, parse_json};
use crate::web::typed::{Thrown, read, write};
use serde::{Serialize, Serializer};
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

/// It crosses as a `Uint8Array`.
pub struct Bytes(Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

#[wasm_bindgen(typescript_custom_section)]
const BYTES: &str = "export type Bytes = Uint8Array<ArrayBuffer>;";

#[derive(Serialize, Tsify)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum StreamIntake {
    Refuse {
        answer: Answer,
    },
    #[serde(rename_all = "camelCase")]
    Take {
        key: String,
        request: StreamRequest,
        max_bytes: f64,
        timeouts: Timeouts,
    },
}

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct StreamLimits {
    sweep_batch: u32,
    read_batch: u32,
    ping: String,
    ping_every_ms: f64,
}

#[derive(Serialize, Tsify)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum VisitMove {
    Produce,
    Answer { answer: Answer },
    Open { answer: Answer },
    Continue { bytes: Bytes, ms: f64 },
    Close { bytes: Bytes },
    Cut { bytes: Bytes },
}

#[derive(Serialize, Tsify)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ProducerChore {
    Write { order: Box<StreamOrder>, batch: Bytes },
    Rest { ms: f64 },
    Done,
}

#[derive(Serialize, Tsify)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ProducerServing {
    Bytes { bytes: Bytes },
    Cut { bytes: Bytes },
    Nothing,
    Follow { last: EventId },
    Closed,
}

fn settings(options: &JsValue, pace: &Ts<Pace>) -> Thrown<StreamSettings> {
    Ok(StreamSettings::read(&copy(options)?, read(pace)?)?)
}

/// A later release's view is as good as none.
fn view_of(view: Option<Ts<StreamView>>) -> Option<StreamView> {
    super::ledger::understood(view)
}

#[wasm_bindgen(js_name = takeStreamRequest)]
pub fn take_stream_request(
    options: &JsValue,
    method: &str,
    #[wasm_bindgen(unchecked_param_type = "Record<string, string>")] headers: &JsValue,
) -> Thrown<Ts<StreamIntake>> {
    let settings = StreamSettings::read(&copy(options)?, Pace::Brisk)?;
    let (max_bytes, timeouts) = (settings.handler.max_request_bytes as f64, settings.handler.terms.timeouts);
    write(&match visit::take_request(method, &from_js(headers)?, &settings) {
        Ok((key, request)) => StreamIntake::Take { key, request, max_bytes, timeouts },
        Err(answer) => StreamIntake::Refuse { answer },
    })
}

#[wasm_bindgen(js_name = streamLimits)]
pub fn stream_limits() -> Thrown<Ts<StreamLimits>> {
    write(&StreamLimits {
        sweep_batch: record::SWEEP_BATCH,
        read_batch: record::READ_BATCH,
        ping: wire::PING.into(),
        ping_every_ms: as_millis(wire::PING_EVERY),
    })
}

#[wasm_bindgen(js_name = streamStep)]
pub fn stream_step(
    stored: Option<Ts<StreamRecord>>,
    order: &Ts<StreamOrder>,
    now: f64,
) -> Thrown<Ts<StreamStep>> {
    let stored = stored.as_ref().map(read).transpose()?;
    if stored.as_ref().is_some_and(|stored| stored.version != record::VERSION) {
        return Err(JsError::new("resilient-fetch: a later release stored this stream").into());
    }
    write(&record::step(stored, &read(order)?, Instant::from_millis(now)))
}

#[wasm_bindgen(js_name = responseForm)]
pub fn response_form(response: &Ts<HandlerResponse>) -> Thrown<Ts<ResponseForm>> {
    write(&ResponseForm::of(&read(response)?))
}

/// For a handler that threw before it had answered.
#[wasm_bindgen(js_name = answerThrow)]
pub fn answer_throw() -> Thrown<Ts<Answer>> {
    write(&Problem::no_answer().into())
}

/// For a caller that has left while it waited.
#[wasm_bindgen(js_name = answerNotBegun)]
pub fn answer_not_begun() -> Thrown<Ts<Answer>> {
    write(&Problem::not_begun().into())
}

#[wasm_bindgen]
pub fn greeting(run: &str) -> Vec<u8> {
    wire::greeting(run)
}

#[wasm_bindgen]
pub struct StreamVisit(Visit);

#[wasm_bindgen]
impl StreamVisit {
    #[wasm_bindgen(constructor)]
    pub fn new(
        options: &JsValue,
        pace: &Ts<Pace>,
        request: &Ts<StreamRequest>,
        run: &str,
        now: f64,
    ) -> Thrown<StreamVisit> {
        Ok(StreamVisit(Visit::new(read(request)?, run, settings(options, pace)?, Instant::from_millis(now))))
    }

    pub fn following(
        options: &JsValue,
        pace: &Ts<Pace>,
        last: &Ts<EventId>,
        now: f64,
    ) -> Thrown<StreamVisit> {
        Ok(StreamVisit(Visit::following(read(last)?, settings(options, pace)?, Instant::from_millis(now))))
    }

    pub fn order(&self) -> Thrown<Ts<StreamOrder>> {
        write(&self.0.order())
    }

    pub fn withdrawal(&self) -> Thrown<Option<Ts<StreamOrder>>> {
        self.0.withdrawal().as_ref().map(write).transpose()
    }

    #[wasm_bindgen(js_name = noteStopped)]
    pub fn note_stopped(&mut self) {
        self.0.note_stopped();
    }

    pub fn hear(&mut self, view: Option<Ts<StreamView>>, stored: &[u8], now: f64) -> Thrown<Ts<VisitMove>> {
        write(&match self.0.hear(view_of(view), stored, Instant::from_millis(now)) {
            Move::Produce => VisitMove::Produce,
            Move::Answer(answer) => VisitMove::Answer { answer },
            Move::Open(answer) => VisitMove::Open { answer },
            Move::Continue { bytes, rest } => {
                VisitMove::Continue { bytes: Bytes(bytes), ms: as_millis(rest) }
            }
            Move::Cut(bytes) => VisitMove::Cut { bytes: Bytes(bytes) },
            Move::Close(bytes) => VisitMove::Close { bytes: Bytes(bytes) },
        })
    }
}

#[wasm_bindgen]
pub struct StreamProducer(Producer);

#[wasm_bindgen]
impl StreamProducer {
    #[wasm_bindgen(constructor)]
    pub fn new(options: &JsValue, pace: &Ts<Pace>, run: &str, now: f64) -> Thrown<StreamProducer> {
        Ok(StreamProducer(Producer::new(run, settings(options, pace)?, Instant::from_millis(now))))
    }

    pub fn open(
        &mut self,
        #[wasm_bindgen(unchecked_param_type = "Record<string, string>")] headers: &JsValue,
    ) -> Thrown<Ts<Answer>> {
        write(&self.0.open(&from_js(headers)?, parse_json))
    }

    pub fn keep(&mut self, response: &Ts<HandlerResponse>, body: Vec<u8>) -> Thrown<()> {
        self.0.keep(read(response)?, body);
        Ok(())
    }

    pub fn feed(&mut self, chunk: &[u8]) {
        self.0.feed(chunk);
    }

    /// The handler's body has come to its end.
    pub fn finish(&mut self) {
        self.0.close(Stop::EndOfFile);
    }

    pub fn stop(&mut self) {
        self.0.stop();
    }

    pub fn fail(&mut self) {
        self.0.close(Stop::Other);
    }

    #[wasm_bindgen(js_name = hasEnded)]
    pub fn has_ended(&self) -> bool {
        self.0.has_ended()
    }

    #[wasm_bindgen(js_name = hasRoom)]
    pub fn has_room(&self) -> bool {
        self.0.has_room()
    }

    #[wasm_bindgen(js_name = isSettled)]
    pub fn is_settled(&self) -> bool {
        self.0.is_settled()
    }

    pub fn chore(&mut self, now: f64) -> Thrown<Ts<ProducerChore>> {
        write(&match self.0.chore(Instant::from_millis(now)) {
            Chore::Write { order, batch } => ProducerChore::Write { order, batch: Bytes(batch) },
            Chore::Rest(rest) => ProducerChore::Rest { ms: as_millis(rest) },
            Chore::Done => ProducerChore::Done,
        })
    }

    pub fn hear(&mut self, view: Option<Ts<StreamView>>, now: f64) {
        self.0.hear(view_of(view), Instant::from_millis(now));
    }

    pub fn serve(&mut self) -> Thrown<Ts<ProducerServing>> {
        write(&match self.0.serve() {
            Serving::Bytes(bytes) => ProducerServing::Bytes { bytes: Bytes(bytes) },
            Serving::Cut(bytes) => ProducerServing::Cut { bytes: Bytes(bytes) },
            Serving::Nothing => ProducerServing::Nothing,
            Serving::Follow(last) => ProducerServing::Follow { last },
            Serving::Closed => ProducerServing::Closed,
        })
    }

    pub fn leave(&mut self) {
        self.0.leave();
    }
}
