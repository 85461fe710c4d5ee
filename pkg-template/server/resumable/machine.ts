import { freeWhenCollected } from "../../core/shared-core.js";
import { edgeCore } from "../core.js";

type Policy = typeof import("../../generated/edge.js");

/** Frees its state once, whoever asks first. */
class Cell<State extends { free(): void }> {
  state: State | undefined;

  constructor(state: State) {
    this.state = state;
  }

  free(): void {
    this.state?.free();
    this.state = undefined;
  }
}

/** A state machine in Rust, with the instance that it lives in. Workers may drop its owner without a word. */
export class Machine<State extends { free(): void }> {
  readonly #core = edgeCore();
  readonly #cell: Cell<State>;

  constructor(make: (policy: Policy) => State) {
    this.#cell = new Cell(this.#core.enter(make));
    freeWhenCollected(this, this.#cell);
  }

  /** A collection may be long in coming, and wasm memory never shrinks. */
  free(): void {
    this.#core.enter(() => this.#cell.free());
  }

  use<Result>(work: (state: State) => Result): Result {
    return this.#core.enter(() => work(this.#cell.state!));
  }
}
