// Turns a call into plain data that can be stored.

import { keep } from "../driver/body.js";
import type { Call, Input } from "../driver/call.js";
import { fingerprint } from "../driver/fingerprint.js";
import type { QueueLink, Terms } from "../driver/queue-link.js";
import type { ResilientInit } from "../types/options.js";
import { QueueError } from "./error.js";
import { checkRequest } from "./policy.js";
import type { StoredRequest } from "./record.js";
import type { QueueInit } from "./types.js";

const MAX_HEAD_LENGTH = 65_536;

/** The job's id and terms are stored apart from its options, and each round is given its own. */
const ROUND_OPTIONS = ["jobId", "resume", "deadlineMs", "maxAttempts", "maxRegenerations"];

/** The fields that a `Request` carries, each with the values that need not be stored. */
const REQUEST_DEFAULTS = {
  credentials: ["same-origin"],
  mode: ["cors", "navigate"],
  cache: ["default"],
  redirect: ["follow"],
  integrity: [""],
  keepalive: [false],
};

/** A checked call, copied so that nothing the caller does later changes it. */
export interface Draft {
  readonly call: Call;
  readonly terms: Terms;
  readonly slot: string | undefined;
}

export function draft(link: QueueLink, input: Input, given: QueueInit | null | undefined, limit: number): Draft {
  const isPlain = typeof given === "object" && given !== null && !(given instanceof Request);
  const { slot, ...init } = isPlain ? given : ({} as QueueInit);
  const { headers: _, body, ...plain } = init;
  // A file is measured before it is read.
  for (const part of body instanceof FormData ? body.values() : [body]) {
    if (part instanceof Blob && part.size > limit) throw tooLarge(limit);
  }
  const { call, terms } = link.preview(input, (isPlain ? init : given) as ResilientInit);
  const query = [...call.url.searchParams, ...new URLSearchParams(`${init.lookup}`.split("?")[1])];
  checkRequest({ ...plain, slot }, call.headers, Object.fromEntries(query));
  return { call, terms, slot };
}

function tooLarge(limit: number): QueueError {
  return new QueueError("too_large", `the body is larger than the queue's maxRequestBytes, ${limit}`);
}

async function bytesOf(call: Call, limit: number): Promise<Uint8Array | undefined> {
  const body =
    call.body && "unread" in call.body ? await keep(call.body, limit, new AbortController().signal) : call.body;
  if (!body) return undefined;
  if (!("replayable" in body)) throw tooLarge(limit);
  const content = body.replayable;
  if (typeof content === "string" && content.length > limit) throw tooLarge(limit);
  const bytes =
    typeof content === "string"
      ? new TextEncoder().encode(content)
      : content instanceof Blob
        ? new Uint8Array(await content.arrayBuffer())
        : content;
  if (bytes.length > limit) throw tooLarge(limit);
  // What `fetch` would have said for the original.
  const type = typeof content === "string" ? "text/plain;charset=UTF-8" : content instanceof Blob && content.type;
  if (type) call.headers["content-type"] ??= type;
  return bytes;
}

function optionsOf({ call, terms }: Draft): ResilientInit {
  const options: Record<string, unknown> = {};
  for (const [name, usual] of Object.entries(REQUEST_DEFAULTS)) {
    const value = call.request?.[name as keyof Request];
    if (value !== undefined && !(usual as unknown[]).includes(value)) options[name] = value;
  }
  Object.assign(options, call.given, call.extras);
  for (const name of ROUND_OPTIONS) delete options[name];
  // The effect is pinned, so that another client cannot change it. Naming `idempotent` would add a header, though.
  if (terms.effect !== "idempotent" || terms.insistsOnKey) options["effect"] = terms.effect;
  return options;
}

export async function capture(job: Draft, limit: number): Promise<[StoredRequest, Uint8Array | undefined]> {
  const { call } = job;
  const options = structuredClone(optionsOf(job));
  const body = await bytesOf(call, limit);
  const head = { url: call.relative ?? call.url.href, method: call.method, headers: call.headers, options };
  if (JSON.stringify(head).length > MAX_HEAD_LENGTH) {
    throw new QueueError("too_large", "the URL, headers and options come to more than 64 KiB");
  }
  return [{ ...head, fingerprint: fingerprint(call, body ?? ""), bodyBytes: body?.length }, body];
}
