// One `submit` or `recover`, as calls of the client. A later body can take its place.

import type { ResilientFetch } from "../client.js";
import { notify } from "../driver/callbacks.js";
import { linkOf } from "../driver/client-link.js";
import { messageFor } from "../messages/index.js";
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

export class Run {
  readonly #target: Target;
  /** The client's options, with the run's own over them. */
  readonly #options: ClientOptions;
  readonly #show: (status: Status) => void;
  readonly #stop = new AbortController();
  readonly #began = performance.now();
  #isInFlight = false;
  #isReplaced = false;
  #grace: ReturnType<typeof setTimeout> | undefined;
  /** The client's last status, held back since a run may go on to another call. */
  #ending: Status | undefined;

  constructor(target: Target, show: (status: Status) => void) {
    const given = Object.entries(target.init).filter(([, value]) => value !== undefined);
    this.#target = target;
    this.#options = { ...linkOf(target.client, "client").options, ...Object.fromEntries(given) };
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

  /** For a body whose job turns out to have been applied with another. */
  conflict({ jobId, effect }: Outcome): Outcome {
    const facts = { state: "failed", reason: "key_conflict", next: "check_status", ...(effect && { effect }) } as const;
    this.#ending = Object.freeze({ ...facts, jobId, attempts: 0, message: messageFor(facts, this.#options) });
    return Object.freeze({ ...this.#ending, stoppedBy: "not_retryable", possiblyBilled: 0, history: [] });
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
