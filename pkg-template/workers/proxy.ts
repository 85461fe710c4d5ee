import { callerMistake } from "../core/bridge.js";
import { ignore } from "../driver/callbacks.js";
import { headerMap, readHeaders } from "../driver/headers.js";
import { outcomeOf, type ResilientFetch, type ResilientInit, toResponse } from "../index.js";
import { declaredEffect, defaultsOf } from "./client-options.js";
import { edgeCore } from "./core.js";
import { type Problem, problemResponse } from "./problem.js";

/** Workers decode incoming headers as UTF-8, which can give characters that no header may be sent with. */
const UNSENDABLE = /[^\t -~\x80-\xff]/;

/**
 * Sends `request` on to `upstreamUrl` under its caller's job id, deadline and attempt budget, and streams the answer
 * back with the job's true state. `init.headers` go over the caller's. Rejects only for a mistake in its arguments.
 */
export async function proxy(
  client: ResilientFetch,
  request: Request,
  upstreamUrl: string | URL,
  init: ResilientInit = {},
): Promise<Response> {
  const defaults = defaultsOf(client, "proxy's first argument");
  if (typeof request?.headers?.get !== "function") throw callerMistake("proxy's second argument must be a Request");
  const [url, method] = [`${upstreamUrl}`, (init.method ?? request.method).toUpperCase()];
  const [incoming, own] = [headerMap(request.headers), readHeaders(init.headers)];
  const endpoints = URL.canParse(url) ? [] : (defaults.endpoints ?? []);
  const base = endpoints[0]?.baseUrl.replace(/\/?$/, "/");
  const [{ problem, forwarded }] = edgeCore().call<[{ problem?: Problem; forwarded: string[] }]>("proxy_forward", [
    {
      method,
      headers: incoming,
      unsendable: Object.keys(incoming).filter((name) => UNSENDABLE.test(incoming[name]!)),
      added: [own, ...endpoints.map(({ headers }) => readHeaders(headers))].flatMap(Object.keys),
      addsKey: /[?&](api_)?key=/.test(url) || endpoints.some(({ keys }) => keys),
      effect: declaredEffect(init.effect ?? defaults.effect, method, base ? base + url.replace(/^\//, "") : url),
      scoped: !!(init.scope ?? defaults.scope),
    },
  ]);
  if (problem) return problemResponse(problem);

  const ending: unknown = await client
    .fetch(url, {
      ...init,
      method,
      headers: { ...Object.fromEntries(forwarded.map((name) => [name, incoming[name]!])), ...own },
      body: init.body === undefined && method !== "GET" && method !== "HEAD" ? request.body : (init.body ?? null),
      // A redirect is the caller's to follow: followed here, it would take the Worker's credentials along.
      redirect: init.redirect ?? "manual",
      parent: request,
    })
    .catch((error: unknown) => error);
  const outcome = outcomeOf(ending);
  if (!outcome) throw ending;
  const response = toResponse(outcome);
  if (outcome.response?.body !== response.body) outcome.response?.body?.cancel().catch(ignore);
  return response;
}
