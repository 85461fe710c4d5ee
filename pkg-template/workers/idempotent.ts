import { callerMistake } from "../core/mistake.js";
import { attempt } from "../driver/callbacks.js";
import { ledgerFingerprint } from "../driver/digest.js";
import { headerMap } from "../driver/headers.js";
import { decoder } from "../driver/host.js";
import type { Decoder, Expiry, HandlerResponse } from "../generated/edge.js";
import { responseOf } from "./answer.js";
import { parseJson, readUpTo } from "./bytes.js";
import { decide } from "./core.js";
import { type Entry, errorListener, LedgerLink } from "./ledger-link.js";
import { checkNamespace, type ObjectNamespace } from "./platform.js";

export interface IdempotentOptions {
  /** Whose request this is, such as the id of the user who is signed in. Keys and answers never cross scopes. */
  scope: string;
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

type Handler = (request: Request) => Response | Promise<Response>;

/**
 * Runs `handler` once for each scope and `Idempotency-Key`, and gives its answer to every repeat. A refusal releases
 * the key. A handler that throws or is cut off is not run again.
 */
export async function idempotent(
  ledger: ObjectNamespace,
  request: Request,
  handler: Handler,
  options: IdempotentOptions,
): Promise<Response> {
  checkNamespace(ledger, "the ledger");
  if (typeof request?.headers?.get !== "function")
    throw callerMistake("idempotent's second argument must be a Request");
  if (typeof handler !== "function") throw callerMistake("the handler must be a function");
  const settings = withoutContext(options);
  const intake = decide((policy) => policy.takeRequest(settings, request.method, headerMap(request.headers)));
  if (intake.kind === "refuse") return responseOf(intake.answer);
  if (intake.kind === "pass") return handler(request);

  if (request.bodyUsed) throw callerMistake("the Request's body has already been read");
  const body = await readUpTo(request.body, intake.maxBytes);
  if (!body) return responseOf(decide((policy) => policy.answerTooLarge(settings)));
  const contentType = request.headers.get("content-type") ?? "";
  const fingerprint = await ledgerFingerprint({ method: request.method, url: new URL(request.url), contentType, body });
  const link = linkTo(ledger, settings, intake.key, intake.expiry);
  // A handler that is meant to outlive its caller must not be aborted by it.
  const copy = new Request(request, { body: request.body && body, ...(options.ctx && { signal: null }) });
  const answered = link.ask({ command: "claim", fingerprint }).then((entry) => {
    const answer = decide((policy) => policy.answerClaim(entry, entry.content));
    return answer ? responseOf(answer, entry.body) : link.holdDuring(() => run(link, handler, copy, settings));
  });
  options.ctx?.waitUntil(answered);
  return answered;
}

/** What a `lookup` template expects: 200 with the stored answer, 202 while running, 404, or 502 for a doubtful key. */
idempotent.status = async (ledger: ObjectNamespace, jobId: string, options: IdempotentOptions): Promise<Response> => {
  checkNamespace(ledger, "the ledger");
  if (typeof jobId !== "string") throw callerMistake("the job id must be a string");
  const settings = withoutContext(options);
  const key = decide((policy) => policy.lookupKey(settings, jobId));
  const entry: Entry<HandlerResponse> =
    key === undefined ? { finding: "absent" } : await linkTo(ledger, settings, key).ask({ command: "read" });
  const answer = decide((policy) => policy.answerLookup(entry, entry.content));
  return responseOf(answer, entry.body);
};

/** The options without `ctx`, which holds all of the Worker's bindings and is not for copying. */
function withoutContext(options: IdempotentOptions): IdempotentOptions {
  if (options?.ctx !== undefined && typeof options.ctx?.waitUntil !== "function") {
    throw callerMistake('option "ctx" must be the execution context');
  }
  return { ...options, ctx: undefined };
}

function linkTo(
  namespace: ObjectNamespace,
  { scope, onError }: IdempotentOptions,
  key: string,
  expiry?: Expiry,
): LedgerLink<HandlerResponse> {
  return new LedgerLink({ namespace, book: ["scope", scope], key, expiry, onError: errorListener(onError) });
}

async function run(
  link: LedgerLink<HandlerResponse>,
  handler: Handler,
  request: Request,
  settings: IdempotentOptions,
): Promise<Response> {
  let response: Response;
  let fetchedBy: Decoder | undefined;
  try {
    const given = await handler(request);
    if (typeof given?.clone !== "function") throw callerMistake("the handler must return a Response");
    if (given.url) fetchedBy = decoder();
    // A copy's headers can be changed, as for CORS.
    response = new Response(given.body, given);
  } catch (error) {
    errorListener(settings.onError)(error);
    const { command, answer } = decide((policy) => policy.failRun());
    await link.ask(command);
    return responseOf(answer);
  }
  const head = { status: response.status, headers: headerMap(response.headers) };
  const reading = decide((policy) => policy.readingOf(head));
  // A body that breaks here breaks for the caller too, and the status still says what was done.
  const body = reading && (await attempt(() => readUpTo(response.clone().body, reading.maxBytes)));
  const coding = head.headers["content-encoding"];
  if (coding && !(body && decide((policy) => policy.isCoded(coding, body.subarray(0, 1024), fetchedBy)))) {
    delete head.headers["content-encoding"];
  }
  const json = body && reading.asJson ? parseJson(body) : undefined;
  const { command, content } = decide((policy) => policy.concludeRun(settings, { ...head, bodyLost: !body }, json));
  await link.ask(command, content, body);
  return response;
}
