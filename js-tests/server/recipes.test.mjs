// Runs the recipes of docs/server.md as it prints them. Next.js is in ../toolchains.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createOpenAI } from "@ai-sdk/openai";
import { getRequestListener } from "@hono/node-server";
import { stepCountIs, streamText } from "ai";
import express from "express";
import { Hono } from "hono";
import { importRecipe } from "../docs/blocks.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { events, reset, serve } from "../support/server.mjs";
import { assertBooksOnce } from "./books-once.mjs";
import { booked, fails, userOf } from "./conformance.mjs";
import { connect, listen, postgresTools } from "./setup.mjs";

const postgres = await startPostgres({ after });
const recipe = (heading) => importRecipe("docs/server.md", heading);

async function hotel(t) {
  const url = await postgres.database();
  return { ...connect(t, url), sql: await postgresTools(url) };
}

const LISTENERS = {
  Express: (routes, pool) => express().use(routes(pool, () => "ann")),
  Hono(routes, pool) {
    const app = new Hono().use((c, next) => (c.set("userId", "ann"), next()));
    return getRequestListener(app.route("/", routes(pool)).fetch);
  },
};

for (const [name, listenerOf] of Object.entries(LISTENERS)) {
  test(`${name}: a booking whose answer is lost is found, and made once`, async (t) => {
    const { pool, sql } = await hotel(t);
    const url = await listen(t, listenerOf((await recipe(name)).bookingRoutes, pool));
    await assertBooksOnce(`${url}/bookings`, "/bookings/by-ref/{jobId}", sql);
  });
}

for (const name of ["Drizzle", "Kysely"]) {
  test(`${name}: its writes roll back and commit with the key`, async (t) => {
    const [{ ledger, sql }, { book }] = [await hotel(t), await recipe(name)];
    const user = userOf(ledger, { transaction: true });
    const twoRooms =
      (then) =>
      async (_, { tx }) => (await book(tx, 1), await book(tx, 2), then());
    assert.deepEqual([(await user.post("a", twoRooms(fails))).status, user.errors], [500, ["it broke"]]);
    assert.deepEqual([(await user.post("a", twoRooms(booked))).status, await sql.count()], [201, 2]);
  });
}

const chunk = (delta, finish_reason) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
const lastChunks = (reason) => `${chunk({}, reason)}data: [DONE]\n\n`;

function callsTool(id, input) {
  const call = { index: 0, id, type: "function", function: { name: "book_room", arguments: JSON.stringify(input) } };
  return events(chunk({ tool_calls: [call] }) + lastChunks("tool_calls"));
}

test("an AI SDK tool books once in a turn that is cut and regenerated, and again in the next turn", async (t) => {
  const [{ ledger }, { bookRoomTool }, reserved] = [await hotel(t), await recipe("`once`"), []];
  const says = events(chunk({ content: "Booked." }) + lastChunks("stop"));
  const provider = await serve(
    t,
    callsTool("call_1", { room: 12, night: "2027-01-08" }),
    events(chunk({ content: "Boo" }), reset),
    callsTool("call_2", { night: "2027-01-08", room: 12 }),
    says,
    callsTool("call_3", { room: 12, night: "2027-01-08" }),
    says,
  );
  const model = createOpenAI({ baseURL: provider.url, apiKey: "none" }).chat("model");
  const reserve = async (room) => ({ booking: `B${reserved.push(room)}` });
  const answer = (turnId) =>
    streamText({
      model,
      prompt: "Book room 12",
      tools: { book_room: bookRoomTool(ledger, "ann", turnId, reserve) },
      stopWhen: stepCountIs(2),
      onError() {},
    }).text;

  await assert.rejects(async () => answer("turn 1"));
  assert.deepEqual([await answer("turn 1"), reserved], ["Booked.", [12]]);
  const { value, replayed } = JSON.parse(JSON.parse(provider.calls[3].body).messages.at(-1).content);
  assert.deepEqual([value, replayed], [{ booking: "B1" }, true]);
  assert.deepEqual([await answer("turn 2"), reserved], ["Booked.", [12, 12]]);
});
