import type { CallbackName, JobEvent, ObservedCall, Observer, Occurrence } from "../types/events.js";
import type { CallArguments } from "./arguments.js";
import { type Blame, notify, SECRETIVE } from "./callbacks.js";
import { type HeaderMap, readHeaders } from "./headers.js";
import { parentOf } from "./parent.js";

/** Gives one call's events to the client's observers. */
export class Observers {
  readonly #observers: readonly Observer[];
  readonly #jobId: string;
  readonly #given: CallArguments | undefined;
  #call: ObservedCall | undefined;

  /** Without `given`, it is for what happens outside any call. */
  constructor(observers: readonly Observer[] | undefined, jobId: string, given?: CallArguments) {
    this.#observers = observers ?? [];
    this.#jobId = jobId;
    this.#given = given;
  }

  get isEmpty(): boolean {
    return this.#observers.length === 0;
  }

  /** Gives the headers that they offer for a request. */
  tell(occurrence: Occurrence): HeaderMap {
    const event: JobEvent = Object.freeze({ ...occurrence, jobId: this.#jobId, at: Date.now() });
    // One that throws at every event would otherwise never stop.
    const blame = event.type === "callback_error" ? undefined : this.blame("observers");
    const given = this.#given;
    const call = (this.#call ??= Object.freeze({
      header: (name: string) => given && headerOf(given, name.toLowerCase()),
    }));
    const offered: HeaderMap = {};
    for (const observer of this.#observers) {
      const result = notify(() => observer(event, call), undefined, blame);
      if (event.type !== "request" || !isHeaders(result)) continue;
      Object.assign(offered, notify(readHeaders, result, blame));
    }
    return offered;
  }

  blame(callback: CallbackName): Blame {
    return (error) => {
      if (!this.isEmpty) this.tell({ type: "callback_error", callback, error });
      else if (!SECRETIVE.includes(callback)) console.error(`resilient-fetch: ${callback} threw`, error);
    };
  }

  reportClientError(error: unknown): void {
    if (this.isEmpty) console.error("resilient-fetch: the client threw", error);
    else this.tell({ type: "client_error", error });
  }
}

function headerOf({ headers, options }: CallArguments, name: string): string | undefined {
  return Object.hasOwn(headers, name) ? headers[name] : (parentOf(options.parent)?.headers.get(name) ?? undefined);
}

/** An arrow function returns something by accident more often than not. */
function isHeaders(result: unknown): boolean {
  const tag = Object.prototype.toString.call(result);
  if (tag !== "[object Object]") return tag === "[object Headers]";
  return Object.values(result as object).every((value) => typeof value === "string");
}
