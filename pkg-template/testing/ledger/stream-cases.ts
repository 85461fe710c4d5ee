// `resumable`, seen with no client.

import { fails, gist, listen, type Options, puppet, runOf, says, sleep, type User } from "./actors.js";
import type { Cases } from "./case.js";
import { isMistake, same } from "./expect.js";

const post = (user: User, handler: Parameters<User["stream"]>[1], options?: Options) =>
  user.stream("POST", handler, { body: "hello", ...options });
const get = (user: User, options?: Options) => user.stream("GET", fails, options);
const stop = (user: User, options?: Options) => user.stream("DELETE", fails, options);

const heard = async (pending: Response | Promise<Response>) => gist(await listen(await pending).until());

const delta = (content: string, finish_reason?: string) =>
  JSON.stringify({ choices: [{ index: 0, delta: { content }, finish_reason }] });

export const STREAM_CASES: Cases = {
  async "events get the run's ids in place of the handler's, and every reader gets the same bytes"(user) {
    const given = "\uFEFF: hi\r\nid: 9\r\nretry: 5\r\nevent: note\r\ndata: a\r\ndata:  b\r\n\r\ndata:ồ\r\rdata: [DONE]";
    const first = await post(user, says(given));
    const text = await first.text();
    const run = runOf(text);
    const rest = `id: ${run}.2\ndata: ồ\n\nid: ${run}.3\ndata: [DONE]\n\n: end succeeded\n\n`;
    same(text, `: resumable ${run}\n\nid: ${run}.1\nevent: note\ndata: a\ndata:  b\n\n${rest}`);
    for (const response of [await get(user), await post(user, says("data: other\n\n"))]) {
      same(await response.text(), text);
      same([...response.headers], [...first.headers]);
    }
    same(first.headers.get("cache-control"), "no-store, no-transform");
    same(await (await get(user, { last: `${run}.1` })).text(), `: resumable ${run}\n\n${rest}`);
    same([await heard(get(user, { last: `${run}.3` })), user.runs], [["succeeded"], 1]);
  },

  async "the run goes on when its reader leaves, and a reader that is ahead of the store can resume"(user) {
    const model = puppet();
    const first = listen(await post(user, model));
    model.say("a");
    await first.until("data: a");
    model.say("b");
    const run = runOf(await first.until("data: b"));
    await first.leave();
    const second = listen(await get(user, { last: `${run}.2` }));
    model.say("c");
    await second.until("data: c");
    model.end();
    same(gist(await second.until()), ["c", "succeeded"]);
  },

  async "copies that come at once share one run, and a changed body is refused"(user) {
    const slow = async () => (await sleep(100), says("data: a\n\n")());
    const answers = await Promise.all(Array.from({ length: 8 }, () => heard(post(user, slow))));
    same([new Set(answers.map(String)), user.runs], [new Set(["a,succeeded"]), 1]);
    same((await post(user, slow, { body: "other" })).status, 422);
  },

  async "a junk, future or foreign id is refused for good"(user) {
    const model = puppet();
    const first = listen(await post(user, model));
    model.say("a");
    const run = runOf(await first.until("data: a"));
    const statusOf = async (options: Options) => (await get(user, options)).status;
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
      same(await statusOf({ last }), 400, last);
    }
    same([await statusOf({ last: "other.1" }), await statusOf({ last: `${run}.2` })], [410, 410]);
    model.end();
    await first.until();
    same(await statusOf({ last: `${run}.2` }), 410);
    const strangers = [{ key: "b" }, { scope: "bob" }, { key: "" }];
    same(await Promise.all(strangers.map(statusOf)), [404, 404, 400]);
    same([(await user.stream("PUT", model)).status, user.runs], [405, 1]);
  },

  async "an expired id is unknown, and may run again under another name"(user) {
    const run = runOf(await (await post(user, says("data: a\n\ndata: b\n\n"), { ttlMs: 20 })).text());
    await sleep(60);
    same((await get(user, { last: `${run}.1` })).status, 404);
    same(await heard(post(user, says("data: c\n\n"))), ["c", "succeeded"]);
    same(await heard(get(user)), ["c", "succeeded"]);
    same((await get(user, { last: `${run}.1` })).status, 410);
  },

  async "a stop aborts the handler and cancels every reader, but not from another scope"(user) {
    const model = puppet();
    const readers = [listen(await post(user, model)), listen(await get(user))];
    await stop(user, { scope: crypto.randomUUID() });
    await sleep(600);
    model.say("a");
    await readers[1]!.until("data: a");
    let isAborted = false;
    void model.aborted.then(() => (isAborted = true));
    same([(await stop(user)).status, isAborted], [204, true]);
    for (const reader of readers) same(gist(await reader.until()), ["a", "cancelled"]);
    same([await heard(post(user, model)), user.runs], [["a", "cancelled"], 1]);
  },

  async "a stop holds if it comes first or before the handler's answer, and changes nothing after the end"(user) {
    const marks = ({ headers }: Response) => [headers.get("x-job-run"), headers.get("x-job-state")];
    for (const ask of [stop, stop, get]) same(marks(await ask(user)), ["absent", null]);
    const barred = await post(user, says("data: a\n\n"));
    same([marks(barred), await heard(barred), user.runs], [["absent", "cancelled"], ["cancelled"], 0]);
    await post(user, () => Promise.reject(new Error("it saved, and broke")), { key: "d" });
    same(marks(await stop(user, { key: "d" })), ["ended", null]);
    same(marks(await post(user, fails, { key: "d" })), [null, null]);
    const deaf = () => (void stop(user, { key: "b" }), new Promise<never>(() => {}));
    same(await heard(post(user, deaf, { key: "b" })), ["cancelled"]);
    await heard(post(user, says("data: a\n\n"), { key: "c" }));
    await stop(user, { key: "c" });
    same(await heard(get(user, { key: "c" })), ["a", "succeeded"]);
  },

  async "a failure before the first content is passed on and frees the key"(user) {
    const refused = await post(user, () => new Response("busy", { status: 429, headers: { "retry-after": "3" } }));
    same([refused.status, refused.headers.get("retry-after"), await refused.text()], [429, "3", "busy"]);
    same((await get(user)).status, 404);
    const thrown = await post(user, () => Promise.reject(new Error("no model")));
    same([thrown.status, thrown.headers.get("x-job-state"), user.errors], [500, null, ["no model"]]);
    const events = [delta(""), '{"error":{"type":"overloaded_error"}}'];
    const failing = says(events.map((data) => `data: ${data}\n\n`).join(""));
    same(await heard(post(user, failing)), [...events, "failed server_error"]);
    same(await heard(post(user, says(""))), ["failed incomplete"]);
    same([await heard(post(user, says("data: a\n\n"), { body: "b" })), user.runs], [["a", "succeeded"], 5]);
  },

  async "after content, a body that breaks or stops short spends the id"(user) {
    const model = puppet();
    const first = listen(await post(user, model));
    model.say("a");
    await first.until("data: a");
    model.break();
    same(gist(await first.until()), ["a", "failed incomplete", "cut"]);
    same([await heard(post(user, model)), user.runs], [["a", "failed incomplete", "cut"], 1]);
    const [unfinished, torn] = [says(`data: ${delta("a")}\n\n`), says('data: a\n\ndata: {"b')];
    same(await heard(post(user, unfinished, { key: "b" })), [delta("a"), "failed incomplete"]);
    same(await heard(post(user, torn, { key: "c" })), ["a", "failed incomplete"]);
  },

  async "a 2xx that is no stream is passed on and replayed"(user) {
    const handler = () => Response.json({ text: "a" }, { status: 201, headers: { "set-cookie": "a=b" } });
    same((await post(user, handler)).headers.get("set-cookie"), "a=b");
    for (const response of [await post(user, handler), await get(user)]) {
      const { status, headers } = response;
      same([status, headers.get("set-cookie"), await response.json()], [201, null, { text: "a" }]);
    }
    await post(user, () => new Response(null, { status: 204 }), { key: "b" });
    same([(await get(user, { key: "b" })).status, user.runs], [204, 2]);
  },

  async "cookies and credentials reach only the request that ran the handler"(user) {
    const model = puppet({ "set-cookie": "a=b", "x-api-key": "secret", "x-model": "m", "content-encoding": "gzip" });
    const names = ["set-cookie", "x-api-key", "x-model", "content-encoding"];
    const shown = ({ headers }: Response) => names.map((name) => headers.get(name));
    const [first, second] = [await post(user, model), await get(user)];
    same(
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
    const readers = [await post(user, model), await get(user)];
    model.end();
    for (const { headers } of readers) {
      const names = ["cache-control", "content-encoding", "x-accel-buffering"];
      same(
        names.map((name) => headers.get(name)),
        ["no-store, no-transform", "none", "no"],
      );
    }
    await Promise.all(readers.map(heard));
  },

  async "past maxStreamBytes the handler is aborted"(user) {
    const model = puppet();
    const first = await post(user, model, { maxStreamBytes: 1000 });
    model.say("a", "b".repeat(1000));
    await model.aborted;
    for (const response of [first, await get(user)]) same(await heard(response), ["a", "failed too_large", "cut"]);
  },

  async "a reader that takes nothing does not hold the producer, and can still catch up"(user) {
    const words = [...Array.from({ length: 1500 }, (_, index) => `${index}`.padEnd(1000, "x")), "y".repeat(2_500_000)];
    const model = puppet();
    const stalled = await post(user, model);
    model.say(...words);
    model.end();
    const whole = [...words, "succeeded"].join();
    same(String(await heard(get(user))), whole);
    same(String(await heard(stalled)), whole);
  },

  async "with no reader for abandonMs the handler is aborted"(user) {
    const model = puppet();
    const first = listen(await post(user, model, { abandonMs: 100 }));
    model.say("a");
    await first.until("data: a");
    await first.leave();
    await model.aborted;
    same(await heard(get(user)), ["a", "failed incomplete", "cut"]);
  },

  async "a wrong option is a TypeError that names it"(user) {
    for (const [name, given] of Object.entries({ scope: "", transaction: true, abandonMs: 0, maxStreamBytes: "1" })) {
      await isMistake(get(user, { [name]: given }), new RegExp(`"${name}"`));
    }
    same((await post(user, fails, { maxRequestBytes: 2 })).status, 413);
  },
};
