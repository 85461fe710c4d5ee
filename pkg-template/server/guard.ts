// `idempotent`, apart from how a framework shows a request and takes a response.

import { ignore } from "../driver/callbacks.js";
import type { Answer, HandlerResponse, Intake, Terms } from "../generated/edge.js";
import { decide } from "./core.js";
import { track } from "./drain.js";
import { EarlyBody } from "./early-body.js";
import {
  type Answered,
  CallerLeft,
  type Exchange,
  FENCE_TOKEN,
  type Replied,
  type Reply,
  type RequestHead,
  type Ruling,
} from "./exchange.js";
import { fingerprintsOf } from "./fingerprint.js";
import { labelText } from "./label.js";
import { errorListener, LedgerLink } from "./ledger-link.js";
import { type IdempotentOptions, type MiddlewareOptions, scoped, settingsOf, unscoped } from "./options.js";
import { checkThrow, readReply } from "./reply.js";
import { addRoute, noteRetention } from "./retention.js";
import { type AnyLedger, type Claim, type Concluded, type Grant, ledgerOf, runOnce } from "./run.js";
import type { Ledger } from "./store.js";

type Decided<Given> = Answered | Replied<Given>;

export async function guard<Subject, Tx, Given extends Reply>(
  given: AnyLedger<Tx>,
  exchange: Exchange<Subject, Tx, Given>,
  options: IdempotentOptions<Subject>,
): Promise<Ruling<Given>> {
  const settings = settingsOf(options);
  const intake = decide((policy) => policy.takeRequest(settings, exchange.method, exchange.headers));
  const ledger = ledgerOf(given, "terms" in intake ? intake.terms : undefined);
  if (intake.kind === "refuse") return { kind: "answer", answer: intake.answer };
  if (intake.kind === "pass") return intake;

  const write = new GuardedWrite(ledger, exchange, options, intake.terms);
  const running = track(given, intake.kind === "guard" ? write.run(given, intake) : write.runUnrecorded());
  options.ctx?.waitUntil(running.catch(ignore));
  const ruling = await Promise.race([running, write.earlyRuling]);
  return intake.kind === "guard" ? withNotice(ruling) : ruling;
}

/** Checks a middleware's options when it is made. The result gives those of one request, unless it is not guarded. */
export function optionsByRequest<Context>(
  ledger: AnyLedger,
  options: MiddlewareOptions<Context>,
): (head: RequestHead, context: Context) => Promise<IdempotentOptions<Context> | undefined> {
  const sample = settingsOf(unscoped(options));
  const terms = decide((policy) => policy.handlerTerms(sample));
  ledgerOf(ledger, terms);
  addRoute(ledger, terms);
  return async ({ method, headers }, context) => {
    const key = headers["idempotency-key"];
    const { kind } = decide((policy) =>
      policy.takeRequest(sample, method, key === undefined ? {} : { "idempotency-key": key }),
    );
    if (kind === "pass") return undefined;
    return kind === "unkeyed" ? unscoped(options) : scoped(options, context);
  };
}

function withNotice<Given extends Reply>(ruling: Decided<Given>): Decided<Given> {
  const { status } = ruling.kind === "answer" ? ruling.answer : ruling.reply;
  const notice = decide((policy) => policy.fenceNotice(status));
  if (ruling.kind === "reply") return { ...ruling, addedHeaders: { ...ruling.addedHeaders, ...notice } };
  return { ...ruling, answer: { ...ruling.answer, headers: { ...ruling.answer.headers, ...notice } } };
}

/** One request, from its claim to its record. */
class GuardedWrite<Subject, Tx, Given extends Reply> {
  /** Resolves only for an answer that begins before it is recorded. */
  readonly earlyRuling: Promise<Replied<Given>>;
  readonly #ledger: Ledger<Tx>;
  readonly #exchange: Exchange<Subject, Tx, Given>;
  readonly #options: IdempotentOptions<Subject>;
  readonly #terms: Terms;
  #begin!: (ruling: Replied<Given>) => void;
  #earlyBody: EarlyBody | undefined;
  #isOver = false;

  constructor(
    ledger: Ledger<Tx>,
    exchange: Exchange<Subject, Tx, Given>,
    options: IdempotentOptions<Subject>,
    terms: Terms,
  ) {
    this.#ledger = ledger;
    this.#exchange = exchange;
    this.#options = options;
    this.#terms = terms;
    this.earlyRuling = new Promise((resolve) => (this.#begin = resolve));
  }

  async run(given: AnyLedger<Tx>, { key, maxBytes }: Extract<Intake, { kind: "guard" }>): Promise<Decided<Given>> {
    const [exchange, { fingerprint, label, onError }] = [this.#exchange, this.#options];
    const { method, headers, url } = exchange;
    const { token, search } = decide((policy) => policy.takeFence(headers[FENCE_TOKEN] ?? "", url.search));
    if (search !== url.search) exchange.replaceQuery((url.search = search));
    const payload = await exchange.readBody(maxBytes);
    if (!payload) return answered(decide((policy) => policy.answerTooLarge(maxBytes)));
    const fingerprints = await fingerprintsOf(exchange, payload, fingerprint);
    const labelOf = (): unknown => (typeof label === "function" ? exchange.lend(label as () => unknown) : label);
    const labelled = label === undefined ? undefined : await labelText(labelOf, errorListener(onError));
    const job = { jobId: key, method, path: url.pathname, label: labelled };
    if (!(await noteRetention(given, this.#ledger, this.#terms, errorListener(onError)))) {
      return answered(decide((policy) => policy.answerClaim({}, undefined))!);
    }
    return this.#runAs(key, { command: "claim", ...fingerprints, fence: token, job }, "recorded");
  }

  /** A transaction begins with a claim, so this makes one for a key that nobody else has, and takes it back. */
  runUnrecorded(): Promise<Decided<Given>> {
    return this.#runAs(crypto.randomUUID(), { command: "claim", fingerprint: "" }, "unrecorded");
  }

  async #runAs(key: string, claim: Claim, keeping: "recorded" | "unrecorded"): Promise<Decided<Given>> {
    const { scope, onError } = this.#options;
    const place = { book: ["scope", scope], key, onError: errorListener(onError) } as const;
    const link = new LedgerLink<HandlerResponse, Tx>({ ...this.#terms, ...place, ledger: this.#ledger });
    const { isolation } = this.#terms;
    const run = await runOnce(link, { claim, isolation, keeping }, (grant) => this.#handle(grant));
    this.#isOver = true;
    if (run.kind === "concluded") this.#earlyBody?.end();
    else void this.#earlyBody?.cut();
    if (run.kind === "concluded") return run.result;
    if (run.kind === "broke_off") return answered(decide((policy) => policy.answerEnding(run.ending)));
    const { entry } = run;
    return { ...answered(decide((policy) => policy.answerClaim(entry, entry.content))!), stored: entry.body };
  }

  async #handle(grant: Grant<Tx>): Promise<Concluded<HandlerResponse, Replied<Given>>> {
    const reply = await this.#exchange.run(grant.tx);
    const read = await readReply(reply, (error) => this.#isForeign(reply) || this.#outlivesCaller(error));
    await checkThrow(reply, read, this.#options, this.#terms.isolation);
    const { response, body, json } = read;
    const { headers, ...conclusion } = decide((policy) =>
      policy.concludeRun(settingsOf(this.#options), response, json),
    );
    const result = { kind: "reply", reply, addedHeaders: headers } as const;
    const mayYetThrow = read.isUnfinished && !this.#isForeign(reply) && !this.#isOver;
    if (mayYetThrow && decide((policy) => policy.commits(conclusion.command))) await this.#answerEarly(result, grant);
    return { ...conclusion, body, result };
  }

  /** Lets the answer begin, and resolves when the handler has made the last of it. */
  async #answerEarly(ruling: Replied<Given>, grant: Grant<Tx>): Promise<void> {
    const { reply, addedHeaders } = ruling;
    const body = (this.#earlyBody = new EarlyBody(reply.stream()));
    this.#begin({ ...ruling, addedHeaders: { ...addedHeaders, "x-job-commit": "pending" }, body: body.readable });
    try {
      const last = await body.relay(grant.renew);
      if (reply.thrown) throw reply.thrown.error;
      if (decide((policy) => policy.endsInError(reply.headers["content-type"] ?? "", last))) {
        throw new Error("resilient-fetch: the handler's stream ended with an error event");
      }
    } catch (error) {
      if (!this.#outlivesCaller(error)) throw error;
      void body.cut();
    }
  }

  /** Another server's status says what that server did, whatever becomes of its body. */
  #isForeign(reply: Reply): boolean {
    return this.#terms.isolation === "lease" && reply.fetchedBy !== undefined;
  }

  /** Where nothing can be undone, a handler's status still holds once its caller has left. */
  #outlivesCaller(error: unknown): boolean {
    return this.#terms.isolation === "lease" && error instanceof CallerLeft;
  }
}

function answered(answer: Answer): Answered {
  return { kind: "answer", answer };
}
