// One spelling for requests that differ only in the order of their names, or in JSON's white space. Its hash is stored,
// so this must never change. What cannot be read is left as it is, and so is compared by its bytes.

import { boundaryOf, piecesOf } from "../driver/digest.js";
import type { Bytes } from "./bytes.js";
import type { Payload } from "./exchange.js";

const JSON_TYPE = /^\s*[\w.+-]+\/([\w.+-]+\+)?json\s*(;|$)/i;
const FORM_TYPE = /^\s*application\/x-www-form-urlencoded\s*(;|$)/i;
const MULTIPART_TYPE = /^\s*multipart\/form-data\s*;/i;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[\w.+-]+/sy;

export function canonicalQuery(query: string): string {
  if (!query.includes("&")) return query;
  return inOrder(query.split("&"), (pair) => listOf([...new URLSearchParams(`&${pair}`).keys()].join())).join("&");
}

/** Gives the payload itself if it has no other spelling. */
export function canonicalPayload(payload: Payload): Payload {
  const { contentType, body, parsed } = payload;
  try {
    if (parsed) return { contentType: "", body: rewritten(parsed, canonicalJson) };
    const boundary = MULTIPART_TYPE.test(contentType) ? boundaryOf(contentType) : undefined;
    if (boundary) return { contentType, body: canonicalParts(body, boundary) };
    const rewrite = JSON_TYPE.test(contentType) ? canonicalJson : FORM_TYPE.test(contentType) && canonicalQuery;
    const canonical = rewrite ? rewritten(body, rewrite) : body;
    return canonical === body ? payload : { contentType, body: canonical };
  } catch {
    return parsed ? { contentType: "", body: parsed } : payload;
  }
}

function rewritten(bytes: Bytes, rewrite: (text: string) => string): Bytes {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  const canonical = rewrite(text);
  return canonical === text ? bytes : new TextEncoder().encode(canonical);
}

/** From its tokens, since the parser would round a long id into its neighbour. */
function canonicalJson(text: string): string {
  JSON.parse(text);
  let at = 0;
  function next(): string {
    while (isSeparator(text.charCodeAt(at))) at++;
    const start = (JSON_TOKEN.lastIndex = at);
    JSON_TOKEN.test(text);
    return text.slice(start, (at = JSON_TOKEN.lastIndex));
  }
  function write(token: string): string {
    if (token[0] === '"') return token.includes("\\") ? JSON.stringify(JSON.parse(token)) : token;
    if (token !== "[" && token !== "{") return token;
    const items: { name: string; text: string }[] = [];
    for (let first = next(); first !== "]" && first !== "}"; first = next()) {
      const name = write(first);
      items.push({ name, text: token === "[" ? name : `${name}:${write(next())}` });
    }
    if (token === "{" && items.some((item, index) => index > 0 && byName(items[index - 1]!, item) > 0)) {
      items.sort(byName);
    }
    let joined = "";
    for (const item of items) joined += joined ? `,${item.text}` : item.text;
    return token === "[" ? `[${joined}]` : `{${joined}}`;
  }
  return write(next());
}

/** White space, a comma or a colon. */
function isSeparator(code: number): boolean {
  return code <= 0x20 || code === 0x2c || code === 0x3a;
}

/** What comes before the first delimiter and after the last keeps its place. */
function canonicalParts(body: Bytes, boundary: string): Bytes {
  const pieces = piecesOf(body, boundary);
  const nameOf = (part: string): string => listOf(/; *name=("[^"]*"|[^;\r]*)/i.exec(part)?.[1] ?? "");
  const parts = inOrder(pieces.slice(1, -1), nameOf);
  if (parts.every((part, index) => part === pieces[index + 1])) return body;
  const text = [pieces[0], ...parts, pieces.at(-1)].join(`\r\n--${boundary}`);
  const bytes = new Uint8Array(text.length - "\r\n".length);
  return bytes.map((_, index) => text.charCodeAt(index + "\r\n".length));
}

/** In `rooms[][kind]` and `rooms[][nights]`, the order says which belong together. */
function listOf(name: string): string {
  return name.split("[]", 1)[0]!;
}

/** Items of one name keep their order. */
function inOrder<Item>(items: readonly Item[], nameOf: (item: Item) => string): Item[] {
  const named = items.map((item) => ({ item, name: nameOf(item) }));
  return named.toSorted(byName).map(({ item }) => item);
}

function byName(a: { name: string }, b: { name: string }): number {
  return a.name < b.name ? -1 : Number(a.name > b.name);
}
