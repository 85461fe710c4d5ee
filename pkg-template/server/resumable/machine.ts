import { freeWhenCollected } from "../../core/shared-core.js";
import { edgeCore } from "../core.js";

type Policy = typeof import("../../generated/edge.js");

/** A state machine in Rust, with the instance that it lives in. Workers may drop its owner without a word. */
export class Machine<State extends { free(): void }> {
  readonly #core = edgeCore();
  readonly #state: State;

  constructor(make: (policy: Policy) => State) {
    this.#state = this.#core.enter(make);
    freeWhenCollected(this, this.#state);
  }

  use<Result>(work: (state: State) => Result): Result {
    return this.#core.enter(() => work(this.#state));
  }
}
