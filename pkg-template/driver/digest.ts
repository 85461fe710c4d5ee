// The SHA-256 digests that a client and a ledger both work out. They are stored, so they must never change.

import { concat } from "./body.js";

/** In hex. Text is hashed as UTF-8. */
export async function sha256(data: string | Uint8Array): Promise<string> {
  const digest = await crypto.subtle.digest("SHA-256", bytesOf(data) as Uint8Array<ArrayBuffer>);
  return Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** How a ledger tells one request from another, and the value of `X-Job-Fingerprint`. */
export function ledgerFingerprint(
  request: {
    method: string;
    url: URL;
    contentType: string;
    body: Uint8Array;
  },
  hash: typeof sha256 = sha256,
): Promise<string> {
  const { method, url, contentType, body } = request;
  const boundary = boundaryOf(contentType);
  const head = JSON.stringify([method, url.pathname + url.search, boundary !== undefined]);
  return hash(concat([head, boundary === undefined ? body : withoutDelimiters(body, boundary)].map(bytesOf)));
}

function bytesOf(data: string | Uint8Array): Uint8Array {
  return typeof data === "string" ? new TextEncoder().encode(data) : data;
}

/** Each encoding of one form has its own. The stored format reads every character beyond ASCII as DEL. */
export function boundaryOf(contentType: string): string | undefined {
  const [type = "", ...parameters] = contentType.replace(/[\u0080-\uffff]/g, "\x7f").split(";");
  if (!/multipart\//i.test(type)) return undefined;
  const parameter = parameters.map((text) => text.trim()).find((text) => /^boundary=/i.test(text));
  const boundary = parameter?.slice("boundary=".length).replace(/^"(.*)"$/, "$1");
  // RFC 2046 allows 70 characters. A much longer one would only make the search for it slow.
  return boundary && boundary.length <= 200 ? boundary : undefined;
}

/** The pieces between a form's delimiters. This encoding gives each byte its own character, so nothing is lost. */
export function piecesOf(body: Uint8Array, boundary: string): string[] {
  let text = "\r\n";
  for (let start = 0; start < body.length; start += 8192) {
    text += String.fromCharCode.apply(null, body.subarray(start, start + 8192) as unknown as number[]);
  }
  return text.split(`\r\n--${boundary}`);
}

function withoutDelimiters(body: Uint8Array, boundary: string): string {
  const pieces = piecesOf(body, boundary);
  return `${pieces.map((piece) => piece.length).join()};${pieces.join("")}`;
}
