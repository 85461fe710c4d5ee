import type { User } from "./actors.js";

/** Each is named by what must hold, and gets a user who is new to the ledger. */
export type Cases = Record<string, (user: User) => Promise<void>>;
