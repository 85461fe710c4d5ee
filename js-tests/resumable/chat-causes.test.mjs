import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { messageFor } from "resilient-fetch";
import { typed } from "../streams/dialects.mjs";
import { after as later, events, reply, reset } from "../support/server.mjs";
import { call, created, item, openChat, page, text, whole } from "./chat-recipe.mjs";

describe("each cause reaches the page, with its button", () => {
  const soon = { "retry-after": "0.01" };
  const coded = (code, more) => ({ error: { code, type: "error", message: "The provider's own words", ...more } });
  // The reason; the provider's answer; the button and the calls before the first word.
  const causes = [
    ["quota_exhausted", reply(429, coded("insufficient_quota")), "Check billing", 1],
    ["rate_limited", reply(429, coded("rate_limit_exceeded"), soon), "Try again", 4],
    ["overloaded", reply(529, coded("overloaded"), soon), "Try again", 4],
    ["timeout", reply(504, "", soon), "Try again", 4],
    ["network", reset, "Try again", 2],
    ["server_error", reply(500, coded("server_error"), soon), "Try again", 4],
    ["server_error", reply(401, coded("invalid_api_key")), "Try again", 1],
    ["too_large", reply(413), "Edit", 1],
    ["forbidden", reply(403), undefined, 1],
    ["not_found", reply(404, coded("model_not_found")), "Edit", 1],
    ["conflict", reply(409), "Edit", 1],
    ["key_conflict", reply(400, coded("idempotency_error")), "Check status", 1],
    ["invalid_request", reply(400, coded("context_length_exceeded")), "Edit", 1],
    ["rejected", reply(400, coded("prohibited_content")), "Edit", 1],
  ];
  const sentenceFor = (reason) => messageFor({ state: "failed", reason, next: "none" }).split(/(?<=\.) /)[0];

  async function assertShows(reason, button) {
    await page.waitForFunction(() => document.querySelector("resilient-status").status?.state === "failed");
    const message = await page.locator("[part=message]").textContent();
    assert.ok(message.startsWith(sentenceFor(reason)), message);
    const buttons = await page.locator("resilient-status").getByRole("button").allTextContents();
    assert.deepEqual(buttons, button ? [button] : []);
  }

  for (const [index, [reason, refusal, button, calls]] of causes.entries()) {
    test(`${index}: ${reason}, before the first word`, async (t) => {
      t.mock.method(console, "error", () => {});
      const model = await openChat(t, refusal);
      await assertShows(reason, button);
      assert.equal(model.calls.length, calls);
    });

    test(`${index}: ${reason}, after it`, async (t) => {
      t.mock.method(console, "error", () => {});
      // A tool that does not exist needs no approval, so the route asks the model again in the same turn.
      const first = whole(
        text("a", "One "),
        item({ ...call, name: "other" }, { arguments: "{}", status: "completed" }),
      );
      const model = await openChat(t, [first, refusal]);
      await assertShows(reason, button === "Try again" ? "Regenerate" : button);
      assert.deepEqual([await page.locator("p").nth(1).textContent(), model.calls.length], ["One ", 2]);
    });
  }

  const start = created + text("a", "One ").slice(0, 2).join("");
  const failure = (code) => (_, response) =>
    response.end(typed({ type: "error", sequence_number: 3, error: coded(code).error }));
  for (const [reason, next, button] of [
    ["incomplete", reset, "Regenerate"],
    ["overloaded", failure("server_is_overloaded"), "Regenerate"],
    ["quota_exhausted", failure("insufficient_quota"), "Check billing"],
  ]) {
    test(`${reason}, in mid-stream`, async (t) => {
      t.mock.method(console, "error", () => {});
      const model = await openChat(t, events(start, later(100, next)));
      await assertShows(reason, button);
      assert.deepEqual([await page.locator("p").nth(1).textContent(), model.calls.length], ["One ", 1]);
    });
  }
});
