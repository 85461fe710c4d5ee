// `resilient-fetch/slim`, whose wasm is a separate file. Each case has its own process or page, as `init` lasts.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import { openPage, shows } from "../frontend/page.mjs";
import { launchChromium } from "../support/browser.mjs";
import { bundle } from "../support/bundle.mjs";
import { runModule } from "../support/child.mjs";
import { ok, reply, serve } from "../support/server.mjs";

const browser = await launchChromium({ after });
const readWasm = () => readFileSync(new URL(import.meta.resolve("resilient-fetch/client.wasm")));

/** Serves the wasm, and under /api refuses once and then answers. */
function site() {
  const answers = [reply(429)];
  const routes = {
    "/client.wasm": reply(200, readWasm(), { "content-type": "application/wasm" }),
    "/untyped.wasm": reply(200, readWasm(), { "content-type": "application/octet-stream" }),
    "/api": (...exchange) => (answers.shift() ?? ok)(...exchange),
  };
  return (call, response) => (routes[call.url] ?? reply(404, "no such file"))(call, response);
}

const IMPORTS = `
  import { init, ResilientFetch } from "resilient-fetch/slim";
  import { memoryStore, RecoveryQueue } from "resilient-fetch/slim/queue";`;
const program = (body) => `async (base) => {
  const options = { backoff: { baseMs: 5 } };
  const book = async (sender = new ResilientFetch(options)) => {
    const { state, attempts } = await sender.send(base + "/api", { method: "POST", body: "room 1" });
    return state + " " + attempts;
  };
  ${body}
}`;

/** Each runs the body of an async function, and gives what it returned. */
const RUNTIMES = {
  async Node(t, body) {
    const { url } = await serve(t, site());
    return JSON.parse(await runModule(`${IMPORTS} console.log(JSON.stringify(await (${program(body)})("${url}")));`));
  },
  async Chromium(t, body) {
    const { page } = await openPage(t, browser, `${IMPORTS} window.run = ${program(body)};`, { api: site() });
    return page.evaluate(() => window.run(location.origin));
  },
};

const SOURCES = {
  "a URL": 'new URL("/client.wasm", base)',
  "a string": 'base + "/client.wasm"',
  "a URL that is served with the wrong type": 'base + "/untyped.wasm"',
  "a Response": 'await fetch(base + "/client.wasm")',
  "a Module": 'await WebAssembly.compileStreaming(fetch(base + "/client.wasm"))',
};

for (const [runtime, run] of Object.entries(RUNTIMES)) {
  for (const [name, source] of Object.entries(SOURCES)) {
    test(`in ${runtime}, init takes ${name}`, async (t) => {
      assert.equal(await run(t, `await init(${source}); return book();`), "succeeded 2");
    });
  }

  test(`in ${runtime}, a client that is used before init has resolved says so`, async (t) => {
    const [before, during, afterwards] = await run(
      t,
      `const attempt = () => book().catch((error) => "threw " + error.message);
      const before = await attempt();
      const loading = init(base + "/client.wasm");
      const during = await attempt();
      await loading;
      return [before, during, await attempt()];`,
    );
    for (const early of [before, during]) assert.match(early, /^threw .*\binit\b/);
    assert.equal(afterwards, "succeeded 2");
  });

  test(`in ${runtime}, an init that fails can be tried again, and a further one harms no client`, async (t) => {
    const body = `const first = await init(base + "/missing.wasm").then(() => "resolved", () => "rejected");
      await init(base + "/client.wasm");
      const client = new ResilientFetch(options);
      await init(base + "/client.wasm");
      return [first, await book(client)];`;
    assert.deepEqual(await run(t, body), ["rejected", "succeeded 2"]);
  });

  test(`in ${runtime}, slim/queue sends a job`, async (t) => {
    const body = `await init(base + "/client.wasm");
      return book(new RecoveryQueue({ client: new ResilientFetch(options), store: memoryStore(), owner: null }));`;
    assert.equal(await run(t, body), "succeeded 2");
  });
}

test("slim/react and slim/element show a job, in a page that gives init a relative URL", async (t) => {
  const source = `
    import { createRoot } from "react-dom/client";
    import { init, ResilientFetch } from "resilient-fetch/slim";
    import { useSend } from "resilient-fetch/slim/react";
    import "resilient-fetch/slim/element";

    await init("client.wasm");
    const client = new ResilientFetch({ backoff: { baseMs: 5 } });
    function App() {
      const { send, status } = useSend(client);
      return <><button onClick={() => send("/api", { method: "POST" })}>Book</button><resilient-status status={status} /></>;
    }
    createRoot(app).render(<App />);`;
  const { page } = await openPage(t, browser, source, { body: '<div id="app"></div>', api: site() });
  await page.getByRole("button", { name: "Book" }).click();
  const { messageFor } = await import("resilient-fetch");
  await shows(page, messageFor({ state: "succeeded", next: "none" }));
});

test("slim has the other entries' exports, and init", async () => {
  for (const entry of ["", "/queue", "/react", "/element"]) {
    const [full, slim] = await Promise.all([import(`resilient-fetch${entry}`), import(`resilient-fetch/slim${entry}`)]);
    assert.deepEqual(Object.keys(slim), [...Object.keys(full), ...(entry ? [] : ["init"])].toSorted(), entry);
  }
});

test("a bundle of slim holds no wasm, and its sub-entries do not bring the client's back", async () => {
  const build = (base, entries) =>
    bundle(entries.map((entry) => `export * from "${base}${entry}";`).join(""), { minify: true, external: ["react"] });
  // "AGFzbQ" is how wasm starts in base64. The sizes would show any other encoding.
  assert.doesNotMatch(await build("resilient-fetch/slim", ["", "/react", "/element"]), /AGFzbQ/);
  for (const entries of [[""], ["", "/queue", "/react", "/element"]]) {
    const [full, slim] = await Promise.all(
      ["resilient-fetch", "resilient-fetch/slim"].map((base) => build(base, entries)),
    );
    // Even the queue's module, the smallest, would take it past this.
    const share = gzipSync(slim).length / gzipSync(full).length;
    assert.ok(share < 0.25, `${share} of the full size with ${entries}`);
  }
});
