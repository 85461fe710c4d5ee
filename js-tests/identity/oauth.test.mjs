import assert from "node:assert/strict";
import { test } from "node:test";
import { importRecipe } from "../docs/blocks.mjs";
import { reply, reset, serve } from "../support/server.mjs";
import { startProvider } from "./oauth-provider.mjs";

const BOOKINGS = 500;
const AT_ONCE = 25;
/** The token expires at these bookings, which also lose their replies. */
const EXPIRIES = [150, 300, 450];

/** It does not de-duplicate, and drops the reply to every third booking. */
function bookingApi({ userOf, expire }) {
  const api = { booked: [], refused: { GET: 0, POST: 0 } };
  api.handle = async (call, response) => {
    const token = call.headers.authorization.replace("Bearer ", "");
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
    if (EXPIRIES.includes(count)) await expire(token);
    (count % 3 === 0 ? reset : reply(201, { id }))(call, response);
  };
  return api;
}

test("the OAuth recipe makes 500 bookings once each, through dropped replies and expiring tokens", async (t) => {
  const { signIn, book } = await importRecipe("docs/signing-in.md", "OAuth");
  const server = await serve(t, (call, response) => api.handle(call, response));
  const provider = await startProvider(t, `${server.url}/signed-in`);
  const api = bookingApi(provider);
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
  assert.deepEqual(provider.grants, ["authorization_code", ...EXPIRIES.map(() => "refresh_token")]);
  assert.ok(api.refused.POST > 0 && api.refused.GET >= EXPIRIES.length);
  t.diagnostic(`401s to ${api.refused.POST} sends and ${api.refused.GET} look-ups`);
});
