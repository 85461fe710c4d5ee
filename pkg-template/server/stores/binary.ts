// Bytes as text, for drivers that differ in how they carry bytes, or whose apps change that.

import type { Bytes } from "../bytes.js";

/** One character for each byte. */
export function toLatin1(bytes: Uint8Array): string {
  let text = "";
  for (let start = 0; start < bytes.length; start += 8192) {
    text += Reflect.apply(String.fromCharCode, null, bytes.subarray(start, start + 8192));
  }
  return text;
}

export function fromLatin1(text: string): Bytes {
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

export const toBase64 = (bytes: Uint8Array): string => btoa(toLatin1(bytes));
export const fromBase64 = (text: string): Bytes => fromLatin1(atob(text));
