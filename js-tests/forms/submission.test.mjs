import assert from "node:assert/strict";
import { test } from "node:test";
import { ResilientFetch, submission } from "resilient-fetch";
import { bundle } from "../support/bundle.mjs";
import { assertHas, until } from "../support/expect.mjs";
import { hang, ok, quick, reply, serve } from "../support/server.mjs";
import { answerLost, openHotel, relay, requestLost, SOLD_OUT } from "./hotel.mjs";

const [SUCCEEDED, CONFLICT] = [{ state: "succeeded" }, { state: "failed", reason: "key_conflict" }];
const BRIEFLY = { deadlineMs: 1000, maxAttempts: 1 };

function memoryStorage() {
  const items = new Map();
  return {
    items,
    getItem: (key) => items.get(key) ?? null,
    setItem: items.set.bind(items),
    removeItem: items.delete.bind(items),
  };
}

/** `load` opens the form on a new page. Its template is relative to the form's URL. */
async function open(t, faults = [], options = {}) {
  const [hotel, storage] = [await openHotel(t, ...faults), memoryStorage()];
  const load = () =>
    submission(new ResilientFetch({ ...quick, lookup: "bookings/by-ref/{jobId}", ...options }), {
      name: "booking",
      url: hotel.url,
      storage,
    });
  return { hotel, storage, load, form: load() };
}

async function leaveInDoubt(hotel, form) {
  hotel.isDown = true;
  assertHas(await form.submit({ room: "12" }, BRIEFLY), { state: "unknown" });
  hotel.isDown = false;
}

const reaches = (form, state) => until(() => form.getSnapshot()?.state === state);

for (const effect of ["write", "idempotent"]) {
  test(`${effect}: the same body is one job, and another is a new one`, async (t) => {
    const { hotel, form, storage } = await open(t, [], { effect });
    const outcomes = await Promise.all([form.submit({ room: "12", n: 1 }), form.submit({ room: "12", n: 1 })]);
    outcomes.push(await form.submit({ n: 1, room: "12" }));
    for (const { response } of outcomes) assert.deepEqual(await response.json(), { booking: 1 });
    assert.deepEqual([hotel.trail(), storage.items.size], [["POST"], 0]);
    assert.equal(hotel.calls[0].headers["content-type"], "application/json");

    assertHas(await form.submit({ room: "14" }), SUCCEEDED);
    form.reset();
    assert.equal(form.getSnapshot(), undefined);
    await form.submit({ room: "14" });
    assert.deepEqual(hotel.rooms, ["12", "14", "14"]);
  });

  test(`${effect}: an edit in doubt is sent if the first never arrived`, async (t) => {
    const { hotel, form } = await open(t, [requestLost], { effect });
    await leaveInDoubt(hotel, form);
    assertHas(await form.submit({ room: "14" }), SUCCEEDED);
    await hotel.posts()[0].deliver();
    assert.deepEqual(hotel.rooms, ["14"]);
  });

  for (const isReloaded of [false, true]) {
    test(`${effect}: an edit in doubt conflicts if the first was applied${isReloaded ? ", after a reload" : ""}`, async (t) => {
      const { hotel, load, form: first } = await open(t, [answerLost], { effect });
      await leaveInDoubt(hotel, first);
      const form = isReloaded ? load() : first;
      for (const click of [1, 2]) assertHas(await form.submit({ room: "14" }), CONFLICT, `click ${click}`);
      assertHas(form.getSnapshot(), CONFLICT);
      assertHas(await form.recover(), SUCCEEDED);
      assertHas(await form.submit({ room: "12" }), SUCCEEDED);
      assert.deepEqual(hotel.rooms, ["12"]);
      assertHas(await form.submit({ room: "14" }), SUCCEEDED);
      assert.deepEqual(hotel.rooms, ["12", "14"]);
    });
  }

  for (const [room, rooms] of [
    ["12", ["12"]],
    ["14", ["12", "14"]],
  ]) {
    test(`${effect}: after a reload has found room 12 booked, room ${room} leaves ${rooms}`, async (t) => {
      const seen = [];
      const onStatus = ({ state }) => seen.push(state);
      const { hotel, load, form: first } = await open(t, [answerLost], { effect, onStatus });
      await leaveInDoubt(hotel, first);
      const form = load();
      await reaches(form, "succeeded");
      assertHas(await form.submit({ room }), SUCCEEDED);
      assert.deepEqual([hotel.rooms, seen.includes("failed")], [rooms, false]);
    });
  }
}

test("the id is stored before anything is sent, and the body never", async (t) => {
  const { hotel, form, storage } = await open(t, [hang]);
  const sending = form.submit({ room: "12", guest: "Mai Tran" });
  await until(() => hotel.calls.length > 0);
  const [[, stored]] = storage.items;
  assert.ok(stored.includes(hotel.calls[0].headers["idempotency-key"]) && !stored.includes("Mai"));
  form.reset();
  assert.equal(storage.items.size, 1);
  // The request that hangs is given up for the edit, and shut out.
  assertHas(await form.submit({ room: "14" }), SUCCEEDED);
  assertHas(await sending, { state: "unknown" });
  await hotel.posts()[0].deliver();
  assert.deepEqual(hotel.rooms, ["14"]);
});

test("a refusal after a lost request is corrected under the same id", async (t) => {
  const { hotel, form } = await open(t, [requestLost]);
  const refused = await form.submit({ room: SOLD_OUT });
  assertHas(await form.recover(), { state: "failed", next: "fix_request" });
  assert.equal(hotel.posts().length, 2);
  assertHas(await form.submit({ room: "14" }), { ...SUCCEEDED, jobId: refused.jobId });
});

test("recover sends the last body again, and after a reload only checks", async (t) => {
  const { hotel, load, form } = await open(t, [requestLost, relay, requestLost]);
  assert.equal(await form.recover(), undefined);
  await leaveInDoubt(hotel, form);
  form.reset();
  assertHas(form.getSnapshot(), { state: "unknown" });
  assertHas(await form.recover(), SUCCEEDED);

  form.reset();
  await leaveInDoubt(hotel, form);
  const reloaded = load();
  await reaches(reloaded, "failed");
  assertHas(await reloaded.recover(), { state: "failed", next: "try_later" });
  assert.deepEqual([hotel.rooms, hotel.posts().length], [["12"], 3]);
  assertHas(await reloaded.submit({ room: "14" }), SUCCEEDED);
});

test("a body that is replaced is never sent, at first or as a retry", async (t) => {
  const { hotel, form } = await open(t, [reply(429)], { backoff: { baseMs: 20_000 }, cooldown: false });
  const [first, second] = [form.submit({ room: "10" }), form.submit({ room: "11" })];
  assertHas(await first, { state: "cancelled", attempts: 0 });
  await until(() => form.getSnapshot()?.phase === "backoff");
  assertHas(await form.submit({ room: "12" }), SUCCEEDED);
  assertHas(await second, { state: "cancelled" });
  assert.deepEqual(
    hotel.posts().map(({ body }) => JSON.parse(body).room),
    ["11", "12"],
  );
});

test("an edit waits for the request in flight, and conflicts with its success", async (t) => {
  const answers = [];
  const { hotel, form } = await open(t, [(...both) => answers.push(both)], { lookup: undefined });
  const first = form.submit({ room: "12" });
  await until(() => answers.length > 0);
  const second = form.submit({ room: "14" });
  await relay(...answers[0]);
  assertHas(await first, SUCCEEDED);
  assertHas(await second, CONFLICT);
  assert.deepEqual(hotel.trail(), ["POST"]);
});

test("forms are compared by their fields and their files' bytes, as they were when given", async (t) => {
  const { hotel, form } = await open(t);
  for (const bytes of ["one", "one", "two"]) {
    const body = new FormData();
    body.set("room", "12");
    body.set("passport", new File([bytes], "scan.txt"));
    const sending = form.submit(body);
    body.set("room", "99");
    assertHas(await sending, SUCCEEDED);
  }
  assert.deepEqual(hotel.rooms, ["12", "12"]);
});

test("one user's job and body never reach the next", async (t) => {
  let user = "mai";
  const { hotel, form, storage } = await open(t, [requestLost], { owner: async () => user });
  await leaveInDoubt(hotel, form);
  const { jobId } = form.getSnapshot();
  user = "an";
  assert.deepEqual([await form.recover(), form.getSnapshot()], [undefined, undefined]);
  assert.notEqual((await form.submit({ room: "14" })).jobId, jobId);
  user = "mai";
  assertHas(await form.recover(), { state: "failed", jobId });
  assert.deepEqual([hotel.rooms, storage.items.size], [["14"], 1]);
});

test("with no look-up, a reload keeps a doubt and does not make one of a refusal", async (t) => {
  const { hotel, load, form } = await open(t, [relay, answerLost], { lookup: undefined });
  await form.submit({ room: SOLD_OUT });
  assertHas(await load().submit({ room: "12" }), { state: "unknown" });
  const reloaded = load();
  await reaches(reloaded, "unknown");
  assertHas(await reloaded.submit({ room: "12" }), { state: "unknown" });
  assert.equal(hotel.posts().length, 2);
});

test("a look-up that compares no bodies does not pass an edit off as booked", async (t) => {
  const [server, storage] = [await serve(t, reply(502), ok), memoryStorage()];
  const options = { name: "booking", url: server.url, storage };
  await submission(new ResilientFetch(), options).submit({ room: "12" });
  const form = submission(new ResilientFetch({ lookup: () => ({ state: "applied" }) }), options);
  assertHas(await form.submit({ room: "14" }), CONFLICT);
  assert.equal(server.calls.length, 1);
});

test("a mistake is a TypeError that leaves no doubt, and storage that fails stops nothing", async (t) => {
  const { hotel, form } = await open(t);
  const client = new ResilientFetch();
  for (const options of [{ url: "/" }, { name: "a" }, { name: "a", url: "/", jobId: "b" }]) {
    assert.throws(() => submission(client, options), TypeError);
  }
  await assert.rejects(form.submit(new ReadableStream()), TypeError);
  await assert.rejects(form.submit({ room: "12" }, { maxAttempts: -1 }), TypeError);
  assertHas(await form.submit({ room: "12" }), SUCCEEDED);
  assert.deepEqual(hotel.trail(), ["POST"]);

  const logged = t.mock.method(console, "error", () => {});
  const storage = { getItem: () => "{", setItem: () => assert.fail("full"), removeItem() {} };
  assertHas(await submission(client, { name: "a", url: hotel.url, storage }).submit({ room: "14" }), SUCCEEDED);
  assert.ok(logged.mock.callCount() > 0);
});

test("a bundle that does not use it has none of it", async () => {
  const has = async (name) => {
    const code = await bundle(`import { ${name} } from "resilient-fetch"; console.log(${name});`, {
      platform: "browser",
    });
    return code.includes("a submission's");
  };
  assert.deepEqual([await has("ResilientFetch"), await has("submission")], [false, true]);
});

const NO_OWNER = {
  throws: [() => Promise.reject(new Error("token=secret")), { reason: "auth", next: "sign_in" }],
  hangs: [() => new Promise(() => {}), { reason: "timeout", stoppedBy: "deadline" }],
};

for (const [fault, [broken, why]] of Object.entries(NO_OWNER)) {
  async function openFor(t, faults) {
    const user = { ask: () => "mai", givenUp: [] };
    const options = { owner: () => user.ask(), deadlineMs: 1000, onGiveUp: ({ state }) => user.givenUp.push(state) };
    const opened = await open(t, faults, options);
    Object.defineProperties(opened.storage, {
      length: { get: () => opened.storage.items.size },
      key: { value: (at) => [...opened.storage.items.keys()][at] },
    });
    return { ...opened, user };
  }

  test(`while owner ${fault}, a form with no job is failed, and works again afterwards`, async (t) => {
    const { hotel, form, user } = await openFor(t);
    const logged = t.mock.method(console, "error");
    user.ask = broken;
    const outcome = await form.submit({ room: "12" });
    assertHas(outcome, { state: "failed", attempts: 0, ...why });
    assert.deepEqual([form.getSnapshot().message, user.givenUp], [outcome.message, ["failed"]]);
    user.ask = () => "mai";
    assertHas(await form.submit({ room: "14" }, { deadlineMs: 10_000 }), SUCCEEDED);
    assert.deepEqual([hotel.rooms, logged.mock.callCount()], [["14"], 0]);
  });

  test(`while owner ${fault}, a job in doubt stays unknown through a reload, and its old body is dropped`, async (t) => {
    const { hotel, form, load, user } = await openFor(t, [requestLost]);
    await leaveInDoubt(hotel, form);
    user.ask = broken;
    const outcomes = await Promise.all([form.recover(), form.submit({ room: "14" }), load().submit({ room: "12" })]);
    for (const outcome of outcomes) assertHas(outcome, { state: "unknown", ...why });
    user.ask = () => "mai";
    assertHas(await form.recover(), { state: "failed", next: "try_later" });
    assert.deepEqual(hotel.rooms, []);
  });
}

test("an abort ends the wait for an owner, whose late answer sends nothing", async (t) => {
  const [late, stop] = [Promise.withResolvers(), new AbortController()];
  const server = await serve(t, ok);
  const form = submission(new ResilientFetch({ owner: () => late.promise }), { name: "booking", url: server.url });
  const sending = form.submit({ room: "12" }, { signal: stop.signal });
  stop.abort();
  assertHas(await sending, { state: "cancelled", stoppedBy: "abort" });
  late.resolve("mai");
  assert.deepEqual([await form.recover(), server.calls], [undefined, []]);
});
