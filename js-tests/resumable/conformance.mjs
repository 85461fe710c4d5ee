// The actors of `checkLedger`'s stream cases, for the other tests.

export { gist, listen, puppet, runOf, says, SSE } from "../../pkg-template/testing/ledger/actors.ts";
