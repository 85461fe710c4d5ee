import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../support/expect.mjs";
import { booking, bookings, openChat, page, text, thought, whole } from "./chat-recipe.mjs";

describe("a turn with text, reasoning, a tool, an approval and more text", () => {
  const answer = (request, response) =>
    (`${request.body}`.includes("function_call_output")
      ? whole(text("b", "It is ", "booked."))
      : whole(thought, text("a", "Let me ", "book it. "), booking))(request, response);

  /** The assistant's messages at the end, less the ids that each run draws anew. */
  async function play(t, onEvent) {
    bookings.length = 0;
    let interruption;
    const model = await openChat(t, answer, (response) => {
      const interrupt = onEvent();
      if (interrupt) interruption = sleep(100).then(() => interrupt(response));
      return interrupt;
    });
    const isIdle = () =>
      page.evaluate(() => !Object.keys(sessionStorage).some((key) => key.includes(".turn"))).catch(() => false);
    await page.getByRole("button", { name: "Approve" }).waitFor();
    await until(isIdle);
    await page.getByRole("button", { name: "Approve" }).click();
    await page.getByText("booked.").waitFor();
    await until(isIdle);
    await interruption;
    assert.deepEqual([bookings, model.calls.length], [[7], 2]);
    const stored = await page.evaluate(() => sessionStorage.getItem("messages"));
    return JSON.parse(stored, (key, value) => (key === "id" && value.length > 8 ? "drawn" : value));
  }

  const interruptions = { cut: (response) => response.destroy(), reloaded: () => page.reload() };
  for (const [name, interrupt] of Object.entries(interruptions)) {
    test(`${name} at each event, it ends as the same message`, async (t) => {
      let count = 0;
      const unbroken = await play(t, () => void count++);
      const types = unbroken[1].parts.map(({ type }) => type);
      assert.deepEqual(types, ["step-start", "reasoning", "text", "tool-book", "step-start", "text"]);
      t.diagnostic(`${count} events`);
      for (let at = 0; at < count; at++) {
        let seen = 0;
        assert.deepEqual(await play(t, () => seen++ === at && interrupt), unbroken, `event ${at}`);
      }
    });
  }
});
