// One spelling for each key of `once`. Its hash is stored, so this must never change.

import { callerMistake } from "../core/mistake.js";

const MOST_DEPTH = 64;

export function canonicalKey(key: unknown): unknown {
  return (typeof key === "string" || Array.isArray(key)) && key.length > 0 ? canonical(key, 0) : refuse();
}

/** What JSON would write as `null` or `{}` is refused, since two pieces of work would then share a key. */
function canonical(given: unknown, depth: number): unknown {
  const value = (given as { toJSON?(): unknown } | undefined)?.toJSON?.() ?? given;
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return value;
  if (depth === MOST_DEPTH) refuse();
  if (Array.isArray(value)) return Array.from(value, (item) => canonical(item, depth + 1));
  if (Object.prototype.toString.call(value) !== "[object Object]") refuse();
  const entries = Object.entries(value!).filter(([, item]) => item !== undefined);
  entries.sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([name, item]) => [name, canonical(item, depth + 1)]));
}

function refuse(): never {
  throw callerMistake(
    `option "key" must be a string or an array of JSON values, not empty and at most ${MOST_DEPTH} deep`,
  );
}
