// Tells one request from another. It need not resist forgery, and `crypto.subtle` is missing on http:// pages.

import { textCodecs } from "../core/codecs.js";
import type { HeaderMap } from "./headers.js";

type Content = string | Uint8Array;

/** It is only ever in memory, so it is free to take four bytes at a time. */
export function bodyDigest(content: Content, boundary: string | undefined): string {
  const given = bytesOf(withoutBoundary(content, boundary));
  const bytes = given.byteOffset % 4 ? new Uint8Array(given) : given;
  const words = new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length >>> 2);
  return `${hash([words, bytes.subarray(words.byteLength)])} ${bytes.length}`;
}

/** The queue stores it, so it must never change. */
export function storedFingerprint(request: { method: string; url: string; headers: HeaderMap }, body: Content): string {
  return hash([`${request.method} ${request.url} `, withoutBoundary(body, boundaryIn(request.headers))].map(bytesOf));
}

export function boundaryIn(headers: HeaderMap): string | undefined {
  return /^multipart\/.*boundary="?([^";]+)/i.exec(headers["content-type"] ?? "")?.[1];
}

/** Two clicks encode one form with two boundaries. */
function withoutBoundary(content: Content, boundary: string | undefined): Content {
  return boundary
    ? new (textCodecs().TextDecoder)("latin1").decode(bytesOf(content)).replaceAll(boundary, "")
    : content;
}

export function bytesOf(content: Content): Uint8Array {
  return typeof content === "string" ? new (textCodecs().TextEncoder)().encode(content) : content;
}

function hash(parts: readonly (Uint8Array | Int32Array)[]): string {
  let low = 1;
  let high = 2;
  for (const part of parts) {
    for (let index = 0; index < part.length; index++) {
      low = Math.imul(low ^ part[index]!, 0x9e3779b1);
      low ^= low >>> 15;
      high = Math.imul(high ^ low, 0x85ebca6b) + (high >>> 13);
    }
  }
  return `${low} ${high}`;
}
