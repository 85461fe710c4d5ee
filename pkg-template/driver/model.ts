// The top-level `model` of a JSON body. Parsing the whole body is slow, and writing it again would round big integers.

import type { Bytes } from "./body.js";

interface Span {
  readonly name: string;
  readonly start: number;
  readonly end: number;
}

const OPEN_BRACE = 0x7b;
const BEFORE_STRING_VALUE = /\s*:\s*"/y;

export function modelOf(json: string): string | undefined {
  return spansOfModel(json).next().value?.name;
}

export function withModel(body: string | Bytes, model: string): string | Bytes {
  const text = jsonOf(body);
  let [result, from] = ["", 0];
  for (const { start, end } of spansOfModel(text)) {
    result += text.slice(from, start) + JSON.stringify(model);
    from = end;
  }
  result += text.slice(from);
  return typeof body === "string" ? result : new TextEncoder().encode(result);
}

/** Empty for a body that is no JSON object. */
export function jsonOf(body: string | Bytes): string {
  if (typeof body === "string") return /^\s*\{/.test(body) ? body : "";
  if (!body.subarray(0, 64).includes(OPEN_BRACE)) return "";
  try {
    return jsonOf(new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(body));
  } catch {
    return "";
  }
}

/** JSON lets a key be repeated. */
function* spansOfModel(text: string): Generator<Span, undefined> {
  const marks = /["{}]/g;
  for (let depth = 0, mark; (mark = marks.exec(text));) {
    if (mark[0] !== '"') {
      depth += mark[0] === "{" ? 1 : -1;
      if (depth === 0) return;
      continue;
    }
    const keyEnd = (marks.lastIndex = BEFORE_STRING_VALUE.lastIndex = endOfString(text, mark.index));
    if (depth !== 1 || !BEFORE_STRING_VALUE.test(text) || parse(text.slice(mark.index, keyEnd)) !== "model") continue;
    const start = BEFORE_STRING_VALUE.lastIndex - 1;
    const end = (marks.lastIndex = endOfString(text, start));
    const name = parse(text.slice(start, end));
    if (name !== undefined) yield { name, start, end };
  }
}

function endOfString(text: string, start: number): number {
  for (let quote = start; (quote = text.indexOf('"', quote + 1)) >= 0;) {
    let backslashes = 0;
    while (text[quote - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

function parse(literal: string): string | undefined {
  try {
    return JSON.parse(literal);
  } catch {
    return undefined;
  }
}
