import { CORS_ALLOW_HEADERS, CORS_EXPOSE_HEADERS } from "resilient-fetch/workers";
import { chat } from "./ai.js";
import { book, findBooking, sendMail } from "./bookings.js";
import type { Context, Env } from "./env.js";

export { FleetCoordinator, JobLedger } from "resilient-fetch/workers";
export { Cancellations } from "./cancellations.js";

function userOf(request: Request, env: Env): string | undefined {
  const users = new Map(Object.entries(JSON.parse(env.USERS) as Record<string, string>));
  return users.get(request.headers.get("authorization")?.replace(/^Bearer /i, "") ?? "");
}

async function route(request: Request, env: Env, ctx: Context): Promise<Response> {
  if (request.method === "OPTIONS") return new Response(null, { status: 204 });
  const user = userOf(request, env);
  if (!user) return new Response("Sign in first", { status: 401 });

  const { pathname, searchParams } = new URL(request.url);
  const called = `${request.method} ${pathname}`;
  if (called === "POST /chat") return chat(request, env);
  if (called === "POST /bookings") return book(request, env, ctx, user);
  if (called === "GET /bookings") return findBooking(searchParams.get("ref") ?? "", env, user);
  if (/^DELETE \/bookings\/[\w-]+$/.test(called)) {
    const owned = new URL(`/guests/${encodeURIComponent(user)}${pathname}`, request.url);
    return env.CANCELLATIONS.getByName(user).fetch(new Request(owned));
  }
  return new Response("No such route", { status: 404 });
}

export default {
  async fetch(request: Request, env: Env, ctx: Context): Promise<Response> {
    const answer = await route(request, env, ctx);
    const response = new Response(answer.body, answer);
    response.headers.set("access-control-allow-origin", env.PAGE_ORIGIN);
    response.headers.set("access-control-allow-methods", "GET, POST, DELETE");
    response.headers.set("access-control-allow-headers", `authorization, content-type, ${CORS_ALLOW_HEADERS}`);
    response.headers.set("access-control-expose-headers", CORS_EXPOSE_HEADERS);
    return response;
  },
  queue: sendMail,
};
