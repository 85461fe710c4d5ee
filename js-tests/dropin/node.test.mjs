import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { AbstractChat, DefaultChatTransport } from "ai";
import { outcomeOf, ResilientFetch, ResilientFetchError } from "resilient-fetch";
import { Agent, Dispatcher1Wrapper, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { runModule } from "../support/child.mjs";
import { assertHas, rejection, settles, until } from "../support/expect.mjs";
import { after, end, events, hang, ok, partly, quick, reply, reset, serve } from "../support/server.mjs";

const client = new ResilientFetch(quick);
const bytes = (text) => new TextEncoder().encode(text);
const streamed = (source) => ({
  method: "POST",
  body: new ReadableStream(source, { highWaterMark: 0 }),
  duplex: "half",
});

test("a network failure is a TypeError and a ResilientFetchError, and no other failure is both", async (t) => {
  const read = async (handler, init) => (await client.fetch((await serve(t, handler)).url, init)).text();
  for (const handler of [
    reset,
    partly(200, "{", reset),
    partly(404, "{", reset),
    reply(200, "no gzip", { "content-encoding": "gzip" }),
  ]) {
    const error = await rejection(read(handler));
    assert.ok(error instanceof TypeError && error instanceof ResilientFetchError);
    assert.deepEqual([error.name, outcomeOf(error)], ["ResilientFetchError", error.outcome]);
  }
  const late = await rejection(read(hang, { deadlineMs: 50 }));
  assert.ok(late instanceof ResilientFetchError && !(late instanceof TypeError));
  const mistake = await rejection(read(ok, { cache: "sometimes" }));
  assert.deepEqual(
    [mistake.constructor, mistake instanceof ResilientFetchError, outcomeOf(mistake)],
    [TypeError, false, undefined],
  );
});

test("the AI SDK's chat takes a cut stream for a disconnect, in any language", async (t) => {
  const server = await serve(
    t,
    events(
      'data: {"type":"start"}\n\ndata: {"type":"text-start","id":"1"}\n\ndata: {"type":"text-delta","id":"1","delta":"Hi"}\n\n',
      reset,
    ),
  );
  const state = {
    status: "ready",
    messages: [],
    snapshot: (value) => structuredClone(value),
    replaceMessage() {},
    pushMessage: (message) => state.messages.push(message),
  };
  const transport = new DefaultChatTransport({ api: server.url, fetch: client.with({ locale: "th" }).fetch });
  const { promise: finish, resolve: onFinish } = Promise.withResolvers();
  await new AbstractChat({ state, transport, onFinish }).sendMessage({ text: "Hi" });
  assertHas(await finish, { isError: true, isDisconnect: true });
});

test("a wrong dispatcher is named, and nothing is sent", async (t) => {
  const server = await serve(t, ok);
  const closed = new Agent();
  await closed.close();
  for (const dispatcher of [{}, "proxy", new Agent(), closed]) {
    for (const method of ["GET", "POST"]) {
      const error = await rejection(client.send(server.url, { method, dispatcher }));
      assert.deepEqual([error.constructor, /"dispatcher"/.test(error.message)], [TypeError, true]);
    }
  }
  assert.equal(server.calls.length, 0);
});

test("the global dispatcher's timeouts cut no longer deadline, and a call's own dispatcher keeps its own", async (t) => {
  const [earlier, hasty] = [getGlobalDispatcher(), new Agent({ headersTimeout: 100, bodyTimeout: 100 })];
  setGlobalDispatcher(hasty);
  t.after(() => setGlobalDispatcher(earlier));
  const [slowHead, slowBody] = [await serve(t, after(2500, ok)), await serve(t, partly(200, "1", after(2500, end)))];
  const post = { method: "POST" };
  const [bare, own, ...ours] = await Promise.all([
    rejection(fetch(slowHead.url)),
    client.send(slowHead.url, { ...post, dispatcher: new Dispatcher1Wrapper(hasty) }),
    client.send(slowHead.url, post),
    client.send(new Request(slowHead.url, post)),
    client.send(slowBody.url, { maxAttempts: 1 }),
  ]);
  assert.deepEqual([bare.cause.code, own.history[0].errorCode], Array(2).fill("UND_ERR_HEADERS_TIMEOUT"));
  assert.deepEqual(
    ours.map(({ state }) => state),
    Array(3).fill("succeeded"),
  );
  assert.equal(getGlobalDispatcher(), hasty);
});

test("an abort fails a reader that is not reading, though the body has all arrived", async (t) => {
  for (const handler of [ok, partly(200, "{")]) {
    const controller = new AbortController();
    const response = await client.fetch((await serve(t, handler)).url, { signal: controller.signal });
    await new Promise((resolve) => setTimeout(resolve, 50));
    const { closed } = response.body.getReader();
    controller.abort();
    assert.equal(await settles(rejection(closed)), controller.signal.reason);
  }
});

test("iterating a body gives what iterating fetch's does, however it is begun and left", async () => {
  const failure = new TypeError("terminated");
  const source = (ending) => {
    const chunks = ["one", "two", "three", "four"];
    const pull = async (controller) => {
      await new Promise((resolve) => setTimeout(resolve, 2));
      if (chunks.length > 0) controller.enqueue(bytes(chunks.shift()));
      else if (ending === "cut") controller.error(failure);
      else controller.close();
    };
    return async () => new Response(new ReadableStream({ type: "bytes", pull }));
  };
  const shown = (step) =>
    step.then(
      ({ done, value }) => (done ? "done" : new TextDecoder().decode(value)),
      (error) => error instanceof TypeError,
    );
  const take = (iterator, count) => Promise.all(Array.from({ length: count }, () => shown(iterator.next())));
  const uses = {
    "all at once": ({ body }) => take(body[Symbol.asyncIterator](), 6),
    async "left early"({ body }) {
      const iterator = body[Symbol.asyncIterator]();
      return [await take(iterator, 2), await shown(iterator.return()), await take(iterator, 1)];
    },
    async "after a reader with a small buffer"({ body }) {
      const reader = body.getReader({ mode: "byob" });
      const first = await shown(reader.read(new Uint8Array(1)));
      reader.releaseLock();
      return [first, await take(body[Symbol.asyncIterator](), 5)];
    },
    async "while it is locked"({ body }) {
      const reader = body.getReader();
      assert.throws(() => body[Symbol.asyncIterator](), TypeError);
      return shown(reader.read());
    },
  };
  for (const ending of ["whole", "cut"]) {
    for (const [name, use] of Object.entries(uses)) {
      const fetch = source(ending);
      const responses = [await new ResilientFetch({ fetch: source(ending) }).fetch("http://127.0.0.1/"), await fetch()];
      const [ours, bare] = await Promise.all(responses.map(async (it) => [await use(it), it.bodyUsed, it.body.locked]));
      assert.deepEqual(ours, bare, `${name}, ${ending}`);
    }
  }
});

test("an abort fails a loop that is waiting for its next chunk", async (t) => {
  const controller = new AbortController();
  const response = await client.fetch((await serve(t, partly(200, "{"))).url, { signal: controller.signal });
  async function loop() {
    for await (const _ of response.body) setTimeout(() => controller.abort(), 10);
  }
  assert.equal(await settles(rejection(loop())), controller.signal.reason);
});

test("a body that has been read or cancelled leaves no listener", async (t) => {
  const [{ url }, { signal }] = [await serve(t, ok), new AbortController()];
  for (const use of [
    (response) => response.json(),
    (response) => response.blob(),
    ({ body }) => body.cancel(),
    () => {},
  ]) {
    await use(await client.fetch(url, { signal }));
    await until(() => getEventListeners(signal, "abort").length === 0);
  }
});

/** Answers each request with what `onChunk` decides, without waiting for the end of its body. */
async function serveUploads(t, onChunk) {
  const uploads = [];
  const server = createServer((request, response) => {
    const upload = { text: "", headers: request.headers, complete: false };
    uploads.push(upload);
    request.on("data", (chunk) => ((upload.text += chunk), onChunk?.(uploads.length, response)));
    request.on("end", () => ((upload.complete = true), response.end())).on("error", () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, uploads };
}

for (const [name, inputOf] of Object.entries({
  init: (url, init) => [url, init],
  "a Request": (url, init) => [new Request(url, init)],
})) {
  test(`a stream in ${name} is sent as it comes, and a retry in mid-upload starts it again`, async (t) => {
    const refuseFirst = (count, response) =>
      count === 1 && !response.headersSent && reply(429, "", { connection: "close" })(undefined, response);
    const { url, uploads } = await serveUploads(t, refuseFirst);
    const init = streamed({
      async start(controller) {
        controller.enqueue(bytes("one "));
        await until(() => uploads[1]?.text);
        controller.enqueue(bytes("two"));
        controller.close();
      },
    });
    const parts = inputOf(url, { ...init, headers: { "content-length": "7" } });
    assertHas(await client.send(...parts), { state: "succeeded", attempts: 2 });
    assert.deepEqual(
      uploads.map(({ text, headers }) => [text, headers["content-length"]]),
      [
        ["one ", "7"],
        ["one two", "7"],
      ],
    );
    if (parts[0] instanceof Request) assert.equal(await parts[0].text(), "one two");
  });
}

test("a source that fails, or is aborted, never passes for a whole body", async (t) => {
  const { url, uploads } = await serveUploads(t);
  const controller = new AbortController();
  let cancels = 0;
  for (const stop of [(source) => source.error(new Error("disk")), () => controller.abort()]) {
    const count = uploads.length;
    const start = (source) => (
      source.enqueue(bytes("half")),
      void until(() => uploads[count]?.text).then(() => stop(source))
    );
    const outcome = await client.send(url, {
      ...streamed({ start, cancel: () => void cancels++ }),
      signal: controller.signal,
    });
    assertHas(outcome, { state: "unknown", attempts: 1 });
  }
  assert.deepEqual([uploads.map(({ complete }) => complete), cancels], [[false, false], 1]);
});

test("a streamed write's doubt follows its generated id and its body", async (t) => {
  const server = await serve(t, reset, ok);
  const body = () => ({ method: "POST", body: new Blob(["room 1"]).stream() });
  const { jobId, state } = await client.send(server.url, body());
  const again = await client.send(server.url, { ...body(), jobId });
  assert.deepEqual([state, again.state, again.reason, server.calls.length], ["unknown", "unknown", "network", 1]);
});

test("a stream of 512 MiB is not held in memory, and its answer may be a redirect", async (t) => {
  const server = createServer((request, response) =>
    request
      .resume()
      .on("end", () => reply(request.method === "POST" ? 303 : 200, "", { location: "/done" })(undefined, response)),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const printed = await runModule(`import { ResilientFetch } from "resilient-fetch";
    let [left, most] = [512, 0];
    const pull = (controller) => {
      if (left % 64 === 0) gc(), (most = Math.max(most, process.memoryUsage().arrayBuffers));
      left-- ? controller.enqueue(new Uint8Array(1 << 20)) : controller.close();
    };
    const init = { method: "POST", body: new ReadableStream({ pull }) };
    const { state, response } = await new ResilientFetch().send("http://127.0.0.1:${server.address().port}", init);
    console.log(state, response.redirected, most < 192 << 20);`);
  assert.equal(printed, "succeeded true true");
});
