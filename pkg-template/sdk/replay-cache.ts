import type { CallArguments, Input } from "../driver/arguments.js";
import { type HeaderMap, headerMap, readHeaders } from "../driver/headers.js";

/** supabase-js numbers its own retries with it. */
const RETRY_COUNT = "x-retry-count";

interface Kept {
  readonly until: number;
  readonly text: string;
  readonly init: ResponseInit;
}

/** Answers for an SDK that retries whatever it is told. Its retries get the same answer, with nothing sent. */
export class ReplayCache {
  readonly #kept = new Map<string, Kept>();

  async keep({ method, url, headers }: CallArguments, response: Response, forMs: number): Promise<Response> {
    const { status, statusText } = response;
    const text = await response.text().catch(() => "");
    const init = { status, statusText, headers: { ...headerMap(response.headers), "retry-after": "0" } };
    const key = keyOf(method, url, headers);
    this.#dropExpired();
    this.#kept.delete(key);
    this.#kept.set(key, { until: Date.now() + forMs, text, init });
    return new Response(text, init);
  }

  find(input: Input, init: RequestInit | undefined): Response | undefined {
    this.#dropExpired();
    if (!this.#kept.size) return undefined;
    const headers = readHeaders(init?.headers);
    const kept = RETRY_COUNT in headers ? this.#kept.get(keyOf(init?.method, `${input}`, headers)) : undefined;
    return kept && new Response(kept.text, kept.init);
  }

  #dropExpired(): void {
    for (const [key, { until }] of this.#kept) {
      if (until > Date.now()) return;
      this.#kept.delete(key);
    }
  }
}

/** The headers are part of it, so that no caller gets another's answer. */
function keyOf(method: string | undefined, url: string, headers: HeaderMap): string {
  return JSON.stringify([method, url, { ...headers, [RETRY_COUNT]: undefined }]);
}
