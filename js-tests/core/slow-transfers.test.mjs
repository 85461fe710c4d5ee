// The default deadline bounds waiting, not progress. The clock is virtual, and `fetch` is a model of a slow link.

import assert from "node:assert/strict";
import { test } from "node:test";
import FakeTimers from "@sinonjs/fake-timers";
import { ResilientFetch, toResponse } from "resilient-fetch";
import { memoryStore, RecoveryQueue } from "resilient-fetch/queue";
import { runModule } from "../support/child.mjs";
import { assertHas } from "../support/expect.mjs";
import { seeded } from "../support/random.mjs";
import { serve } from "../support/server.mjs";

const url = "http://127.0.0.1/data";
const [EVENTS, LINES, BYTES] = ["text/event-stream", "application/x-ndjson", "application/octet-stream"];
const post = { method: "POST", body: "{}" };
const generate = { ...post, effect: "generate" };
const sleep = (seconds) => new Promise((resolve) => seconds < Infinity && setTimeout(resolve, seconds * 1000));

/** What `work` gives or throws, and the seconds that it took. */
async function timed(work) {
  const clock = FakeTimers.install({ toFake: ["setTimeout", "clearTimeout", "Date", "performance"], loopLimit: 1e5 });
  try {
    const results = [];
    const end = (value) => results.push({ value, seconds: clock.performance.now() / 1000 });
    work(clock).then(end, end);
    for (let steps = 0; !results.length && steps < 1e5; steps++) await clock.nextAsync();
    return results[0] ?? assert.fail("it never ended");
  } finally {
    clock.uninstall();
  }
}

/** Each piece is `[seconds before it, text]`. An `Error` in place of the text cuts the connection. */
function body(pieces) {
  const rest = [...pieces];
  return new ReadableStream({
    async pull(controller) {
      if (rest.length === 0) return controller.close();
      const [seconds, text] = rest.shift();
      await sleep(seconds);
      if (text instanceof Error) controller.error(text);
      else controller.enqueue(Buffer.from(text));
    },
  });
}

/** Takes the request's body at `bytesPerSecond`, thinks, and answers. */
function link({ type = BYTES, pieces = [[0, "done"]], think = 0, bytesPerSecond = Infinity }) {
  const fetch = async (_, init = {}) => {
    fetch.calls.push(init);
    for await (const chunk of new Response(init.body).body ?? []) await sleep(chunk.length / bytesPerSecond);
    await sleep(think);
    return new Response(body(pieces), { headers: { "content-type": type } });
  };
  return Object.assign(fetch, { calls: [] });
}

const every = (gap, seconds, text) => Array.from({ length: Math.ceil(seconds / gap) }, () => [gap, text]);
const WORD = `data: ${JSON.stringify({ choices: [{ delta: { content: "word" } }] })}\n\n`;
const STALL = [Infinity, ""];

/** Healthy transfers, each of which bare `fetch` finishes. */
const FAMILY = {
  download: (draw) => ({ pieces: every(draw(1, 55), draw(100, 900), "bytes") }),
  "a POST's download": (draw) => ({ init: () => post, pieces: every(draw(1, 55), draw(100, 900), "bytes") }),
  feed: (draw) => ({ type: LINES, pieces: every(draw(1, 290), draw(200, 900), '{"row":1}\n') }),
  "quiet events": (draw) => ({ type: EVENTS, pieces: every(draw(100, 290), draw(300, 900), "data: 1\n\n") }),
  "a POST's events": (draw) => ({ init: () => post, type: EVENTS, pieces: every(draw(1, 290), 600, "data: 1\n\n") }),
  "thinking model": (draw) => ({
    init: () => generate,
    type: EVENTS,
    pieces: [
      ...every(10, draw(1, 270), ": ping\n\n"),
      [1, WORD],
      ...every(draw(1, 290), 600, WORD),
      [0, "data: [DONE]\n\n"],
    ],
  }),
  "a model's JSON": (draw) => ({
    init: () => generate,
    type: "application/json",
    pieces: [...every(10, draw(1, 270), "\n"), [1, '{"text":"'], ...every(draw(5, 200), 400, "word"), [0, '"}']],
  }),
  upload(draw) {
    const [size, lookup] = [Math.round(draw(1e6, 5e6)), draw(0, 1) < 0.5 ? "/jobs/{jobId}" : undefined];
    const content = draw(0, 1) < 0.5 ? new Uint8Array(size) : "ก".repeat(size / 3);
    return { init: () => ({ ...post, body: content, lookup }), bytesPerSecond: draw(17e3, 30e3), think: draw(0, 40) };
  },
  "streamed upload"(draw) {
    const [pieces, jobId] = [every(draw(1, 40), draw(100, 900), "bytes"), draw(0, 1) < 0.5 ? "read ahead" : undefined];
    return { init: () => ({ ...post, body: body(pieces), duplex: "half", jobId }), think: draw(0, 40) };
  },
};

const WAYS = {
  fetch: async (fetch, init) => (await new ResilientFetch({ fetch }).fetch(url, init)).text(),
  async send(fetch, init) {
    const outcome = await new ResilientFetch({ fetch }).send(url, init);
    return outcome.reason ?? outcome.response.text();
  },
  async "two layers"(fetch, init) {
    const layer = new ResilientFetch({ fetch });
    const below = async (input, { headers, signal, method, body: sent }) => {
      const parent = { headers: new Headers(headers), signal };
      return layer.fetch(input, { method, body: sent, effect: init?.effect, parent });
    };
    return WAYS.fetch(below, init);
  },
};

for (const [name, drawTransfer] of Object.entries(FAMILY)) {
  test(`what bare fetch finishes, the client finishes in one request: ${name}`, async () => {
    const random = seeded(name.length);
    for (let round = 0; round < 4; round++) {
      const transfer = drawTransfer((least, most) => least + random() * (most - least));
      const bare = await timed(async () => (await link(transfer)(url, transfer.init?.())).text());
      assert.equal(typeof bare.value, "string");
      for (const [way, read] of Object.entries(WAYS)) {
        const fetch = link(transfer);
        const { value } = await timed(() => read(fetch, transfer.init?.()));
        assert.deepEqual([way, round, value, fetch.calls.length], [way, round, bare.value, 1]);
      }
    }
  });
}

const arriving = (text) => [...every(10, 100, text), STALL];
for (const [name, transfer, init, end] of [
  ["a plain body that stalls", { pieces: arriving("bytes") }, {}, 160],
  ["the same with no deadline", { pieces: arriving("bytes") }, { deadlineMs: Infinity, maxAttempts: 1 }, 160],
  ["events that stall", { type: EVENTS, pieces: arriving("data: 1\n\n") }, {}, 400],
  ["a model that only pings", { type: EVENTS, pieces: every(10, 900, ": ping\n\n") }, generate, 300],
  ["a model that sends only blanks", { type: "application/json", pieces: every(10, 900, "\n") }, generate, 300],
  ["no answer", { think: Infinity }, post, 60],
  ["no answer to 1.6 MB", { think: Infinity }, { ...post, body: new Uint8Array(100 * 16_384) }, 160],
  ["a body under a deadline that was given", { pieces: every(10, 900, "bytes") }, { deadlineMs: 95_000 }, 95],
  ["an upload under one", { think: 200 }, { ...post, body: new Uint8Array(5e6), deadlineMs: 95_000 }, 95],
]) {
  test(`${name} ends at ${end} s`, async () => {
    for (const way of ["fetch", "send"]) {
      const { value, seconds } = await timed(() => WAYS[way](link(transfer), init));
      assert.ok(value instanceof Error || ["timeout", "incomplete"].includes(value), `${way}: ${value}`);
      assert.deepEqual([way, Math.round(seconds)], [way, end]);
    }
  });
}

test("an upload whose source stalls ends a deadline later", async () => {
  const init = { ...post, duplex: "half" };
  const { value, seconds } = await timed(() =>
    new ResilientFetch({ fetch: link({}) }).send(url, { ...init, body: body(arriving("bytes")) }),
  );
  assert.deepEqual([value.state, Math.round(seconds)], ["unknown", 160]);
});

test("a reader may pause for longer than the default deadline", async () => {
  const { value } = await timed(async () => {
    const fetch = link({ pieces: every(1, 4, "x".repeat(100_000)) });
    let length = 0;
    for await (const chunk of (await new ResilientFetch({ fetch }).fetch(url)).body) {
      length += chunk.length;
      await sleep(200);
    }
    return length;
  });
  assert.equal(value, 400_000);
});

test("a deadline that was given cuts a body in the layer below too", async () => {
  const { value, seconds } = await timed(async () => {
    const parent = new Request(url, { headers: { "x-deadline-ms": "90500" } });
    const fetch = link({ pieces: every(10, 900, "bytes") });
    return toResponse(await new ResilientFetch({ fetch }).send(url, { parent }));
  });
  assert.deepEqual([value.status, seconds], [504, 90]);
});

test("an hour's sleep does not end a job that is polled, unless its deadline was given", async () => {
  for (const [deadlineMs, state] of [
    [undefined, "succeeded"],
    [60_000, "pending"],
  ]) {
    const { value } = await timed((clock) => {
      const answers = ["running", "running", "running", "succeeded"];
      const fetch = async () => {
        if (answers.length === 2) clock.setSystemTime(Date.now() + 3_600_000);
        const status = answers.shift();
        return Response.json(
          { status },
          { status: status === "running" ? 202 : 200, headers: { location: "/jobs/1" } },
        );
      };
      return new ResilientFetch({ fetch }).send(url, { ...post, poll: true, deadlineMs });
    });
    assertHas(value, { state });
  }
});

test("nor a resumable stream that is then cut", async () => {
  const { value } = await timed(async (clock) => {
    const connections = [
      [
        [1, `id: 1\n${WORD}`],
        [5, new TypeError()],
      ],
      [[1, `id: 2\n${WORD}id: 3\ndata: [DONE]\n\n`]],
    ];
    const fetch = async () => new Response(body(connections.shift()), { headers: { "content-type": EVENTS } });
    setTimeout(() => clock.setSystemTime(Date.now() + 3_600_000), 3000);
    return Array.fromAsync(new ResilientFetch({ fetch }).stream(url, { ...generate, resumable: true }), ({ id }) => id);
  });
  assert.deepEqual(value, ["1", "2", "3"]);
});

test("a large body that is dropped unread closes its connection once it is collected, and one that is kept does not", async (t) => {
  const closed = [];
  const server = await serve(t, (call, response) => {
    response.on("close", () => closed.push(call.url));
    response.write(Buffer.alloc(1e6));
    if (call.url === "/text") setTimeout(() => response.end(), 500);
  });
  const printed = await runModule(`import { setFlagsFromString } from "node:v8";
    import { runInNewContext } from "node:vm";
    import { setTimeout as sleep } from "node:timers/promises";
    import { outcomeOf, ResilientFetch } from "resilient-fetch";
    setFlagsFromString("--expose-gc");
    const [collect, ended] = [runInNewContext("gc"), []];
    const client = new ResilientFetch({ observers: [({ type, jobId }) => type === "end" && ended.push(jobId)] });
    const get = (jobId) => client.fetch("${server.url}/" + jobId, { jobId });
    const reader = (await get("kept")).body.getReader();
    const text = get("text").then((response) => response.text());
    const drop = async () => void outcomeOf(await get("dropped"));
    await drop();
    for (let round = 0; round < 300 && ended.length < 2; round++) await sleep(30).then(() => collect());
    console.log(JSON.stringify([ended.toSorted(), (await text).length, (await reader.read()).done]));
    await reader.cancel();`);
  assert.deepEqual(JSON.parse(printed), [["dropped", "text"], 1e6, false]);
  assert.ok(closed.includes("/dropped"));
});

test("a queued job's default deadline lets a slow transfer finish, and one that was given does not", async () => {
  const upload = { bytesPerSecond: 20e3, init: { method: "POST", body: new Uint8Array(4e6) } };
  const download = { pieces: every(20, 200, "bytes") };
  for (const { init, ...model } of [upload, download]) {
    for (const deadlineMs of [undefined, 60_000]) {
      for (const way of ["add", "send"]) {
        const [fetch, store] = [link(model), memoryStore()];
        const open = () => new RecoveryQueue({ client: new ResilientFetch({ fetch }), store, owner: null });
        const { value, seconds } = await timed(async () => {
          const first = open();
          await first[way](url, { ...init, jobId: "a", deadlineMs });
          await (way === "add" ? open().drain() : first.stop());
          return first.get("a");
        });
        const ending = [value.state, Math.round(seconds), fetch.calls.length];
        assert.deepEqual(ending, deadlineMs ? ["pending", 60, 1] : ["succeeded", 200, 1], way);
      }
    }
  }
});
