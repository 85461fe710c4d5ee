//! The JavaScript object that owns a call's body, responses, timer and callbacks. Rust is lent it for each turn and
//! keeps none of them, since on Workers a call can vanish with no `Drop` being run.

use super::reports::Reports;
use js_sys::{Object, Promise};
use wasm_bindgen::prelude::*;
use web_sys::{AbortController, RequestInit, Response};

#[wasm_bindgen(typescript_custom_section)]
const CALL: &str = r#"
export interface Received {
    readonly response: Response;
    readonly hasBody: boolean;
    readonly headerLines: HeaderLines;
}

/** The arguments of `fetch`, less what the policy spells out. */
export interface Packed {
    readonly input: string | Request;
    readonly init: RequestInit;
}

/** `Rejection` in src/policy/http/transport.rs. */
export interface Rejection {
    readonly code: string;
    readonly syscall: string;
    readonly message: string;
    readonly requests: number;
}

/** One request and its response, as one call sees them. */
export interface Exchange {
    /** It rejects with a `Rejection`. */
    readonly received: Promise<Received>;
    /** Holds the next chunk and gives it, or `undefined` at the end. */
    read(): Promise<Uint8Array | undefined>;
    replaceHeld(bytes: Uint8Array): void;
    /** A later request will not take its place. */
    spare(): void;
    /** Gives the controller, if no other call still wants the request. */
    abandon(): AbortController | undefined;
}

/** What the caller's own functions and body say. Each rejects if it has no answer. */
export interface Queries {
    identify(question: Identify): Promise<{ owner: string | undefined; headerLines: HeaderLines; hasReadUrl: boolean }>;
    /** Most bodies are in memory, and are prepared at once. */
    prepare(preparation: Preparation): Prepared | Promise<Prepared>;
    consult(question: object): Promise<unknown>;
    gate(purpose: Purpose, snapshot: Snapshot): Promise<boolean>;
    lookUp(request: AttemptId, key: string, controller: AbortController): Promise<{ state: string; received: Received | undefined }>;
    probe(origin: string): Promise<void>;
    /** Gives the URL of the result, and holds it. */
    rewrite(request: AttemptId, endpoint: number, packed: Packed): Promise<string>;
    takeRewritten(request: AttemptId): Packed;
    fingerprint(url: string): Promise<string>;
    inspect(inspection: Inspection): Promise<{ json: unknown; classification: unknown }>;
    fallBack(outcome: Outcome): Promise<boolean>;
}

/** The other side of `Action` in src/policy/job/protocol.rs, which says what each one means. */
export interface Call {
    readonly key: number;
    readonly effect: Effect;
    readonly queries: Queries;
    readonly reports: Reports;
      /** Bytes that were released, and that the caller has not read. */
    readonly backlog: number;
    /** As `navigator.onLine` has it. */
    readonly isOnline: boolean;
    /** Something to await in place of `promise`, that settles in the call's own turn, or as the call closes. */
    watch(promise: Promise<unknown>): { then(resolve: (value: unknown) => void, reject: (error: unknown) => void): void };
    pack(parts: InitParts, url: string, model: string | undefined, headerLines: HeaderLines): Packed;
    /** Calls `fetch`, and gives the `received` of its exchange. */
  send(request: AttemptId, purpose: Purpose, controller: AbortController, packed: Packed): Promise<Received>;
    exchange(request: AttemptId): Exchange;
    lend(loan: Loan): void;
    continuation(continuation: Continuation): void;
    join(leader: number): void;
    wake(other: number): void;
    refresh(refresh: Refresh): void;
    /** Says whether one of the events was the last. */
    noteEvents(request: AttemptId, events: Uint8Array): boolean;
    release(request: AttemptId): void;
    /** It stops when the caller has `window` bytes to read. */
  pass(request: AttemptId, window: number): void;
  deliver(kind: ResponseKind, request: AttemptId, redirected: boolean, message: string): void;
    /** Gives the controllers of all that is still under way. */
    close(whole: boolean): AbortController[];
    keepProcessAlive(keep: boolean): void;
}"#;

#[wasm_bindgen]
extern "C" {
    pub type Packed;
    #[wasm_bindgen(method, getter)]
    pub fn init(this: &Packed) -> RequestInit;

    pub type Received;
    #[wasm_bindgen(method, getter)]
    pub fn response(this: &Received) -> Response;
    #[wasm_bindgen(method, getter = hasBody)]
    pub fn has_body(this: &Received) -> bool;
    #[wasm_bindgen(method, getter = headerLines)]
    pub fn header_lines(this: &Received) -> String;

    pub type Exchange;
    #[wasm_bindgen(method, getter)]
    pub fn received(this: &Exchange) -> Promise;
    #[wasm_bindgen(method)]
    pub fn read(this: &Exchange) -> Promise;
    #[wasm_bindgen(method, js_name = replaceHeld)]
    pub fn replace_held(this: &Exchange, bytes: Vec<u8>);
    #[wasm_bindgen(method)]
    pub fn spare(this: &Exchange);
    #[wasm_bindgen(method)]
    pub fn abandon(this: &Exchange) -> Option<AbortController>;

    pub type Queries;
    #[wasm_bindgen(method)]
    pub fn identify(this: &Queries, question: JsValue) -> Promise;
    #[wasm_bindgen(method)]
    pub fn prepare(this: &Queries, preparation: JsValue) -> JsValue;
    #[wasm_bindgen(method)]
    pub fn consult(this: &Queries, question: JsValue) -> Promise;
    #[wasm_bindgen(method)]
    pub fn gate(this: &Queries, purpose: JsValue, snapshot: JsValue) -> Promise;
    #[wasm_bindgen(method, js_name = lookUp)]
    pub fn look_up(this: &Queries, request: f64, key: &str, controller: AbortController) -> Promise;
    #[wasm_bindgen(method)]
    pub fn probe(this: &Queries, origin: &str) -> Promise;
    #[wasm_bindgen(method)]
    pub fn rewrite(this: &Queries, request: f64, endpoint: usize, packed: Packed) -> Promise;
    #[wasm_bindgen(method, js_name = takeRewritten)]
    pub fn take_rewritten(this: &Queries, request: f64) -> Packed;
    #[wasm_bindgen(method)]
    pub fn fingerprint(this: &Queries, url: &str) -> Promise;
    #[wasm_bindgen(method)]
    pub fn inspect(this: &Queries, inspection: JsValue) -> Promise;
    #[wasm_bindgen(method, js_name = fallBack)]
    pub fn fall_back(this: &Queries, outcome: Object) -> Promise;

    #[wasm_bindgen(typescript_type = "Call")]
    pub type Call;
    #[wasm_bindgen(method, getter)]
    pub fn key(this: &Call) -> f64;
    #[wasm_bindgen(method, getter)]
    pub fn effect(this: &Call) -> String;
    #[wasm_bindgen(method, getter)]
    pub fn queries(this: &Call) -> Queries;
    #[wasm_bindgen(method, getter)]
    pub fn reports(this: &Call) -> Reports;
    #[wasm_bindgen(method, getter)]
    pub fn backlog(this: &Call) -> f64;
    #[wasm_bindgen(method, getter = isOnline)]
    pub fn is_online(this: &Call) -> bool;
    #[wasm_bindgen(method)]
    pub fn watch(this: &Call, promise: Promise) -> Promise;
    #[wasm_bindgen(method)]
    pub fn pack(this: &Call, parts: &str, url: &str, model: Option<&str>, header_lines: &str) -> Packed;
    #[wasm_bindgen(method)]
    pub fn send(
        this: &Call,
        request: f64,
        purpose: &str,
        controller: AbortController,
        packed: Packed,
    ) -> Promise;
    #[wasm_bindgen(method)]
    pub fn exchange(this: &Call, request: f64) -> Exchange;
    #[wasm_bindgen(method)]
    pub fn continuation(this: &Call, continuation: JsValue);
    #[wasm_bindgen(method)]
    pub fn lend(this: &Call, loan: JsValue);
    #[wasm_bindgen(method)]
    pub fn join(this: &Call, leader: f64);
    #[wasm_bindgen(method)]
    pub fn wake(this: &Call, other: f64);
    #[wasm_bindgen(method)]
    pub fn refresh(this: &Call, refresh: JsValue);
    #[wasm_bindgen(method, js_name = noteEvents)]
    pub fn note_events(this: &Call, request: f64, events: &[u8]) -> bool;
    #[wasm_bindgen(method)]
    pub fn release(this: &Call, request: f64);
    #[wasm_bindgen(method)]
    pub fn pass(this: &Call, request: f64, window: f64);
    #[wasm_bindgen(method)]
    pub fn deliver(this: &Call, kind: &str, request: f64, redirected: bool, message: &str);
    #[wasm_bindgen(method)]
    pub fn close(this: &Call, whole: bool) -> Vec<AbortController>;
    #[wasm_bindgen(method, js_name = keepProcessAlive)]
    pub fn keep_process_alive(this: &Call, keep: bool);
}
