// Reads a JSONL file of prompts. A line is "text", { "prompt" }, { "messages" }, or a line of OpenAI's batch format.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

/** @typedef {{ jobId: string, id: string | number, line: number, body: string }} Prompt */

/** A fault that the person who runs the script can mend. */
export class InputError extends Error {}

const FORMS = 'write "text", {"prompt": "text"} or {"messages": [...]}, one on each line';

/** @type {(path: string, model: string) => Prompt[]} */
export function readPrompts(path, model) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  const prompts = textOf(path)
    .split(/\r\n|\r|\n/)
    .flatMap((text, index) => {
      if (!text.trim()) return [];
      const line = index + 1;
      const { id = line, ...request } = parse(text, `${path}, line ${line}`);
      const body = JSON.stringify({ model, ...request, stream: undefined });
      // The id follows from the request, so that a line keeps its answer when others are added or mended.
      const hash = createHash("sha256").update(body).digest("hex").slice(0, 32);
      seen.set(hash, (seen.get(hash) ?? 0) + 1);
      return [{ jobId: `${hash}-${seen.get(hash)}`, id, line, body }];
    });
  if (prompts.length === 0) throw new InputError(`${path} has no prompts; ${FORMS}.`);
  return prompts;
}

/** @type {(path: string) => string} */
function textOf(path) {
  let bytes;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw new InputError(`${path} cannot be read: ${error.message}`);
  }
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new InputError(`${path} is not UTF-8. Save it again in that encoding.`);
  }
}

/** @type {(text: string, place: string) => { id?: string | number, messages: unknown[] }} */
function parse(text, place) {
  let json;
  try {
    json = JSON.parse(text.trim());
  } catch (error) {
    throw new InputError(`${place} is not JSON (${error.message}); ${FORMS}.`);
  }
  const given = typeof json === "string" ? { prompt: json } : { ...json };
  const id = given.id ?? given.custom_id ?? undefined;
  // Any other field may be the user's own note, which a provider would refuse.
  const { prompt, messages, ...parameters } = given.body ?? { prompt: given.prompt, messages: given.messages };
  if (Array.isArray(messages) && messages.length > 0) return { ...parameters, id, messages };
  if (typeof prompt !== "string" || !prompt.trim()) throw new InputError(`${place} has no prompt; ${FORMS}.`);
  return { ...parameters, id, messages: [{ role: "user", content: prompt }] };
}
