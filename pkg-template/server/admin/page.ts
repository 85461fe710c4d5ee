// The operator's page: who may use it, and what its requests do. page-view.ts has its HTML.

import { callerMistake } from "../../core/mistake.js";
import { attempt } from "../../driver/callbacks.js";
import { parseJson, readUpTo } from "../bytes.js";
import { decide } from "../core.js";
import type { ErrorListener } from "../ledger-link.js";
import type { JobPage, ListOptions } from "./jobs.js";
import { jobsView, messageView, NOTICES, type Notice } from "./page-view.js";
import type { Verdict } from "./settle.js";

export interface PageOptions {
  /** Whether this request is an operator's. Anything but `true` is a 403. */
  authorize(request: Request): boolean | PromiseLike<boolean>;
}

interface Tools {
  list(options: ListOptions): Promise<JobPage>;
  settle(id: string, verdict: Verdict): Promise<boolean>;
}

const JOBS_ON_A_PAGE = 50;

export async function page(
  tools: Tools,
  request: Request,
  options: PageOptions,
  onError: ErrorListener,
): Promise<Response> {
  if (typeof request?.headers?.get !== "function") throw callerMistake("page's first argument must be a Request");
  if (typeof options?.authorize !== "function") throw callerMistake('option "authorize" must be a function');
  if ((await attempt(() => options.authorize(request), onError)) !== true) {
    return messageView(403, "You are not allowed to see this page.");
  }
  const query = new URL(request.url).searchParams;
  try {
    if (request.method === "GET" || request.method === "HEAD") return await showJobs(tools, query);
    if (request.method !== "POST")
      return messageView(405, "This page takes GET and POST.", { allow: "GET, HEAD, POST" });
    if (isFromAnotherSite(request)) return messageView(403, "A form from another site cannot settle a job.");
    return await settleJob(tools, request, query);
  } catch (error) {
    if (error instanceof TypeError && error.message.includes('option "cursor"')) {
      return messageView(400, "This link is not one that the page gave.");
    }
    onError(error);
    return messageView(502, "The ledger could not be reached. Reload the list to see what has been settled.");
  }
}

async function showJobs(tools: Tools, query: URLSearchParams): Promise<Response> {
  const state = query.get("state") === "pending" ? "pending" : "unknown";
  const listed = await tools.list({ state, limit: JOBS_ON_A_PAGE, cursor: query.get("cursor") || undefined });
  const notice = Object.keys(NOTICES).find((name) => name === query.get("done")) as Notice | undefined;
  return jobsView({ ...listed, state, notice, now: Date.now(), linkTo: (change) => linkTo(query, change) });
}

async function settleJob(tools: Tools, request: Request, query: URLSearchParams): Promise<Response> {
  const bytes = await readUpTo(
    request.body,
    decide((policy) => policy.mostStoredBytes()),
  );
  if (typeof bytes === "string") return messageView(413, "The answer is too large. Nothing was changed.");
  const form = new URLSearchParams(new TextDecoder().decode(bytes));
  const [id, state, answer] = [form.get("id"), form.get("verdict"), form.get("answer")?.trim()];
  if (!id || (state !== "succeeded" && state !== "failed") || !form.has("confirmed")) {
    return messageView(400, "Choose what happened, and confirm it. Nothing was changed.");
  }
  if (state === "succeeded" && answer && parseJson(new TextEncoder().encode(answer)) === undefined) {
    return messageView(400, "The answer must be JSON, or be left empty. Nothing was changed.");
  }
  const response = answer ? new Response(answer, { headers: { "content-type": "application/json" } }) : undefined;
  const isSettled = await tools.settle(id, state === "failed" ? { state } : { state, response });
  const done: Notice = isSettled ? state : "unchanged";
  return messageView(303, NOTICES[done], { location: linkTo(query, { done }) });
}

/** A browser says where a post comes from in one of these two ways. A request with neither carries no victim's cookie. */
function isFromAnotherSite({ headers, url }: Request): boolean {
  const [site, origin] = [headers.get("sec-fetch-site"), headers.get("origin")];
  if (site !== null) return site !== "same-origin";
  // By host, since a proxy that ends TLS changes the scheme.
  return origin !== null && !(URL.canParse(origin) && new URL(origin).host === new URL(url).host);
}

/** Only a query, so that it holds on any path and behind any proxy. The app's own parameters stay. */
function linkTo(query: URLSearchParams, change: Record<string, string>): string {
  const next = new URLSearchParams(query);
  next.delete("done");
  for (const [name, value] of Object.entries(change)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  return `?${next}`;
}
