import type { CallbackName, JobEvent, ObservedCall, Observer, Occurrence } from "../types/events.js";
import type { CallArguments } from "./arguments.js";
import { type Blame, notify } from "./callbacks.js";
import { type HeaderMap, readHeaders } from "./headers.js";
import { parentOf } from "./parent.js";

/** Gives one call's events to the client's observers. */
export class Witness {
  readonly #observers: readonly Observer[];
  readonly #jobId: string;
  readonly #call: ObservedCall;

  /** `undefined` if nobody is observing. Without `given`, it is for what happens outside any call. */
  static of(observers: readonly Observer[] | undefined, jobId: string, given?: CallArguments): Witness | undefined {
    return observers?.length ? new Witness(observers, jobId, given) : undefined;
  }

  private constructor(observers: readonly Observer[], jobId: string, given: CallArguments | undefined) {
    this.#observers = observers;
    this.#jobId = jobId;
    this.#call = Object.freeze({ header: (name: string) => given && headerOf(given, name.toLowerCase()) });
  }

  /** Gives the headers that they offer for a request. */
  tell(occurrence: Occurrence): HeaderMap {
    const event: JobEvent = Object.freeze({ ...occurrence, jobId: this.#jobId, at: Date.now() });
    // One that throws at every event would otherwise never stop.
    const blame = event.type === "callback_error" ? undefined : this.blame("observers");
    const offered: HeaderMap = {};
    for (const observer of this.#observers) {
      const result = notify(() => observer(event, this.#call), undefined, blame);
      if (event.type !== "request" || !isHeaders(result)) continue;
      Object.assign(offered, notify(readHeaders, result, blame));
    }
    return offered;
  }

  blame(callback: CallbackName): Blame {
    return (error) => void this.tell({ type: "callback_error", callback, error });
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
