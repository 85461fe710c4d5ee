import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { ResilientFetch } from "resilient-fetch";
import { assertHas } from "../support/expect.mjs";

const URL = "https://ai.test/v1/chat/completions";
const post = (body, init) => ({ method: "POST", effect: "generate", body: JSON.stringify(body), ...init });
const answer = (status, headers) => Response.json({}, { status, headers });

/** Gives a function that moves the clock until its promise has settled. */
function fakeClock(t) {
  t.mock.timers.enable({ apis: ["setTimeout", "Date"], now: 0 });
  const start = performance.now();
  t.mock.method(performance, "now", () => start + Date.now());
  return async (promise) => {
    const settled = Promise.allSettled([promise]);
    while (!(await Promise.race([settled, settle()]))) {
      assert.ok(Date.now() < 600_000, "it never settled");
      t.mock.timers.tick(100);
    }
    return promise;
  };
}

test("with no option, a pool is paced by the tokens that the headers describe", async (t) => {
  const [pass, limit] = [fakeClock(t), 12_000];
  let [level, at] = [limit, 0];
  const fetch = async (input, init) => {
    // Half as much again as the client will estimate.
    const charge = 1.5 * ((await new Request(input, init).text()).length / 4 + 100);
    [level, at] = [Math.min(limit, level + ((Date.now() - at) * limit) / 60_000), Date.now()];
    const isTaken = level >= charge;
    if (isTaken) level -= charge;
    return answer(isTaken ? 200 : 429, {
      "x-ratelimit-limit-tokens": limit,
      "x-ratelimit-remaining-tokens": Math.floor(level),
      "x-ratelimit-reset-tokens": `${((60 * (limit - level)) / limit).toFixed(3)}s`,
    });
  };
  const client = new ResilientFetch({ fetch, deadlineMs: Infinity });
  const prompts = Array.from({ length: 60 }, (_, index) => "some ".repeat(index % 10 === 9 ? 1500 : 100)).values();
  const work = async () => {
    for (const prompt of prompts) await client.send(URL, post({ model: "m", prompt, max_tokens: 100 }));
  };
  await pass(Promise.all([work(), work(), work(), work()]));
  const { attempts, outcomes, allowances } = client.stats();
  assert.deepEqual([attempts, outcomes.succeeded], [60, 60]);
  assertHas(allowances[0], {
    origin: "https://ai.test",
    path: "/v1/chat/completions",
    model: "m",
    unit: "tokens",
    limit,
  });
  assert.ok(level < 0.1 * limit && Math.abs(allowances[0].remaining - level) < 100, `${level}`);
});

test("a call that is aborted gives up its place, and one with no time to wait is sent", async (t) => {
  const pass = fakeClock(t);
  const headers = {
    "x-ratelimit-limit-tokens": "6000",
    "x-ratelimit-remaining-tokens": "100",
    "x-ratelimit-reset-tokens": "59s",
  };
  const client = new ResilientFetch({ fetch: async () => answer(200, headers) });
  const ask = (init) => client.send(URL, post({ model: "m" }, init));
  await pass(ask());
  const controller = new AbortController();
  const calls = [ask({ cost: 5000, signal: controller.signal }), ask({ cost: 300 })];
  await settle();
  assertHas(client.stats(), { waiting: 2 });
  controller.abort();
  const [long, short] = await pass(Promise.all(calls));
  assert.deepEqual([long.state, short.state, Math.round(Date.now() / 1000)], ["cancelled", "succeeded", 5]);
  assertHas(await pass(ask({ cost: 5000, deadlineMs: 10_000 })), { state: "succeeded", attempts: 1 });
});

test("declared limits are buckets of a minute's worth, and a cost above one is too large", async (t) => {
  const pass = fakeClock(t);
  for (const [rateLimit, expected] of [
    [{ tokensPerMinute: 6000 }, [0, 0, 30, 60]],
    [{ perMinute: 3, perSecond: 1 }, [0, 1, 2, 20]],
  ]) {
    const [start, seconds] = [Date.now(), []];
    const fetch = async (_, init) => {
      assert.equal(init.cost, undefined);
      seconds.push(Math.round((Date.now() - start) / 1000));
      return answer(200);
    };
    const client = new ResilientFetch({ fetch, rateLimit });
    await pass(Promise.all(expected.map(() => client.send(URL, post({}, { cost: 3000 })))));
    assert.deepEqual(seconds, expected);
  }
  const client = new ResilientFetch({ fetch: async () => answer(200), rateLimit: { tokensPerMinute: 6000 } });
  assertHas(await pass(client.send(URL, post({}, { cost: 6001 }))), {
    state: "failed",
    reason: "too_large",
    attempts: 0,
  });
  assertHas(await pass(client.send(URL, post({ max_tokens: 9000 }))), { state: "succeeded" });
});

test("an estimate counts text in any script, a file and the output that is asked for", async (t) => {
  const pass = fakeClock(t);
  for (const [body, tokens] of [
    [JSON.stringify({ text: "four ".repeat(400) }), 500],
    [JSON.stringify({ text: "日本".repeat(400) }), 800],
    [`{"text":"${"\\u65e5".repeat(800)}"}`, 800],
    [JSON.stringify({ url: `data:image/png;base64,${"Ab+/".repeat(500_000)}` }), 1000],
    ['{"max_completion_tokens": 700}', 700],
    ['{"generationConfig":{"maxOutputTokens":700}}', 700],
  ]) {
    let remaining;
    const fetch = async () => {
      [{ remaining }] = client.stats().allowances;
      return answer(200);
    };
    const client = new ResilientFetch({ fetch, rateLimit: { tokensPerMinute: 6000 } });
    await pass(client.send(URL, { method: "POST", body }));
    assert.ok(Math.abs(6000 - remaining - tokens) < 20, `${body.slice(0, 40)} left ${remaining}`);
  }
});

test("a wrong limit or cost is named", async () => {
  for (const [options, message] of [
    [{ rateLimit: {} }, /rateLimit.perSecond/],
    [{ rateLimit: { perMinute: 60, burst: 5 } }, /rateLimit.perSecond/],
    [{ rateLimit: { tokensPerMinute: 0 } }, /rateLimit.tokensPerMinute/],
    [{ cost: "12" }, /"cost"/],
  ]) {
    assert.throws(() => new ResilientFetch(options), { name: "TypeError", message });
  }
});
