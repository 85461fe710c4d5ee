// What a framework gives `idempotent`, and what it gets back.

import type { HeaderMap } from "../driver/headers.js";
import type { Answer, Decoder } from "../generated/edge.js";
import type { Bytes, Copy } from "./bytes.js";

export interface RequestHead {
  readonly method: string;
  readonly headers: HeaderMap;
  readonly url: URL;
}

/** One request, in some framework. `Subject` is how the app knows it. */
export interface Incoming<Subject> extends RequestHead {
  /** What tells this request's body from another's, or `undefined` if it is past the limit. */
  readBody(maxBytes: number): Promise<Payload | undefined>;
  /** Calls a function of the app's, after `readBody`. It may read the body, which the handler still gets. */
  lend<Result>(use: (subject: Subject) => Result | PromiseLike<Result>): Promise<Result>;
}

/** A request and its handler. */
export interface Exchange<Subject, Tx, Given extends Reply> extends Incoming<Subject> {
  /** Gives the app this query in place of the request's own. */
  replaceQuery(search: string): void;
  run(tx: Tx | undefined): Promise<Given>;
}

export interface Payload {
  readonly contentType: string;
  readonly body: Bytes;
  /** Set where a parser has had the bytes: the JSON of all that it made of them. */
  readonly parsed?: Bytes | undefined;
}

/** A handler's response, which has not been sent yet. */
export interface Reply {
  readonly status: number;
  readonly headers: HeaderMap;
  readonly cookies: readonly string[];
  /** Set where it came straight from `fetch`. */
  readonly fetchedBy?: Decoder | undefined;
  /** Set where this is what the app's error handler made of a throw, or where a throw has cut its body short. */
  readonly thrown?: Thrown | undefined;
  read(maxBytes: number): Promise<Copy>;
  /** Takes the body, which is then not the caller's to send. */
  stream(): ReadableStream<Uint8Array>;
}

export interface Thrown {
  readonly error: unknown;
}

/** The ledger's own answer. `stored` is the body that it kept. */
export interface Answered {
  readonly kind: "answer";
  readonly answer: Answer;
  readonly stored?: Bytes | undefined;
}

/** The handler's answer. */
export interface Replied<Given> {
  readonly kind: "reply";
  readonly reply: Given;
  readonly addedHeaders: HeaderMap;
  /** To send in place of the reply's own, which has been taken. Its length is not known. */
  readonly body?: ReadableStream<Uint8Array> | undefined;
}

export type Ruling<Given> = { readonly kind: "pass" } | Answered | Replied<Given>;

/** An answer ends with this when its connection closes, which is no fault of the handler's. */
export class CallerLeft extends Error {
  constructor() {
    super("resilient-fetch: the connection closed, and no answer was finished");
  }
}

/** The header or query parameter that src/policy/http/fence_token.rs names. */
export const FENCE_TOKEN = "x-job-fence";
