// A process that is killed in a payment's handler, once it has charged. Its argument is the ledger's file.

import { idempotent, sqliteLedger } from "resilient-fetch/server";

const init = { method: "POST", headers: { "idempotency-key": "order-7" }, body: "25 EUR" };
await idempotent(
  sqliteLedger(process.argv[2]),
  new Request("http://shop.test/pay", init),
  () => new Promise(() => process.kill(process.pid, "SIGKILL")),
  { scope: "mai", label: { customer: "mai", amount: 25 }, leaseMs: 200 },
);
