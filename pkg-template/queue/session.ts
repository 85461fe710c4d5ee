import { isOnline } from "../driver/host.js";
import { askOwner } from "./login.js";
import type { Setup } from "./setup.js";

/** Who is signed in, and whether there is a network. No event is sure to tell of either, so they are asked for. */
export class Session {
  /** `undefined` until it has been asked. */
  owner: string | null | undefined;

  readonly #setup: Setup;
  readonly #onChange: () => void;
  #online = true;
  #asked = 0;
  #answered = 0;

  constructor(setup: Setup, onChange: () => void) {
    this.#setup = setup;
    this.#onChange = onChange;
  }

  /** Reads both afresh, and returns the owner. */
  async update(): Promise<string | null> {
    const { policy, login } = this.#setup;
    const online = isOnline();
    if (online !== this.#online) {
      this.#online = online;
      policy.setOnline(online);
      this.#onChange();
    }
    const asked = ++this.#asked;
    const owner = await askOwner(login.owner);
    // A slow answer must not bring back an owner who has since left.
    if (asked < this.#answered) return owner;
    this.#answered = asked;
    if (owner !== this.owner) {
      this.owner = owner;
      policy.resume();
      this.#onChange();
    }
    return owner;
  }

  /** Both a fresh answer and any later one that overtook it must name `owner`. */
  async isSignedIn(owner: string | null): Promise<boolean> {
    return (await this.update()) === owner && this.owner === owner;
  }
}
