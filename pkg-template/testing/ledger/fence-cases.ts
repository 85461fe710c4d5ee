// The fence, as docs/protocol.md has it. These hold with and without `transaction`.

import { type AnyLedger, booked, gate, type Options, sleep, stateOf, type User } from "./actors.js";
import type { Cases } from "./case.js";
import { matches, same } from "./expect.js";
import { newUser } from "./new-user.js";

const tokenIn = async (answer: Response): Promise<string | undefined> =>
  ((await answer.json()) as { fence?: string }).fence;

export async function fence(user: User, key: string): Promise<string> {
  const answer = await user.status(`${key}§`);
  same(answer.status, 404);
  const token = (await tokenIn(answer)) ?? "";
  matches(token, /^[a-z\d-]{1,64}$/i);
  return token;
}

export const withToken = (token: string): Options => ({ headers: { "x-job-fence": token } });

const refuses = (): Response => new Response("sold out", { status: 400 });

/** The same ledger, of whose routes this process knows nothing. */
const elsewhere = (ledger: AnyLedger): AnyLedger =>
  "open" in ledger ? { ...ledger } : { idFromName: (name) => ledger.idFromName(name), get: (id) => ledger.get(id) };

export const FENCE_CASES: Cases = {
  async "a fence shuts out every copy that lacks its latest token, and a plain look-up sets none"(user) {
    same([await tokenIn(await user.status("plain")), (await user.post("plain")).status], [undefined, 201]);
    const [first, second] = [await fence(user, "a"), await fence(user, "a")];
    for (const late of [{}, withToken(first)]) {
      const answer = await user.post("a", booked, late);
      same([answer.status, await tokenIn(answer)], [428, second]);
    }
    same([(await user.status("a")).status, user.runs], [404, 1]);
    same(await stateOf(user.post("a", booked, withToken(second))), [201, null]);
    same([await stateOf(user.post("a")), user.runs], [[201, "succeeded"], 2]);
  },

  async "a key that is running or applied is not fenced"(user) {
    const held = gate();
    const first = user.post("a", held.work);
    await held.started;
    same(await stateOf(user.status("a§")), [202, "pending"]);
    held.go();
    await first;
    same(await stateOf(user.status("a§")), [200, "succeeded"]);
  },

  async "a fence outlasts a refusal and the key's own life"(user) {
    const token = await fence(user, "a");
    same((await user.post("a", refuses, withToken(token))).status, 400);
    same((await user.post("a")).status, 428);
    same((await user.post("a", booked, { ...withToken(token), body: "room 2", ttlMs: 1 })).status, 201);
    await sleep(20);
    same([(await user.status("a")).status, (await user.post("a")).status, user.runs], [404, 428, 2]);
  },

  async "a status route in another process promises no more than the write route keeps"(user) {
    await user.post("a", booked, { ttlMs: 1 });
    await sleep(20);
    const answer = await newUser(elsewhere(user.ledger), user.options).status("a§");
    same([answer.status, ((await answer.json()) as { remembersMs: number }).remembersMs <= 1], [404, true]);
  },

  async "of a write and a fence that race, never both succeed"(user) {
    for (let round = 0; round < 12; round++) {
      const look = sleep(round % 3).then(() => user.status(`${round}§`));
      const [write, looked] = await Promise.all([sleep(1).then(() => user.post(`${round}`)), look]);
      same(write.status, looked.status === 404 ? 428 : write.status === 409 ? 409 : 201, `round ${round}`);
    }
  },
};
