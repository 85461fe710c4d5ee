import assert from "node:assert/strict";
import { request } from "node:http";
import { after, test } from "node:test";
import { messageFor } from "resilient-fetch";
import { assertAccessible, openPage, shows } from "../frontend/page.mjs";
import { launchChromium } from "../support/browser.mjs";
import { reply, withLookup } from "../support/server.mjs";
import { cuttingLink, hashOf, serveFile } from "./files.mjs";
import { PROVIDERS } from "./providers.mjs";

const browser = await launchChromium({ after });

const DOWNLOADER = `
  import { outcomeOf, ResilientFetch } from "resilient-fetch";
  const client = new ResilientFetch({ backoff: { baseMs: 5 } });
  window.download = async (url) => {
    try {
      const bytes = await (await client.fetch(url, { onProgress: (report) => (window.last = report) })).arrayBuffer();
      return { hash: new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)).toHex(), ...window.last };
    } catch {
      return "failed";
    }
  };`;
const SIZE = 6e6;
const ANY_ORIGIN = { "access-control-allow-origin": "*" };

/** Puts the server at `url` behind the page's own origin. */
const passTo = (url) => (call, response) =>
  request(url + call.url, { headers: call.headers, agent: false }, (answer) => {
    answer.on("error", () => response.socket?.end()).pipe(response.writeHead(answer.statusCode, answer.headers));
  }).end();

async function download(t, headers, isSameOrigin) {
  const file = await serveFile(t, SIZE, headers);
  // Chromium drops what is unread at a cut, so a busy page would get nothing from a connection.
  const untilSomeIsRead = () =>
    page.waitForFunction((offset) => window.last?.loaded > offset, Number(file.ranges.at(-1)?.match(/\d+/) ?? 0));
  const link = await cuttingLink(t, file.url, () => 1e6, untilSomeIsRead);
  const { page } = await openPage(t, browser, DOWNLOADER, { api: passTo(link.url) });
  return [await page.evaluate((url) => window.download(url), `${isSameOrigin ? "" : link.url}/file.bin`), file];
}

for (const [name, headers] of Object.entries({
  "same-origin": undefined,
  "cross-origin": { ...ANY_ORIGIN, "access-control-expose-headers": "ETag, Date, Content-Range, Content-Encoding" },
})) {
  test(`a ${name} download resumes, with no preflight`, async (t) => {
    const [result, file] = await download(t, headers, !headers);
    assert.deepEqual(result, { hash: hashOf(file.bytes), loaded: SIZE, total: SIZE });
    assert.ok(file.ranges.filter(Boolean).length >= 5);
    assert.deepEqual([...file.methods], ["GET"]);
  });
}

test("across origins, a download whose validator is hidden fails at its cut", async (t) => {
  const [result, file] = await download(t, ANY_ORIGIN, false);
  assert.deepEqual([result, file.ranges], ["failed", [undefined]]);
});

const STUDIO = `
  import { createRoot } from "react-dom/client";
  import { ResilientFetch } from "resilient-fetch";
  import "resilient-fetch/element";
  import { useSend } from "resilient-fetch/react";
  const client = new ResilientFetch();
  function Studio() {
    const { send, status } = useSend(client);
    return <>
      <button onClick={() => send("/renders", { method: "POST", poll: true })}>Render</button>
      <output>{status?.progress}</output>
      <resilient-status status={status} />
    </>;
  }
  createRoot(document.querySelector("#app")).render(<Studio />);`;

test("progress reaches the hook and a progress bar, and is announced once", async (t) => {
  const { accept, running, done } = PROVIDERS["a 303 to the result"];
  const result = { "/renders/1": reply(200, { title: "a cat" }) };
  let poll = running;
  const gets = (call, response) => (result[call.url] ?? poll)(call, response);
  const api = withLookup([accept], [gets]);
  const { page } = await openPage(t, browser, STUDIO, { body: '<div id="app"></div>', api });
  await page.getByRole("button", { name: "Render" }).click();
  await shows(page, "25% done.");
  const bar = page.getByRole("progressbar", { name: "Progress" });
  assert.equal(await bar.evaluate(({ position }) => position), 0.25);
  assert.equal(await page.locator("output").textContent(), "0.25");
  await assertAccessible(page);

  poll = PROVIDERS.Azure.running;
  await shows(page, "40% done.");
  assert.match(await page.locator("#live").textContent(), /25% done/);
  poll = done;
  await shows(page, "went through");
  assert.equal(await bar.count(), 0);
});

test("progress is worded in each language, and only all of it is 100%", () => {
  const say = (progress, locale, state = "pending") => messageFor({ state, phase: "accepted", progress }, { locale });
  assert.match(say(0.29, "en"), / 29% done\.$/);
  assert.match(say(0, "vi"), / Đã xong 0%\.$/);
  assert.match(say(0.999, "th"), / เสร็จแล้ว 99%$/);
  for (const text of [say(undefined), say(NaN), say(null), say(0.5, "en", "failed")]) assert.doesNotMatch(text, /%/);
});
