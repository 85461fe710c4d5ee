// A JobLedger whose database a test can query.

import { createHash } from "node:crypto";

/** Source for a Worker that binds `OpenLedger` as `LEDGER`, and hands requests for /sql to `runSql`. */
export const OPEN_LEDGER = `
  export class OpenLedger extends JobLedger {
    constructor(state) { super(state); this.sql = state.storage.sql; }
    async fetch(request) {
      if (request.method !== "PUT") return super.fetch(request);
      return Response.json(this.sql.exec(await request.text()).toArray());
    }
  }
  const runSql = (request) =>
    env.LEDGER.get(env.LEDGER.idFromName(new URL(request.url).searchParams.get("name"))).fetch(request);`;

/** Runs `query` in the object that is named after `book`, and gives its rows. */
export async function queryLedger(url, book, query) {
  const name = createHash("sha256").update(JSON.stringify(book)).digest("hex");
  return (await fetch(new URL(`/sql?name=${name}`, url), { method: "PUT", body: query })).json();
}
