// An AI proxy: the provider's key stays here, and every isolate shares its rate limit.

import { ResilientFetch } from "resilient-fetch";
import { fleet, proxy } from "resilient-fetch/workers";
import type { Env } from "./env.js";

let client: ResilientFetch | undefined;

export function chat(request: Request, env: Env): Promise<Response> {
  client ??= new ResilientFetch({
    effect: "generate",
    fleet: fleet(env.FLEET, { name: "ai", rateLimit: { perSecond: 50 }, breaker: true }),
  });
  return proxy(client, request, `${env.AI_URL}/v1/chat/completions`, {
    headers: { authorization: `Bearer ${env.AI_KEY}` },
  });
}
