import { textOf } from "../core/codecs.js";
import { OUTCOME } from "../outcome.js";
import type { Outcome } from "../types/status.js";
import type { Feed } from "./feed.js";
import { platformResponse } from "./host.js";

/** What ties a response to its job. */
interface Ties {
  readonly outcome?: () => Outcome;
  /** What the body's stream pulls from, if it has not all arrived. */
  readonly feed?: Feed | undefined;
  /** The caller is about to read that stream. */
  readonly onUse?: (() => void) | undefined;
  /** The client followed a redirect itself. */
  readonly redirected?: boolean;
}

type RelayedClass = new (original: Response, body: BodyInit | null, ties?: Ties) => Response;

export function hasBody(response: Response): boolean {
  // Chromium gives these statuses an empty stream, which no new Response may have.
  return !!response.body && response.status !== 204 && response.status !== 205 && response.status !== 304;
}

/** Defined at first use, since jsdom has no `Response` to extend. */
function defineRelayed(Base: typeof Response): RelayedClass {
  return class Relayed extends Base {
    readonly #original: Response;
    readonly #ties: Ties;
    #stream: ReadableStream | undefined;
    #bypassed = false;

    constructor(original: Response, body: BodyInit | null, ties: Ties = {}) {
      const { status, statusText, headers } = original;
      super(body, {
        status: status < 200 || status > 599 ? 500 : body && status === 204 ? 200 : status,
        statusText: statusText && statusText.replace(/[^ -~]/g, ""),
        headers,
      });
      this.#original = original;
      this.#ties = ties;
      if (ties.feed) this.#stream = body as ReadableStream;
    }

    get [OUTCOME](): (() => Outcome) | undefined {
      return this.#ties.outcome;
    }

    override clone(): Response {
      const copy = new Relayed(this.#original, super.clone().body, this.#ties);
      this.#stream = copy.#stream = undefined;
      return copy;
    }

    static {
      // The constructor cannot set these. A runtime may read them while it is still constructing.
      for (const name of ["url", "redirected", "type", "status", "statusText"] as const) {
        Object.defineProperty(this.prototype, name, {
          get(this: Response) {
            if (name === "redirected" && #ties in this && this.#ties.redirected) return true;
            return #original in this ? this.#original[name] : Reflect.get(Base.prototype, name, this);
          },
        });
      }
      Object.defineProperties(this.prototype, {
        bodyUsed: {
          get(this: Response) {
            return (#bypassed in this && this.#bypassed) || Reflect.get(Base.prototype, "bodyUsed", this);
          },
        },
        body: {
          get(this: Response) {
            if (#ties in this) this.#ties.onUse?.();
            return Reflect.get(Base.prototype, "body", this);
          },
        },
      });
      for (const name of ["arrayBuffer", "blob", "bytes", "formData", "json", "text"] as const) {
        const read: (() => Promise<unknown>) | undefined = Base.prototype[name];
        this.prototype[name] &&= async function (this: Relayed) {
          this.#ties.onUse?.();
          // Text skips the stream, which costs a browser several tasks.
          if ((name === "text" || name === "json") && this.#stream?.locked === false && !this.bodyUsed) {
            this.#stream.getReader();
            this.#bypassed = true;
            const text = textOf(await this.#ties.feed!.rest());
            return name === "json" ? JSON.parse(text) : text;
          }
          const isUsable = !this.bodyUsed && !this.body?.locked;
          return read.call(this).catch((error: unknown) => {
            // Browsers replace the error of a body's stream with a bare TypeError.
            if (isUsable) this.#ties.feed?.rethrow();
            throw error;
          });
        } as () => Promise<never>;
      }
    }
  };
}

let Relayed: RelayedClass | undefined;

/** `original` with another body. */
export function withBody(...parts: ConstructorParameters<RelayedClass>): Response {
  return new (Relayed ??= defineRelayed(platformResponse()))(...parts);
}

/** Makes `outcomeOf(carrier)` work. */
export function link<Carrier extends object>(carrier: Carrier, outcome: () => Outcome): Carrier {
  Reflect.defineProperty(carrier, OUTCOME, { value: outcome, configurable: true });
  return carrier;
}
