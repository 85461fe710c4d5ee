// One `submit` or `recover`, as calls of the client. A later body can take its place.

import type { ResilientFetch } from "../client.js";
import { ignore, notify } from "../driver/callbacks.js";
import { linkOf } from "../driver/client-link.js";
import type { Facts } from "../messages/compose.js";
import { messageFor } from "../messages/index.js";
import { deadlineOf } from "../shell/deadline.js";
import type { ClientOptions, Lookup, ResilientInit } from "../types/options.js";
import type { Outcome, Status } from "../types/status.js";
import type { Payload } from "./payload.js";
import type { SubmitInit } from "./types.js";

const WAITED = /* @__PURE__ */ Symbol.for("resilient-fetch.waited");

/** How long a request that is replaced in flight is waited for, where a look-up can tell what became of it. */
const GRACE_MS = 2000;

/** With it, a `check` is `unknown` at once. */
const NO_LOOKUP: Lookup = () => ({ state: "absent" });

export interface Target {
  readonly client: ResilientFetch;
  readonly url: string;
  readonly init: SubmitInit;
}

/** What has kept a run from its first call. */
export type Hindrance = "owner" | "deadline" | "abort";

export class Run {
  readonly #target: Target;
  /** The client's options, with the run's own over them. */
  readonly #options: ClientOptions;
  readonly #show: (status: Status) => void;
  readonly #stop = new AbortController();
  readonly #began: number;
  #isInFlight = false;
  #isReplaced = false;
  #grace: ReturnType<typeof setTimeout> | undefined;
  /** The client's last status, held back since a run may go on to another call. */
  #ending: Status | undefined;

  /** `began` is when the person asked, by `performance.now()`. */
  constructor(target: Target, began: number, show: (status: Status) => void) {
    const given = Object.entries(target.init).filter(([, value]) => value !== undefined);
    this.#target = target;
    this.#options = { ...linkOf(target.client, "client").options, ...Object.fromEntries(given) };
    this.#began = began;
    this.#show = show;
  }

  get isReplaced(): boolean {
    return this.#isReplaced;
  }

  /** It sends nothing more. A request in flight may finish, as its answer is the best evidence. */
  replace(): void {
    this.#isReplaced = true;
    if (!this.#isInFlight) this.#stop.abort();
    else if (this.#options.lookup) this.#grace ??= setTimeout(() => this.#stop.abort(), GRACE_MS);
  }

  /** `onSend` is called as each request leaves. */
  send({ body, isJson }: Payload, job: ResilientInit, onSend?: () => void): Promise<Outcome> {
    const { client, url, init } = this.#target;
    const headers = new Headers(init.headers);
    if (isJson && !headers.has("content-type")) headers.set("content-type", "application/json");
    const request = { ...init, ...job, method: init.method ?? "POST", headers, body };
    return this.#follow((hooks) => client.send(url, { ...request, ...hooks }), onSend);
  }

  check(jobId: string, startedAt: number): Promise<Outcome> {
    const { method: _, ...init } = this.#target.init;
    return this.#follow((hooks) =>
      this.#target.client.check(jobId, { ...init, ...this.#lookup(), startedAt, ...hooks }),
    );
  }

  /** Waits for `work`, but not past the run's deadline or an abort. */
  async within<Result>(work: Promise<Result>): Promise<Result | "deadline" | "abort"> {
    const { signal } = this.#target.init;
    let [timer, onAbort] = [undefined as ReturnType<typeof setTimeout> | undefined, ignore];
    const end = new Promise<"deadline" | "abort">((resolve) => {
      // The client has the last word on a call that is aborted already, if `work` takes no time.
      const leftMs = signal?.aborted ? 0 : deadlineOf(this.#options) - (performance.now() - this.#began);
      timer = setTimeout(resolve, Math.max(leftMs, 0), signal?.aborted ? "abort" : "deadline");
      signal?.addEventListener("abort", (onAbort = () => resolve("abort")));
    });
    try {
      return await Promise.race([work, end]);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", onAbort);
    }
  }

  /** For a run that never learned whose form it is. `isInDoubt` says that its body may have been sent before. */
  unidentified(jobId: string, why: Hindrance, isInDoubt: boolean): Outcome {
    const state = isInDoubt ? "unknown" : why === "abort" ? "cancelled" : "failed";
    const next = why === "owner" ? "sign_in" : isInDoubt ? "check_status" : why === "abort" ? "none" : "try_later";
    const reason = ({ owner: "auth", deadline: "timeout", abort: undefined } as const)[why];
    const effect = typeof this.#options.effect === "string" ? this.#options.effect : "write";
    const facts = { state, next, ...(reason && { reason }), effect } as const;
    return this.#endUnsent(jobId, facts, why === "owner" ? "not_retryable" : why);
  }

  /** For a body whose job turns out to have been applied with another. */
  conflict({ jobId, effect }: Outcome): Outcome {
    const facts = { state: "failed", reason: "key_conflict", next: "check_status", ...(effect && { effect }) } as const;
    return this.#endUnsent(jobId, facts, "not_retryable");
  }

  /** Tells the app how the run has ended. One that was replaced leaves that to its successor. */
  report(outcome: Outcome): void {
    if (this.#isReplaced) return;
    const status = this.#ending ?? outcome;
    this.#show(status);
    notify(this.#options.onStatus, status, console.error);
    if (outcome.state === "failed" || outcome.state === "unknown") {
      notify(this.#options.onGiveUp, outcome, console.error);
    }
  }

  #endUnsent(jobId: string, facts: Facts, stoppedBy: NonNullable<Outcome["stoppedBy"]>): Outcome {
    const status = { ...facts, jobId, attempts: 0, message: messageFor(facts, this.#options) } as Status;
    this.#ending = Object.freeze(status);
    return Object.freeze({ ...status, stoppedBy, possiblyBilled: 0, history: [] });
  }

  /** `check` has no request, so this does for it what `send` does with a template. */
  #lookup(): Pick<ResilientInit, "lookup" | "headers"> {
    const { lookup = NO_LOOKUP, endpoints } = this.#options;
    const page = endpoints ? undefined : (globalThis.document?.baseURI ?? globalThis.location?.href);
    if (typeof lookup !== "string" || !URL.canParse(this.#target.url, page)) return { lookup };
    const request = new URL(this.#target.url, page);
    const { href, origin } = new URL(lookup, request);
    return { lookup: href.replaceAll("%7BjobId%7D", "{jobId}"), ...(origin !== request.origin && { headers: {} }) };
  }

  async #follow(call: (hooks: ResilientInit) => Promise<Outcome>, onSend?: () => void): Promise<Outcome> {
    const { signal } = this.#target.init;
    const hooks: ResilientInit = {
      signal: signal ? AbortSignal.any([signal, this.#stop.signal]) : this.#stop.signal,
      onStatus: (status) => {
        if (status.state !== "pending") return void (this.#ending = status);
        this.#isInFlight = status.phase === "sending" && status.attempts > 0;
        if (this.#isInFlight) onSend?.();
        if (this.#isReplaced) return this.replace();
        this.#show(status);
        return this.#options.onStatus?.(status);
      },
      onAttempt: (record) => {
        // The repeat after a refresh, or with a fence's token, changes no status.
        if (this.#isReplaced && record.result !== "succeeded") this.#stop.abort();
        return this.#options.onAttempt?.(record);
      },
      onGiveUp() {},
    };
    this.#ending = undefined;
    try {
      return await call(Object.assign(hooks, { [WAITED]: performance.now() - this.#began }));
    } finally {
      this.#isInFlight = false;
      clearTimeout(this.#grace);
    }
  }
}
