import { OUTCOME } from "../outcome.js";
import type { Outcome } from "../types/status.js";
import type { FeedReader } from "./feed.js";

interface Relay {
  readonly outcome: () => Outcome;
  /** Throws the job's error if the body has failed. */
  readonly rethrow?: (() => void) | undefined;
}

/** Defined at first use, since jsdom has no `Response` to extend. */
function defineRelayed(
  Base: typeof Response,
): new (body: BodyInit | null, original: Response, relay?: Relay) => Response {
  class Relayed extends Base {
    readonly #original: Response;
    readonly #relay: Relay | undefined;

    constructor(body: BodyInit | null, original: Response, relay?: Relay) {
      const { status, statusText, headers } = original;
      super(body, {
        status: status < 200 || status > 599 ? 500 : status,
        headers,
        ...(/^[ -~]*$/.test(statusText) && { statusText }),
      });
      this.#original = original;
      this.#relay = relay;
    }

    get [OUTCOME](): Relay["outcome"] | undefined {
      return this.#relay?.outcome;
    }

    override clone(): Response {
      return new Relayed(super.clone().body, this.#original, this.#relay);
    }

    static {
      // The constructor cannot set these. A runtime may read them while it is still constructing.
      for (const name of ["url", "redirected", "type", "status"] as const) {
        Object.defineProperty(this.prototype, name, {
          get(this: Response) {
            return #original in this ? this.#original[name] : Reflect.get(Base.prototype, name, this);
          },
        });
      }
      // Browsers replace the error of a body's stream with a bare TypeError.
      for (const name of ["arrayBuffer", "blob", "bytes", "formData", "json", "text"] as const) {
        const read: (() => Promise<unknown>) | undefined = Base.prototype[name];
        this.prototype[name] &&= function (this: Relayed): Promise<never> {
          return read.call(this).catch((error: unknown) => {
            this.#relay?.rethrow?.();
            throw error;
          }) as Promise<never>;
        };
      }
    }
  }
  return Relayed;
}

let Relayed: ReturnType<typeof defineRelayed> | undefined;

/** `original` with another body. */
export function withBody(original: Response, body: BodyInit | null, relay?: Relay): Response {
  return new (Relayed ??= defineRelayed(Response))(body, original, relay);
}

/** Makes `outcomeOf(carrier)` work. */
export function link<Carrier extends object>(carrier: Carrier, outcome: () => Outcome): Carrier {
  return Object.defineProperty(carrier, OUTCOME, { value: outcome, configurable: true });
}

export function streamOf(reader: FeedReader, cancel: () => void): ReadableStream<Uint8Array> {
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const chunk = await reader.read();
    if (chunk) controller.enqueue(chunk.bytes);
    else controller.close();
  };
  return new ReadableStream({ pull, cancel }, { highWaterMark: 0 });
}
