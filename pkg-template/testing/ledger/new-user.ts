import { idempotent, once, resumable } from "../../server.js";
import { type AnyLedger, type Options, type User, userOf } from "./actors.js";

export const newUser = (ledger: AnyLedger, defaults?: Options): User =>
  userOf({ idempotent, once, resumable }, ledger, defaults);
