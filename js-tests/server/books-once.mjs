import assert from "node:assert/strict";
import { ResilientFetch } from "resilient-fetch";
import { quick } from "../support/server.mjs";

/** Books twice under one id, from clients that lose the first answer: one looks it up, and the other sends again. */
export async function assertBooksOnce(url, lookup, sql) {
  for (const recovery of [{ lookup }, { effect: "idempotent" }]) {
    let calls = 0;
    async function lossy(...args) {
      const response = await fetch(...args);
      if (++calls === 1) throw new TypeError("fetch failed");
      return response;
    }
    const init = { method: "POST", headers: { "content-type": "application/json" }, body: '{"room":12}', jobId: "a" };
    const { state, response } = await new ResilientFetch({ ...quick, fetch: lossy }).send(url, {
      ...init,
      ...recovery,
    });
    assert.deepEqual([state, await response.json(), calls, await sql.count()], ["succeeded", { room: 12 }, 2, 1]);
  }
}
