// Turns a call into plain data that can be stored.

import type { CallArguments, Input } from "../driver/arguments.js";
import { keep } from "../driver/body.js";
import type { Preview } from "../driver/client-link.js";
import type { Limits } from "../generated/queue.js";
import type { ResilientInit } from "../types/options.js";
import { QueueError } from "./error.js";
import type { Marks, StoredRequest } from "./record.js";
import type { Setup } from "./setup.js";
import type { QueueInit } from "./types.js";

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
  readonly preview: Preview;
  readonly url: string;
  readonly options: ResilientInit;
  readonly marks: Marks;
}

export interface Captured {
  readonly request: StoredRequest;
  readonly body: Uint8Array | undefined;
}

export function draft({ link, policy, limits }: Setup, input: Input, given: QueueInit | null | undefined): Draft {
  const isPlain = typeof given === "object" && given !== null && !(given instanceof Request);
  const { slot, group, label, ...init } = isPlain ? given : ({} as QueueInit);
  const { headers: _, method: __, body, ...plain } = init;
  // A file is measured before it is read.
  for (const part of body instanceof FormData ? body.values() : [body]) {
    if (part instanceof Blob && part.size > limits.maxRequestBytes) throw tooLarge(limits.maxRequestBytes);
  }
  const preview = link.preview(input, (isPlain ? init : given) as ResilientInit);
  const { call, plan } = preview;
  const url = plan.relative ?? plan.url;
  const json = label === undefined ? undefined : jsonOf(label);
  const { omit, effect } = policy.checkRequest(plan, url, Object.keys(call.headers), {
    ...plain,
    slot,
    group,
    label: json,
  });
  const options = Object.entries({ ...plain, ...call.extras, ...(effect && { effect }) }).filter(
    ([name, value]) => value !== undefined && !omit.includes(name),
  );
  return {
    preview,
    url,
    marks: { slot, group, label: json && JSON.parse(json) },
    options: structuredClone({ ...fieldsOf(call.request), ...Object.fromEntries(options) }),
  };
}

/** Empty for what JSON cannot hold. */
function jsonOf(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "";
  } catch {
    return "";
  }
}

function fieldsOf(request: Request | undefined): RequestInit {
  const fields: Record<string, unknown> = {};
  for (const [name, usual] of Object.entries<unknown[]>(REQUEST_DEFAULTS)) {
    const value = request?.[name as keyof Request];
    if (value !== undefined && !usual.includes(value)) fields[name] = value;
  }
  return fields;
}

function tooLarge(limit: number): QueueError {
  return new QueueError("too_large", `the body is larger than the queue's maxRequestBytes, ${limit}`);
}

async function bytesOf(call: CallArguments, limit: number): Promise<Uint8Array | undefined> {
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

export async function capture({ preview, url, options }: Draft, limits: Limits): Promise<Captured> {
  const { call } = preview;
  const body = await bytesOf(call, limits.maxRequestBytes);
  const head = { url, method: call.method, headers: call.headers, options };
  if (JSON.stringify(head).length > limits.maxHeadLength) {
    throw new QueueError("too_large", "the URL, headers and options come to more than 64 KiB");
  }
  return { request: { ...head, fingerprint: preview.fingerprint(body), bodyBytes: body?.length }, body };
}
