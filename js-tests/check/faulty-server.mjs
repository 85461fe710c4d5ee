// A server of the whole protocol, which breaks the one rule that it is told to.

import { setTimeout as sleep } from "node:timers/promises";

/** Each fault, and the rule that it breaks. */
export const FAULTS = {
  "runs a repeat again": "replay",
  "stores a key only after its handler": "concurrent",
  "replays for a changed body": "conflict",
  "books, and then refuses": "refusal",
  "frees the key of a handler that threw": "doubt",
  "does not find an applied key": "lookup-applied",
  "answers 200 for any id": "lookup-absent",
  "calls an unknown id failed": "lookup-absent",
  "does not find a running key": "lookup-running",
  "does not find a key in doubt": "lookup-doubt",
  "keeps its first token": "fence-token",
  "runs a write with no token": "fence-refusal",
  "runs a write with an old token": "fence-refusal",
  "ignores a token in the query": "fence-resend",
  "fences an applied key": "fence-applied",
  "fences on a plain look-up": "fence-plain",
  "forgets the fence after a refusal": "fence-kept",
  "forgets a key sooner than it says": "fence-memory",
};

/** A handler for `serve`. Without `hasFence` it is a server of release 0.1.0's protocol. */
export function faultyServer(fault, { hasFence = true } = {}) {
  const [keys, fences] = [new Map(), new Map()];
  let bookings = 0;

  async function write(key, body, token) {
    if (!key) return [400];
    const known = keys.get(key);
    if (known && known.body !== body && fault !== "replays for a changed body") return [422];
    if (known?.state === "running" && fault !== "stores a key only after its handler") return [409];
    if (known?.state === "doubt") return [502, {}, { "x-job-state": "unknown" }];
    if (known?.state === "applied" && fault !== "runs a repeat again") return [201, known.answer];
    const isLetBy = fault === (token ? "runs a write with an old token" : "runs a write with no token");
    if (fences.has(key) && fences.get(key) !== token && !isLetBy) return [428, { fence: fences.get(key) }];
    keys.set(key, { body, state: "running" });
    await sleep(fault === "does not find a running key" ? 500 : 40);
    const [{ room }, answer] = [JSON.parse(body), { id: ++bookings }];
    keys.set(key, { body, answer, state: room === "boom" ? "doubt" : "applied" });
    if (room === "boom" && fault === "frees the key of a handler that threw") keys.delete(key);
    if (room) return room === "boom" ? [500] : [201, answer];
    if (fault !== "books, and then refuses") keys.delete(key);
    if (fault === "forgets the fence after a refusal") fences.delete(key);
    return [400];
  }

  function lookUp(jobId) {
    const [key, isMarked] = [jobId.replace(/§$/, ""), jobId.endsWith("§")];
    const { state, answer } = keys.get(key) ?? {};
    const isHidden = {
      applied: fault === "does not find an applied key" || (isMarked && fault === "fences an applied key"),
      running: fault === "does not find a running key",
      doubt: fault === "does not find a key in doubt",
    };
    if (state && !isHidden[state]) return { applied: [200, answer], running: [202], doubt: [502] }[state];
    if (fault === "answers 200 for any id") return [200];
    if (fault === "calls an unknown id failed") return [404, {}, { "x-job-state": "failed" }];
    if (!hasFence) return [404];
    if (!isMarked && fault !== "fences on a plain look-up") return [404, { remembersMs: 86_400_000 }];
    if (fault === "forgets a key sooner than it says") keys.clear();
    if (!fences.has(key) || fault !== "keeps its first token") fences.set(key, crypto.randomUUID());
    return [404, { remembersMs: 86_400_000, fence: fences.get(key) }];
  }

  return async ({ method, url, headers, body }, response) => {
    const { pathname, searchParams } = new URL(url, "http://127.0.0.1");
    const inQuery = fault === "ignores a token in the query" ? undefined : searchParams.get("x-job-fence");
    const [status, json = {}, more] =
      method === "POST"
        ? await write(headers["idempotency-key"], `${body}`, headers["x-job-fence"] ?? inQuery)
        : lookUp(decodeURIComponent(pathname.split("/").at(-1)));
    response.writeHead(status, { "content-type": "application/json", ...more }).end(JSON.stringify(json));
  };
}
