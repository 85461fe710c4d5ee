// Times routes that take a write, each request with a new key, in interleaved rounds.

import { median, table, withSpread } from "./report.mjs";

const [ROUNDS, ROUND_MS] = [15, 700];

/** @typedef {(request: Request) => Promise<Response>} Route */
/** @typedef {{ name: string, route: Route, roundTrips: number }} Subject It counts its own round trips. */

/** @type {(subject: Subject, atOnce: number) => Promise<{ perSecond: number, roundTrips: number }>} */
async function measure(subject, atOnce) {
  const began = performance.now();
  let writes = (subject.roundTrips = 0);
  async function sendInTurn() {
    for (; performance.now() - began < ROUND_MS; writes++) {
      const init = { method: "POST", headers: { "idempotency-key": crypto.randomUUID() }, body: '{"room":12}' };
      const response = await subject.route(new Request("http://127.0.0.1/bookings", init));
      if ((await response.json()).room !== 12) throw new Error(`${subject.name} answered ${response.status}`);
    }
  }
  await Promise.all(Array.from({ length: atOnce }, sendInTurn));
  return { perSecond: (writes * 1000) / (performance.now() - began), roundTrips: subject.roundTrips / writes };
}

/** @type {(heading: string, subjects: Subject[]) => Promise<string>} A table, with ratios to the first subject. */
export async function compareWrites(heading, subjects) {
  const rows = subjects.map(({ name }) => [name]);
  for (const subject of subjects) for (let warmUp = 0; warmUp < 3; warmUp++) await measure(subject, 8);
  for (const atOnce of [1, 8]) {
    /** @type {{ perSecond: number, roundTrips: number }[][]} */
    const results = subjects.map(() => []);
    for (let round = 0; round < ROUNDS; round++) {
      for (const [index, subject] of subjects.entries()) results[index].push(await measure(subject, atOnce));
    }
    for (const [index, own] of results.entries()) {
      if (atOnce === 1) rows[index].push(median(own.map(({ roundTrips }) => roundTrips)).toFixed(1));
      rows[index].push(median(own.map(({ perSecond }) => perSecond)).toFixed(0));
      rows[index].push(withSpread(own.map(({ perSecond }, round) => perSecond / results[0][round].perSecond)));
    }
  }
  return table([heading, "Round trips", "1 at once, writes/s", "Ratio", "8 at once, writes/s", "Ratio"], rows);
}
