// A cancellation must get through even if the hotel system is down for hours. Each user has one such object.

import { ResilientFetch, toResponse } from "resilient-fetch";
import { RecoveryQueue } from "resilient-fetch/queue";
import { drainOnAlarm, durableObjectStore, type ObjectState } from "resilient-fetch/workers";
import type { Env } from "./env.js";

export class Cancellations {
  readonly #state: ObjectState;
  readonly #env: Env;
  readonly #queue: RecoveryQueue;

  constructor(state: ObjectState, env: Env) {
    this.#state = state;
    this.#env = env;
    this.#queue = new RecoveryQueue({
      client: new ResilientFetch({ deadlineMs: 10_000 }),
      store: durableObjectStore(state),
      owner: null,
      headers: () => ({ authorization: `Bearer ${env.HOTEL_KEY}` }),
    });
  }

  /** The request's path is the hotel system's. */
  async fetch(request: Request): Promise<Response> {
    const { pathname } = new URL(request.url);
    return toResponse(await this.#queue.add(this.#env.HOTEL_URL + pathname, { method: "DELETE" }));
  }

  alarm(): Promise<void> {
    return drainOnAlarm(this.#state, this.#queue);
  }
}
