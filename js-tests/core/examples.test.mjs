import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch } from "resilient-fetch";
import { book } from "../../examples/client-reference.mjs";
import { output } from "../support/child.mjs";
import { quick, reply, reset, serve, withLookup, writesTo } from "../support/server.mjs";

test("the exercise reports each error as what it is", async () => {
  const printed = await output(process.execPath, ["../examples/exercise.mjs"]);
  assert.deepEqual(printed.match(/=> .*/g), [
    "=> failed, next: fix_request. The server counted calls: 1, bookings: 0.",
    "=> succeeded, next: none. The server counted calls: 2, bookings: 1.",
    "=> succeeded, next: none. The server counted calls: 1, bookings: 1.",
    "=> unknown, next: check_status. The server counted calls: 1, bookings: 1.",
  ]);
  assert.match(printed, /backoff +Too many requests\. Trying again in [23] s\./);
  assert.match(printed, /checking /);
});

test("the client_reference_no recipe finds a booking that was committed late", async (t) => {
  const server = await serve(t, withLookup([reset], [reply(200, []), reply(500), reply(200, [{ number: 7 }])]));
  const outcome = await book(new ResilientFetch(quick), server.url, { id: "draft&1", room: 12 });
  assert.deepEqual([outcome.state, await outcome.response.json()], ["succeeded", { number: 7 }]);
  assert.deepEqual(
    writesTo(server).map((call) => JSON.parse(call.body).client_reference_no),
    ["draft&1"],
  );
  assert.equal(server.calls[1].url, "/bookings?client_reference_no=draft%261");
});
