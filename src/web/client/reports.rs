//! What the caller is told. Every call has these, so each crosses as plain arguments, and not field by field.

use crate::policy::base::clock::{Instant, as_millis};
use crate::policy::base::status::{AttemptRecord, Cause, Outcome, Polling, Status};
use crate::policy::base::vocabulary::{Reason, StatusPhase, StoppedBy};
use crate::policy::call::observation::Observation;
use crate::web::convert::to_js;
use crate::web::typed::Thrown;
use js_sys::Object;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(typescript_custom_section)]
const REPORTS: &str = r#"
type Maybe<T> = T | undefined;

/** Makes each report from its fields, and leaves out those that are not set. */
export interface Shapes {
  makeCause(reason: Maybe<Reason>, httpStatus: Maybe<number>, providerCode: Maybe<string>, requestId: Maybe<string>): Cause;
  makeStatus(state: State, phase: Maybe<StatusPhase>, next: Next, attempts: number, possiblyBilled: number, retryAt: Maybe<number>, cause: Cause, progress: Maybe<number>, location: Maybe<string>): Status;
  makeOutcome(status: Status, stoppedBy: Maybe<StoppedBy>, endpoint: Maybe<number>, retriedAbove: boolean, fallback: boolean): Outcome;
  makeRecord(attempt: number, result: Verdict, cause: Cause, startedAt: number, durationMs: number, retryAfterMs: Maybe<number>, errorCode: Maybe<string>, endpoint: Maybe<number>, keyIndex: Maybe<number>, hedge: boolean, keySetAside: boolean, fleetUnreachable: boolean, method: string, url: string): AttemptRecord;
}

/** What the caller gets as its response: `CallerResponse` in src/policy/job/protocol.rs. */
export type ResponseKind = "nothing" | "response" | "events" | "lost_body" | "empty" | "fallback" | "poll_result" | "mistake";

export interface Reports extends Shapes {
  publish(status: Status, onBoard: boolean): void;
  log(record: AttemptRecord, isOwn: boolean): void;
  progress(loaded: Loaded): void;
  rest(snapshot: Snapshot, restMs: number): void;
  takeParentsAbort(): void;
  breakerChanged(change: BreakerStatus): void;
  /** An `answer` has a record. Gives the headers that observers offer for a request. */
  observe(observation: Observation, record: Maybe<AttemptRecord>): HeaderLines;
  settle(outcome: Outcome, checkpoint: Maybe<Checkpoint>, gaveUp: boolean): void;
}"#;

#[wasm_bindgen]
extern "C" {
    pub type Reports;
    #[wasm_bindgen(method)]
    pub fn publish(this: &Reports, status: Object, on_board: bool);
    #[wasm_bindgen(method)]
    pub fn log(this: &Reports, record: Object, is_own: bool);
    #[wasm_bindgen(method)]
    pub fn progress(this: &Reports, loaded: JsValue);
    #[wasm_bindgen(method)]
    pub fn rest(this: &Reports, snapshot: JsValue, rest_ms: f64);
    #[wasm_bindgen(method, js_name = takeParentsAbort)]
    pub fn take_parents_abort(this: &Reports);
    #[wasm_bindgen(method, js_name = breakerChanged)]
    pub fn breaker_changed(this: &Reports, change: JsValue);
    #[wasm_bindgen(method)]
    fn observe(this: &Reports, observation: JsValue, record: Option<Object>) -> String;
    #[wasm_bindgen(method)]
    pub fn settle(this: &Reports, outcome: Object, checkpoint: Option<Object>, gave_up: bool);

    #[wasm_bindgen(method, js_name = makeCause)]
    fn cause(
        this: &Reports,
        reason: Option<&str>,
        http_status: Option<u16>,
        code: Option<&str>,
        request_id: Option<&str>,
    ) -> Object;
    #[wasm_bindgen(method, js_name = makeStatus)]
    fn status(
        this: &Reports,
        state: &str,
        phase: Option<&str>,
        next: &str,
        attempts: u32,
        possibly_billed: u32,
        retry_at: Option<f64>,
        cause: Object,
        progress: Option<f64>,
        location: Option<&str>,
    ) -> Object;
    #[wasm_bindgen(method, js_name = makeOutcome)]
    fn outcome(
        this: &Reports,
        status: Object,
        stopped_by: Option<&str>,
        endpoint: Option<usize>,
        retried_above: bool,
        fallback: bool,
    ) -> Object;
    #[wasm_bindgen(method, js_name = makeRecord)]
    fn record(
        this: &Reports,
        attempt: u32,
        result: &str,
        cause: Object,
        started_at: f64,
        duration_ms: f64,
        retry_after_ms: Option<f64>,
        error_code: Option<&str>,
        endpoint: Option<usize>,
        key_index: Option<usize>,
        hedge: bool,
        key_set_aside: bool,
        fleet_unreachable: bool,
        method: &str,
        url: &str,
    ) -> Object;
}

impl Reports {
    pub fn write_status(&self, status: &Status) -> Object {
        let Status {
            state,
            phase,
            next,
            attempts,
            possibly_billed,
            retry_at,
            cause,
            polling: Polling { progress, location },
        } = status;
        let (phase, retry_at, cause) =
            (phase.map(StatusPhase::word), retry_at.map(Instant::as_millis), self.write_cause(cause));
        self.status(
            state.word(),
            phase,
            next.word(),
            *attempts,
            *possibly_billed,
            retry_at,
            cause,
            *progress,
            location.as_deref(),
        )
    }

    pub fn write_outcome(&self, outcome: &Outcome) -> Object {
        let &Outcome { ref status, stopped_by, endpoint, retried_above, fallback } = outcome;
        self.outcome(
            self.write_status(status),
            stopped_by.map(StoppedBy::word),
            endpoint,
            retried_above,
            fallback,
        )
    }

    pub fn write_record(&self, record: &AttemptRecord) -> Object {
        self.record(
            record.attempt,
            record.result.word(),
            self.write_cause(&record.cause),
            record.started_at.as_millis(),
            as_millis(record.duration),
            record.server_wait.map(as_millis),
            record.error_code.as_deref(),
            record.endpoint,
            record.key_index,
            record.hedge,
            record.key_set_aside,
            record.fleet_unreachable,
            &record.method,
            &record.url,
        )
    }

    /// Gives the header lines that observers offer for a request.
    pub fn tell(&self, observation: &Observation) -> Thrown<String> {
        let record = if let Observation::Answer { record, .. } = observation {
            Some(self.write_record(record))
        } else {
            None
        };
        Ok(self.observe(to_js(observation)?, record))
    }

    fn write_cause(&self, Cause { reason, http_status, provider_code, request_id }: &Cause) -> Object {
        self.cause(reason.map(Reason::word), *http_status, provider_code.as_deref(), request_id.as_deref())
    }
}
