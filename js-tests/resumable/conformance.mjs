// What `resumable` must do on every ledger, seen with no client. It needs no test runner, so that it runs in workerd too.

import assert from "node:assert/strict";
import { resumable } from "resilient-fetch/server";
import { sleep } from "../server/conformance.mjs";

export const SSE = { "content-type": "text/event-stream" };

/** A handler whose body the test writes. */
export function puppet(headers = {}) {
  let controller;
  const body = new ReadableStream({ start: (given) => (controller = given) });
  const aborted = Promise.withResolvers();
  const handler = (_, { signal }) => {
    signal.addEventListener("abort", aborted.resolve);
    return new Response(body, { headers: { ...SSE, ...headers } });
  };
  return Object.assign(handler, {
    aborted: aborted.promise,
    say: (...words) => controller.enqueue(new TextEncoder().encode(words.map((word) => `data: ${word}\n\n`).join(""))),
    end: () => controller.close(),
    break: () => controller.error(new Error("the model broke")),
  });
}

export const says = (text) => () => new Response(text, { headers: SSE });

/** Reads a body bit by bit. */
export function listen(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  return {
    /** All that has come, once it holds `part`, or else at the end. A body that breaks ends with `: end cut`. */
    async until(part) {
      const hasPart = () => part && text.includes(part);
      try {
        for (let read; !hasPart() && !(read = await reader.read()).done;) text += read.value;
      } catch {
        text += ": end cut\n";
      }
      return text;
    },
    leave: () => reader.cancel(),
  };
}

export const runOf = (text) => /^: resumable (\w+)\n\n/.exec(text)[1];

/** The data of each event, and then the end comment. */
export const gist = (text) => Array.from(text.matchAll(/^(?:data:|: end) (.*)$/gm), ([, line]) => line);

const heard = async (pending) => gist(await listen(await pending).until());

function userOf(ledger, defaults) {
  const common = { scope: crypto.randomUUID(), onError: (error) => user.errors.push(error.message), ...defaults };
  function ask(method, handler, { key = "a", last, body, ...options } = {}) {
    const headers = { ...(key && { "idempotency-key": key }), ...(last && { "last-event-id": last }) };
    const counted = (...args) => (user.runs++, handler(...args));
    const request = new Request("http://127.0.0.1/chat", { method, headers, body });
    return resumable(ledger, request, counted, { ...common, ...options });
  }
  const user = {
    runs: 0,
    errors: [],
    ask,
    post: (handler, options) => ask("POST", handler, { body: "hello", ...options }),
    get: (options) => ask("GET", assert.fail, options),
    stop: (options) => ask("DELETE", assert.fail, options),
  };
  return user;
}

const delta = (content, finish_reason) =>
  JSON.stringify({ choices: [{ index: 0, delta: { content }, finish_reason }] });

const CASES = {
  async "events get the run's ids in place of the handler's, and every reader gets the same bytes"(user) {
    const given = "\uFEFF: hi\r\nid: 9\r\nretry: 5\r\nevent: note\r\ndata: a\r\ndata:  b\r\n\r\ndata:ồ\r\rdata: [DONE]";
    const first = await user.post(says(given));
    const text = await first.text();
    const run = runOf(text);
    const rest = `id: ${run}.2\ndata: ồ\n\nid: ${run}.3\ndata: [DONE]\n\n: end succeeded\n\n`;
    assert.equal(text, `: resumable ${run}\n\nid: ${run}.1\nevent: note\ndata: a\ndata:  b\n\n${rest}`);
    for (const response of [await user.get(), await user.post(says("data: other\n\n"))]) {
      assert.equal(await response.text(), text);
      assert.deepEqual([...response.headers], [...first.headers]);
    }
    assert.equal(first.headers.get("cache-control"), "no-store, no-transform");
    assert.equal(await (await user.get({ last: `${run}.1` })).text(), `: resumable ${run}\n\n${rest}`);
    assert.deepEqual([await heard(user.get({ last: `${run}.3` })), user.runs], [["succeeded"], 1]);
  },

  async "the run goes on when its reader leaves, and a reader that is ahead of the store can resume"(user) {
    const model = puppet();
    const first = listen(await user.post(model));
    model.say("a");
    await first.until("data: a");
    model.say("b");
    const run = runOf(await first.until("data: b"));
    await first.leave();
    const second = listen(await user.get({ last: `${run}.2` }));
    model.say("c");
    await second.until("data: c");
    model.end();
    assert.deepEqual(gist(await second.until()), ["c", "succeeded"]);
  },

  async "copies that come at once share one run, and a changed body is refused"(user) {
    const slow = async () => (await sleep(100), says("data: a\n\n")());
    const answers = await Promise.all(Array.from({ length: 8 }, () => heard(user.post(slow))));
    assert.deepEqual([new Set(answers.map(String)), user.runs], [new Set(["a,succeeded"]), 1]);
    assert.equal((await user.post(slow, { body: "other" })).status, 422);
  },

  async "a junk, future or foreign id is refused for good"(user) {
    const model = puppet();
    const first = listen(await user.post(model));
    model.say("a");
    const run = runOf(await first.until("data: a"));
    const statusOf = async (options) => (await user.get(options)).status;
    for (const last of [
      "7",
      "junk",
      `${run}.`,
      `${run}.0`,
      `${run}.-1`,
      `${run}.+1`,
      `${run}.1.1`,
      `${run}.${2 ** 32}`,
    ]) {
      assert.equal(await statusOf({ last }), 400, last);
    }
    assert.deepEqual([await statusOf({ last: "other.1" }), await statusOf({ last: `${run}.2` })], [410, 410]);
    model.end();
    await first.until();
    assert.equal(await statusOf({ last: `${run}.2` }), 410);
    const strangers = [{ key: "b" }, { scope: "bob" }, { key: "" }];
    assert.deepEqual(await Promise.all(strangers.map(statusOf)), [404, 404, 400]);
    assert.deepEqual([(await user.ask("PUT", model)).status, user.runs], [405, 1]);
  },

  async "an expired id is unknown, and may run again under another name"(user) {
    const run = runOf(await (await user.post(says("data: a\n\ndata: b\n\n"), { ttlMs: 20 })).text());
    await sleep(60);
    assert.equal((await user.get({ last: `${run}.1` })).status, 404);
    assert.deepEqual(await heard(user.post(says("data: c\n\n"))), ["c", "succeeded"]);
    assert.deepEqual(await heard(user.get()), ["c", "succeeded"]);
    assert.equal((await user.get({ last: `${run}.1` })).status, 410);
  },

  async "a stop aborts the handler and cancels every reader, but not from another scope"(user) {
    const model = puppet();
    const readers = [listen(await user.post(model)), listen(await user.get())];
    await user.stop({ scope: crypto.randomUUID() });
    await sleep(600);
    model.say("a");
    await readers[1].until("data: a");
    let isAborted = false;
    void model.aborted.then(() => (isAborted = true));
    assert.deepEqual([(await user.stop()).status, isAborted], [204, true]);
    for (const reader of readers) assert.deepEqual(gist(await reader.until()), ["a", "cancelled"]);
    assert.deepEqual([await heard(user.post(model)), user.runs], [["a", "cancelled"], 1]);
  },

  async "a stop holds if it comes first or before the handler's answer, and changes nothing after the end"(user) {
    const marks = ({ headers }) => [headers.get("x-job-run"), headers.get("x-job-state")];
    for (const ask of [user.stop, user.stop, user.get]) assert.deepEqual(marks(await ask()), ["absent", null]);
    const barred = await user.post(says("data: a\n\n"));
    assert.deepEqual([marks(barred), await heard(barred), user.runs], [["absent", "cancelled"], ["cancelled"], 0]);
    await user.post(() => Promise.reject(new Error("it saved, and broke")), { key: "d" });
    assert.deepEqual(marks(await user.stop({ key: "d" })), ["ended", null]);
    assert.deepEqual(marks(await user.post(assert.fail, { key: "d" })), [null, null]);
    const deaf = () => (void user.stop({ key: "b" }), new Promise(() => {}));
    assert.deepEqual(await heard(user.post(deaf, { key: "b" })), ["cancelled"]);
    await heard(user.post(says("data: a\n\n"), { key: "c" }));
    await user.stop({ key: "c" });
    assert.deepEqual(await heard(user.get({ key: "c" })), ["a", "succeeded"]);
  },

  async "a failure before the first content is passed on and frees the key"(user) {
    const refused = await user.post(() => new Response("busy", { status: 429, headers: { "retry-after": "3" } }));
    assert.deepEqual([refused.status, refused.headers.get("retry-after"), await refused.text()], [429, "3", "busy"]);
    assert.equal((await user.get()).status, 404);
    const thrown = await user.post(() => Promise.reject(new Error("no model")));
    assert.deepEqual([thrown.status, thrown.headers.get("x-job-state"), user.errors], [500, null, ["no model"]]);
    const events = [delta(""), '{"error":{"type":"overloaded_error"}}'];
    const failing = says(events.map((data) => `data: ${data}\n\n`).join(""));
    assert.deepEqual(await heard(user.post(failing)), [...events, "failed server_error"]);
    assert.deepEqual(await heard(user.post(says(""))), ["failed incomplete"]);
    assert.deepEqual([await heard(user.post(says("data: a\n\n"), { body: "b" })), user.runs], [["a", "succeeded"], 5]);
  },

  async "after content, a body that breaks or stops short spends the id"(user) {
    const model = puppet();
    const first = listen(await user.post(model));
    model.say("a");
    await first.until("data: a");
    model.break();
    assert.deepEqual(gist(await first.until()), ["a", "failed incomplete", "cut"]);
    assert.deepEqual([await heard(user.post(model)), user.runs], [["a", "failed incomplete", "cut"], 1]);
    const [unfinished, torn] = [says(`data: ${delta("a")}\n\n`), says('data: a\n\ndata: {"b')];
    assert.deepEqual(await heard(user.post(unfinished, { key: "b" })), [delta("a"), "failed incomplete"]);
    assert.deepEqual(await heard(user.post(torn, { key: "c" })), ["a", "failed incomplete"]);
  },

  async "a 2xx that is no stream is passed on and replayed"(user) {
    const handler = () => Response.json({ text: "a" }, { status: 201, headers: { "set-cookie": "a=b" } });
    assert.equal((await user.post(handler)).headers.get("set-cookie"), "a=b");
    for (const response of [await user.post(handler), await user.get()]) {
      const { status, headers } = response;
      assert.deepEqual([status, headers.get("set-cookie"), await response.json()], [201, null, { text: "a" }]);
    }
    await user.post(() => new Response(null, { status: 204 }), { key: "b" });
    assert.deepEqual([(await user.get({ key: "b" })).status, user.runs], [204, 2]);
  },

  async "cookies and credentials reach only the request that ran the handler"(user) {
    const model = puppet({ "set-cookie": "a=b", "x-api-key": "secret", "x-model": "m", "content-encoding": "gzip" });
    const names = ["set-cookie", "x-api-key", "x-model", "content-encoding"];
    const shown = ({ headers }) => names.map((name) => headers.get(name));
    const [first, second] = [await user.post(model), await user.get()];
    assert.deepEqual(
      [shown(first), shown(second)],
      [
        ["a=b", "secret", "m", null],
        [null, null, "m", null],
      ],
    );
    model.end();
    await Promise.all([first.text(), second.text()]);
  },

  async "every reader gets the headers that keep compression from holding events back"(user) {
    const model = puppet({ "cache-control": "no-cache, no-transform", "content-encoding": "none" });
    const readers = [await user.post(model), await user.get()];
    model.end();
    for (const { headers } of readers) {
      const names = ["cache-control", "content-encoding", "x-accel-buffering"];
      assert.deepEqual(
        names.map((name) => headers.get(name)),
        ["no-store, no-transform", "none", "no"],
      );
    }
    await Promise.all(readers.map(heard));
  },

  async "past maxStreamBytes the handler is aborted"(user) {
    const model = puppet();
    const first = await user.post(model, { maxStreamBytes: 1000 });
    model.say("a", "b".repeat(1000));
    await model.aborted;
    for (const response of [first, await user.get()])
      assert.deepEqual(await heard(response), ["a", "failed too_large", "cut"]);
  },

  async "a reader that takes nothing does not hold the producer, and can still catch up"(user) {
    const words = [...Array.from({ length: 1500 }, (_, index) => `${index}`.padEnd(1000, "x")), "y".repeat(2_500_000)];
    const model = puppet();
    const stalled = await user.post(model);
    model.say(...words);
    model.end();
    const whole = [...words, "succeeded"].join();
    assert.ok(String(await heard(user.get())) === whole);
    assert.ok(String(await heard(stalled)) === whole);
  },

  async "with no reader for abandonMs the handler is aborted"(user) {
    const model = puppet();
    const first = listen(await user.post(model, { abandonMs: 100 }));
    model.say("a");
    await first.until("data: a");
    await first.leave();
    await model.aborted;
    assert.deepEqual(await heard(user.get()), ["a", "failed incomplete", "cut"]);
  },

  async "a wrong option is a TypeError that names it"(user) {
    for (const [name, given] of Object.entries({ scope: "", transaction: true, abandonMs: 0, maxStreamBytes: "1" })) {
      await assert.rejects(user.get({ [name]: given }), { name: "TypeError", message: new RegExp(`"${name}"`) });
    }
    assert.equal((await user.post(assert.fail, { maxRequestBytes: 2 })).status, 413);
  },
};

export const casesFor = (ledger) => Object.entries(CASES).map(([name, run]) => [name, () => run(userOf(ledger))]);
