// A form's body: copied when it is given, so that it can be compared with the next and sent again.

import { callerMistake } from "../core/mistake.js";
import { copy } from "../shell/copy.js";

/** A plain object or an array is sent as JSON. */
export type SubmissionBody = XMLHttpRequestBodyInit | object | null | undefined;

export interface Payload {
  readonly body: XMLHttpRequestBodyInit | null;
  readonly isJson: boolean;
  /** All but the bytes of its `blobs`, with its names in order, as a ledger compares them. */
  readonly text: string;
  readonly blobs: readonly Blob[];
}

const byName = ([one]: [string, unknown], [other]: [string, unknown]): number => +(one > other) - +(one < other);

const inOrder = (_: string, value: unknown): unknown =>
  value && typeof value === "object" && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).toSorted(byName))
    : value;

export function payloadOf(given: SubmissionBody): Payload {
  if (typeof given === "string" || given === undefined || given === null) {
    return { body: given ?? null, isJson: false, text: given ?? "", blobs: [] };
  }
  if (given instanceof FormData || given instanceof URLSearchParams) {
    const fields = Array.from<[string, string | File]>(given).toSorted(byName);
    const outline = fields.map(([name, it]) => (typeof it === "string" ? [name, it] : [name, it.name, it.size]));
    const blobs = fields.flatMap(([, value]) => (typeof value === "string" ? [] : value));
    return { body: copy(given), isJson: false, text: JSON.stringify(outline), blobs };
  }
  if (given instanceof Blob || given instanceof ArrayBuffer || ArrayBuffer.isView(given)) {
    const blob = given instanceof Blob ? given : new Blob([given as BufferSource]);
    return { body: blob, isJson: false, text: `${blob.size}`, blobs: [blob] };
  }
  // A stream can be neither compared nor sent again, and JSON would make `{}` of it, as of a Map or an event.
  if (!Array.isArray(given) && Object.prototype.toString.call(given) !== "[object Object]") {
    throw callerMistake("a submission's body must be a plain object, text, a form, a Blob or bytes");
  }
  const body = JSON.stringify(given);
  return { body, isJson: true, text: JSON.stringify(JSON.parse(body), inOrder), blobs: [] };
}

async function haveSameBytes(one: Blob, other: Blob): Promise<boolean> {
  if (one === other) return true;
  const [ones, others] = [new Uint8Array(await one.arrayBuffer()), new Uint8Array(await other.arrayBuffer())];
  return ones.every((byte, index) => byte === others[index]);
}

export async function isSame(one: Payload, other: Payload | undefined): Promise<boolean> {
  if (one.text !== other?.text || one.blobs.length !== other.blobs.length) return false;
  return (await Promise.all(one.blobs.map((blob, index) => haveSameBytes(blob, other.blobs[index]!)))).every(Boolean);
}

/** Enough to notice an edit after a reload, and too short to give the body back. */
export function checksumOf({ text }: Payload): number {
  let sum = 0;
  for (const character of text) sum = (sum * 257 + character.codePointAt(0)!) % 65_521;
  return sum;
}
