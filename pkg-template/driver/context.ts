import type { Board } from "../board.js";
import type { ClientOptions } from "../types/options.js";
import type { Place } from "./endpoints.js";
import type { Run } from "./run.js";

/** What a client's jobs share on the JS side. */
export interface Context {
  /** The address of the client in wasm memory. */
  readonly handle: number;
  readonly options: ClientOptions;
  readonly places: readonly Place[];
  readonly board: Board;
  /** The live jobs, to wake or join. On Workers there is none: it would pin every abandoned call. */
  readonly runs: Map<number, Run> | undefined;
}
