// `idempotent`, apart from how a framework shows a request and takes a response.

import { callerMistake } from "../core/mistake.js";
import { ignore } from "../driver/callbacks.js";
import { ledgerFingerprint } from "../driver/digest.js";
import type { HeaderMap } from "../driver/headers.js";
import type { Answer, Decoder, HandlerResponse, Isolation, Terms } from "../generated/edge.js";
import { type Bytes, parseJson } from "./bytes.js";
import { decide } from "./core.js";
import { errorListener, LedgerLink } from "./ledger-link.js";
import { type AnyLedger, type Concluded, ledgerOf, runOnce } from "./run.js";

export interface IdempotentOptions {
  /** Whose request this is, such as the id of the user who is signed in. Keys and answers never cross scopes. */
  scope: string;
  /** The key and the handler's writes through `tx` commit together. For PostgreSQL and SQLite. Default `false`. */
  transaction?: boolean | undefined;
  /** The Worker's execution context. With it, a handler goes on after its caller has disconnected. */
  ctx?: { waitUntil(promise: Promise<unknown>): void } | undefined;
  /** How long a key is remembered after its handler has ended. Default 24 hours. */
  ttlMs?: number | undefined;
  /** A handler that is not heard from for this long is taken to have been cut off. Default 15 000. */
  leaseMs?: number | undefined;
  /** A larger body is answered with 413. Default 8 MiB. */
  maxRequestBytes?: number | undefined;
  /** As for a client: more names of headers that are credentials, and so are not stored with an answer. */
  credentialNames?: readonly string[] | undefined;
  /** Gets what the handler threw, and the errors of a ledger that could not be reached. Default `console.error`. */
  onError?: ((error: unknown) => unknown) | undefined;
}

export interface MiddlewareOptions<Context> extends Omit<IdempotentOptions, "scope" | "ctx"> {
  /** Whose request this is. It is not asked for a GET, HEAD or OPTIONS. */
  scope: string | ((context: Context) => string | PromiseLike<string>);
}

/** One request and its handler, in some framework. */
export interface Exchange<Tx, Given extends Reply> {
  readonly method: string;
  readonly headers: HeaderMap;
  readonly url: URL;
  /** What tells this request's body from another's, or `undefined` if it is past the limit. */
  readBody(maxBytes: number): Promise<Payload | undefined>;
  run(tx: Tx | undefined): Promise<Given>;
}

export interface Payload {
  readonly contentType: string;
  readonly body: Bytes;
}

/** A handler's response, which has not been sent yet. */
export interface Reply {
  readonly status: number;
  readonly headers: HeaderMap;
  readonly cookies: readonly string[];
  /** Set where it came straight from `fetch`. */
  readonly fetchedBy?: Decoder | undefined;
  /** Set where this is what the app's error handler made of a throw. */
  readonly thrown?: Thrown | undefined;
  /** A copy of the body, or `undefined` if it is past the limit. */
  read(maxBytes: number): Promise<Bytes | undefined>;
  /** Takes the body, which is then not the caller's to send. */
  stream(): ReadableStream<Uint8Array>;
}

export interface Thrown {
  readonly error: unknown;
}

export type Ruling<Given> =
  | { readonly kind: "pass" }
  | { readonly kind: "answer"; readonly answer: Answer; readonly stored?: Bytes | undefined }
  | { readonly kind: "reply"; readonly reply: Given; readonly addedHeaders: HeaderMap };

export async function guard<Tx, Given extends Reply>(
  ledger: AnyLedger<Tx>,
  exchange: Exchange<Tx, Given>,
  options: IdempotentOptions,
): Promise<Ruling<Given>> {
  const { method, headers, url } = exchange;
  const settings = withoutContext(options);
  const intake = decide((policy) => policy.takeRequest(settings, method, headers));
  const store = ledgerOf(ledger, intake.kind === "guard" ? intake.terms : undefined);
  if (intake.kind === "refuse") return { kind: "answer", answer: intake.answer };
  if (intake.kind === "pass") return intake;

  const payload = await exchange.readBody(intake.maxBytes);
  if (!payload) return { kind: "answer", answer: decide((policy) => policy.answerTooLarge(intake.maxBytes)) };
  const { isolation } = intake.terms;
  const link = linkTo(store, settings, intake.key, intake.terms);
  const fingerprint = await ledgerFingerprint({ method, url, ...payload });
  const running = runOnce(link, { fingerprint, isolation }, async (tx) =>
    conclude(await exchange.run(tx), settings, isolation),
  );
  options.ctx?.waitUntil(running);
  const run = await running;
  if (run.kind === "concluded") return run.result;
  if (run.kind === "broke_off") return { kind: "answer", answer: decide((policy) => policy.answerEnding(run.ending)) };
  const { entry } = run;
  const answer = decide((policy) => policy.answerClaim(entry, entry.content))!;
  return { kind: "answer", answer, stored: entry.body };
}

async function conclude<Given extends Reply>(
  reply: Given,
  settings: IdempotentOptions,
  isolation: Isolation,
): Promise<Concluded<HandlerResponse, Ruling<Given>>> {
  const head = { status: reply.status, headers: { ...reply.headers } };
  if (reply.thrown && decide((policy) => policy.hidesThrow(head))) throw reply.thrown.error;
  // A body that breaks here breaks for the caller too. The status still says what was done, unless that can be undone.
  const { response, body, json } = await readReply(reply, isolation === "lease" ? "lose_body" : "throw");
  const conclusion = decide((policy) => policy.concludeRun(settings, response, json));
  const { command, content, headers } = conclusion;
  return { command, content, body, result: { kind: "reply", reply, addedHeaders: headers } };
}

/** A copy of a response that is no stream, to be stored. */
export async function readReply(
  reply: Reply,
  ifBroken: "lose_body" | "throw",
): Promise<{ response: HandlerResponse; body: Bytes | undefined; json: unknown }> {
  const head = { status: reply.status, headers: { ...reply.headers } };
  const reading = decide((policy) => policy.readingOf(head));
  const copying = reading && reply.read(reading.maxBytes);
  const body = (await (ifBroken === "lose_body" ? copying?.catch(ignore) : copying)) ?? undefined;
  const coding = head.headers["content-encoding"];
  if (coding && !(body && decide((policy) => policy.isCoded(coding, body.subarray(0, 1024), reply.fetchedBy)))) {
    delete head.headers["content-encoding"];
  }
  return { response: { ...head, bodyLost: !body }, body, json: body && reading?.asJson ? parseJson(body) : undefined };
}

/** The options without `ctx`, which holds all of the Worker's bindings and is not for copying. */
export function withoutContext(options: IdempotentOptions): IdempotentOptions {
  if (options?.ctx !== undefined && typeof options.ctx?.waitUntil !== "function") {
    throw callerMistake('option "ctx" must be the execution context');
  }
  return { ...options, ctx: undefined };
}

export function linkTo<Tx>(
  ledger: AnyLedger<Tx>,
  { scope, onError }: IdempotentOptions,
  key: string,
  { expiry, patience }: Pick<Terms, "patience"> & Partial<Terms>,
): LedgerLink<HandlerResponse, Tx> {
  const place = { book: ["scope", scope], key, patience, onError: errorListener(onError) } as const;
  return new LedgerLink({ ...place, ledger: ledgerOf(ledger), expiry });
}

/** Checks a middleware's options when it is made. The result gives those of one request, unless it needs no key. */
export function optionsByRequest<Context>(
  ledger: AnyLedger,
  options: MiddlewareOptions<Context>,
): (method: string, context: Context) => Promise<IdempotentOptions | undefined> {
  const scope = options?.scope;
  const sample = { ...options, scope: typeof scope === "function" ? "to come" : scope };
  ledgerOf(
    ledger,
    decide((policy) => policy.handlerTerms(sample)),
  );
  return async (method, context) => {
    if (decide((policy) => policy.takeRequest(sample, method, {})).kind === "pass") return undefined;
    return { ...sample, scope: typeof scope === "function" ? await scope(context) : scope };
  };
}
