import type { Call } from "./call.js";

/** Tells one request from another. It need not resist forgery, and `crypto.subtle` is missing on http:// pages. */
export function fingerprint(call: Call, content: string | Uint8Array): string {
  const [, boundary] = /^multipart\/.*boundary="?([^";]+)/i.exec(call.headers["content-type"] ?? "") ?? [];
  let bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
  if (boundary) {
    // Two clicks encode one form with two boundaries.
    bytes = new TextEncoder().encode(new TextDecoder("latin1").decode(bytes).replaceAll(boundary, ""));
  }
  let low = 1;
  let high = 2;
  for (const part of [new TextEncoder().encode(`${call.method} ${call.url.href} `), bytes]) {
    for (let index = 0; index < part.length; index++) {
      low = Math.imul(low ^ part[index]!, 0x9e3779b1);
      low ^= low >>> 15;
      high = Math.imul(high ^ low, 0x85ebca6b) + (high >>> 13);
    }
  }
  return `${low} ${high}`;
}

/** One user must not be able to choose another's key, so this hash is a cryptographic one. */
export async function scopedKey(call: Call, jobId: string): Promise<string> {
  const parts = JSON.stringify([call.options.scope, jobId, call.method, call.relative ?? call.url.href]);
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(parts));
  return Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
