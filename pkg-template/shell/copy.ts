// What a caller does with its own objects while a call waits for the core must not change the call.

import type { Input } from "../driver/arguments.js";
import { OUTCOME } from "../outcome.js";
import type { Outcome } from "../types/status.js";

/** As deep as `endpoints[0].headers.name`. It also ends a cycle. */
const DEPTH = 4;

/** What it does not know, or cannot be right, is passed on as it is, for the core to judge. */
export function copy<Given>(given: Given, depth?: number): Given;
export function copy(given: unknown, depth = DEPTH): unknown {
  if (typeof given !== "object" || !given || !depth) return given;
  if (Array.isArray(given)) return given.map((item) => copy(item, depth - 1));
  if (ArrayBuffer.isView(given)) return new Uint8Array(given.buffer, given.byteOffset, given.byteLength).slice();
  if (given instanceof ArrayBuffer) return given.slice(0);
  if (given instanceof FormData) {
    const form = new FormData();
    for (const [name, value] of given) form.append(name, value);
    return form;
  }
  for (const Kind of [Headers, URL, URLSearchParams, Map]) if (given instanceof Kind) return new Kind(given as never);
  return Object.getPrototypeOf(given) === Object.prototype ? copyFields(given, depth) : given;
}

/** With the inherited fields, as `fetch` reads them. */
export function copyFields<Given extends object>(given: Given, depth: number = DEPTH): Given {
  const fields = { ...given };
  for (const name in given) fields[name] = copy(given[name], depth - 1);
  return fields;
}

/** A relative URL is resolved now, as the page may navigate. With `endpoints` it is theirs to resolve. */
export function copyInput(input: Input, hasEndpoints: boolean): Input {
  try {
    if (typeof input === "string") return hasEndpoints ? input : new URL(input, document.baseURI).href;
    if (!("clone" in input)) return copy(input);
    const clone: Request & { [OUTCOME]?: () => Outcome } = input.clone();
    // All that axios keeps of an exchange is its `Request`.
    Reflect.defineProperty(input, OUTCOME, { value: () => clone[OUTCOME]?.(), configurable: true });
    return clone;
  } catch {
    return input;
  }
}
