import { callerMistake } from "../core/mistake.js";
import { ignore } from "../driver/callbacks.js";
import { linkOf } from "../driver/client-link.js";
import { headerMap, readHeaders } from "../driver/headers.js";
import { outcomeOf, type ResilientFetch, type ResilientInit, toResponse } from "../index.js";
import { responseOf } from "../server/answer.js";
import { decide } from "../server/core.js";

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
  const link = linkOf(client, "proxy's first argument");
  if (typeof request?.headers?.get !== "function") throw callerMistake("proxy's second argument must be a Request");
  const [url, method] = [`${upstreamUrl}`, (init.method ?? request.method).toUpperCase()];
  const [incoming, own] = [headerMap(request.headers), readHeaders(init.headers)];
  const { call, plan } = link.preview(url, { ...init, method, headers: own, body: null, parent: undefined });
  const endpoints = plan.relative === undefined ? [] : (link.options.endpoints ?? []);
  const upstream = {
    method,
    effect: plan.effect,
    query: new URL(plan.url).search,
    headerNames: [own, ...endpoints.map(({ headers }) => readHeaders(headers))].flatMap(Object.keys),
    signsIn: link.options.headers !== undefined || endpoints.some(({ keys, rewrite }) => keys || rewrite),
    hasScope: call.options.scope !== undefined,
    credentialNames: [...(link.options.credentialNames ?? [])],
  };
  const query = new URL(request.url).search;
  const forwarding = decide((policy) => policy.forwardRequest({ headers: incoming, query }, upstream));
  if (forwarding.kind === "refuse") return responseOf(forwarding.answer);

  const ending: unknown = await client
    .fetch(url, {
      ...init,
      method,
      headers: { ...Object.fromEntries(forwarding.names.map((name) => [name, incoming[name]!])), ...own },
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
