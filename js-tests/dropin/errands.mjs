// Random, ordinary uses of `fetch`, and all that their caller can see. It runs in Node and in a page.

const METHODS = ["GET", "GET", "GET", "HEAD", "POST", "POST", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "REPORT"];
const STATUSES = [200, 200, 200, 200, 200, 201, 202, 204, 205, 206, 300, 304, 400, 401, 404, 409, 429, 500, 503, 599];
const CODINGS = ["", "", "", "gzip", "deflate", "br", "zstd", "gzip, br", "identity", "unheard-of"];
const CONTENTS = ["json", "json", "text", "empty", "binary", "large", "form", "events", "marked"];
const FAULTS = ["reset", "cut", "corrupt", "loop", "dead end", "bad location"];
const ABORTS = ["before", "waiting", "at headers", "in body"];

const streamOf = (...texts) =>
  new ReadableStream({
    pull: (controller) =>
      texts.length ? controller.enqueue(new TextEncoder().encode(texts.shift())) : controller.close(),
  });

const BODIES = {
  none: () => undefined,
  empty: () => "",
  text: () => "phòng 12 \ud83d",
  bytes: () => new Uint8Array([9, 0, 255, 128, 9]).subarray(1, 4),
  buffer: () => new Uint16Array([1, 2, 3]).buffer,
  large: () => new Uint8Array(150_000).fill(7),
  blob: () => new Blob(["a", "b"], { type: "image/png" }),
  query: () => new URLSearchParams({ room: "12 & 13", name: "Hà" }),
  form() {
    const form = new FormData();
    form.set("room", "12");
    form.set("scan", new File(["scan"], "scan.txt", { type: "text/plain" }));
    return form;
  },
  stream: () => streamOf("one ", "two ", "three"),
};

const HEADERS = {
  none: () => undefined,
  record: () => ({ "X-Room": " 12 ", Authorization: "Bearer a", Accept: "application/json" }),
  pairs: () => [["x-tag", "a"], ["X-Tag", "b"], ["cookie", "a=1"], ["Cookie", "b=2"]], // prettier-ignore
  object: () => new Headers({ "content-type": "application/vnd.room", "content-language": "vi", "x-name": "Hà" }),
};

function digest(bytes) {
  return `${bytes.length}:${bytes.reduce((hash, byte) => Math.imul(hash ^ byte, 16777619), 1)}`;
}

const digestText = (text) => digest(new TextEncoder().encode(text));

async function drain(reader, view) {
  const closed = reader.closed.then(() => "closed", kindOf);
  const bytes = [];
  try {
    for (let read; !(read = await reader.read(view?.())).done;) for (const byte of read.value) bytes.push(byte);
  } catch (error) {
    return [kindOf(error), await closed];
  }
  return [digest(bytes), await closed];
}

const asReader = (iterator) => ({ read: () => iterator.next(), closed: Promise.resolve() });

const READINGS = {
  text: async (response) => digestText(await response.text()),
  json: (response) => response.json(),
  bytes: async (response) => digest(await response.bytes()),
  arrayBuffer: async (response) => digest(new Uint8Array(await response.arrayBuffer())),
  blob: (response) => response.blob().then(({ size, type }) => [size, type]),
  formData: async (response) => [...(await response.formData())],
  reader: (response) => response.body && drain(response.body.getReader()),
  byob: (response) => response.body && drain(response.body.getReader({ mode: "byob" }), () => new Uint8Array(3000)),
  iterated: (response) => response.body && drain(asReader(response.body[Symbol.asyncIterator]())),
  tee: (response) => response.body && Promise.all(response.body.tee().map((half) => drain(half.getReader()))),
  clone: (response) => Promise.all([response.clone(), response].map(READINGS.text)),
  twice: async (response) => [await READINGS.text(response), await response.text().catch(kindOf)],
  locked: (response) => (response.body?.getReader(), response.text()),
  cancel: async (response) => void (await response.body?.cancel()),
  rewrap: (response) => READINGS.text(new Response(response.body)),
};

function kindOf(error) {
  return error instanceof TypeError ? "TypeError" : (error?.name ?? `reason ${error}`);
}

/** The same seed gives the same errand. A browser cannot stream a request over HTTP/1.1. */
function errandOf(seed, canStream) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  const random = () => {
    state = Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) + 0x6d2b79f5;
    return ((state ^ (state >>> 13)) >>> 0) / 2 ** 32;
  };
  const pick = (choices) => choices[Math.floor(random() * choices.length)];
  const method = pick(METHODS);
  const body = /GET|HEAD/.test(method)
    ? "none"
    : pick(Object.keys(BODIES).filter((name) => canStream || name !== "stream"));
  const hop = () => ({ status: pick([301, 302, 303, 307, 308]), site: pick([0, 0, 1]) });
  const abort = random() < 0.12 ? pick(ABORTS) : undefined;
  const fault = !abort && random() < 0.12 ? pick(FAULTS) : undefined;
  // `fetch` refuses to redirect a stream, where the client has a copy to send.
  const mayRedirect = body !== "stream";
  const errand = {
    method,
    body,
    site: pick([0, 0, 0, 1]),
    headers: pick(Object.keys(HEADERS)),
    input: pick(["string", "string", "url", "request", "request and init"]),
    redirect: pick([undefined, undefined, undefined, undefined, "follow", "manual", "error"]),
    reading: pick(Object.keys(READINGS)),
    reason: pick([undefined, "mine"]),
    abort,
    script: {
      hops: mayRedirect && !abort ? Array.from({ length: pick([0, 0, 0, 1, 1, 2, 3]) }, hop) : [],
      status: pick(STATUSES),
      content: pick(CONTENTS),
      coding: pick(CODINGS),
      chunked: random() < 0.5,
      fault: { waiting: "hang", "in body": "stall" }[abort] ?? (mayRedirect || fault === "reset" ? fault : undefined),
    },
  };
  // Node's own `fetch` leaves an unhandled rejection if it is aborted before it has encoded a form.
  if (abort === "before" && body === "form") errand.body = "blob";
  if (["cut", "corrupt", "stall"].includes(errand.script.fault) || abort === "at headers") {
    // With a fault in mid-body, these would depend on how far it had come.
    if (["cancel", "locked", "rewrap", "formData"].includes(errand.reading)) errand.reading = "reader";
    Object.assign(errand.script, {
      status: pick([200, 200, 404]),
      content: "large",
      coding: fault === "corrupt" ? "gzip" : "",
    });
    if (method === "HEAD") errand.method = "GET";
  }
  return errand;
}

/** `tag` tells the server whose request it is. */
export async function run(fetch, errand, sites, tag) {
  const controller = new AbortController();
  const abortIf = (moment) => errand.abort === moment && controller.abort(errand.reason);
  const url = `${sites[errand.site]}/${tag}/0?script=${encodeURIComponent(JSON.stringify(errand.script))}#part`;
  const { method, redirect } = errand;
  const init = { method, body: BODIES[errand.body](), ...(errand.body === "stream" && { duplex: "half" }) };
  const rest = { headers: HEADERS[errand.headers](), redirect, signal: controller.signal };
  const parts = {
    string: () => [url, { ...init, ...rest }],
    url: () => [new URL(url), { ...init, ...rest }],
    request: () => [new Request(url, { ...init, ...rest })],
    "request and init": () => [new Request(url, init), rest],
  }[errand.input]();

  abortIf("before");
  const answer = fetch(...parts).catch((error) => ({ error: kindOf(error) }));
  if (errand.abort === "waiting") await globalThis.fetch(`${sites[0]}/${tag}/arrival`).then(() => abortIf("waiting"));
  const response = await answer;
  if (response.error) return response;

  const { status, statusText, ok, type, redirected } = response;
  const headers = [...response.headers].map((pair) => pair.join(": ").replace(tag, ""));
  const head = { status, statusText, ok, type, redirected, headers, url: response.url.replace(tag, "") };
  const isResponse = response instanceof Response;
  abortIf("at headers");
  const reading = (async () => READINGS[errand.reading](response))().catch(kindOf);
  if (errand.abort === "in body") setTimeout(abortIf, 5, "in body");
  return { ...head, isResponse, read: await reading, bodyUsed: response.bodyUsed, hasBody: response.body !== null };
}

/** Gives each errand to `fetch` and to a new client, a few at a time. */
export async function runBoth(ResilientFetch, seeds, sites, canStream) {
  const results = [];
  const waiting = [...seeds];
  const work = async () => {
    for (let seed; (seed = waiting.shift()) !== undefined;) {
      const errand = errandOf(seed, canStream);
      const client = new ResilientFetch({ backoff: { baseMs: 0 } });
      const [bare, ours] = [
        await run(fetch, errand, sites, `bare-${seed}`),
        await run(client.fetch, errand, sites, `ours-${seed}`),
      ];
      results.push({ seed, errand, bare, ours });
    }
  };
  await Promise.all([work(), work(), work()]);
  return JSON.stringify(results);
}
