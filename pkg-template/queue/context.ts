import { JobCache } from "./cache.js";
import { Session } from "./session.js";
import type { Setup } from "./setup.js";

/** What the parts of one queue share. */
export interface Context extends Setup {
  readonly session: Session;
  readonly cache: JobCache;
}

export function createContext(setup: Setup): Context {
  const session = new Session(setup, () => cache.noteAll());
  const cache: JobCache = new JobCache(setup, session);
  return { ...setup, session, cache };
}
