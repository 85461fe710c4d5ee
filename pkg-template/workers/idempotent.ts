import { callerMistake, parseJson } from "../core/bridge.js";
import { headerMap } from "../driver/headers.js";
import { type Bytes, readUpTo } from "./bytes.js";
import { edgeCore } from "./core.js";
import { fingerprint } from "./fingerprint.js";
import { type Entry, type ErrorListener, errorListener, LedgerLink, type Terms } from "./ledger-link.js";
import { checkNamespace, type ObjectNamespace } from "./platform.js";
import { type Problem, problemResponse } from "./problem.js";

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
  /** Gets what the handler threw, and the errors of a ledger that could not be reached. Default `console.error`. */
  onError?: ((error: unknown) => unknown) | undefined;
}

type Handler = (request: Request) => Response | Promise<Response>;

/** What is stored of an answer, beside its body. */
interface Kept {
  readonly status: number;
  readonly headers: Record<string, string>;
  readonly bodyLost?: true;
}

interface Intake {
  readonly problem?: Problem;
  readonly guard?: { key: string; boundary?: string; maxBytes: number; terms: Terms };
}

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
  const given = [plain(options), request.method, headerMap(request.headers)];
  const [{ problem, guard }] = edgeCore().call<[Intake]>("handler_intake", given);
  if (problem) return problemResponse(problem);
  if (!guard) return handler(request);

  if (request.bodyUsed) throw callerMistake("the Request's body has already been read");
  const body = await readUpTo(request.body, guard.maxBytes);
  if (!body) return problemResponse(edgeCore().call<[Intake]>("handler_too_large", [], guard.maxBytes)[0].problem!);
  const claim = { command: "claim", fingerprint: await fingerprint(request, body, guard.boundary) } as const;
  const onError = errorListener(options.onError);
  const link = new LedgerLink<Kept>(ledger, ["scope", options.scope], guard.key, guard.terms, onError);
  // A handler that is meant to outlive its caller must not be aborted by it.
  const copy = new Request(request, { body: request.body && body, ...(options.ctx && { signal: null }) });
  const answered = link
    .ask(claim)
    .then((entry) =>
      entry.finding === "granted" ? link.holdDuring(() => run(link, handler, copy, onError)) : answer(entry, false),
    );
  options.ctx?.waitUntil(answered);
  return answered;
}

/** What a `lookup` template expects: 200 with the stored answer, 202 while running, 404, or 502 for a doubtful key. */
idempotent.status = async (ledger: ObjectNamespace, jobId: string, options: IdempotentOptions): Promise<Response> => {
  checkNamespace(ledger, "the ledger");
  if (typeof jobId !== "string") throw callerMistake("the job id must be a string");
  const [key] = edgeCore().call<[string?]>("handler_key", [plain(options), jobId]);
  if (key === undefined) return answer({ finding: "absent" }, true);
  const link = new LedgerLink<Kept>(ledger, ["scope", options.scope], key, undefined, errorListener(options.onError));
  return answer(await link.ask({ command: "read" }), true);
};

/** The options without `ctx`, which holds all of the Worker's bindings and is not for copying. */
function plain(options: IdempotentOptions | undefined): object {
  if (options?.ctx !== undefined && typeof options.ctx?.waitUntil !== "function") {
    throw callerMistake('option "ctx" must be the execution context');
  }
  return { ...options, ctx: undefined };
}

async function run(
  link: LedgerLink<Kept>,
  handler: Handler,
  request: Request,
  onError: ErrorListener,
): Promise<Response> {
  let response: Response;
  try {
    const given = await handler(request);
    if (typeof given?.clone !== "function") throw callerMistake("the handler must return a Response");
    // A copy's headers can be changed, as for CORS.
    response = new Response(given.body, given);
  } catch (error) {
    onError(error);
    await link.ask({ command: "finish", standing: "doubtful" });
    return answer({ finding: "doubtful" }, false);
  }
  const { status } = response;
  const all = headerMap(response.headers);
  const [limit] = edgeCore().call<[number?]>("handler_bytes_to_keep", [all]);
  let body: Bytes | undefined;
  // A body that breaks here breaks for the caller too, and the status still says what was done.
  if (limit !== undefined) body = await readUpTo(response.clone().body, limit).catch(() => undefined);
  const json = body && status >= 400 ? parseJson(body) : undefined;
  const [standing, names] = edgeCore().call<[string, string[]]>("handler_judge", [all, json], status);
  const headers = Object.fromEntries(names.map((name) => [name, all[name]!]));
  const content: Kept = { status, headers, ...(!body && { bodyLost: true }) };
  await link.ask({ command: "finish", standing, content: standing === "released" ? undefined : content }, body);
  return response;
}

function answer({ finding, content, body }: Entry<Kept>, isLookup: boolean): Response {
  const [{ problem, status, withBody, headers }] = edgeCore().call<
    [{ problem?: Problem; status: number; withBody: boolean; headers: Record<string, string> }]
  >("handler_answer", [{ finding, ...content, contentType: content?.headers?.["content-type"] }], +isLookup);
  if (problem) return problemResponse(problem);
  return new Response(withBody ? body : null, { status, headers: { ...content!.headers, ...headers } });
}
