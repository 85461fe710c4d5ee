import assert from "node:assert/strict";
import { test } from "node:test";
import { importRecipe } from "../docs/blocks.mjs";
import { until } from "../support/expect.mjs";
import { reply, reset, serve } from "../support/server.mjs";
import { startProvider } from "./oauth-provider.mjs";

const BOOKINGS = 500;
const AT_ONCE = 25;
/** The API stalls at these bookings until their token has expired. Both lose their replies. */
const STALLS = [150, 300];

/** It does not de-duplicate, and drops the reply to every third booking. */
function bookingApi(userOf) {
  const api = { booked: [], refused: { GET: 0, POST: 0 } };
  let stall;
  api.handle = async (call, response) => {
    const token = call.headers.authorization.replace("Bearer ", "");
    await stall;
    if (!(await userOf(token))) {
      api.refused[call.method]++;
      return reply(401)(call, response);
    }
    if (call.method === "GET") {
      const id = call.url.split("/").at(-1);
      return (api.booked.includes(id) ? reply(200, { id }) : reply(404))(call, response);
    }
    const { id } = JSON.parse(call.body);
    const count = api.booked.push(id);
    if (STALLS.includes(count)) stall = until(async () => !(await userOf(token)));
    (count % 3 === 0 ? reset : reply(201, { id }))(call, response);
  };
  return api;
}

test("the OAuth recipe makes 500 bookings once each, through dropped replies and expiring tokens", async (t) => {
  const { signIn, book } = await importRecipe("docs/signing-in.md", "OAuth");
  const api = bookingApi((token) => provider.userOf(token));
  const server = await serve(t, api.handle);
  const provider = await startProvider(t, `${server.url}/signed-in`);
  const client = await signIn(provider.configuration, `${server.url}/signed-in`, provider.visit);

  const ids = Array.from({ length: BOOKINGS }, (_, index) => `draft-${index}`);
  const unbooked = ids.values();
  async function work() {
    for (const id of unbooked) {
      const outcome = await book(client, server.url, { id, room: 12 });
      assert.equal(outcome.state, "succeeded", JSON.stringify(outcome));
      assert.deepEqual(await outcome.response.json(), { id });
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));

  assert.deepEqual(api.booked.toSorted(), ids.toSorted());
  const [first, ...refreshes] = provider.grants;
  assert.deepEqual([first, ...new Set(refreshes)], ["authorization_code", "refresh_token"]);
  const tokens = new Set(server.calls.map(({ headers }) => headers.authorization));
  assert.equal(refreshes.length, tokens.size - 1, "no refresh is wasted");
  assert.ok(refreshes.length >= STALLS.length && api.refused.GET > 0 && api.refused.POST > 0);
  t.diagnostic(`${refreshes.length} refreshes; 401s to ${api.refused.POST} sends and ${api.refused.GET} look-ups`);
});
