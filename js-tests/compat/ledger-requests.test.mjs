// Requests are now compared by what they mean. The rows of release 0.1.0 know only their bytes.

import assert from "node:assert/strict";
import { dirname } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import * as server from "resilient-fetch/server";
import { temporaryFile } from "../server/setup.mjs";
import { REQUESTS, sendAll } from "./ledger-requests.mjs";
import { fixture } from "./pinned.mjs";

const { schema, rows } = fixture("ledger-requests");
const folder = dirname(temporaryFile());

test("the same bytes replay the rows of 0.1.0", async () => {
  const db = new DatabaseSync(":memory:");
  db.exec(schema.join(";"));
  for (const row of rows) {
    const unexpired = { ...row, expires_at: 8e12, body: Buffer.from(row.body) };
    const names = Object.keys(row);
    db.prepare(`INSERT INTO resilient_fetch_ledger (${names}) VALUES (:${names.join(", :")})`).run(unexpired);
  }
  const answers = await sendAll(server, server.sqliteLedger(db), folder, (_, res) => res.send("run again"));
  assert.deepEqual(answers, Object.fromEntries(Object.keys(REQUESTS).map((key) => [key, `201 ${key}`])));
});

test("new rows have all that 0.1.0 needs to replay them", async () => {
  const db = new DatabaseSync(":memory:");
  await sendAll(server, server.sqliteLedger(db), folder, (req, res) =>
    res.status(201).send(req.get("idempotency-key")),
  );
  const read = ({ id, version, standing, fingerprint, content }) => [id, version, standing, fingerprint, content];
  assert.deepEqual(db.prepare("SELECT * FROM resilient_fetch_ledger ORDER BY id").all().map(read), rows.map(read));
});
