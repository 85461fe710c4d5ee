import { isOnline } from "../driver/host.js";
import { type Answer, askOwner } from "./login.js";
import type { Setup } from "./setup.js";

/** Whether one owner is signed in, and there is a network. No event is sure to tell of either, so they are asked for. */
export class Session {
  readonly owner: string | null;
  isPresent = true;

  readonly #setup: Setup;
  readonly #onChange: () => void;
  #online = true;
  #latest = 0;

  constructor(setup: Setup, owner: string | null, onChange: () => void) {
    this.#setup = setup;
    this.owner = owner;
    this.#onChange = onChange;
  }

  /** Asks afresh. Both that answer and any later one that overtook it must name the owner. */
  async isSignedIn(): Promise<boolean> {
    this.#readNetwork();
    const answer = await askOwner(this.#setup.login.owner);
    this.note(answer);
    return answer.owner === this.owner && this.isPresent;
  }

  note({ owner, order }: Answer): void {
    this.#readNetwork();
    // A slow answer must not bring back an owner who has since left.
    if (order < this.#latest) return;
    this.#latest = order;
    if (this.isPresent === (owner === this.owner)) return;
    this.isPresent = !this.isPresent;
    this.#setup.policy.resume();
    this.#onChange();
  }

  #readNetwork(): void {
    if (isOnline() === this.#online) return;
    this.#online = !this.#online;
    this.#setup.policy.setOnline(this.#online);
    this.#onChange();
  }
}
