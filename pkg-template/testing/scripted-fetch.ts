import { callerMistake } from "../core/mistake.js";
import { isStep, play, type Step } from "./step.js";

/** Each key is a method, which may be left out, and a path or URL. `*`, `:name` and `{name}` stand for one segment. */
export type Script = Readonly<Record<string, Step | readonly Step[]>>;

export interface ScriptedCall {
  readonly method: string;
  readonly url: string;
  readonly headers: Headers;
  /** As text. It is empty until all of it has come. */
  readonly body: string;
}

export interface ScriptedFetch {
  (input: string | URL | Request, init?: RequestInit): Promise<Response>;
  /** Every request, in order. */
  readonly calls: readonly ScriptedCall[];
  /** Those that no key matched, which got a 501. */
  readonly unmatched: readonly ScriptedCall[];
}

interface Route {
  readonly method: string | undefined;
  readonly origin: string | undefined;
  readonly segments: readonly string[];
  readonly query: URLSearchParams;
  readonly steps: Step[];
}

const NOWHERE = "http://localhost";
const KEY = /^(?:([a-z]+)\s+)?((?:https?:\/)?\/\S*)$/i;
const PLACEHOLDER = /^(\*|:\w+|%7B\w+%7D)$/;

/** A `fetch` that opens no socket. The first key that matches a request gives its next step, and the last step repeats. */
export function scriptedFetch(script: Script): ScriptedFetch {
  const routes = Object.entries(script).map(([key, steps]) => routeOf(key, [steps].flat()));
  const [calls, unmatched]: [ScriptedCall[], ScriptedCall[]] = [[], []];

  async function fetch(input: string | URL | Request, init?: RequestInit): Promise<Response> {
    const request = new Request(typeof input === "string" ? resolve(input) : input, init);
    request.signal.throwIfAborted();
    const call = { method: request.method, url: request.url, headers: request.headers, body: "" };
    calls.push(call);
    const steps = routes.find((route) => matches(route, request))?.steps;
    if (!steps) unmatched.push(call);
    const step = (steps && (steps.length > 1 ? steps.shift() : steps[0])) ?? unscripted;
    const answer = async (): Promise<Response> => {
      if (request.body) call.body = await request.clone().text();
      return play(step, request);
    };
    return new Promise((settle, reject) => {
      request.signal.addEventListener("abort", () => reject(request.signal.reason));
      answer().then(settle, reject);
    });
  }
  return Object.assign(fetch, { calls, unmatched });
}

function resolve(url: string): URL {
  return new URL(url, globalThis.location?.href ?? NOWHERE);
}

function routeOf(key: string, steps: Step[]): Route {
  const [, method, target] = KEY.exec(key.trim()) ?? [];
  if (!target || !URL.canParse(target, NOWHERE))
    throw callerMistake('each key of a script must be like "POST /book" or "GET https://example.com/rooms"');
  if (steps.length === 0 || !steps.every(isStep)) {
    throw callerMistake(`the steps of "${key.split("?")[0]}" must be one or more Responses, functions or faults`);
  }
  const { origin, pathname, searchParams: query } = new URL(target, NOWHERE);
  const isPath = target.startsWith("/");
  return {
    method: method?.toUpperCase(),
    origin: isPath ? undefined : origin,
    segments: split(pathname),
    query,
    steps,
  };
}

function split(path: string): string[] {
  return path.split("/").filter(Boolean);
}

function matches({ method, origin, segments, query }: Route, request: Request): boolean {
  const url = new URL(request.url);
  const path = split(url.pathname);
  return (
    (method ?? request.method) === request.method &&
    (origin ?? url.origin) === url.origin &&
    segments.length === path.length &&
    segments.every((segment, index) => segment === path[index] || PLACEHOLDER.test(segment)) &&
    [...query].every(([name, value]) => url.searchParams.getAll(name).includes(value))
  );
}

function unscripted({ method, url }: Request): Response {
  const message = `No step is scripted for ${method} ${new URL(url).pathname}`;
  return Response.json({ error: { code: "unscripted", message } }, { status: 501 });
}
