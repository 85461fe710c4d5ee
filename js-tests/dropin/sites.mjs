// Two origins that do what each request's URL says, and note what they were sent.

import { createHash } from "node:crypto";
import { brotliCompressSync, constants, deflateSync, gzipSync, zstdCompressSync } from "node:zlib";
import { closedPort, reply, reset, serve } from "../support/server.mjs";

export const CODERS = {
  gzip: gzipSync,
  deflate: deflateSync,
  br: (bytes) => brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 2 } }),
  zstd: zstdCompressSync,
};

export const encode = (content, coding) =>
  coding.split(", ").reduce((bytes, name) => CODERS[name.toLowerCase()]?.(bytes) ?? bytes, Buffer.from(content));

const CONTENTS = {
  json: ["application/json", '{"room":12,"name":"Hà"}'],
  text: ["text/plain; charset=utf-8", "สวัสดี"],
  marked: ["application/json", "\ufeff[1]"],
  empty: ["text/plain", ""],
  binary: ["application/octet-stream", Buffer.from([0, 255, 192, 10])],
  large: ["text/csv", Array.from({ length: 16_000 }, (_, row) => row).join()],
  form: ["application/x-www-form-urlencoded", "room=12&name=H%C3%A0"],
  events: ["text/event-stream", "id: 1\ndata: one\n\n: ping\n\ndata: two\n\n"],
};

const ATTEMPT_HEADER = /^(x-job-id|x-attempt|x-max-attempts|x-deadline-ms|idempotency-key)$/;

/** A request, less the attempt headers, its tag and a form's random boundary. */
function describe({ method, url, headers, body }, tag) {
  const plain = (text) => text.replace(/----(formdata-undici-|WebKitFormBoundary)\w+/g, "").replaceAll(tag, "");
  const lines = Object.entries(headers).filter(([name]) => !ATTEMPT_HEADER.test(name));
  const hash = createHash("sha1")
    .update(plain(body.toString("latin1")))
    .digest("hex");
  return [
    `${method} ${plain(url.split("?")[0])} ${hash}`,
    ...lines.map((line) => plain(line.join(": "))).toSorted(),
  ].join("\n");
}

function answer({ status, content, coding, chunked, fault }, call, response) {
  const [type, text] = CONTENTS[content];
  const body = encode(text, coding);
  if (fault === "corrupt") body.fill(255, 20, 200);
  response.setHeader("set-cookie", ["a=1; Path=/none", "b=2; Path=/none"]);
  response.writeHead(status, status === 201 ? "Cr\xe9\xe9" : undefined, {
    "content-type": type,
    ...(coding && { "content-encoding": coding }),
    ...(!chunked && ![204, 205, 304].includes(status) && { "content-length": body.length }),
  });
  if (status === 205) return response.end();
  response.write(body.subarray(0, body.length >> 1));
  if (fault === "cut") setTimeout(() => response.destroy(), 20);
  else if (fault !== "stall") response.end(body.subarray(body.length >> 1));
}

/** `pages` are more paths of the first origin. `seen(tag)` lists that tag's requests. */
export async function startSites(t, pages = {}) {
  const logs = new Map();
  const logOf = (tag) => logs.get(tag) ?? logs.set(tag, { requests: [], ...Promise.withResolvers() }).get(tag);
  const deadEnd = await closedPort();
  const handle = (call, response) => {
    if (pages[call.url]) return pages[call.url](call, response);
    const { pathname, search, searchParams } = new URL(call.url, sites[0]);
    const [, tag, step] = pathname.split("/");
    response.sendDate = false;
    response.setHeader("cache-control", "no-store");
    for (const what of ["allow-origin", "allow-methods", "expose-headers"])
      response.setHeader(`access-control-${what}`, "*");
    response.setHeader("access-control-allow-headers", "*, authorization");
    if (call.headers["access-control-request-method"]) return reply(204)(call, response);
    if (step === "arrival") return logOf(tag).promise.then(() => response.end());

    logOf(tag).requests.push(describe(call, tag));
    logOf(tag).resolve();
    const script = JSON.parse(searchParams.get("script"));
    const redirect = (status, location) => reply(status, "moved", { location })(call, response);
    const hop = script.hops[step];
    if (hop) redirect(hop.status, `${sites[hop.site]}/${tag}/${Number(step) + 1}${search}`);
    else if (script.fault === "loop") redirect(307, call.url);
    else if (script.fault === "dead end") redirect(303, deadEnd);
    else if (script.fault === "bad location") redirect(302, "http://[");
    else if (script.fault === "reset") reset(call, response);
    else if (script.fault !== "hang") answer(script, call, response);
  };
  const sites = [(await serve(t, handle)).url, (await serve(t, handle)).url];
  return { sites, seen: (tag) => logOf(tag).requests };
}
