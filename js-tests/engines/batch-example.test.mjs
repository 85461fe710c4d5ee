import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { root } from "../docs/blocks.mjs";
import { temporaryFile } from "../server/setup.mjs";
import { closedPort, reply, serve } from "../support/server.mjs";

function fileOf(content) {
  const path = temporaryFile("prompts.jsonl");
  writeFileSync(path, content);
  return path;
}

function start(path, url, ...args) {
  const env = url ? { OPENAI_BASE_URL: url, OPENAI_MODEL: "m", OPENAI_API_KEY: "k" } : {};
  const child = spawn(process.execPath, ["--no-warnings", "examples/batch/main.mjs", path, ...args], {
    cwd: root,
    env,
  });
  const ended = Promise.all([once(child, "exit"), text(child.stderr), text(child.stdout)]);
  return { child, ended: ended.then(([[code], stderr]) => ({ code, stderr })) };
}

const rowsOf = (path, name) =>
  readFileSync(`${path}.out/${name}.jsonl`, "utf8").split("\n").filter(Boolean).map(JSON.parse);
const promptOf = ({ body }) => JSON.parse(body).messages[0].content;
const echo = (call, response) =>
  reply(200, { choices: [{ index: 0, message: { content: `to ${promptOf(call)}` }, finish_reason: "stop" }] })(
    call,
    response,
  );

test("2,000 prompts through three SIGKILLs have one answer each, and only those in flight are asked twice", async (t) => {
  const prompts = Array.from({ length: 2000 }, (_, index) => `prompt ${index}`);
  const path = fileOf(prompts.map((prompt) => JSON.stringify({ prompt })).join("\n"));
  const killsAt = [500, 1000, 1500];
  let run;
  const model = await serve(t, (call, response) => {
    if (killsAt.includes(model.calls.length)) run.child.kill("SIGKILL");
    echo(call, response);
  });
  for (const expected of [null, null, null, 0])
    assert.equal((await (run = start(path, model.url)).ended).code, expected);
  assert.match((await run.ended).stderr, /2000 of 2000 done, 0 failed, \d+ a minute, about 0 s left/);
  assert.deepEqual(
    rowsOf(path, "answers").map(({ answer }) => answer),
    prompts.map((prompt) => `to ${prompt}`),
  );
  t.diagnostic(`${model.calls.length - 2000} were asked twice`);
  assert.ok(model.calls.length <= 2000 + killsAt.length * 8);
});

test("it reads a file as people save it, with the mock by default", async () => {
  const lines = [
    '"a"',
    "",
    '  {"id": "x", "prompt": "é", "note": 1} ',
    '{"custom_id": "y", "body": {"messages": [{"content": "c"}]}}',
    '"a"',
    " ",
  ];
  const path = fileOf(`\ufeff${lines.join("\r\n")}`);
  assert.equal((await start(path).ended).code, 0);
  const answers = rowsOf(path, "answers").map(({ id, answer }) => `${id} ${answer}`);
  assert.deepEqual(answers, ['1 You said: "a"', 'x You said: "é"', 'y You said: "c"', '5 You said: "a"']);
});

test("a bad file is named with its line, and nothing is sent", async (t) => {
  const model = await serve(t, echo);
  for (const [content, message] of [
    ['"a"\n\n{"prompt": "b",}', /line 3 is not JSON/],
    ['"a"\n{"text": "b"}', /line 2 has no prompt/],
    [Buffer.from('\ufeff"a"', "utf16le"), /not UTF-8/],
    ["\n", /has no prompts/],
  ]) {
    const { code, stderr } = await start(fileOf(content), model.url).ended;
    assert.deepEqual([code, stderr.trim().split("\n").length], [2, 1]);
    assert.match(stderr, message);
  }
  assert.equal(model.calls.length, 0);
});

test("a failure is written with its cause, and asked again only on request", async (t) => {
  const path = fileOf('"a"');
  const model = await serve(t, reply(400, { error: { code: "context_length_exceeded" } }), echo);
  for (let run = 0; run < 2; run++) {
    assert.equal((await start(path, model.url).ended).code, 1);
    assert.deepEqual(
      rowsOf(path, "failures").map(({ line, providerCode }) => [line, providerCode]),
      [[1, "context_length_exceeded"]],
    );
  }
  assert.equal((await start(path, model.url, "--retry-failed").ended).code, 0);
  assert.deepEqual([rowsOf(path, "failures"), model.calls.length], [[], 2]);
});

test("a fault that would meet every prompt stops the run, and the next goes on", async (t) => {
  const good = await serve(t, echo);
  for (const [url, message] of [
    [(await serve(t, reply(401))).url, /refused the key/],
    [(await serve(t, reply(429, { error: { code: "insufficient_quota" } }))).url, /out of credit/],
    [await closedPort(), /cannot be reached/],
  ]) {
    const path = fileOf('"a"\n"b"');
    assert.match((await start(path, url).ended).stderr, message);
    assert.equal((await start(path, good.url).ended).code, 0);
  }
});
