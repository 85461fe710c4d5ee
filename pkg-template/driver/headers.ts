import { callerMistake } from "../core/mistake.js";
import type { HeaderLines } from "../generated/client.js";

/** Names are in lower case. */
export type HeaderMap = Record<string, string>;

const NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const VALUE = /^[\t -~\x80-\xff]*$/;
const OUTER_SPACE = /^[\t\n\r ]+|(?<![\t\n\r ])[\t\n\r ]+$/g;

/** Checks headers and lower-cases their names. `new Headers()` will not do: its errors quote the value. */
export function readHeaders(given: unknown, option = "headers"): HeaderMap {
  const headers: HeaderMap = {};
  if (given === undefined || given === null) return headers;
  if (typeof given !== "object") throw callerMistake(`option "${option}" must be an object`);
  for (const pair of Symbol.iterator in given ? (given as Iterable<unknown[]>) : Object.entries(given)) {
    if (pair?.length !== 2) throw callerMistake(`option "${option}" must hold pairs of a name and a value`);
    const spelled = `${pair[0]}`;
    const value = `${pair[1]}`.replace(OUTER_SPACE, "");
    // A whole "Name: value" line given as a name must not be quoted.
    if (!NAME.test(spelled)) throw callerMistake(`header "${spelled.split(":")[0]!.slice(0, 40)}" has an invalid name`);
    if (!VALUE.test(value)) throw callerMistake(`header "${spelled}" has a character that HTTP does not allow`);
    const name = spelled.toLowerCase();
    headers[name] = Object.hasOwn(headers, name) ? headers[name] + (name === "cookie" ? "; " : ", ") + value : value;
  }
  return headers;
}

export function headerMap(headers: Headers): HeaderMap {
  const map: HeaderMap = {};
  headers.forEach((value, name) => (map[name] = value));
  return map;
}

export function linesOf(headers: Headers): HeaderLines {
  let lines = "";
  headers.forEach((value, name) => (lines += `${name}\n${value}\n`));
  return lines;
}

export function linesOfMap(headers: HeaderMap): HeaderLines {
  let lines = "";
  for (const name in headers) lines += `${name}\n${headers[name]}\n`;
  return lines;
}

export function mapOfLines(lines: HeaderLines): HeaderMap {
  const [parts, map]: [string[], HeaderMap] = [lines.split("\n"), {}];
  for (let index = 1; index < parts.length; index += 2) map[parts[index - 1]!] = parts[index]!;
  return map;
}
