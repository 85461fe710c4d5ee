// Makes a request's body replayable, and works out what the policy needs to know of it.

import type { Preparation, Prepared } from "../generated/client.js";
import type { CallArguments } from "./arguments.js";
import { type Bytes, keep, type OnTaken } from "./body.js";
import { ledgerFingerprint, sha256 } from "./digest.js";
import { bodyDigest, bytesOf } from "./fingerprint.js";
import { platformResponse } from "./host.js";
import { jsonOf, modelOf } from "./model.js";
import { inputTokens, outputTokens } from "./tokens.js";
import { uploadOf } from "./upload.js";

/** Below this many characters, a text's size in bytes matters to nobody. */
const SHORT_TEXT = 4096;

/** A `Blob` cannot change, so one that is too large to read is at least equal to itself. */
const instances = new WeakMap<object, number>();
let lastInstance = 0;

export interface BodyListener {
  /** Gets the digest of a body that flows, or `undefined` if it could not be kept. */
  onUploaded(digest: string | undefined): void;
  readonly onTaken: OnTaken;
}

/** `undefined` if the call needs `prepare`. Most do not, and their first status is there when the call returns. */
export function prepareAtOnce(call: CallArguments, preparation: Preparation): Prepared | undefined {
  const content = call.body ? "replayable" in call.body && call.body.replayable : "";
  const { keyToScope, wantsDigest, needsModel, boundary } = preparation;
  if (keyToScope || content === false || ((wantsDigest || needsModel) && content instanceof Blob)) return undefined;
  const bytes = wantsDigest && !(content instanceof Blob) ? bytesOf(content) : undefined;
  return {
    digest: bytes ? bodyDigest(bytes, boundary) : "",
    scopedKey: undefined,
    replayable: true,
    flows: false,
    ...promptIn(call, preparation),
    size: bytes?.length || sizeOf(call),
    instance: 0,
  };
}

export async function prepare(
  call: CallArguments,
  preparation: Preparation,
  signal: AbortSignal,
  { onUploaded, onTaken }: BodyListener,
): Promise<Prepared> {
  const { limit, readsAhead, wantsDigest, boundary, keyToScope } = preparation;
  const onCopied = (whole: Bytes | undefined): void => {
    if (!whole) return onUploaded(undefined);
    call.body = { replayable: whole };
    onUploaded(wantsDigest ? bodyDigest(whole, boundary) : "");
  };
  if (call.body && "unread" in call.body) {
    const flowing = readsAhead ? undefined : uploadOf(call.body, limit, { onCopied, onTaken });
    call.body = flowing ? { flowing } : await keep(call.body, limit, signal, onTaken);
  }
  const digest = wantsDigest ? await digestOf(call, preparation) : "";
  if (preparation.needsModel) await readBlob(call, limit);
  return {
    digest,
    // One user must not be able to choose another's key, so this hash is a cryptographic one.
    scopedKey:
      keyToScope &&
      (await sha256(JSON.stringify([call.options.scope, keyToScope.key, keyToScope.method, keyToScope.url]))),
    replayable: !call.body || "replayable" in call.body,
    ...promptIn(call, preparation),
    flows: !!call.body && "flowing" in call.body,
    size: sizeOf(call),
    instance: instanceOf(call, limit),
  };
}

function sizeOf({ body, headers }: CallArguments): number {
  if (!body || !("replayable" in body)) return Number(headers["content-length"]) || 0;
  const content = body.replayable;
  if (content instanceof Blob) return content.size;
  return (content.length < SHORT_TEXT ? content : bytesOf(content)).length;
}

function instanceOf({ body }: CallArguments, limit: number): number {
  const content = body && ("replayable" in body ? body.replayable : body);
  const isRead = content instanceof Blob ? content.size <= limit : content !== body;
  if (isRead || typeof content !== "object") return 0;
  if (!instances.has(content)) instances.set(content, ++lastInstance);
  return instances.get(content)!;
}

function promptIn(
  { body }: CallArguments,
  { wantsTokens }: Preparation,
): Pick<Prepared, "model" | "inputTokens" | "outputTokens"> {
  const json = body && "replayable" in body && !(body.replayable instanceof Blob) ? jsonOf(body.replayable) : "";
  const model = modelOf(json);
  if (!wantsTokens && model === undefined) return { model, inputTokens: 0, outputTokens: 0 };
  return { model, inputTokens: inputTokens(json), outputTokens: outputTokens(json) };
}

async function readBlob(call: CallArguments, limit: number): Promise<void> {
  const content = call.body && "replayable" in call.body && call.body.replayable;
  if (content instanceof Blob && content.size <= limit) {
    call.body = { replayable: new Uint8Array(await content.arrayBuffer()) };
  }
}

async function digestOf({ body }: CallArguments, { limit, boundary }: Preparation): Promise<string> {
  const content = body && "replayable" in body ? body.replayable : "";
  if (!(content instanceof Blob)) return bodyDigest(content, boundary);
  // A large file is known by its size and its start.
  const start = new Uint8Array(await content.slice(0, limit).arrayBuffer());
  return bodyDigest(start, boundary) + (content.size > limit ? ` ${content.size}` : "");
}

export async function fingerprintForLedger({ method, headers, body }: CallArguments, url: string): Promise<string> {
  if (body && !("replayable" in body)) throw new TypeError();
  const encoded = new (platformResponse())(body?.replayable);
  const contentType = headers["content-type"] ?? encoded.headers.get("content-type") ?? "";
  return ledgerFingerprint({
    method,
    url: new URL(url),
    contentType,
    body: new Uint8Array(await encoded.arrayBuffer()),
  });
}
