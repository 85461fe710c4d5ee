import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { afterCrash, ended, openQueue, post } from "../queue/setup.mjs";
import { assertHas, until } from "../support/expect.mjs";
import { hang, partly, reply } from "../support/server.mjs";
import { PROVIDERS, serveJob } from "./providers.mjs";

const { Azure, "RFC 7240": plain } = PROVIDERS;
const stored = async (store) => (await store.list()).map(({ record }) => record).join();
const job = (init) => post("j", { effect: "generate", poll: true, ...init });

function started(t, options) {
  const opened = openQueue(t, options);
  opened.queue.start();
  return opened;
}

/** A poll that says `running` until it is told otherwise. */
function switchable(running) {
  const poll = (call, response) => poll.answer(call, response);
  return Object.assign(poll, { answer: running });
}

describe("a stored job", { concurrency: true }, () => {
  for (const [name, provider] of Object.entries(PROVIDERS)) {
    for (const effect of ["generate", "idempotent", "write"]) {
      test(`${name}, ${effect}: polling goes on after a crash`, async (t) => {
        const poll = switchable(provider.running);
        const [server, before] = [await serveJob(t, provider, poll), started(t)];
        await before.queue.add(server.start, job({ effect }));
        await until(async () => server.calls.length > 2 && (await stored(before.store)).includes(server.location));
        const { queue, errors } = started(t, { store: await afterCrash(before.store) });
        await before.queue.stop();

        const status = await queue.get("j");
        assertHas(status, { phase: "accepted", progress: provider.progress, location: server.location });
        assert.ok(!JSON.stringify(status).includes(server.location));
        poll.answer = provider.done;
        assertHas(await ended(queue, "j"), { state: "succeeded", attempts: 1, location: undefined });
        assert.deepEqual([server.starts.length, errors], [1, []]);
      });
    }
  }
});

describe("a stored job's rounds", () => {
  test("an acceptance whose body outlasts the round is polled in the next", async (t) => {
    const accept = partly(202, "{", hang, { location: plain.polled });
    const [server, { queue }] = [await serveJob(t, { ...plain, accept }, plain.done), started(t)];
    await queue.add(server.start, job({ deadlineMs: 1500 }));
    assert.equal((await ended(queue, "j")).state, "succeeded");
    assert.equal(server.starts.length, 1);
  });

  test("it outlasts its rounds, and a wait that is longer than one", async (t) => {
    const accept = reply(202, "", { location: plain.polled, "retry-after": "2" });
    const server = await serveJob(t, { ...plain, accept }, ...Array(4).fill(plain.running), plain.done);
    const { queue } = started(t);
    await queue.add(server.start, job({ deadlineMs: 1000 }));
    assert.equal((await ended(queue, "j")).state, "succeeded");
    assert.equal(server.starts.length, 1);
    assert.ok(server.calls[1].at - server.calls[0].at >= 1990);
  });

  test("one that failed is sent again by retry", async (t) => {
    const [server, { queue }] = [await serveJob(t, Azure, Azure.failures.InvalidContent, Azure.done), started(t)];
    await queue.add(server.start, job());
    assertHas(await ended(queue, "j"), { state: "failed", providerCode: "InvalidContent" });
    await queue.retry("j");
    assert.equal((await ended(queue, "j")).state, "succeeded");
    assert.equal(server.starts.length, 2);
  });

  test("one that was lost is unknown, and only a forced retry sends it again", async (t) => {
    const [server, { queue }] = [await serveJob(t, Azure, reply(404)), started(t)];
    await queue.add(server.start, job({ maxAttempts: 1 }));
    for (const [force, posts] of [
      [false, 1],
      [true, 2],
    ]) {
      assertHas(await ended(queue, "j"), { state: "unknown", reason: "not_found" });
      await queue.retry("j", { force });
      await ended(queue, "j");
      assert.equal(server.starts.length, posts);
    }
  });

  test("a signed location is polled and never stored", async (t) => {
    const polled = "/renders/1?sig=secret";
    const server = await serveJob(t, { ...plain, polled, accept: reply(202, "", { location: polled }) }, plain.running);
    const { queue, store } = started(t);
    await queue.add(server.start, job({ deadlineMs: 2000 }));
    await until(async () => {
      const record = await stored(store);
      assert.ok(!record.includes("secret"));
      return JSON.parse(record).job.stage === "accepted";
    });
    assert.equal(server.calls.at(-1).url, polled);
    assert.equal(server.starts.length, 1);
  });

  test("poll is stored if it is plain data with no credential", async (t) => {
    const [server, { queue }] = [await serveJob(t, Azure, Azure.done), started(t)];
    await assert.rejects(queue.add(server.start, job({ poll: { read() {} } })), /poll\.read.*cannot be stored/);
    await assert.rejects(queue.add(server.start, job({ poll: { url: "/1?token=t" } })), /is a credential/);
    const outcome = await queue.send(server.start, job({ poll: { url: Azure.polled } }));
    assert.match(await outcome.response.text(), /a cat/);
  });
});
