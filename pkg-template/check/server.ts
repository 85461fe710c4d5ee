// The server under test. Each request is sent once, with a bare `fetch`, and no redirect is followed.

import { parseJson, readUpTo } from "../server/bytes.js";
import { canonicalPayload } from "../server/canonical-request.js";
import type { Target } from "./arguments.js";

const MOST_BODY_BYTES = 4 << 20;

/** Ends the check: no rule can be judged by such an answer, or by none. */
export class Untestable extends Error {}

export interface Seen {
  readonly status: number;
  readonly isOk: boolean;
  readonly headers: Headers;
  readonly isPage: boolean;
  /** In one spelling, since a server may store JSON and write it again. */
  readonly text: string;
  /** The members of a JSON body that the fence uses. */
  readonly fence: unknown;
  readonly remembersMs: unknown;
}

/** A write that succeeded. */
export interface Applied {
  readonly key: string;
  readonly answer: Seen;
  /** By `performance.now()`. */
  readonly sentAt: number;
}

export interface WriteOptions {
  readonly body?: string;
  readonly token?: { readonly value: string; readonly place: "header" | "query" };
}

export class Server {
  readonly target: Target;

  constructor(target: Target) {
    this.target = target;
  }

  newKey(): string {
    return `check-${crypto.randomUUID()}`;
  }

  write(key: string | undefined, { body = this.target.body, token }: WriteOptions = {}): Promise<Seen> {
    const url = new URL(this.target.url);
    if (token?.place === "query") url.search += `${url.search && "&"}x-job-fence=${encodeURIComponent(token.value)}`;
    const headers = {
      "content-type": "application/json",
      ...this.target.headers,
      ...(key !== undefined && { "idempotency-key": key }),
      ...(token?.place === "header" && { "x-job-fence": token.value }),
    };
    return this.#ask("a write", url, { method: "POST", headers, body });
  }

  lookUp(jobId: string): Promise<Seen> {
    const { lookup, url: base, headers } = this.target;
    const url = new URL(lookup!.replaceAll("{jobId}", encodeURIComponent(jobId)), base);
    return this.#ask("a look-up", url, { headers: url.origin === base.origin ? headers : {} });
  }

  fence(key: string): Promise<Seen> {
    return this.lookUp(`${key}§`);
  }

  async #ask(what: string, url: URL, init: RequestInit): Promise<Seen> {
    const { timeoutMs } = this.target;
    const signal = AbortSignal.timeout(timeoutMs);
    try {
      return await seenOf(await fetch(url, { ...init, signal, redirect: "manual" }));
    } catch (error) {
      const { cause } = error as { cause?: { code?: string } };
      if (signal.aborted) throw new Untestable(`${what} timed out: no whole answer came in ${timeoutMs} ms`);
      throw new Untestable(`${what} got no answer: the connection failed (${cause?.code ?? "no code"})`);
    }
  }
}

async function seenOf({ status, ok, headers, body }: Response): Promise<Seen> {
  const contentType = headers.get("content-type") ?? "";
  const read = await readUpTo(body, MOST_BODY_BYTES);
  const bytes = typeof read === "string" ? new Uint8Array() : read;
  const { fence, remembersMs } = Object(parseJson(bytes)) as Record<string, unknown>;
  const text = new TextDecoder().decode(canonicalPayload({ contentType: "application/json", body: bytes }).body);
  return { status, isOk: ok, headers, isPage: /html/i.test(contentType), text, fence, remembersMs };
}

/** For the report. It has nothing of the body, which may be private. */
export function describe({ status, headers, isPage }: Seen): string {
  const state = /^[a-z]+$/.exec(headers.get("x-job-state") ?? "")?.[0];
  return `${status}${isPage ? " HTML" : ""}${state ? ` (${state})` : ""}`;
}
