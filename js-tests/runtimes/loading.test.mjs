// A production build whose core is slow, blocked, gone or refused. loading-page.mjs makes the calls.

import assert from "node:assert/strict";
import { test } from "node:test";
import { launchChromium, visitInFirefox } from "../support/browser.mjs";
import { bundleSplit } from "../support/bundle.mjs";
import { events, reply, reset, serve } from "../support/server.mjs";

const html = (body, headers) => reply(200, `<!doctype html>${body}`, { "content-type": "text/html", ...headers });
const UNSENT = "failed network 0";
const SENT = "succeeded undefined 1";

// What the page must see, what must arrive, and the answer for the core until it is mended. With none, it is held.
const CASES = {
  everyMethod: {
    sees: [0, SENT, "fetch", "sdkFetch", "sdkOptions", "layered", "succeeded", ["a"], "pending", "succeeded", 7, true],
    sends: ["", "", "fetch", "sdkFetch", "sdkOptions", "send", "with"],
  },
  changedArguments: { sees: ["kept", "kept", "kept", "kept kept", "succeeded"], sends: ["form", "kept", "kept"] },
  asGlobalFetch: { sees: "once", sends: ["once"] },
  wrongOption: {
    sees: ["TypeError deadlineMS", "TypeError deadlineMS", "TypeError maxAttempts", "TypeError deadlineMS", "failed"],
    sends: [],
  },
  waitCounts: { sees: true, sends: ["late"] },
  slow: { sees: [UNSENT, "unknown network 0", UNSENT, UNSENT, true, true, "unknown", 4, SENT], sends: ["next"] },
  aborted: { sees: ["cancelled", "unknown", "cancelled", "enough"], sends: ["next"] },
  flaky: { core: reply(503), sees: SENT, sends: ["once"] },
  blocked: { core: reset, sees: [UNSENT, true, SENT], sends: ["next"] },
  gone: { core: reply(404), sees: [UNSENT, true, SENT], sends: ["next"] },
  replacedByPage: { core: html("The app"), sees: [UNSENT, true, SENT], sends: ["next"] },
  refused: {
    headers: { "content-security-policy": "script-src 'self'" },
    sees: [`${UNSENT} true`, "unknown network 0 true"],
    sends: [],
  },
};

const { files, first } = await bundleSplit('import "./runtimes/loading-page.mjs";');

const FRAMES = `<body><script>
  const names = ${JSON.stringify(Object.keys(CASES))};
  (onmessage = () => names.length && document.body.append(Object.assign(document.createElement("iframe"), { src: names.shift() + "/" })))();
</script>`;

/** One scenario's folder of the site. */
function folder({ core, headers }) {
  const [mended, report, arrived] = [Promise.withResolvers(), Promise.withResolvers(), []];
  let isMended = false;
  const api = (handler) => (call, response) => {
    const isForm = call.headers["content-type"]?.startsWith("multipart/");
    arrived.push(isMended ? (isForm ? "form" : `${call.body}`) : "too early");
    handler(call, response);
  };
  const routes = {
    "": html('<script type="module" src="stdin.js"></script>', headers),
    mend: (_, response) => ((isMended = true), mended.resolve(), response.end()),
    report: (call, response) => (report.resolve(JSON.parse(call.body)), response.end()),
    events: api(events("data: a\n\n")),
    echo: api((call, response) =>
      reply(200, call.body, {
        "content-type": call.headers["content-type"] ?? "text/plain",
        "x-seen": `${call.headers["x-client"]} ${call.headers["x-call"]}`,
        "x-left-ms": `${parseInt(call.headers["x-deadline-ms"])}`,
      })(call, response),
    ),
  };
  async function answer(name, call, response) {
    if (!files.has(name)) return (routes[name] ?? reply(404))(call, response);
    if (!first.has(name) && !isMended && core) return core(call, response);
    if (!first.has(name)) await mended.promise;
    reply(200, files.get(name), { "content-type": "text/javascript" })(call, response);
  }
  return { answer, report: report.promise, arrived };
}

const BROWSERS = {
  Chromium: async (t, url) => (await (await launchChromium(t)).newPage()).goto(url, { waitUntil: "commit" }),
  Firefox: visitInFirefox,
};

for (const [browser, visit] of Object.entries(BROWSERS)) {
  test(`before the core has come, in ${browser}`, async (t) => {
    const folders = new Map(Object.entries(CASES).map(([name, settings]) => [name, folder(settings)]));
    const server = await serve(t, (call, response) => {
      const [, name, file] = call.url.split("?")[0].split("/");
      if (folders.has(name)) void folders.get(name).answer(file, call, response);
      else (name ? reply(404) : html(FRAMES))(call, response);
    });
    await visit(t, `${server.url}/`);
    for (const [name, { report, arrived }] of folders) {
      await t.test(name, async () => {
        assert.deepEqual([await report, arrived.toSorted()], [CASES[name].sees, CASES[name].sends]);
      });
    }
  });
}
