import type { Mirror, Setup } from "./mirror.js";

/** What the parts of one queue share. */
export interface Context extends Setup {
  readonly mirror: Mirror;
}
